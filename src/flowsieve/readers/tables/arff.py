"""Weka's ARFF: attribute lines for a header, and then comma-separated values."""

import re
from codecs import BOM_UTF8

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.delimited import DelimitedParser, text_format
from flowsieve.readers.tables.dialect import Dialect
from flowsieve.records.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)
_COMMENT = re.compile(rb"^[ \t]*+%.*", re.MULTILINE)
# In the data, a comment may also follow a record.
_BEFORE_COMMENT = re.compile(
    rb"""^((?:[^%'"\n]|'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")*+)(?<![^\s])%.*""", re.MULTILINE
)
_SINGLY_QUOTED = re.compile(rb"(?<![^,\n])[ \t]*+'((?:[^'\\\n]|\\.)*+)'")


def _recognises(head: bytes) -> bool:
    start = rb"(?i)(?:\s|%.*)*+@(relation|attribute)"
    return re.match(start, head.removeprefix(BOM_UTF8)) is not None


def _parser(name: str, head: bytes, options: ReadOptions) -> DelimitedParser:
    def find_dialect(start: bytes) -> Dialect | None:
        lines = [
            line.strip() for line in _COMMENT.sub(b"", start).decode(errors="replace").split("\n")
        ]
        end = next((i for i, line in enumerate(lines) if line.lower().startswith("@data")), None)
        found = filter(None, map(_ATTRIBUTE.match, lines[:end]))
        names = ["".join(match.groups("")) for match in found]
        if end is None or not names:
            return None
        first = next(filter(None, lines[end + 1 :]), "")
        if first.startswith("{"):
            raise InputError(f"{name}: sparse ARFF is not read. Save it as dense ARFF or as CSV.")
        return Dialect(",", len(names), names, end + 1, has_records=bool(first))

    return DelimitedParser(name, head, options, find_dialect, _as_csv)


def _as_csv(chunk: bytes) -> bytes:
    if b"%" in chunk:
        chunk = _BEFORE_COMMENT.sub(rb"\1", chunk)
    return _SINGLY_QUOTED.sub(_doubly_quoted, chunk) if b"'" in chunk else chunk


def _doubly_quoted(match: re.Match[bytes]) -> bytes:
    return b'"' + re.sub(rb"\\(.)", rb"\1", match[1]).replace(b'"', b'""') + b'"'


ARFF = text_format("arff", _recognises, _parser)

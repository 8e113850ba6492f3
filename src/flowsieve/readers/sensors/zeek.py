"""Zeek's conn log, as tab-separated text or JSON, perhaps mixed with its other logs."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from flowsieve.readers.connection_values import ENDPOINTS, TYPES
from flowsieve.readers.connections import (
    ATTACK_NAME,
    LABEL,
    ONLY_IN_CONN,
    has_connection_columns,
    schema_name,
)
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.lines import count_byte
from flowsieve.readers.sensors.json_lines import read_objects
from flowsieve.readers.sensors.sensor_log import Fields, Lines, SensorLog
from flowsieve.records.limits import check_columns
from flowsieve.records.records import Records, join_batches

_OTHER_ROWS = "Zeek {} rows left out"
_UNFINISHED = ("conn_long", "open_conn")
"""Logs of connections that are still open, and will be in the conn log when they end."""
_COUNTS = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
_LOGGED_AS = TYPES | dict.fromkeys((*_COUNTS, "orig_bytes", "resp_bytes"), pl.Int64)
_KEYS_WITHIN = 1 << 16
_IOT23_GAP = "   "
"""IoT-23 parts its last three columns with this, in place of a tab."""

_DIRECTIVE = re.compile(r"#(separator|empty_field|unset_field|path|fields)([\t ,;|])(.*)")
_JSON_KEY = re.compile(rb'"([^"\\\n]{1,80})"\s*:')
_EPOCH_TIME = re.compile(rb'.*"ts": ?\d')
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")


def recognises(head: bytes) -> bool:
    """Any of Zeek's logs, since a stream of several may not reach a connection for long."""
    if re.search(rb"(?m)^[ \t]*#(separator |fields\W+(\w+\W+)?ts\W)", head[:4096]):
        return True
    keys = (
        _json_keys(head[:_KEYS_WITHIN])
        if re.search(rb"(?m)^[ \t]*\{", head[:_KEYS_WITHIN])
        else set()
    )
    return "ts" in keys and not keys.isdisjoint(("uid", "_path", *ONLY_IN_CONN))


def _json_keys(head: bytes) -> set[str]:
    return {key.decode(errors="replace") for key in set(_JSON_KEY.findall(head))}


class ZeekLog(SensorLog):
    """Lines are JSON until a `#fields` header says otherwise."""

    sensor = "zeek"

    def __init__(self, name: str, head: bytes, options: ReadOptions) -> None:
        super().__init__(name, head, options)
        self.header = {"empty_field": "(empty)", "unset_field": "-", "path": ""}
        self.header["keys"] = sorted(_json_keys(head[:_KEYS_WITHIN]))

    def parse(self, chunk: bytes) -> Records:
        batches = []
        for part, is_comment in _parts(chunk):
            if is_comment:
                self._obey(part.decode(errors="replace").strip())
                self.lines += 1
            else:
                batches.append(self._read(part))
        return join_batches(batches or [self._read(b"")])

    def _obey(self, comment: str) -> None:
        if (directive := _DIRECTIVE.fullmatch(comment)) is None:
            return
        name, separator, value = directive.groups()
        if name == "separator":  # A new header begins. Its `#fields` line shows the separator.
            self.header["path"] = ""
        elif name == "fields":
            fields = value.replace(_IOT23_GAP, separator).split(separator)
            check_columns(self.name, len(fields))
            self.header |= {"fields": fields, "separator": separator, "gaps": _IOT23_GAP in value}
        else:
            self.header[name] = value.strip()

    def _read(self, lines: bytes) -> Records:
        if "fields" not in self.header:
            return self._read_json(lines)
        fields, path = self.header["fields"], self.header["path"]
        if has_connection_columns(fields) and path not in _UNFINISHED:
            return self._read_fields(lines)
        rows = sum(map(bool, map(bytes.strip, lines.split(b"\n"))))
        others = {_OTHER_ROWS.format(path[:40] or "other"): rows} if rows else {}
        return self.records(Lines.nothing(lines.count(b"\n"), others))

    def _read_fields(self, lines: bytes) -> Records:
        fields, separator = self.header["fields"], self.header["separator"]
        if self.header["gaps"]:
            lines = lines.replace(_IOT23_GAP.encode(), separator.encode())
        names = [schema_name(field, self.options.label) for field in fields]
        wanted = {
            place: (fields[place], _LOGGED_AS.get(name, pl.String))
            for place, name in enumerate(names)
            if name is not None and names.index(name) == place
        }
        found = _split_unspoiled(lines, separator, len(fields), wanted, self.header["unset_field"])
        if found is None:
            as_text = {place: (name, pl.String) for place, (name, _) in wanted.items()}
            found = Lines.split(lines, separator, len(fields), as_text)
        text = pl.col(pl.String)
        is_set = (text != self.header["unset_field"]) & (text != self.header["empty_field"])
        found = replace(found, frame=found.frame.with_columns(pl.when(is_set).then(text)))
        if b"\\" in lines:
            found = replace(found, frame=pl.DataFrame(map(_unescaped, found.frame)))
        unread = [field for field, name in zip(fields, names, strict=True) if name is None]
        return self.records(found, unread)

    def _read_json(self, lines: bytes) -> Records:
        """Unset keys are absent, so only the file's first records show what this site logs."""
        seen = {schema_name(key, self.options.label): key for key in self.header["keys"]}
        unlogged = [] if seen.keys().isdisjoint(ONLY_IN_CONN) else [*_COUNTS, "conn_state"]
        types = {name: kind for name, kind in TYPES.items() if name in seen or name not in unlogged}
        labels = {seen[name]: pl.String for name in (LABEL, ATTACK_NAME) if name in seen}
        respelled = {name.replace(".", "_"): TYPES[name] for name in ENDPOINTS}
        # Read as text, a number would be printed and then parsed again.
        time = pl.Float64 if _EPOCH_TIME.match(lines) else pl.String
        extras = {"ts": time, "_path": pl.String, "id": pl.String}
        found = read_objects(lines, types | labels | respelled | extras)

        path = pl.col("_path")
        evidence = pl.col(name for name in ONLY_IN_CONN if name in types).is_not_null()
        is_conn = (pl.any_horizontal(evidence) | path.eq_missing("conn")) & ~path.is_in(
            _UNFINISHED, nulls_equal=True
        )
        kinds = found.frame.select(pl.when(~is_conn).then(path.fill_null("other"))).to_series()
        found = found.without(kinds, _OTHER_ROWS)
        frame = found.frame.with_columns(_endpoint(found.frame, name) for name in ENDPOINTS)
        return self.records(replace(found, frame=frame.select(*types, *labels)))


def _parts(chunk: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each comment line, and each run of lines between them."""
    done = searched = 0
    while (mark := chunk.find(b"#", searched)) >= 0:
        start = chunk.rfind(b"\n", 0, mark) + 1
        searched = chunk.find(b"\n", mark) + 1 or len(chunk)
        if not chunk[start:mark].strip():
            if start > done:
                yield chunk[done:start], False
            yield chunk[mark:searched], True
            done = searched
    if done < len(chunk):
        yield chunk[done:], False


def _split_unspoiled(
    lines: bytes, separator: str, width: int, wanted: Fields, unset: str
) -> Lines | None:
    """The quick way, which parses only the wanted fields. None if any line may be damaged."""
    types = {str(place): wanted.get(place, ("", pl.String))[1] for place in range(width)}
    try:
        cells = pl.read_csv(
            lines,
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=types,
            columns=sorted({*wanted, width - 1}),
            null_values={place: unset for place, kind in types.items() if kind != pl.String},
        )
    except (pl.exceptions.PolarsError, ValueError):
        return None
    # If no line lacks its last field and there is no separator to spare, none has an extra one.
    count = count_byte(lines, "\n")
    is_full = cells.height == count and not cells[str(width - 1)].has_nulls()
    if not is_full or count_byte(lines, separator) != count * (width - 1):
        return None
    frame = pl.DataFrame({name: cells[str(place)] for place, (name, _) in wanted.items()})
    return Lines(frame, np.arange(count), {}, count)


def _unescaped(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String:
        return values

    def unescape(text: str) -> str:
        raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 16)]) if m[1] else b"\\", text.encode())
        return raw.decode(errors="replace")

    escaped = values.filter(values.str.contains("\\", literal=True)).unique()
    return values.replace({text: unescape(text) for text in escaped})


def _endpoint(frame: pl.DataFrame, name: str) -> pl.Expr:
    """`id.orig_h` is also written `id_orig_h`, and as `orig_h` inside `id`."""
    spellings = [pl.col(name), pl.col(name.replace(".", "_"))]
    if frame["id"].null_count() < frame.height:
        spellings.append(pl.col("id").str.json_path_match(name.replace("id", "$")))
    return pl.coalesce(spellings)


ZEEK = Format("zeek", recognises, parser=ZeekLog)

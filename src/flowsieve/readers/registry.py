"""Every format, and how a file's is recognised."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from pkgutil import resolve_name

from flowsieve.readers.blocks import GZIP_MAGIC
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.flows.format import FLOWS
from flowsieve.readers.flows.recognition import is_flow_log
from flowsieve.readers.tables.arff import ARFF
from flowsieve.readers.tables.delimited import DELIMITED
from flowsieve.readers.tables.frames import PARQUET, WORKBOOK
from flowsieve.readers.tables.header import LAYOUTS
from flowsieve.records.errors import InputError
from flowsieve.records.limits import MAX_LINE_BYTES
from flowsieve.records.schema import Role

# Tried in this order. Delimited text goes last, as most text has a separator of some kind.
_LISTED = (
    "flows.format:FLOWS",
    "tables.frames:PARQUET",
    "tables.frames:WORKBOOK",
    "capture.format:CAPTURE",
    "sensors.zeek:ZEEK",
    "sensors.suricata:SURICATA",
    "sensors.argus:ARGUS",
    "tables.arff:ARFF",
    "adfa:ADFA",
    "tables.delimited:DELIMITED",
)
FORMATS: tuple[Format, ...] = tuple(resolve_name(f"{__package__}.{name}") for name in _LISTED)
TABLE_FORMATS = (PARQUET, WORKBOOK, ARFF, DELIMITED)
"""Any of these may hold any layout."""
FORMAT_NAMES = (*(format.name for format in FORMATS), *LAYOUTS)

_HEADER_BYTES = 4096
_UNREAD = {
    (BOM_UTF16_LE, BOM_UTF16_BE): "it is UTF-16 text. Save it as UTF-8",
    (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"): (
        "only gzip and zip are unpacked. Unpack it first"
    ),
    (GZIP_MAGIC,): "it is compressed twice. Unpack it first",
    (b"\xd0\xcf\x11\xe0",): "it is an old or protected workbook. Save it as .xlsx or CSV",
    (b"version https://git-lfs",): "it is a Git LFS pointer. Fetch the file with `git lfs pull`",
}


class UnknownFormat(InputError):
    """A file that no format recognises."""


def _is_meant_as_table(head: bytes, options: ReadOptions) -> bool:
    """Whether the user, or a model, names columns that pairing a flow log's rows would lose."""
    names = [column.name for column in options.columns if column.role == Role.NUMBER]
    is_models = names and all(name.encode() in head[:_HEADER_BYTES] for name in names)
    return options.label is not None or bool(options.roles or is_models)


def recognise(head: bytes, name: str, options: ReadOptions) -> Format:
    wanted = options.input_format
    if wanted is not None and wanted not in FORMAT_NAMES:
        raise InputError(f"{wanted} is not a format. Choose from {', '.join(FORMAT_NAMES)}.")
    text = head.removeprefix(BOM_UTF8)
    if not text.strip():
        raise UnknownFormat(f"{name}: the file is empty.")
    for starts, problem in _UNREAD.items():
        if head.startswith(starts):
            raise InputError(f"{name}: {problem}.")
    if wanted in LAYOUTS:
        return next((format for format in TABLE_FORMATS if format.recognises(text)), DELIMITED)
    is_table = _is_meant_as_table(text, options)
    if not wanted and not is_table and text.startswith(b"PAR1") and is_flow_log(text, name):
        return FLOWS
    for format in FORMATS:
        if format is FLOWS and is_table and not wanted:
            continue
        if format.name == wanted if wanted else format.recognises(text):
            return format
    if head[257:262] == b"ustar":
        raise InputError(f"{name}: only gzip and zip are unpacked. Unpack this tar file first.")
    raise UnknownFormat(
        f"{name}: not a format that flowsieve recognises. It reads conn logs, flow logs, captures "
        f"and tables with a header, in lines of up to {MAX_LINE_BYTES >> 20} MB; "
        "name the format with --input-format."
    )

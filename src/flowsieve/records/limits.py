"""The limits on input, each well above real use. docs/formats.md lists them."""

from flowsieve.records.errors import InputError

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 5_000
MAX_LABELS = 1_000
"""Distinct values of the label, each of which may become a category of attack."""
MAX_DAMAGED_ROWS = 100_000
"""With this many, a mostly damaged file is given up without reading on."""
LAST_TIME = 253_402_300_799
"""The end of the year 9999, in seconds since 1970. A wild timestamp may pass it."""
MAX_JSON_DEPTH = 64
MAX_UNPACKED_BYTES = 200 << 30
"""For each gzip file or zip archive."""
MAX_UNPACK_RATIO = 400
"""Real logs compress at most 50 to 1. The ratio counts only past `FREELY_UNPACKED_BYTES`."""
FREELY_UNPACKED_BYTES = 64 << 20
MAX_WORKBOOK_BYTES = 1 << 30
"""Unpacked. A workbook cannot be read in batches."""
MAX_SHEET_CELLS = 100_000_000
"""Empty ones too, up to the last row and column in use: each takes memory."""
MAX_PARQUET_CELLS_PER_BYTE = 10_000
"""Parquet's own unpacking ratio: a few bytes can stand for billions of equal cells."""
MAX_TRACE_BYTES = 16 << 20
MAX_CAPTURE_BLOCK_BYTES = 16 << 20
"""One packet, or one block of a pcapng file."""
MAX_CAPTURE_INTERFACES = 1_024
MAX_OPEN_CONNECTIONS = 1 << 19
"""In a capture. Past it, the connection that would time out first is ended early."""
MAX_PARTIAL_DATAGRAMS = 1 << 16
MAX_FLOW_RECORD_BYTES = 64 << 20
"""One JSON object of a flow log that is not written a line at a time."""
MAX_OPEN_FLOWS = 1 << 21
"""Connections of a flow log that may yet go on. Past it, the longest silent is ended early."""
MAX_HOST_ROWS = 10_000_000
"""One host's rows in a hunt's hourly summaries. They are weighed together, in 1 GB a million."""
MAX_HUNT_NAMES = 10_000_000
"""Different addresses and domains in one hunt. All stay in memory."""


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name}: {count:,} columns is over the limit of {MAX_COLUMNS:,}. "
            "Keep only the columns to learn from."
        )


def check_unpacked(
    name: str, compressed: int, unpacked: int, most: int = MAX_UNPACKED_BYTES
) -> None:
    if unpacked > most:
        raise InputError(
            f"{name}: it unpacks to more than the limit of {most >> 30} GB. Split it up."
        )
    if unpacked > max(FREELY_UNPACKED_BYTES, MAX_UNPACK_RATIO * compressed):
        raise InputError(
            f"{name}: it unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size. "
            "If it really holds records, unpack it first."
        )

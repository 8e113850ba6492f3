"""What a kind of flow log declares: its field names, and what they mean."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import polars as pl

from flowsieve.readers.contract import Source
from flowsieve.readers.damage import Unusable

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58

FLOWS = pl.Schema(
    {
        "file": pl.String,
        "row": pl.Int64,
        "start": pl.Float64,
        "end": pl.Float64,
        "source": pl.String,
        "destination": pl.String,
        "source port": pl.Int32,  # For ICMP these two are Zeek's: the type and its counterpart.
        "destination port": pl.Int32,
        "protocol": pl.Int16,
        "packets": pl.Float64,  # NaN where the log has no counts.
        "bytes": pl.Float64,  # With IP headers.
        # A layout may leave out the rest.
        "payload": pl.Float64,
        "flags": pl.Int16,  # TCP's, of all the flow's packets. 0 if they are not known.
        "observer": pl.UInt64,  # A hash of the device and interface that saw the flow.
        "role": pl.Int8,  # 1 if the sender is known to have begun the connection, -1 if not.
        "opens": pl.Boolean,  # The flow holds the start of its connection.
        "dropped": pl.Boolean,  # A firewall stopped it.
        "timeout": pl.Int32,  # Seconds of silence after which this flow is a new connection.
        "sampling": pl.Float64,
        "resolution": pl.Float64,
        "service": pl.String,
        "translated": pl.Boolean,  # Pairing found the host behind the logged destination.
    }
)
"""One-way flows, as every layout is converted to."""

REQUIRED = (
    "start",
    "source",
    "destination",
    "source port",
    "destination port",
    "protocol",
    "packets",
    "bytes",
)
_TARGET = pl.col("destination")
IS_BROADCAST = (_TARGET == "255.255.255.255") | _TARGET.str.starts_with("ff02:")


@dataclass(frozen=True)
class Layout:
    """One maker's flow log, whether it is saved as delimited text, JSON or Parquet."""

    name: str
    fields: Mapping[str, str]
    """The maker's names, space-separated, for each column. The first that has a value is used.

    Columns of `FLOWS`, "duration", "reply packets", "reply bytes", "icmp type" and "icmp code"
    are checked and converted. Others reach `interpret` as they were read.
    """
    marks: tuple[str, ...]
    """Groups of space-separated names. A file that has a whole group is of this layout."""
    interpret: Callable[[pl.DataFrame], pl.DataFrame]
    """Adds the optional columns of `FLOWS`, and corrects any whose meaning differs."""
    advice: str
    """How to make a log with every required field."""
    prepare: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Runs before the checks. Rows given a "left out" label are counted under it, and dropped."""
    headerless: Callable[[bytes], list[str] | None] | None = None
    """The names of the fields of a line, if it is one of this layout's records."""
    footer: re.Pattern[bytes] | None = None
    """Lines of delimited text, from one that says "Summary" on, that are not records."""
    supplies: tuple[str, ...] = ()
    """The opt-in columns of a connection that it can fill."""

    def matches(self, names: Iterable[str]) -> bool:
        keys = set(map(field_key, names))
        return any(keys.issuperset(map(field_key, group.split())) for group in self.marks)

    def find_fields(self, file: str, names: Collection[str]) -> dict[str, list[str]]:
        """Which of a file's `names` fill each column. Raises `Unusable` if one is lacking."""
        spelled = {field_key(name): name for name in names}
        found = {
            column: [spelled[key] for key in map(field_key, known.split()) if key in spelled]
            for column, known in self.fields.items()
        }
        self.check_fields(file, [column for column in REQUIRED if not found[column]])
        return {column: names for column, names in found.items() if names}

    def check_fields(self, file: str, missing: list[str]) -> None:
        if missing:
            fields = ", ".join(f"{name} ({self.fields[name].split()[-1]})" for name in missing)
            raise Unusable(f"{file}: this {self.name} flow log has no {fields}. {self.advice}")


@dataclass(frozen=True)
class FlowLog:
    """A recognised file.

    `read` yields frames with the layout's columns as they were logged, the "line" of each record
    where there is one, and a "fault" for a record that could not be split into fields.
    """

    layout: Layout
    read: Callable[[Source], Iterator[pl.DataFrame]]


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """A name without its case, its punctuation, or the envelope that a cloud puts around it."""
    return re.sub(r"^\W*(?:event|jsonpayload)\.|[\W_]", "", name.lower())


def observer(frame: pl.DataFrame, *columns: str) -> pl.Expr:
    """One number for each combination of whichever of these columns the log has."""
    hashes = (pl.col(name).hash(seed) for seed, name in enumerate(columns) if name in frame)
    return reduce(pl.Expr.xor, hashes, pl.lit(0, pl.UInt64))


def router_observer(frame: pl.DataFrame, device: Sequence[str], port: Sequence[str]) -> pl.Expr:
    """Routers forward no broadcasts, so those on another interface are not copies."""
    either = pl.when(IS_BROADCAST).then(observer(frame, *device))
    return either.otherwise(observer(frame, *device, *port))

"""Options that several commands share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from flowsieve.records.errors import InputError
from flowsieve.views.terminal import showing_progress, warn

if TYPE_CHECKING:
    from flowsieve.readers.contract import ReadOptions
    from flowsieve.records.records import Records
    from flowsieve.views.result import Result

command_line: ContextVar[str] = ContextVar("command_line")
"""What was typed, for reports to record."""

if TYPE_CHECKING:
    FileName = str
else:
    FileName = str | Path  # Always parsed as text; `Path` makes shells complete file names.

Files = Annotated[
    list[FileName],
    Parameter(help="Files, folders, .gz or .zip of one kind of record; - is standard input."),
]
ModelFile = Annotated[Path, Parameter(help="A model from `flowsieve train`.")]
Threads = Annotated[
    int | None,
    Parameter(help="Threads to use; all cores by default.", validator=validators.Number(gte=1)),
]
Seed = Annotated[
    int,
    Parameter(
        help="The same seed gives the same result.", validator=validators.Number(gte=0, lt=2**31)
    ),
]
FalseAlarms = Annotated[
    float | None, Parameter(help="The share of normal records that may be flagged, such as 0.01.")
]
Classes = Annotated[
    Literal["binary", "category"], Parameter(help="Attack against normal, or each attack category.")
]
Settings = Annotated[
    tuple[str, ...],
    Parameter(
        "--set", help="NAME=VALUE, for one of the method's own parameters.", show_default=False
    ),
]
Dask = Annotated[str | None, Parameter(help="Run the fits on the Dask scheduler at this address.")]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class Reading:
    input_format: str | None = None
    """The files' format, where their content does not make it plain."""
    label: str | None = None
    """The column that holds the labels."""
    normal: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """A label that means normal. Repeat it for several."""
    role: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """COLUMN=number, category, time, group, attack-name or ignore. Repeat it for several."""
    since: str | None = None
    """Leave out records that start before this time (UTC unless it says otherwise)."""
    until: str | None = None
    """Leave out records that start at or after this time."""

    def options(self, **more: Any) -> "ReadOptions":
        from flowsieve.readers.contract import ReadOptions
        from flowsieve.readers.times import parse_moment

        since, until = parse_moment(self.since), parse_moment(self.until)
        if bare := [pair for pair in self.role if "=" not in pair]:
            raise InputError(f'--role takes COLUMN=ROLE, such as host=group, not "{bare[0]}".')
        given = {name: word for name, _, word in (pair.rpartition("=") for pair in self.role)}
        more["roles"] = {**more.get("roles", {}), **given}
        return ReadOptions(self.input_format, self.label, self.normal, since, until, **more)

    def stream(
        self, files: Sequence[str], windows: str | None = "conn", **more: Any
    ) -> Iterator["Records"]:
        """`windows` is the family whose windows must also see what the span of time leaves out."""
        from flowsieve.readers.reading import stream
        from flowsieve.runtime.read_ahead import read_ahead

        if windows is None or (self.since is None and self.until is None):
            return read_ahead(stream(files, self.options(**more)))
        from flowsieve.features.windows.span import stream_span

        return stream_span(files, self.options(**more), windows)


@Parameter(name="*", group="Features", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Choosing:
    include: tuple[str, ...] = ()
    """Also learn from these opt-in or suspect columns, comma-separated."""
    exclude: tuple[str, ...] = ()
    """Do not learn from these columns."""

    def keywords(self) -> dict[str, Any]:
        return {"include": split_commas(self.include), "exclude": split_commas(self.exclude)}


@Parameter(name="*", group="Output", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Showing:
    json: bool = False
    """Print one JSON object instead of tables."""
    report: Path | None = None
    """Also write an offline HTML report here."""

    def show(self, result: "Result", inputs: Sequence[str | Path]) -> None:
        for warning in result.get("warnings", ()):
            warn(warning)
        if self.report:
            write_report(result, self.report, inputs)
        if self.json:
            from flowsieve.views.json_text import result_json

            print(result_json(result))
        else:
            from flowsieve.views.terminal_tables import show

            show(result)


def write_report(result: "Result | list[Result]", path: Path, inputs: Sequence[str | Path]) -> None:
    from flowsieve.views.report import report

    report(result, path, inputs=inputs, command=command_line.get())


def split_commas(values: Iterable[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def split_settings(settings: Sequence[str]) -> dict[str, Any]:
    if bare := [setting for setting in settings if "=" not in setting]:
        raise InputError(f'--set takes NAME=VALUE, not "{bare[0]}".')
    return dict(setting.split("=", 1) for setting in settings)


@contextmanager
def working(threads: int | None) -> Iterator[None]:
    """Limit the threads and show progress. Enter it before importing the numerical stack."""
    from flowsieve.runtime.threads import limit_threads

    if threads:
        limit_threads(threads)
    with showing_progress():
        yield

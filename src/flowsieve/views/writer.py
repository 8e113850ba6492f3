"""What each of `detect`'s output formats provides."""

from collections.abc import Iterator

from flowsieve.alerting.monitor import AlertUpdate
from flowsieve.detector.scoring import Verdicts
from flowsieve.views.result import Result


class Writer:
    """Each method gives whole lines. A format writes only some of what a run finds."""

    name = ""
    needs_updates = False

    def verdicts(self, verdicts: Verdicts) -> Iterator[bytes]:
        return iter(())

    def updates(self, updates: list[AlertUpdate]) -> bytes:
        return b""

    def result(self, result: Result) -> bytes:
        return b""

    def continue_from(self, first_line: bytes) -> None:
        """Be told how the output begins; empty if nothing is there yet."""


def format_of(first_line: bytes) -> str:
    """The name of the format whose output begins so."""
    starts = {b"file,row,": "csv", b'{"file"': "jsonl", b'{"@timestamp"': "ecs"}
    return next((name for start, name in starts.items() if first_line.startswith(start)), "table")

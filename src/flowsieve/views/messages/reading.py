"""The words for what was wrong with a sensor's log."""

from collections.abc import Callable


def _stopped(file: str, rows: int, only_names: bool, problem: str) -> str:
    if not rows:
        return f"{problem} None of its {'names' if only_names else 'records'} were read."
    lost = "only the names after them are" if only_names else "any after them are"
    return f"{problem} Its first {rows:,} records were read, and {lost} missing."


def _damaged_rows(
    file: str, rows: int, only_names: bool, damaged: int, line: int | None, reason: str
) -> str:
    place = f"{file}, line {line:,}" if line else file
    lost = "only their names are missing" if only_names else "they were left out"
    return f"{place}: {reason}. {damaged:,} of {rows + damaged:,} rows are damaged, and {lost}."


MESSAGES: dict[str, str | Callable[..., str]] = {
    "stopped": _stopped,
    "damaged_rows": _damaged_rows,
}

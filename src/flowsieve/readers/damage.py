"""How a file that was read only up to some damage is reported among the skipped rows."""

import polars as pl

from flowsieve.records.errors import InputError
from flowsieve.records.records import SKIPPED


class Unusable(InputError):
    """A file that cannot be read at all. In a flow log, any other `InputError` is damage."""


def stopped_at(file: str, rows: int, error: InputError) -> pl.DataFrame:
    """One row of `SKIPPED`, which stands for all that follows the file's first `rows` records."""
    problem = str(error).removeprefix(file).lstrip(":, ").partition(". ")[0].rstrip(".")
    reason = f"{problem}; the rest of the file is lost"
    return pl.DataFrame([(file, rows + 1, None, reason)], SKIPPED, orient="row")

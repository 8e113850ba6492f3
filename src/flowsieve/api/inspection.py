"""`inspect`."""

from collections.abc import Iterable

from flowsieve.records.records import Records
from flowsieve.studies.inspection import inspect_records
from flowsieve.views.inspection import inspection_result
from flowsieve.views.result import Result


def inspect(records: Records | Iterable[Records]) -> Result:
    """What was read, which columns are learned from and why not the rest, and the leak audit."""
    return inspection_result(inspect_records(records))

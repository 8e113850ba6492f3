"""`inspect`, `select`, `compare` and `reproduce`."""

from flowsieve.studies.compare import compare
from flowsieve.studies.inspection import inspect
from flowsieve.studies.reproduce import reproduce
from flowsieve.studies.select import select

__all__ = ["compare", "inspect", "reproduce", "select"]

"""A method's own parameters, from Python values or from the text of ``--set NAME=VALUE``."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from msgspec import Meta, ValidationError, convert

from flowsieve.records.errors import InputError

LARGEST = 10**9
"""Far above any useful value, and within a 32-bit integer."""

Count = Annotated[int, Meta(gt=0, le=LARGEST)]
SmallCount = Annotated[int, Meta(gt=0, le=1000)]
"""For a size that multiplies the time of every fit."""
Positive = Annotated[float, Meta(gt=0, le=LARGEST)]
Share = Annotated[float, Meta(gt=0, le=1)]
_WORDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "null": "none"}
_WORDS |= {"<=": "of at most", ">=": "of at least", "<": "below", ">": "above", "|": "or"}


def make_settings(kind: type, given: Mapping[str, Any]) -> Any:
    """An instance of the dataclass `kind`. Raises `InputError` for a bad name or value."""
    hints = get_type_hints(kind, include_extras=True)
    values = {}
    for spelling, value in given.items():
        if (name := spelling.replace("-", "_")) not in hints:
            offered = f"Choose from {', '.join(hints)}." if hints else "It has none."
            raise InputError(f'This method has no parameter "{spelling}". {offered}')
        hint = hints[name]
        try:
            values[name] = convert(_parsed(value, hint), hint, strict=False)
        except ValidationError as error:
            why = str(error).replace("`", "").partition(", got")[0].partition(" - at")[0]
            why = re.sub(r"\.0$", "", " ".join(_WORDS.get(word, word) for word in why.split()))
            if get_origin(hint) is Literal:
                why = f"Choose from {', '.join(get_args(hint))}"
            raise InputError(f'{name} cannot be "{value}". {why}.') from None
    return kind(**values)


def _parsed(value: Any, hint: Any) -> Any:
    """Read the spellings that JSON lacks: none, .5 and 10x10."""
    text = str(value).strip()
    if text.lower() == "none":
        return None
    if get_origin(hint) is tuple:
        return re.findall(r"[^\s,x()\[\]]+", text)
    with suppress(ValueError):
        if not {str, bool} & {hint, *get_args(hint)}:
            return float(text)
    return text

"""What the pages of all reproductions share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from flowsieve.validation.metrics import roc_points
from flowsieve.views.exhibit import Exhibit, columns_of, curves
from flowsieve.views.result import Result

PROTOCOLS = ("paper protocol", "leak-free protocol")
KEYS = ("paper", "sound")
"""The protocols as the JSON keys spell them."""

Figure = tuple[str | float | None, ...]
"""A name, the published value, and ours by each protocol. None is not given or not defined."""


def reproduction(
    method: str, finding: str, figures: Sequence[Figure], notes: list[str], more: Iterable[Exhibit]
) -> Result:
    headings = ("name", "published", *PROTOCOLS)
    columns = columns_of(dict(zip(headings, figure, strict=True)) for figure in figures)
    title = "Published and reproduced figures" if "published" in columns else "Reproduced figures"
    table = Exhibit("figures", title, columns, percent=tuple(columns)[1:])
    keys = ("name", "published", *(f"{key}_protocol" for key in KEYS))
    rows = [dict(zip(keys, figure, strict=True)) for figure in figures]
    values = {"method": method, "rows": rows, "notes": notes}
    return Result(f"Reproduction of {method}", finding, values, [table, *more])


def retitled(
    exhibits: Iterable[Exhibit], prefix: str, before: str = "", after: str = ""
) -> Iterator[Exhibit]:
    """Tell apart the exhibits of one run from the same exhibits of another."""
    for each in exhibits:
        yield replace(each, name=f"{prefix}_{each.name}", title=f"{before}{each.title}{after}")


def roc(name: str, title: str, scored: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Exhibit:
    """A curve for each pair of attack flags and scores, unless it has only one class."""
    axes = ("false alarms", "detection")
    series = {
        label: [*map(roc_points(is_attack, score).__getitem__, axes)]
        for label, (is_attack, score) in scored.items()
        if 0 < is_attack.sum() < len(is_attack)
    }
    return curves(name, title, (*axes, "curve"), series, percent=axes, kind="roc")

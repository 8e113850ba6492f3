"""Windows that are still filling: after the start of a log or an outage, counts are too low."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from flowsieve.features.windows.defaults import WINDOWS

HISTORY_SECONDS = "history_seconds"
"""A column beside the windows', and no feature: for how long the stream had run."""

_SPANS = {
    window.name: window.span.seconds for window in WINDOWS if window.statistic.kind != "share"
}


def filling_groups(
    table: pl.DataFrame, features: Sequence[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows with windows that are still filling, and a mask of the `features` that those are.

    Such a value is only a lower bound. Above the usual it is evidence, and below it is none.
    """
    if HISTORY_SECONDS not in table.columns:
        return
    history = table[HISTORY_SECONDS].to_numpy()
    spans, shorter = np.array([_SPANS.get(name, 0) for name in features]), 0
    for span in np.unique(spans[spans > 0]):
        if len(rows := np.flatnonzero((history >= shorter) & (history < span))):
            yield rows, spans >= span
        shorter = span

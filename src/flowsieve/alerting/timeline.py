"""Records over time, in slots that widen as the run goes on."""

import numpy as np
import polars as pl

MAX_SLOTS = 20_000
"""Far more than a chart has points, so that a few wild times leave the rest distinct."""


class Timeline:
    def __init__(self) -> None:
        self.seconds = 1
        """The width of a slot. Slot 0 begins in 1970."""
        self.slots = pl.DataFrame(schema=dict.fromkeys(("slot", "records", "flagged"), pl.Int64))

    def add(self, times: pl.Series, flagged: np.ndarray) -> None:
        every = np.floor(times.to_numpy() / self.seconds)
        slots, records = np.unique(every, return_counts=True)
        flags = np.bincount(np.searchsorted(slots, every[flagged]), minlength=len(slots))
        new = pl.DataFrame({"slot": slots, "records": records, "flagged": flags})
        new = new.cast(pl.Int64, strict=False).drop_nulls()
        self.slots = pl.concat([self.slots, new]).group_by("slot").sum()
        while len(self.slots) > MAX_SLOTS:
            self.slots = self.slots.group_by(pl.col("slot") // 4).sum()
            self.seconds *= 4

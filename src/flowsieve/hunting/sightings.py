"""Counting once a connection that two sensors logged."""

import numpy as np
import polars as pl

from flowsieve.hunting import beats

SAME_WITHIN_MS = 1_000
"""How far two sensors' clocks may differ. No host reuses a source port sooner."""
MIN_DOUBLED_SHARE = 0.25
"""Of a channel's beats. A second sensor sees most of a channel or none, unlike a coincidence."""

_TOTALS = ("connections", "failed", "exchanges", "midstream", "sent", "received")
_TIME_BITS = 22


def count_once(channels: pl.DataFrame) -> pl.DataFrame:
    """Scale down each channel whose connections with data come in twins: same port, same second."""
    lengths = channels["beats"].list.len().to_numpy()
    if not len(lengths):
        return channels
    packed = channels["beats"].explode().to_numpy()
    row = np.repeat(np.arange(len(lengths)), lengths)
    port = (packed >> beats.PORT_SHIFT) & 0xFFFF
    has_payload = (packed & 1 == 0) & (packed >> 1 & beats.LARGEST_STEP > 0)
    keys = ((row << 16 | port) << _TIME_BITS | packed >> beats.TIME_SHIFT)[has_payload]
    keys.sort()
    twins = keys[1:][np.diff(keys) <= SAME_WITHIN_MS] >> _TIME_BITS + 16
    doubled = np.bincount(twins, minlength=len(lengths)) / lengths
    if not (doubled >= MIN_DOUBLED_SHARE).any():
        return channels
    kept = pl.Series(np.where(doubled >= MIN_DOUBLED_SHARE, 1 - doubled, 1.0))
    totals = pl.col(*_TOTALS, "packets_sent", "packets_received")
    return channels.with_columns((totals * kept).round().cast(pl.Int64))

"""Whether the gaps between a series' times are more even than chance allows.

Gaps are counted in bins of equal ratio, and a band of bins slides over them. Gaps under a quarter
of the band's are a burst's own, and do not count. Of the n others, k lie in the band. Connections
at random moments put at most a share p there, so the evidence is n KL(k/n ‖ p), in nats: the log
of how much likelier this is for a timer. Jitter only asks for a wider band, and a missed beat or a
night's sleep is one gap outside it.

Retries and back-offs spread over more than a band, but follow a pattern. For them, k counts the
gaps that are close to the one a fixed number of steps before.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.hunting.beats import time_ms

BINS_PER_OCTAVE = 4
SHORTEST_MS = 125
BINS = 19 * BINS_PER_OCTAVE
"""Up to 18 hours. A daily habit looks too much like a daily timer to be told from one."""
BURST_BINS = 2 * BINS_PER_OCTAVE
MIN_GAPS = 6
MIN_EVIDENCE = 7.0
"""In nats: about one series of random times in a thousand gets there."""
MAX_BURST_TIME = 0.3
"""Of the time that the band's gaps take. Longer bursts are someone's sessions, not check-ins."""

MIN_PATTERN_GAPS = 40
LONGEST_CYCLE = 4
CLOSE_RATIO = 1.26
CLOSE_CHANCE = (CLOSE_RATIO - 1) / (CLOSE_RATIO + 1)
"""That two independent exponential gaps are so close."""
MIN_PATTERN_SHARE = 0.5

_TIME_BITS = 42


@dataclass(frozen=True)
class Band:
    bins: int
    chance: float
    """The most that exponential gaps put in it: max over x of (e^-x - e^-fx) / e^(-x/4), where
    f is the ratio of its ends."""
    min_share: float


BANDS = (Band(2, 0.16, 0.5), Band(5, 0.37, 0.7), Band(8, 0.54, 0.88), Band(16, 0.82, 0.93))
"""For a steady timer, and for sleeps that are cut by up to half, vary by half either way, or are
cut by any amount."""


def beat_times(hourly: pl.DataFrame) -> pl.DataFrame:
    """A row for each beat of each `series`. `is_cut` marks the last one kept of a fuller hour."""
    listed = pl.col("beats")
    last_kept = pl.when(pl.col("count") > listed.list.len()).then(listed.list.max())
    return (
        hourly.lazy()
        .filter(listed.is_not_null())
        .select("series", "hour", "beats", last_kept=last_kept)
        .explode("beats")
        .select(
            "series", "beats", time=time_ms(listed), is_cut=listed.eq_missing(pl.col("last_kept"))
        )
        .collect(engine="in-memory")
    )


def gaps_of(beats: pl.DataFrame) -> pl.DataFrame:
    """Each series' gaps in milliseconds, from `beat_times`. None follows a beat that is cut."""
    series, times, is_cut = (beats[name].to_numpy() for name in ("series", "time", "is_cut"))
    offsets = np.minimum(times - times.min(initial=1 << 62), (1 << _TIME_BITS) - 1)
    keys = (series.astype(np.uint64) << _TIME_BITS | offsets.astype(np.uint64)) << 1 | is_cut
    keys.sort()
    owner = keys >> _TIME_BITS + 1
    is_gap = (owner[1:] == owner[:-1]) & (keys[:-1] & 1 == 0)
    gaps = np.diff(keys >> 1)[is_gap].astype(np.int64)
    return pl.DataFrame({"series": owner[1:][is_gap].astype(np.uint32), "gap": gaps})


def rhythms(gaps: pl.DataFrame) -> pl.DataFrame:
    """The series that have a rhythm, from `gaps_of`.

    Gives `evidence`, the `even` gaps and all `gaps` that count, the `low` and `high` ends of the
    even ones, and whether it `is_pattern`.
    """
    count = pl.len().over("series")
    banded = _bands(gaps.filter(count >= MIN_GAPS))
    rest = gaps.join(banded, on="series", how="anti", maintain_order="left")
    patterned = _patterns(
        rest.filter(pl.col("gap") >= SHORTEST_MS).filter(count >= MIN_PATTERN_GAPS)
    )
    return pl.concat(
        [banded.with_columns(is_pattern=False), patterned.with_columns(is_pattern=True)],
        how="diagonal_relaxed",
    )


def _patterns(gaps: pl.DataFrame) -> pl.DataFrame:
    gap, series = pl.col("gap"), pl.col("series")
    close = {
        f"close{lag}": (gap / gap.shift(lag)).is_between(1 / CLOSE_RATIO, CLOSE_RATIO)
        & (series == series.shift(lag))
        for lag in range(1, LONGEST_CYCLE + 1)
    }
    found = (
        gaps.with_columns(**close)
        .group_by("series")
        .agg(pl.sum(*close), gaps=pl.len(), low=gap.min(), high=gap.quantile(0.95) * CLOSE_RATIO)
        .select("series", "gaps", "low", "high", even=pl.max_horizontal(*close))
        .filter(pl.col("even") >= MIN_PATTERN_SHARE * pl.col("gaps"))
    )
    even, counted = found["even"].to_numpy(), found["gaps"].to_numpy()
    return found.with_columns(evidence=counted * _divergence(even / counted, CLOSE_CHANCE))


def _bands(gaps: pl.DataFrame) -> pl.DataFrame:
    """For each series, the band that explains most of its time."""
    runs = gaps["series"].rle().struct.unnest()
    numbers = runs["value"].to_numpy()
    series = np.repeat(np.arange(len(numbers)), runs["len"].to_numpy())
    ratios = np.maximum(gaps["gap"].to_numpy(), 1).astype(np.float32) / SHORTEST_MS
    # The first bin takes all shorter gaps and the last all longer ones. No band holds either.
    bins = np.clip(np.floor(np.log2(ratios) * BINS_PER_OCTAVE) + 1, 0, BINS + 1).astype(np.int64)
    width = BINS + 2
    counts = np.bincount(series * width + bins, minlength=len(numbers) * width).reshape(-1, width)
    edges = SHORTEST_MS * 2 ** ((np.arange(width) - 1) / BINS_PER_OCTAVE)
    below, time_below = np.zeros((2, len(numbers), width + 1), np.float32)
    np.cumsum(counts, axis=1, out=below[:, 1:])
    np.cumsum(
        counts * (edges * (np.arange(width) > 0)).astype(np.float32), 1, out=time_below[:, 1:]
    )

    found = []
    for band in BANDS:
        inside = below[:, 1 + band.bins : -1] - below[:, 1 : -1 - band.bins]
        row, low = np.nonzero(inside >= MIN_GAPS)
        even, low = inside[row, low].astype(np.float64), low + 1
        burst = np.maximum(low - BURST_BINS, 0)
        counted = below[row, -1] - below[row, burst]
        time = time_below[row, low + band.bins] - time_below[row, low]
        evidence = counted * _divergence(even / counted, band.chance)
        holds = (
            (even >= band.min_share * counted)
            & (evidence >= MIN_EVIDENCE)
            & (time_below[row, burst] <= MAX_BURST_TIME * time)
        )
        columns = {
            "series": numbers[row],
            "evidence": evidence,
            "even": even.astype(np.int64),
            "gaps": counted.astype(np.int64),
            "low": edges[low] - 1,  # A gap on an edge may have been rounded into either bin.
            "high": edges[low + band.bins] + 1,
            "time": time,
        }
        found.append(pl.DataFrame(columns).filter(holds))
    # Overlapping bands explain about the same time; among those, the evidence decides.
    is_main = pl.col("time") >= pl.col("time").max().over("series") / 2
    best = pl.concat(found).filter(is_main).sort("evidence", "high", "low", descending=True)
    return best.unique("series", keep="first").drop("time")


def _divergence(share: np.ndarray, chance: float) -> np.ndarray:
    rest = np.maximum(1 - share, 1e-12)
    return share * np.log(share / chance) + rest * np.log(rest / (1 - chance))

"""Tests for columns that were made from the label, or that number the runs of a capture.

Each takes a column's values on a `LabelSample`. A measurement that merely separates the classes
well passes none of them: the audit warns of it instead.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.records.factors import distinct_values
from flowsieve.records.records import NORMAL
from flowsieve.validation.bookkeeping import ENOUGH_ROWS, MANY_VALUES, has_tail, is_whole

ROWS_PER_CLASS = 2_000
"""Enough to measure `PURE_CODES`, which then allows ten stray rows in each class."""
FEWEST_PER_CLASS = 5
MOST_CODES = 64
"""More different numbers than this are no numbering of attacks."""
SHARE_SPAN = 100
"""Shares and percentages fill a range as evenly as times do, but no wider one than this."""
PURE_NAMES, PURE_CODES = 0.98, 0.995
"""Published names disagree with their labels on a few rows. Numbers get less benefit of doubt."""
PURE_RUNS = 0.93
"""Lower, since a minute or a session may hold the end of one run and the start of the next."""
_NETWORK_WORD = re.compile(
    r"(ipv?[46]?[-_]?)?(tcp|udp|icmp(v?6)?|igmp|arp|sctp|gre)|https?|dns|ssh|ssl|tls|ftp|smtp|ntp"
    r"|dhcp|mqtt|modbus|telnet|smb|snmp|get|post|put|head|s[0-3fh]|rej|rst\w*|oth|shr|int|con|req"
    r"|fin|syn|ack|est|[.uaprsf]{2,8}|[<?>-]+|\d+"
)


@dataclass(frozen=True)
class LabelSample:
    """Rows drawn at random from each class, so that a rare class weighs as much as the other."""

    rows: np.ndarray
    kinds: np.ndarray
    """A code for each row's label."""
    is_attack: np.ndarray

    @classmethod
    def of(cls, labels: pl.Series) -> "LabelSample | None":
        """None unless there are rows of both classes."""
        sides = [(labels == NORMAL).arg_true(), (labels != NORMAL).arg_true()]
        if min(map(len, sides)) < FEWEST_PER_CLASS:
            return None
        drawn = [side.sample(min(len(side), ROWS_PER_CLASS), seed=0) for side in sides]
        rows = pl.concat(drawn).to_numpy().astype(np.int64)
        return cls(rows, places_of(labels.gather(rows)), np.arange(len(rows)) >= len(drawn[0]))


def places_of(values: pl.Series) -> np.ndarray:
    """Each row's place among the distinct values, of which null is one."""
    return distinct_values(values)[1].to_numpy().astype(np.int64)


def names_the_label(text: pl.Series, sample: LabelSample) -> bool:
    """Text whose every value belongs to one class, unless it is the network's own vocabulary."""
    codes = places_of(text)
    if _purity(codes, sample.is_attack) < PURE_NAMES and not _marks_attacks(codes, sample, 0):
        return False
    words = text.drop_nulls().unique()
    return sum(bool(_NETWORK_WORD.fullmatch(word)) for word in words) < 0.75 * len(words)


def encodes_the_label(values: np.ndarray, sample: LabelSample) -> bool:
    """Numbers that stand for the class or the kind of attack. NaN is a missing value."""
    is_attack, is_missing = sample.is_attack, np.isnan(values)
    if is_missing.any() and (
        abs(is_missing[is_attack].mean() - is_missing[~is_attack].mean()) >= PURE_CODES
    ):
        return True
    distinct = np.unique(values)
    if not 2 <= len(distinct) <= MOST_CODES:
        return False
    codes, known = np.searchsorted(distinct, values), distinct[~np.isnan(distinct)]
    if _purity(codes, is_attack) < PURE_CODES:
        # A count of rare events, such as wrong fragments, is zero on most attacks too.
        return is_whole(known) and _marks_attacks(codes, sample, 0 if is_missing[0] else 0.25)
    normal, attack = (np.unique(codes[side]) for side in (~is_attack, is_attack))
    if len(normal) == len(attack) == 1:
        return True
    if not is_whole(known) or (len(attack) > 8 and has_tail(np.sort(values[is_attack]))):
        return False
    is_numbering = known[0] in (0, 1) and known[-1] - known[0] == len(known) - 1
    is_interleaved = normal[0] < attack[-1] and attack[0] < normal[-1]
    is_code = len(normal) == 1 or (is_numbering and (is_interleaved or len(known) <= 8))
    return is_code and _kind_share(codes[is_attack], sample.kinds[is_attack]) >= PURE_NAMES


def numbers_the_runs(values: np.ndarray, sample: LabelSample) -> bool:
    """Whether the label comes in stretches along evenly spread values, in any order of rows.

    That is how it follows a clock or a session number. Along a measurement it changes once or
    twice, where values are sparse.
    """
    known = np.isfinite(values)
    values, is_attack = values[known], sample.is_attack[known]
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    if len(distinct) < ENOUGH_ROWS or not 0 < is_attack[first].mean() < 1:
        return False
    along, span = is_attack[first], distinct[-1] - distinct[0]
    changes = np.count_nonzero(np.diff(along))
    if len(distinct) < 0.9 * len(values) and is_whole(distinct) and changes > 3:
        is_numbering = span < 2 * len(distinct) or distinct[0] >= 1e5
        if is_numbering and _purity(codes, is_attack) >= PURE_RUNS:
            return True
    by_chance = 2 * len(along) * along.mean() * (1 - along.mean())
    if len(distinct) < MANY_VALUES or changes > by_chance / 10:
        return False
    # With one stretch of attacks, it must also look like an offset or like two ranges of ids.
    starts_at_zero = span > SHARE_SPAN and 0 <= distinct[0] <= 0.005 * span
    return bool(changes > 2 or starts_at_zero or (distinct[0] >= 1e4 and is_whole(distinct)))


def follows_the_label(values: np.ndarray, sample: LabelSample) -> bool:
    """Whether attacks keep to some tenths of the range, with normal rows among them or not."""
    known = np.isfinite(values)
    normal, attack = (
        np.histogram(values[known & side], 10, (values[known].min(), values[known].max()))[0]
        for side in (~sample.is_attack, sample.is_attack)
    )
    if min(normal.sum(), attack.sum()) < MANY_VALUES:
        return False
    return bool(np.abs(normal / normal.sum() - attack / attack.sum()).sum() / 2 > 0.3)


def _purity(codes: np.ndarray, is_attack: np.ndarray) -> float:
    """Balanced accuracy of guessing each row's class from the other rows with its value."""
    counts = np.bincount(2 * codes + is_attack, minlength=2 * codes.max() + 2).reshape(-1, 2).T
    recurs, recalls = counts[0] + counts[1] > 1, []
    for own, other in (counts, counts[::-1]):
        if own[recurs].sum() < max(FEWEST_PER_CLASS, min(own.sum() / 2, 2 * ENOUGH_ROWS)):
            return 0.0
        is_right = (own - 1) / own.sum() > other / other.sum()
        recalls.append(own[is_right].sum() / own[recurs].sum())
    return float(np.mean(recalls))


def _marks_attacks(codes: np.ndarray, sample: LabelSample, least: float) -> bool:
    """One value on all normal rows, and others that each belong to one of several attacks.

    Those must be on a share of `least` of the attack rows.
    """
    blank = codes[0]
    if (codes[~sample.is_attack] != blank).any():
        return False
    marked = codes != blank
    kinds = np.unique(sample.kinds[marked])
    if len(kinds) < 2 or marked.sum() < least * sample.is_attack.sum():
        return False
    is_complete = marked.sum() >= PURE_NAMES * np.isin(sample.kinds, kinds).sum()
    return bool(is_complete) and _kind_share(codes[marked], sample.kinds[marked]) >= PURE_NAMES


def _kind_share(codes: np.ndarray, kinds: np.ndarray) -> float:
    """The share of rows that are of the commonest kind among those with their value."""
    table = np.zeros((codes.max() + 1, kinds.max() + 1))
    np.add.at(table, (codes, kinds), 1)
    return float(table.max(axis=1).sum() / len(codes))

"""The noise at a public address, grouped in bulk, with the result that `Grouping` alone gives.

Most flagged records there come from sources that have no alert of their own and too few records
to stand out, so they are sure to join the address's noise. They are held back, and counted in
only when the grouping of some other record is about to look at that alert.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from flowsieve.alerting.flagged import Flagged
from flowsieve.alerting.group import Group
from flowsieve.alerting.grouping import QUIET, STANDS_OUT, Grouping, Record, end_of_day

FEWEST_HELD = 200
"""Records. Finding fewer would cost more than taking them one at a time."""
FIRST_STEP, LAST_STEP = 32, 8192
"""Records between tries, which doubles while they fail. No try looks at more than the last."""

_count_into: Callable[[Any, list[str]], None] = Counter.update
"""It counts into any dict, twice as fast as a loop."""


def add_in_bulk(grouping: Grouping, flagged: Flagged, name: Callable[[int], str]) -> None:
    """``grouping.add(flagged.records(), name)``, for a grouping that does not announce."""
    done, step, reach = 0, FIRST_STEP, LAST_STEP
    while done < len(flagged.rows):
        backlog = _backlog(grouping, flagged.take(slice(done, done + reach)))
        if backlog:
            grouping.add_around(backlog.group, backlog.catch_up, backlog.others(grouping), name)
            done, reach = done + backlog.taken, min(2 * (backlog.taken + FEWEST_HELD), LAST_STEP)
        if backlog and backlog.taken >= FEWEST_HELD:
            step = FIRST_STEP
        else:
            grouping.add(flagged.take(slice(done, done + step)).records(), name)
            done, step = done + step, min(2 * step, LAST_STEP)


class _Backlog:
    """A stretch of records, of which those that are `held` join `group`."""

    def __init__(self, group: Group, stretch: Flagged, is_held: np.ndarray) -> None:
        self.group, self._stretch, self._is_held = group, stretch, is_held
        self.taken = self._due = self._counted = 0
        """How far `others` has come: in the stretch, and among the held records."""
        self._held = held = stretch.take(np.flatnonzero(is_held))
        self._sources = held.names[held.sources].tolist()
        self._ports = held.names[held.ports].tolist()
        # Each figure of the first n held records, so that catching up never goes through them.
        touched = np.maximum(held.ends, held.clock)
        highest = map(np.maximum.accumulate, (held.ends, touched, held.scores))
        sums = held.sent.cumsum(), held.received.cumsum()
        self._figures = np.column_stack([np.minimum.accumulate(held.starts), *highest, *sums])
        self._sent = self._received = 0.0

    def others(self, grouping: Grouping) -> Iterator[Record]:
        """The records that are not held, for as long as the group stays its target's noise."""
        places, group, (target,) = np.flatnonzero(~self._is_held), self.group, self.group.targets
        records = self._stretch.take(places).records()
        for turn, (place, record) in enumerate(zip(places.tolist(), records, strict=True)):
            self.taken, self._due = place + 1, place - turn
            yield record
            if group.is_closed or len(grouping.shared[target]) > 1:
                return

    def catch_up(self) -> int:
        """Count in the held records that are due. Gives how many hosts and ports were new."""
        if (first := self._counted) == (stop := self._due):
            return 0
        group, size = self.group, self.group.size
        _count_into(group.sources, self._sources[first:stop])
        _count_into(group.ports, self._ports[first:stop])
        group.targets[next(iter(group.targets))] += stop - first
        group.records += stop - first
        start, end, touched, score, sent, received = self._figures[stop - 1].tolist()
        group.start, group.end = min(group.start, start), max(group.end, end)
        group.touched = max(group.touched, touched)
        if score > group.score:
            group.score = score
            group.worst_at = self._held.rows.item(self._held.scores[:stop].argmax())
        group.bytes_sent += sent - self._sent
        group.bytes_received += received - self._received
        self._counted, self._sent, self._received = stop, sent, received
        return group.size - size


def _backlog(grouping: Grouping, ahead: Flagged) -> _Backlog | None:
    """A backlog for the longest possible start of `ahead`; None unless most of it is noise."""
    size = len(ahead.rows)
    if size < FEWEST_HELD or not (group := grouping.noise_at(ahead.names[ahead.targets[0]], size)):
        return None
    # Alerts close late while records are held, which is the same only if the clock never falls.
    is_in_order = ahead.clock >= np.maximum.accumulate(ahead.clock)
    ahead = ahead.take(slice(_leading(is_in_order & (ahead.clock <= end_of_day(group)))))
    if len(ahead.rows) < FEWEST_HELD:
        return None
    is_held = _are_minor(grouping, group, ahead)
    # Going by the held records alone, each record must find the group near in time and open.
    starts, ends, clock = ahead.starts, ahead.ends, ahead.clock
    ended = np.maximum.accumulate(np.append(group.end, np.where(is_held, ends, -np.inf)))[:-1]
    touched = np.append(group.touched, np.where(is_held, np.maximum(ends, clock), -np.inf))
    is_near = (starts - QUIET <= ended) & (ends + QUIET >= group.start)
    is_open = clock <= np.maximum.accumulate(touched)[:-1] + QUIET
    held = np.flatnonzero(is_held[: _leading(is_near & is_open)])
    if len(held) < FEWEST_HELD or 2 * len(held) < held[-1]:
        return None
    # The last one goes through the grouping, which then counts in the rest and closes what is due.
    is_held[last := held[-1]] = False
    return _Backlog(group, ahead.take(slice(last + 1)), is_held[: last + 1])


def _are_minor(grouping: Grouping, group: Group, ahead: Flagged) -> np.ndarray:
    """Which records come before their source stands out, has an alert or does anything else."""
    size = len(ahead.rows)
    sources, order = np.divmod(np.sort(ahead.sources * LAST_STEP + np.arange(size)), LAST_STEP)
    is_noise = (ahead.targets == ahead.targets[0]) & (ahead.counts == 1)
    weights = np.where(is_noise[order], 1, STANDS_OUT + 1)
    firsts = np.flatnonzero(np.diff(sources, prepend=-1))
    names, running = ahead.names[sources[firsts]].tolist(), weights.cumsum()
    earlier = np.fromiter(map(group.sources.get, names, repeat(0)), int)
    earlier[np.fromiter(map(grouping.of_source.__contains__, names), bool)] = STANDS_OUT
    before = earlier - running[firsts] + weights[firsts]
    is_minor = np.empty(size, bool)
    is_minor[order] = running + before.repeat(np.diff(firsts, append=size)) <= STANDS_OUT
    return is_minor


def _leading(mask: np.ndarray) -> int:
    """How many are true before the first that is false."""
    return int(np.append(mask, False).argmin())

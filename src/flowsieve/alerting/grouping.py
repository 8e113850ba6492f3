"""Which flagged records belong to one alert.

A record joins an alert of its source that already has its target or its port (a scan, a sweep),
or an alert of its target that already has its source or its port (a flood). Records are taken one
at a time, so the cuts between batches never matter. A record costs a few look-ups, however many
alerts are open.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from operator import attrgetter

from flowsieve.alerting.group import FIRST_LISTED, Group, Members

QUIET = 1800.0
"""Seconds without a record that close an alert. Most beacons call more often than this."""
LONGEST = 86_400.0
"""Seconds after which an activity that never stops is reported afresh."""
SLOT = 900.0
"""Seconds, under `QUIET`. An alert's day ends on a multiple, so repeats in one stay together."""
SOON, AT_ONCE = 60.0, 1.0
"""Seconds after an alert's last record in which a weak likeness joins it: by source, by target."""
YOUNG = 5
"""With fewer records an alert has no shape yet: a scan in random order starts like anything."""
CROWD = 5
"""A host with this many open alerts gets no more: one of them takes whatever else it does."""
NOISE_PORTS = 5
"""An alert of several sources on more ports than this is the noise at a public address."""
STANDS_OUT = 20
"""With this many records in such noise, a source gets an alert of its own."""
GROWTH = 1.25
"""An open alert is announced again with this many times the hosts and ports, if not too SOON."""
MAX_OPEN, MAX_MEMBERS, MAX_MEMBERS_EACH = 10_000, 500_000, 100_000
"""Alerts; hosts and ports in all of them; and of one kind in one. Together, about 80 MB."""

Record = tuple[int, str, str, str, float, float, float, float, float, float, int]
"""Position, source, target, port, start, end, score, bytes sent and received, the clock, and how
many records it stands for. Times are NaN where there are none, and are then near every other."""

NO_FIT, NOISE, SAME_MOMENT, NEW_SHAPE, SAME_SHAPE, KNOWN = range(6)
"""How well a record fits an alert. Of equal fits, the larger alert wins."""

Index = dict[str, list[Group]]
_by_touch = attrgetter("touched")


class Grouping:
    def __init__(self, announce: bool, groups: Iterable[Group] = ()) -> None:
        """Without `announce`, a group is an update only when it closes."""
        self.open: dict[Group, None] = {}
        """The oldest first."""
        self.updates: list[Group] = []
        """Closed groups, and snapshots of open ones, for the caller to take."""
        self._announces = announce
        self.of_source: Index = {}
        """The groups with one source, by that source. `_single` has those with one target too."""
        self._single: Index = {}
        self.shared: Index = {}
        """The groups with several sources, by their one target."""
        self._deadlines: list[tuple[float, str, int, Group]] = []
        """A heap. An entry may be early, or of a group that has closed."""
        self._next_deadline, self._entries, self._members = math.inf, count(), 0
        self._behind: Group | None = None
        self._count_held: Callable[[], int] = lambda: 0
        """See `add_around`."""
        for group in groups:
            self._enter(group)

    def add(self, records: Iterable[Record], name: Callable[[int], str]) -> None:
        """`name` gives the id of the alert that the record at a position opens."""
        of_source, remember, announces = self.of_source, self._remember, self._announces
        group: Group | None
        for at, source, target, port, start, end, score, sent, received, now, many in records:
            if now > self._next_deadline:
                self.expire(now)
            if end > now:
                now = end
            # Most records are like an earlier one of their alert, and nothing can fit better.
            for group in of_source.get(source, ()):
                is_known = target in group.targets and port in group.ports
                if is_known and not (start - QUIET > group.end or end + QUIET < group.start):
                    break
            else:
                group = self._find(source, target, port, start, end)
            if group is None:
                self._make_room(source, target)
                firsts = {source: many}, {target: many}, {port: many}
                group = Group(name(at), *firsts, start, end, score, sent, received, now, now, now)
                group.records, group.worst_at = many, at
                self._enter(group)
                if announces:
                    self._announce(group)
                continue
            group.records += many
            group.bytes_sent += sent
            group.bytes_received += received
            if start < group.start:
                group.start = start
            if end > group.end:
                group.end = end
            if now > group.touched:
                group.touched = now
            if score > group.score:
                group.score, group.worst_at = score, at
            if source in (members := group.sources):
                members[source] += many
            else:
                remember(group, members, source, many)
            if target in (members := group.targets):
                members[target] += many
            else:
                remember(group, members, target, many)
            if port in (members := group.ports):
                members[port] += many
            else:
                remember(group, members, port, many)
            # Otherwise a beacon that keeps its alert open would hide what its host does next.
            is_due = announces and group.touched >= group.announced + SOON
            if is_due and group.size >= GROWTH * group.announced_size:
                self._announce(group)

    def noise_at(self, target: str, records: int) -> Group | None:
        """The target's one shared group, if it is noise that this many more could not cap."""
        shared = self.shared.get(target, ())
        if len(shared) != 1 or self._members + 3 * records > MAX_MEMBERS:
            return None
        (group,) = shared
        has_room = group.size + records <= MAX_MEMBERS_EACH
        return group if has_room and len(group.ports) > NOISE_PORTS else None

    def add_around(
        self,
        behind: Group,
        count_held: Callable[[], int],
        records: Iterable[Record],
        name: Callable[[int], str],
    ) -> None:
        """`add`, while the caller holds back some records of the group `behind`.

        `count_held` is called before that group is looked at, and gives how many members it added.
        The group must be near every record, and none may be late enough to close it.
        """
        self._behind, self._count_held = behind, count_held
        self.add(records, name)
        self._behind, self._count_held = None, lambda: 0
        if not behind.is_closed:
            self._schedule(behind)

    def expire(self, now: float) -> None:
        """Close the groups that have gone quiet, or have lasted a day."""
        deadlines = self._deadlines
        while deadlines and deadlines[0][0] < now:
            deadline, _, _, group = heapq.heappop(deadlines)
            if group.is_closed or group is self._behind:
                continue
            if deadline < _deadline(group):
                self._schedule(group)
            else:
                self._close(group)
        self._next_deadline = deadlines[0][0] if deadlines else math.inf

    def set_back(self, now: float) -> None:
        """The clock was wrong, and groups that are stamped by it would never close."""
        for group in self.open:
            group.opened, group.touched = min(group.opened, now), min(group.touched, now)
            group.announced = min(group.announced, now)
        self._reschedule()

    def close_all(self) -> None:
        for group in list(self.open):
            self._close(group)

    def announce_grown(self) -> None:
        """For groups that stay open for a later run. It does not put off their next update."""
        for group in self.open:
            if group.records > group.announced_records:
                group.announced_records = group.records
                self.updates.append(group.snapshot())

    def _find(self, source: str, target: str, port: str, start: float, end: float) -> Group | None:
        """The best fit for a record that no group of its source knows. Strong fits come first."""
        own, shared = self.of_source.get(source, ()), self.shared.get(target, ())
        earliest, latest = start - QUIET, end + QUIET
        # A short cut through the rules below, for most of the records at a server or in a flood.
        if len(shared) == 1 and (group := shared[0]) is not self._behind:
            if len(group.ports) <= NOISE_PORTS:
                is_sure = port in group.ports and (not own or source in group.sources)
            else:
                is_minor = source not in group.sources or group.sources[source] < STANDS_OUT
                is_sure = is_minor and not own
            if is_sure and earliest <= group.end and latest >= group.start:
                return group

        best, fit, stands_out = None, NO_FIT, False
        for group in own:
            if target in group.targets:
                is_alike = len(group.ports) > 1
            else:
                is_alike = port in group.ports and len(group.targets) > 1
            if not is_alike or earliest > group.end or latest < group.start:
                continue
            if best is None or group.records > best.records:
                best, fit = group, SAME_SHAPE
        for group in shared:
            if group is self._behind:
                # What is held cannot stop a source from standing out.
                if group.sources.get(source, 0) >= STANDS_OUT:
                    stands_out = True
                    continue
                self._members += self._count_held()
            if source in group.sources:
                found = KNOWN if port in group.ports else SAME_SHAPE
                is_loud = len(group.ports) > NOISE_PORTS and group.sources[source] >= STANDS_OUT
            elif port in group.ports:
                found, is_loud = SAME_SHAPE, False
            else:
                continue
            if earliest > group.end or latest < group.start:
                continue
            if is_loud:
                stands_out = True
            elif best is None or found > fit or (found == fit and group.records > best.records):
                best, fit = group, found
        return best or self._find_weak_fit(source, target, port, start, end, stands_out)

    def _find_weak_fit(
        self, source: str, target: str, port: str, start: float, end: float, stands_out: bool
    ) -> Group | None:
        own, earliest, latest = self.of_source.get(source, ()), start - QUIET, end + QUIET
        best, fit = None, NO_FIT
        for group in (*own, *self.shared.get(target, ())):
            if earliest > group.end or latest < group.start:
                continue
            if len(group.sources) > 1:
                if source in group.sources:
                    continue  # It stands out of this one.
                is_noise, gap = len(group.ports) > NOISE_PORTS, AT_ONCE
                found = NOISE if is_noise else NO_FIT
            else:
                is_alike, gap = target in group.targets or port in group.ports, SOON
                found = NEW_SHAPE if is_alike else NO_FIT
            if not found and start <= group.end + gap and _is_shapeless(group):
                found = SAME_MOMENT
            if found > fit or (best and found == fit and group.records > best.records):
                best, fit = group, found
        if fit == NOISE:
            return best

        # Another source's alert on this target may be the start of a flood.
        for group in () if stands_out else self._single.get(target, ()):
            if earliest > group.end or latest < group.start:
                continue
            if port in group.ports and len(group.ports) == 1 and not start > group.end + SOON:
                found = NEW_SHAPE
            elif start <= group.end + AT_ONCE and group.records < YOUNG:
                found = SAME_MOMENT
            else:
                continue
            if found > fit or (best and found == fit and group.records > best.records):
                best, fit = group, found
        best = best or _catch_all(own, start, end)
        at_target = [] if best else self._of_target(target)
        if stands_out and len(at_target) < 2 * CROWD:
            return best
        return best or _catch_all(at_target, start, end)

    def _of_target(self, target: str) -> list[Group]:
        groups = [*self.shared.get(target, ()), *self._single.get(target, ())]
        if len(groups) >= 2 * CROWD:
            self._members += self._count_held()
        return groups

    def _remember(self, group: Group, members: Members, name: str, records: int) -> None:
        size = len(members)
        if size >= FIRST_LISTED and (size >= MAX_MEMBERS_EACH or self._members >= MAX_MEMBERS):
            group.is_capped = True
            return
        self._members += 1
        if size > 1 or members is group.ports:
            members[name] = records
        else:
            self._unindex(group)
            members[name] = records
            self._index(group)

    def _announce(self, group: Group) -> None:
        group.announced, group.announced_size = group.touched, group.size
        group.announced_records = group.records
        self.updates.append(group.snapshot())

    def _make_room(self, source: str, target: str) -> None:
        if len(self.open) >= MAX_OPEN:
            self._members += self._count_held()
            for group in sorted(self.open, key=_by_touch)[: MAX_OPEN // 10]:
                self._close(group)
        # Only times that jump about can leave a host with more than a crowd.
        if len(groups := self.of_source.get(source, [])) >= 2 * CROWD:
            self._close(min(groups, key=_by_touch))
        if len(groups := self._of_target(target)) >= 2 * CROWD:
            self._close(min(groups, key=_by_touch))
        if len(self._deadlines) > 2 * MAX_OPEN:
            self._reschedule()

    def _enter(self, group: Group) -> None:
        self.open[group] = None
        self._members += group.size
        self._index(group)
        self._schedule(group)

    def _close(self, group: Group) -> None:
        del self.open[group]
        self._members -= group.size
        self._unindex(group)
        group.is_closed = True
        self.updates.append(group)

    def _schedule(self, group: Group) -> None:
        deadline = _deadline(group)
        heapq.heappush(self._deadlines, (deadline, group.id, next(self._entries), group))
        self._next_deadline = self._deadlines[0][0]

    def _reschedule(self) -> None:
        self._deadlines = []
        for group in self.open:
            self._schedule(group)

    def _places(self, group: Group) -> list[tuple[Index, str]]:
        source, target = next(iter(group.sources)), next(iter(group.targets))
        if len(group.sources) > 1:
            return [(self.shared, target)]
        if len(group.targets) > 1:
            return [(self.of_source, source)]
        return [(self.of_source, source), (self._single, target)]

    def _index(self, group: Group) -> None:
        # In an order that a restart does not change, since it settles ties.
        for index, host in self._places(group):
            index[host] = sorted([*index.get(host, ()), group], key=attrgetter("id"))

    def _unindex(self, group: Group) -> None:
        for index, host in self._places(group):
            index[host].remove(group)
            if not index[host]:
                del index[host]


def end_of_day(group: Group) -> float:
    if group.opened == -math.inf:
        return math.inf
    return math.nextafter(group.opened + LONGEST + -group.opened % SLOT, -math.inf)


def _deadline(group: Group) -> float:
    return min(group.touched + QUIET, end_of_day(group))


def _is_mixture(group: Group) -> bool:
    return len(group.ports) > 1 and len(group.sources) + len(group.targets) > 2


def _is_shapeless(group: Group) -> bool:
    return group.records < YOUNG or _is_mixture(group)


def _catch_all(groups: Sequence[Group], start: float, end: float) -> Group | None:
    """The alert that takes a stray record of a host that has a `CROWD` of them, if it has.

    It is the largest mixture, or else the smallest alert, so that no clear alert is blurred.
    """
    if len(groups) < CROWD:
        return None
    # With twice a crowd the log is in no order of time.
    for gap in (QUIET, LONGEST) if len(groups) >= 2 * CROWD else (QUIET,):
        near = [
            group for group in groups if not (start > group.end + gap or end < group.start - gap)
        ]
        if len(near) >= CROWD:
            return max(near, key=lambda group: group.records * (1 if _is_mixture(group) else -1))
    return None

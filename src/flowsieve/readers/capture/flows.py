"""The table of open flows. Only the packets' own times move it, so a replay gives the same rows."""

import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from flowsieve.readers.capture import rules, tcp
from flowsieve.readers.capture.decode import USED
from flowsieve.readers.capture.layouts import FLOW, SIDE, TCP, hash_mix, packet_kernel
from flowsieve.readers.capture.timers import settle
from flowsieve.runtime.jit import subroutine

_BATCH = 1 << 15
_NONE = 0
"""No flow has this slot, so that a new table is all zeros and takes no memory until it is used."""
_END_OF_TIME = np.iinfo(np.int64).max
_COUNTERS = np.dtype(
    (np.record, [(name, "i8") for name in ("open", "free", "ended", "crowded", "seed")])
)


class Ended(NamedTuple):
    flows: np.ndarray
    orig: np.ndarray
    resp: np.ndarray


class _Table(NamedTuple):
    flows: np.ndarray
    sides: np.ndarray
    """Two to a flow, in the order of their addresses."""
    buckets: np.ndarray
    heap: np.ndarray
    places: np.ndarray
    ended_flows: np.ndarray
    ended_sides: np.ndarray
    """The originator first."""


class FlowTable:
    """When `capacity` flows are open, a new one ends the one that is due first."""

    def __init__(self, capacity: int) -> None:
        slots = capacity + 1
        self._table = _Table(
            np.zeros(slots, FLOW),
            np.zeros((slots, 2), SIDE),
            np.zeros(1 << (capacity - 1).bit_length(), np.int32),
            np.zeros((capacity, 2), np.int64),
            np.zeros(slots, np.int32),
            np.zeros(_BATCH, FLOW),
            np.zeros((_BATCH, 2), SIDE),
        )
        self._counters = np.zeros(1, _COUNTERS)
        # Nobody can then craft flows that share a bucket. The rows do not depend on it.
        self._counters["seed"] = secrets.randbits(63)

    def add(self, packets: np.ndarray, at_end: bool = False) -> Iterator[Ended]:
        """Follow the packets. Gives a batch of ended flows whenever one is full."""
        done = 0
        while (done := _track(packets, done, at_end, self._counters, *self._table)) >= 0:
            yield self.take_ended()

    def take_ended(self) -> Ended:
        """The flows that have ended since the last call, valid until more packets are added."""
        count = int(self._counters["ended"][0])
        self._counters["ended"] = 0
        sides = self._table.ended_sides[:count]
        return Ended(self._table.ended_flows[:count], sides[:, 0], sides[:, 1])

    @property
    def crowded_out(self) -> int:
        return int(self._counters["crowded"][0])


@packet_kernel
def _track(
    packets: np.ndarray,
    first: int,
    at_end: bool,
    counters: np.ndarray,
    flows: np.ndarray,
    sides: np.ndarray,
    buckets: np.ndarray,
    heap: np.ndarray,
    places: np.ndarray,
    ended_flows: np.ndarray,
    ended_sides: np.ndarray,
) -> int:
    """The packet to go on from once the ended flows are taken, or -1 when all are done.

    Each turn either ends one flow that is in the next packet's way, or counts that packet.
    """
    counter = counters[0]
    index = first
    while index < len(packets) or (at_end and counter.open):
        if counter.ended == len(ended_flows):
            return index
        now = packets[index].time if index < len(packets) else _END_OF_TIME
        ending = _NONE
        if counter.open and heap[0, 0] <= now:
            slot = heap[0, 1]
            flow = flows[slot]
            orig, resp = sides[slot, flow.origin], sides[slot, 1 - flow.origin]
            # The heap is not told of each packet, so its time may be too early.
            if rules.due(flow) <= heap[0, 0] and rules.is_over(flow, orig, resp, now):
                ending = slot
            else:
                settle(heap, places, counter.open, 0, rules.due(flow), slot)
        elif packets[index].fate != USED:
            index += 1
        else:
            ending = _place(packets[index], counter, flows, sides, buckets, heap, places)
            index += ending == _NONE
        if ending != _NONE:
            flow = flows[ending]
            orig, resp = sides[ending, flow.origin], sides[ending, 1 - flow.origin]
            rules.conclude(flow, orig, resp)
            ended_flows[counter.ended] = flow
            ended_sides[counter.ended, 0], ended_sides[counter.ended, 1] = orig, resp
            counter.ended += 1
            _remove(ending, counter, flows, buckets, heap, places)
    return -1


@subroutine
def _place(
    packet: Any,
    counter: Any,
    flows: np.ndarray,
    sides: np.ndarray,
    buckets: np.ndarray,
    heap: np.ndarray,
    places: np.ndarray,
) -> Any:
    """Count the packet in its flow, unless another flow, which is returned, must end first."""
    sender = _sender(packet)
    bucket = _hash(packet, counter.seed) & (len(buckets) - 1)
    slot = np.int64(buckets[bucket])
    while slot != _NONE and not _matches(
        packet, flows[slot], sides[slot, sender], sides[slot, 1 - sender]
    ):
        slot = np.int64(flows[slot].next)
    is_new = slot == _NONE
    if is_new:
        if counter.open == len(heap):
            while rules.due(flows[heap[0, 1]]) > heap[0, 0]:
                settle(heap, places, counter.open, 0, rules.due(flows[heap[0, 1]]), heap[0, 1])
            counter.crowded += 1
            return heap[0, 1]
        slot = counter.free if counter.free != _NONE else counter.open + 1
        counter.free = flows[slot].next
        flows[slot].next, flows[slot].bucket, buckets[bucket] = buckets[bucket], bucket, slot
        sides[slot, 0] = sides[slot, 1] = sides[_NONE, 0]
        _name_sides(packet, sides[slot, sender], sides[slot, 1 - sender])
        rules.begin(packet, flows[slot], sender)
        places[slot] = counter.open
        counter.open += 1
    flow = flows[slot]
    orig, resp = sides[slot, flow.origin], sides[slot, 1 - flow.origin]
    if not is_new and packet.protocol == TCP and tcp.starts_anew(packet, orig, resp):
        return slot
    was_due = _END_OF_TIME if is_new else rules.due(flow)
    rules.count(packet, flow, sides[slot, sender], sides[slot, 1 - sender], sender == flow.origin)
    due = rules.due(flow)
    if due < was_due and (is_new or due < heap[places[slot], 0]):
        settle(heap, places, counter.open, np.int64(places[slot]), due, slot)
    return _NONE


@subroutine
def _remove(
    slot: int,
    counter: Any,
    flows: np.ndarray,
    buckets: np.ndarray,
    heap: np.ndarray,
    places: np.ndarray,
) -> None:
    flow = flows[slot]
    before = buckets[flow.bucket]
    if before == slot:
        buckets[flow.bucket] = flow.next
    else:
        while flows[before].next != slot:
            before = flows[before].next
        flows[before].next = flow.next
    flow.next, counter.free = counter.free, slot
    counter.open -= 1
    if places[slot] != counter.open:
        due, last = heap[counter.open, 0], heap[counter.open, 1]
        settle(heap, places, counter.open, np.int64(places[slot]), due, last)


@subroutine
def _sender(packet: Any) -> int:
    """Which side sent the packet. A message with no reply is a flow apart from its mirror image."""
    if packet.one_way:
        return 0
    if packet.source_low != packet.target_low:
        return 1 if packet.source_low > packet.target_low else 0
    if packet.source_high != packet.target_high:
        return 1 if packet.source_high > packet.target_high else 0
    return 1 if packet.source_port > packet.target_port else 0


@subroutine
def _hash(packet: Any, seed: int) -> Any:
    """The same in both directions."""
    source = hash_mix(hash_mix(seed ^ packet.source_high) ^ packet.source_low)
    target = hash_mix(hash_mix(seed ^ packet.target_high) ^ packet.target_low)
    return hash_mix(source ^ packet.source_port) + hash_mix(target ^ packet.target_port)


@subroutine
def _matches(packet: Any, flow: Any, own: Any, peer: Any) -> bool:
    return (
        own.low == packet.source_low
        and peer.low == packet.target_low
        and own.port == packet.source_port
        and peer.port == packet.target_port
        and own.high == packet.source_high
        and peer.high == packet.target_high
        and flow.protocol == packet.protocol
    )


@subroutine
def _name_sides(packet: Any, own: Any, peer: Any) -> None:
    own.high, own.low, own.port = packet.source_high, packet.source_low, packet.source_port
    peer.high, peer.low, peer.port = packet.target_high, packet.target_low, packet.target_port

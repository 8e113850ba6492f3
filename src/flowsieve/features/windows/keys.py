"""Rows that are equal in some fields get the same small number."""

import secrets

import numpy as np

from flowsieve.runtime.jit import kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_FIRST_SLOTS = 1 << 12
BLOCK = 128
"""Rows that are looked up in one loop with no branch, so that their cache misses overlap."""


class Key:
    """Numbers the rows of a history by a 64-bit hash of some of their fields.

    Beyond the ids, its memory grows with the number of different keys.
    """

    def __init__(self, fields: list[int], is_chained: bool) -> None:
        self.ids = self.previous = np.empty(0, np.int32)
        """If chained, `previous` has the row before each one with the same id, or -1."""
        self._fields, self._is_chained = np.array(fields, np.int64), is_chained
        self._slots = np.zeros(_FIRST_SLOTS, np.int32)
        # Senders choose their addresses, so they must not know which ones would share a slot.
        self._salt = np.uint64(secrets.randbits(64) | 1)
        self._next_row = self.count = 0

    def reset(self, first_row: int, capacity: int) -> None:
        """Forget every key, and number from `first_row` on."""
        if len(self.ids) != capacity:
            chain = capacity if self._is_chained else 0
            self.ids, self.previous = np.empty(capacity, np.int32), np.empty(chain, np.int32)
            self._hashes = np.empty(capacity + 1, np.uint64)
            self._latest = np.empty(chain + 1, np.int32)
        self._slots.fill(0)
        self._next_row, self.count = first_row, 0

    def extend(self, fields: np.ndarray, stop: int) -> None:
        while self._next_row < stop:
            if 2 * self.count >= len(self._slots):
                self._slots = np.zeros(2 * len(self._slots), np.int32)
                _rehash(self._slots, self._hashes, self._salt, self.count)
            table = self._slots, self._hashes, self._latest, self._salt, self.count
            self._next_row, self.count = _number(
                fields, self._fields, self._next_row, stop, *table, self.ids, self.previous
            )


@kernel(inline="always")
def hash_mix(mixed: np.uint64, word: np.uint64) -> np.uint64:
    """Two rounds, so that a change in any bit of the word reaches every bit."""
    mixed = (mixed ^ word) * _GOLDEN_RATIO
    mixed = (mixed ^ mixed >> _HALF) * _GOLDEN_RATIO
    return mixed ^ mixed >> _HALF


@kernel(inline="always")
def _find_slot(slots: np.ndarray, hashes: np.ndarray, salt: np.uint64, mixed: np.uint64) -> int:
    """Open addressing. Ids start at 1, and 0 marks a free slot."""
    mask = len(slots) - 1
    slot = int(np.int64((mixed * salt) >> _HALF)) & mask
    while slots[slot] and hashes[slots[slot]] != mixed:
        slot = (slot + 1) & mask
    return slot


@kernel
def _rehash(slots: np.ndarray, hashes: np.ndarray, salt: np.uint64, count: int) -> None:
    for number in range(1, count + 1):
        slots[_find_slot(slots, hashes, salt, hashes[number])] = number


@kernel
def _number(
    fields: np.ndarray,
    chosen: np.ndarray,
    start: int,
    stop: int,
    slots: np.ndarray,
    hashes: np.ndarray,
    latest: np.ndarray,
    salt: np.uint64,
    count: int,
    ids: np.ndarray,
    previous: np.ndarray,
) -> tuple[int, int]:
    """Stops once the table is half full. Gives the next row, and the count of keys."""
    is_chained, mask = len(previous) > 0, len(slots) - 1
    mixes, guesses = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.int32)
    while start < stop and 2 * count < len(slots):
        size = min(BLOCK, stop - start)
        mixes[:] = 0
        for field in chosen:
            values = fields[field, start : start + size]
            for at in range(size):
                mixes[at] = hash_mix(mixes[at], values[at])
        for at in range(size):
            guess = slots[np.int64((mixes[at] * salt) >> _HALF) & mask]
            guesses[at] = guess * (hashes[np.uint32(guess)] == mixes[at])
        for at in range(size):
            number = guesses[at]
            if not number:
                slot = _find_slot(slots, hashes, salt, mixes[at])
                if not slots[slot]:
                    count += 1
                    slots[slot], hashes[count], latest[count * is_chained] = count, mixes[at], -1
                number = slots[slot]
            ids[start + at] = number
        for row in range(start, start + size * is_chained):
            previous[row], latest[ids[row]] = latest[ids[row]], row
        start += size
    return start, count

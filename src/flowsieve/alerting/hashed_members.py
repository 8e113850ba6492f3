"""The hosts and ports of an alert that was open when a state of format 1 was saved.

That format names the first five of each, and holds the rest only as hashes. Each gets its name
back when it is next met, so that it is not counted twice.
"""

from collections.abc import Iterable, Mapping
from typing import Any

_MASK = 2**64 - 1
_MULTIPLIER = 0x9E3779B97F4A7C15


class HashedMembers(dict[str, int]):
    """Its length and its `in` take in the members that have no name yet."""

    def __init__(
        self, named: Mapping[str, int], salt: int, unnamed: int, hashed: Iterable[tuple[int, int]]
    ) -> None:
        """`hashed` are records by hash, of the `unnamed` members and perhaps of others."""
        super().__init__(named)
        self._salt, self._unnamed, self._hashed = salt, unnamed, dict(hashed)

    @staticmethod
    def state_of(members: dict[str, int]) -> list[Any] | None:
        if isinstance(members, HashedMembers) and members._unnamed:
            return [members._salt, members._unnamed, list(members._hashed.items())]
        return None

    def __contains__(self, name: Any) -> bool:
        if self._unnamed and (records := self._hashed.pop(member_hash(self._salt, name), 0)):
            self[name] = records
            self._unnamed -= 1
        return super().__contains__(name)

    def __len__(self) -> int:
        return super().__len__() + self._unnamed

    def copy(self) -> "HashedMembers":
        return HashedMembers(dict(self.items()), self._salt, self._unnamed, self._hashed.items())


def member_hash(salt: int, name: str) -> int:
    """As format 1 has it. The salt is three times the alert's serial number, plus the role."""
    text = name.encode()
    value = _mix(1, len(text))
    for start in range(0, len(text), 8):
        value = _mix(value, int.from_bytes(text[start : start + 8].rjust(8, b"\0"), "little"))
    return (_mix(_mix(1, salt), value) << 2 | 3) & _MASK


def _mix(value: int, word: int) -> int:
    value = (value ^ word) * _MULTIPLIER & _MASK
    value = (value ^ value >> 32) * _MULTIPLIER & _MASK
    return value ^ value >> 32

"""The allow list: hosts, networks and ports whose flagged records raise no alert."""

import os
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flowsieve.records.errors import InputError

MAX_BYTES = 1 << 20
NO_RULE = -1

_PORTS = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?(?:/(tcp|udp|icmp))?")
_SIDES = {"from": "source", "to": "target"}
_HOW = "Write a rule per line, such as 10.0.0.5, from 10.0.0.0/24, or to 10.0.0.9 port 123/udp."

Network = IPv4Network | IPv6Network


@dataclass(frozen=True)
class Rule:
    """It silences a record that meets all of its parts."""

    text: str
    source: Network | None = None
    target: Network | None = None
    either: Network | None = None
    ports: tuple[int, int, str | None] | None = None
    """The lowest and highest destination port, and perhaps the protocol."""


def read_rules(path: str | os.PathLike[str]) -> list[Rule]:
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot open the allow list {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of 1 MiB for an allow list. Use networks.")
    rules = []
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := line.partition("#")[0].lower().split():
            try:
                rules.append(_parse(words))
            except ValueError as error:
                raise InputError(f"{path}, line {number:,}: {error}. {_HOW}") from error
    return rules


def _parse(words: list[str]) -> Rule:
    parts: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        keyword = word if word in ("from", "to", "port", "host", "net") else None
        value = next(remaining, "") if keyword else word
        is_port = keyword == "port" or (not keyword and _PORTS.fullmatch(value))
        part = "ports" if is_port else _SIDES.get(word, "either")
        if part in parts:
            raise ValueError(f'"{value[:50]}" is one too many for a single rule')
        parts[part] = _parse_ports(value) if is_port else _parse_network(value)
    return Rule(" ".join(words), **parts)


def _parse_ports(text: str) -> tuple[int, int, str | None]:
    if found := _PORTS.fullmatch(text):
        low, high = int(found[1]), int(found[2] or found[1])
        if low <= high <= 65535:
            return low, high, found[3]
    raise ValueError(f'"{text[:50]}" is not a port or a range of ports')


def _parse_network(text: str) -> Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f'"{text[:50]}" is not an address, a network or a port') from None


def first_matches(rules: list[Rule], endpoints: pl.DataFrame) -> np.ndarray:
    """For each row, the position of the first rule that silences it, or NO_RULE."""
    sources, targets = _Addresses(endpoints["source"]), _Addresses(endpoints["target"])
    ports = endpoints["port"].fill_null(-1).to_numpy()
    found = np.full(len(endpoints), NO_RULE)
    for position, rule in reversed(list(enumerate(rules))):
        meets = sources.within(rule.source) & targets.within(rule.target)
        meets = meets & (sources.within(rule.either) | targets.within(rule.either))
        if rule.ports and np.any(meets):
            low, high, protocol = rule.ports
            meets = meets & (low <= ports) & (ports <= high)
            if protocol:
                meets = meets & endpoints["protocol"].eq_missing(protocol).to_numpy()
        found[meets] = position
    return found


class _Addresses:
    """Each row's rank among the column's addresses, so that a network is a range of ranks."""

    def __init__(self, column: pl.Series) -> None:
        numbers = {text: _number(text) for text in column.unique()}
        ordered = sorted(numbers, key=numbers.__getitem__)
        self._numbers = [numbers[text] for text in ordered]
        self._ranks = column.replace_strict(ordered, range(len(ordered))).to_numpy()

    def within(self, network: Network | None) -> np.ndarray | np.bool_:
        if network is None:
            return np.True_
        low = bisect_left(self._numbers, (network.version, int(network.network_address)))
        high = bisect_right(self._numbers, (network.version, int(network.broadcast_address)))
        return (low <= self._ranks) & (self._ranks < high) if low < high else np.False_


def _number(text: str) -> tuple[int, int]:
    try:
        address = ip_address(text)
    except ValueError:  # A masked address is in no network.
        return 0, 0
    return address.version, int(address)

"""The allow list: hosts, networks, domains and ports that raise no alert."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

import numpy as np
import polars as pl

from flowsieve.alerting.lists import list_lines, parse_domain
from flowsieve.records.addresses import Network, address_numbers, number_range
from flowsieve.records.errors import InputError

MAX_BYTES = 1 << 20
NO_RULE = -1

_PORTS = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?(?:/(tcp|udp|icmp))?")
_SIDES = {"from": "source", "to": "target"}
_HOW = (
    "Write a rule per line, such as 10.0.0.5, from 10.0.0.0/24, example.com, "
    "or to 10.0.0.9 port 123/udp."
)


@dataclass(frozen=True)
class Rule:
    """It silences a record that meets all of its parts."""

    text: str
    source: Network | None = None
    target: Network | None = None
    either: Network | None = None
    domain: str | None = None
    """With every name under it. Only a hunt knows names."""
    ports: tuple[int, int, str | None] | None = None
    """The lowest and highest destination port, and perhaps the protocol."""


def read_rules(path: str | os.PathLike[str]) -> list[Rule]:
    rules = []
    for number, line in list_lines(path, "allow list", MAX_BYTES):
        try:
            rules.append(_parse(line.split()))
        except ValueError as error:
            raise InputError(f"{path}, line {number:,}: {error}. {_HOW}") from error
    return rules


def _parse(words: list[str]) -> Rule:
    parts: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        keyword = word if word in ("from", "to", "port", "host", "net", "domain") else None
        value = next(remaining, "") if keyword else word
        parsed: Any
        if keyword == "port" or (not keyword and _PORTS.fullmatch(value)):
            part, parsed = "ports", _parse_ports(value)
        elif keyword in (None, "to", "domain") and re.search(r"\.[^\W\d][^.:/]*\.?$", value):
            part, parsed = "domain", parse_domain(value)
        else:
            part, parsed = _SIDES.get(word, "either"), _parse_network(value)
        if part in parts:
            raise ValueError(f'"{value[:50]}" is one too many for a single rule')
        parts[part] = parsed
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
        raise ValueError(
            f'"{text[:50]}" is not an address, a network, a domain or a port'
        ) from None


def first_matches(rules: Sequence[Rule], endpoints: pl.DataFrame) -> np.ndarray:
    """For each row, the position of the first rule that silences it, or NO_RULE.

    The rows have a `source`, `target`, `port` and `protocol`, and perhaps a `name`.
    """
    sources, targets = _Addresses(endpoints["source"]), _Addresses(endpoints["target"])
    names = _Names(endpoints.get_column("name", default=endpoints["source"].clear(len(endpoints))))
    ports = endpoints["port"].fill_null(-1).to_numpy()
    found = np.full(len(endpoints), NO_RULE)
    for position, rule in reversed(list(enumerate(rules))):
        meets = sources.within(rule.source) & targets.within(rule.target) & names.under(rule.domain)
        meets = meets & (sources.within(rule.either) | targets.within(rule.either))
        if rule.ports and np.any(meets):
            low, high, protocol = rule.ports
            meets = meets & (low <= ports) & (ports <= high)
            if protocol:
                meets = meets & endpoints["protocol"].eq_missing(protocol).to_numpy()
        found[meets] = position
    return found


class _Ranked:
    """Each row's rank among a column's distinct keys, so that a rule is a range of ranks."""

    def __init__(self, column: pl.Series, distinct: pl.Series, keys: pl.Series) -> None:
        order = keys.arg_sort()
        self._keys = keys[order].to_list()
        ranks = column.replace_strict(distinct[order], range(len(order)), default=-1)
        self._ranks = ranks.to_numpy()

    def between(self, lowest: Any, highest: Any) -> np.ndarray | np.bool_:
        low, high = bisect_left(self._keys, lowest), bisect_right(self._keys, highest)
        return (low <= self._ranks) & (self._ranks < high) if low < high else np.False_


class _Addresses(_Ranked):
    def __init__(self, column: pl.Series) -> None:
        distinct = column.unique()
        numbers = address_numbers(distinct)  # A masked address has none, and is in no network.
        super().__init__(column, distinct.filter(numbers.is_not_null()), numbers.drop_nulls())

    def within(self, network: Network | None) -> np.ndarray | np.bool_:
        return np.True_ if network is None else self.between(*number_range(network))


class _Names(_Ranked):
    """Spelled backwards, the names under a domain lie together."""

    def __init__(self, column: pl.Series) -> None:
        distinct = column.unique().drop_nulls()
        super().__init__(column, distinct, distinct.str.reverse() + ".")

    def under(self, domain: str | None) -> np.ndarray | np.bool_:
        if domain is None:
            return np.True_
        return self.between(f"{domain[::-1]}.", f"{domain[::-1]}.\U0010ffff")

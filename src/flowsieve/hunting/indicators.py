"""The user's list of bad addresses, networks and domains, as text or in Zeek's intel format."""

import os
import re
from dataclasses import dataclass
from ipaddress import ip_network
from urllib.parse import urlsplit

import polars as pl

from flowsieve.alerting.lists import list_lines, parse_domain
from flowsieve.records.addresses import Network, address_numbers, within
from flowsieve.records.errors import InputError

MAX_BYTES = 64 << 20
"""Some millions of indicators."""
_ZEEK_TYPES = ("intel::addr", "intel::subnet", "intel::domain", "intel::url")
_DEFANGED = re.compile(r"[\[(]([.:])[\])]")
_HOSTS_FILE_ADDRESSES = ("0.0.0.0", "127.0.0.1")
_HOW = "Write an address, a network or a domain on each line, or use Zeek's intel format."


@dataclass(frozen=True)
class Indicators:
    networks: tuple[Network, ...]
    domains: pl.Series
    unused: int = 0
    """Indicators that connections cannot show, such as file hashes."""

    def has_address(self, addresses: pl.Series) -> pl.Series:
        distinct = addresses.unique()
        listed = distinct.filter(within(address_numbers(distinct), self.networks))
        return addresses.is_in(listed.implode())

    def listed_domain(self, names: pl.Series) -> pl.Series:
        """For each name, the listed domain that it is or lies under; otherwise null."""
        distinct = names.unique().drop_nulls()
        ending, found = distinct.cast(pl.String), distinct.cast(pl.String).clear(len(distinct))
        while ending.count():
            found = ending.zip_with(ending.is_in(self.domains.implode()).fill_null(False), found)
            ending = ending.str.extract(r"^[^.]*\.(.*)$")
        return names.cast(pl.String).replace_strict(distinct.cast(pl.String), found, default=None)


def read_indicators(path: str | os.PathLike[str]) -> Indicators:
    """Raises `InputError` for a line that is no indicator, and for a list with none."""
    networks: list[Network] = []
    domains: list[str] = []
    unused = 0
    for number, line in list_lines(path, "intel list", MAX_BYTES):
        words = re.split(r"[\s,;]+", _DEFANGED.sub(r"\1", line).replace('"', "").strip(",; "))
        kind = next((word for word in words[1:] if word.startswith("intel::")), _ZEEK_TYPES[0])
        if kind not in _ZEEK_TYPES or re.fullmatch(r"[0-9a-f]{32,128}", words[0]):
            unused += 1
            continue
        text = words[len(words) > 1 and words[0] in _HOSTS_FILE_ADDRESSES]
        try:
            if "://" in text or kind == "intel::url":
                text = urlsplit(f"//{text.rpartition('://')[2]}").hostname or text
            if re.search(r":|^[\d./]+$", text):
                networks.append(ip_network(re.sub(r"^([\d.]+):\d+$", r"\1", text), strict=False))
            else:
                domains.append(parse_domain(text))
        except ValueError:
            is_header = not networks and not domains and not re.search(r"\d|\w\.\w", text)
            if not is_header:
                problem = f'"{text[:50]}" is not an address, a network or a domain'
                raise InputError(f"{path}, line {number:,}: {problem}. {_HOW}") from None
    if not networks and not domains:
        raise InputError(f"{path}: the intel list has no address, network or domain. {_HOW}")
    return Indicators(tuple(networks), pl.Series(domains, dtype=pl.String).unique(), unused)

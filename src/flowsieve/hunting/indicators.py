"""The user's list of bad addresses, networks and domains, as text or in Zeek's intel format."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network
from urllib.parse import urlsplit

import polars as pl

from flowsieve.alerting.lists import list_lines, parse_domain
from flowsieve.hunting.popularity import popular_domains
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

    def listed_network(self, addresses: pl.Series) -> pl.Series:
        """For each address, the listed address or network that holds it; otherwise null."""
        distinct = addresses.unique()
        listed = distinct.filter(within(address_numbers(distinct), self.networks)).cast(pl.String)
        networks = set(self.networks) if len(listed) else ()

        def holding(address: str) -> str:
            network = ip_network(address)
            while network not in networks and network.prefixlen:
                network = network.supernet()
            return str(network) if network.prefixlen and network.num_addresses > 1 else address

        found = pl.Series(map(holding, listed), dtype=pl.String)
        return addresses.cast(pl.String).replace_strict(listed, found, default=None)

    def listed_domain(self, names: pl.Series) -> pl.Series:
        """For each name, the listed domain that it is or lies under; otherwise null."""
        distinct = names.unique().drop_nulls()
        ending, found = distinct.cast(pl.String), distinct.cast(pl.String).clear(len(distinct))
        while ending.count():
            found = ending.zip_with(ending.is_in(self.domains.implode()).fill_null(False), found)
            ending = ending.str.extract(r"^[^.]*\.(.*)$")
        return names.cast(pl.String).replace_strict(distinct.cast(pl.String), found, default=None)


def read_indicators(path: str | os.PathLike[str]) -> Indicators:
    """Raises `InputError` for a line that has no indicator, and for a list with none.

    A line's first indicator counts. Its other words count too if all are indicators, and
    otherwise are taken for notes.
    """
    found: list[Network | str | None] = []
    for number, line in list_lines(path, "intel list", MAX_BYTES):
        words = re.split(r"[\s,;]+", _DEFANGED.sub(r"\1", line).replace('"', "").strip(",; "))
        if kind := next((word for word in words[1:] if word.startswith("intel::")), None):
            words = words[:1] if kind in _ZEEK_TYPES else []
        elif len(words) > 1 and words[0] in _HOSTS_FILE_ADDRESSES:
            words = words[1:]
        parsed: list[Network | str | None] = []
        for word in words:
            with suppress(ValueError):
                parsed.append(_parse(word))
        is_header = not found and not re.search(r"\d|\w\.\w", words[0] if words else "")
        if words and not parsed and not is_header:
            problem = f'"{words[0][:50]}" is not an address, a network or a domain'
            raise InputError(f"{path}, line {number:,}: {problem}. {_HOW}")
        found += (parsed if len(parsed) == len(words) else parsed[:1]) if words else [None]
    networks = tuple(each for each in found if each is not None and not isinstance(each, str))
    domains = pl.Series([each for each in found if isinstance(each, str)], dtype=pl.String)
    if not networks and domains.is_empty():
        raise InputError(f"{path}: the intel list has no address, network or domain. {_HOW}")
    return Indicators(networks, domains.unique(), found.count(None))


def _parse(word: str) -> Network | str | None:
    """None for an indicator that connections cannot show. Raises ValueError for any other word."""
    if re.fullmatch(r"[0-9a-f]{32,128}|[^/@]+@[^/@]+\.\w+", word):
        return None
    if re.fullmatch(r"[\d.]+\.\d+(/\d+)?|[0-9a-f:.]*::?[0-9a-f]*:[0-9a-f:.]*(/\d+)?", word):
        return ip_network(word, strict=False)
    url = urlsplit(f"//{word.partition('://')[2] or word}")
    with suppress(ValueError):
        return ip_network(url.hostname or "")
    domain = parse_domain(url.hostname or "")
    endings = (domain.split(".", labels)[-1] for labels in range(domain.count(".")))
    # One page of a popular site does not make every visit to the site an incident.
    return None if url.path.strip("/") and not _popular().isdisjoint(endings) else domain


@cache
def _popular() -> frozenset[str]:
    return frozenset(popular_domains())

"""IP addresses as numbers, so that a column of them can be tested against many networks."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network

import polars as pl

Network = IPv4Network | IPv6Network

IPV4_START = 0xFFFF << 32
"""IPv4 takes its mapped range of IPv6, so that both share one line of numbers."""
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
IPV4_PATTERN = rf"^{_OCTET}(?:\.{_OCTET}){{3}}$"


def address_numbers(addresses: pl.Series) -> pl.Series:
    """Null for text that is no address, such as a masked one. IPv6 costs a Python call each."""
    text = addresses.cast(pl.String).alias("text")
    is_ipv4 = text.str.contains(IPV4_PATTERN)
    octets = pl.when(is_ipv4).then(text).str.split_exact(".", 3).struct
    ipv4 = sum(
        (octets[place].cast(pl.UInt64) * (1 << 8 * (3 - place)) for place in range(4)),
        pl.lit(IPV4_START, pl.UInt64),
    )
    numbers = pl.select(ipv4.cast(pl.UInt128)).to_series()
    places = text.str.contains(":", literal=True).arg_true()
    if places.is_empty():
        return numbers
    others = pl.Series([_ipv6_number(each) for each in text[places].to_list()], dtype=pl.UInt128)
    return numbers.scatter(places, others)


def _ipv6_number(text: str) -> int | None:
    try:
        return int.from_bytes(socket.inet_pton(socket.AF_INET6, text.partition("%")[0]))
    except (OSError, ValueError):
        return None


def number_range(network: Network) -> tuple[int, int]:
    start = IPV4_START if network.version == 4 else 0
    return start + int(network.network_address), start + int(network.broadcast_address)


def within(numbers: pl.Series, networks: Iterable[Network]) -> pl.Series:
    """Whether each of `address_numbers` lies in any of the networks, by binary search."""
    ranges = sorted(map(number_range, networks))
    if not ranges:
        return numbers.is_null() & False
    lows, highs = (pl.Series(ends, dtype=pl.UInt128) for ends in zip(*ranges, strict=True))
    started = lows.search_sorted(numbers.fill_null(0), side="right")
    reach = pl.concat([pl.Series([None], dtype=pl.UInt128), highs.cum_max()])
    return (numbers <= reach.gather(started)).fill_null(False)

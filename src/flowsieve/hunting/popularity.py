"""How far a name or address is vouched for by MISP's warning lists, which come with the install."""

import json
from functools import cache
from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path

import polars as pl

from flowsieve.hunting.domains import is_listed, registered_domains
from flowsieve.records.addresses import Network, address_numbers, within

SHARED_SERVICE_TRUST = 0.65
"""For a popular service that also carries anyone's files or messages, and so intruders' too."""
_PROVIDER_NETWORKS = ("akamai", "apple", "microsoft-office365-ip", "wikimedia")
"""Lists of addresses that serve their owner's traffic or its contracts. Clouds are for rent."""


def trust(names: pl.Series, domains: pl.Series, is_anyones: pl.Series) -> pl.Series:
    """From 0 to 1 for each name and its registered domain. One that anyone can get earns none."""
    shared = _abused_hosting()[1]
    busiest, popular = _entries("cisco_top20k"), popular_domains()
    names, domains = names.cast(pl.String), domains.cast(pl.String)
    level = (
        pl.when(is_listed(names, shared))
        .then(SHARED_SERVICE_TRUST)
        .when(is_listed(names, busiest))
        .then(1.0)
        .when(is_anyones)
        .then(0.0)
        .otherwise(is_listed(domains, popular).cast(pl.Float64))
    )
    return pl.select(level.fill_null(0.0)).to_series()


def is_rented(names: pl.Series) -> pl.Series:
    endings = "|".join(_abused_hosting()[0].str.escape_regex())
    return names.cast(pl.String).str.contains(f"(?:{endings})$").fill_null(False)


def is_dynamic(domains: pl.Series) -> pl.Series:
    """Whether each registered domain is, or lies under, that of a dynamic DNS service."""
    text, providers = domains.cast(pl.String), _dynamic_providers()
    parents = text.str.replace(r"^[^.]*\.", "")
    return (is_listed(text, providers) | is_listed(parents, providers)).fill_null(False)


def in_provider_network(addresses: pl.Series) -> pl.Series:
    return within(address_numbers(addresses), _provider_networks())


def load_lists() -> None:
    """Ahead of need, for a thread that has nothing else to do."""
    popular_domains()
    _provider_networks()
    _dynamic_providers()


@cache
def _provider_networks() -> list[Network]:
    entries = (entry for name in _PROVIDER_NETWORKS for entry in _entries(name))
    return [ip_network(each, strict=False) for each in entries]


@cache
def _dynamic_providers() -> pl.Series:
    return _entries("dynamic-dns").str.strip_prefix(".")


@cache
def popular_domains() -> pl.Series:
    """Tranco's ten thousand, and the domains of the names that resolvers are asked for most."""
    endings = registered_domains(_entries("cisco_top20k")).drop_nulls()
    return pl.concat([endings, _entries("tranco10k")]).unique().sort()


def _abused_hosting() -> tuple[pl.Series, pl.Series]:
    """The endings under which anyone can rent a name, and the services that anyone can use."""
    entries = _entries("lots-project")
    is_ending = entries.str.starts_with(".")
    return entries.filter(is_ending), entries.filter(~is_ending)


@cache
def _entries(name: str) -> pl.Series:
    # The package's own class loads all 65 MB of lists, where a hunt needs eight small ones.
    package = find_spec("pymispwarninglists")
    assert package and package.origin
    path = Path(package.origin).parent / "data/misp-warninglists/lists" / name / "list.json"
    return pl.Series("domain", json.loads(path.read_bytes())["list"], pl.String)

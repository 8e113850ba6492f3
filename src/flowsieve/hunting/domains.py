"""A name's registered domain, by the Public Suffix List."""

from functools import cache, lru_cache
from pathlib import Path

import polars as pl
from publicsuffixlist import PSLFILE, PublicSuffixList

_REMEMBERED_NAMES = 200_000


def registered_domains(names: pl.Series) -> pl.Series:
    """Null for an address or a single label. An unknown ending counts as a top-level domain.

    Most names end in two labels that no longer rule mentions, and those are their domain. Only
    the rest cost a Python call each.
    """
    ending = names.str.extract(r"([^.]+\.[^.]*[^.\d][^.]*)$").alias("domain")
    ending = ending.set(names.str.contains(":", literal=True).fill_null(False), None)
    long_endings, wildcards = _long_rules()
    is_deep = ending.is_in(long_endings.implode()) | ending.str.contains(wildcards)
    places = is_deep.arg_true()
    if places.is_empty():
        return ending
    return ending.scatter(places, pl.Series(map(_registered, names[places]), dtype=pl.String))


def is_registrable(domain: str) -> bool:
    """Whether it lies under a real top-level domain, unlike printer.lan or wpad.corp."""
    return _suffix_list().publicsuffix(domain, accept_unknown=False) is not None


@lru_cache(_REMEMBERED_NAMES)
def _registered(name: str) -> str:
    return _suffix_list().privatesuffix(name) or name


@cache
def _suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


@cache
def _long_rules() -> tuple[pl.Series, str]:
    """The last two labels of each longer rule, and a pattern for `*.ck` and the non-Latin ones."""
    lines = pl.Series(Path(PSLFILE).read_text("utf-8").splitlines())
    rules = lines.filter(~lines.str.starts_with("//"))
    endings = rules.str.extract(r"([^.!]+\.[^.]+)$").drop_nulls().unique()
    whole_zones = endings.filter(endings.str.starts_with("*.")).str.slice(2).to_list()
    return endings, rf"\.(?:{'|'.join(whole_zones)})$|xn--"

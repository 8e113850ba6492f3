"""A name's registered domain, by the Public Suffix List."""

from functools import cache, lru_cache
from pathlib import Path

import polars as pl
from publicsuffixlist import PSLFILE, PublicSuffixList

_REMEMBERED_NAMES = 200_000
_FEW_NAMES = 1_000
"""Fewer are quicker to look up whole than to shorten."""
_MOST_LABELS = 8
"""More than any rule has."""


def registered_domains(names: pl.Series) -> pl.Series:
    """Null for an address or a single label. An unknown ending counts as a top-level domain.

    Most names end in two labels that no rule mentions, and those are their domain. The rest cost
    a Python call for each distinct ending, however many names lie under it.
    """
    ending = names.str.extract(r"([^.]+\.[^.]*[^.\d][^.]*)$").alias("domain")
    ending = ending.set(names.str.contains(":", literal=True).fill_null(False), None)
    places = _is_in_a_rule(ending).arg_true()
    if places.is_empty():
        return ending
    deciding = _deciding_endings(names[places], labels=3)
    distinct = deciding.unique()
    domains = pl.Series(map(_registered, distinct), dtype=pl.String)
    return ending.scatter(places, deciding.replace_strict(distinct, domains))


def is_listed(names: pl.Series, listed: pl.Series) -> pl.Series:
    """`is_in`, which hashes a long list anew at each call. Here that is only scanned."""
    if len(names) < len(listed):
        listed = listed.filter(listed.is_in(names.implode()))
    return names.is_in(listed.implode())


def is_registrable(domain: str) -> bool:
    """Whether it lies under a real top-level domain, unlike printer.lan or wpad.corp."""
    return _is_top_level(domain.rpartition(".")[2]) or _has_known_suffix(domain)


def _has_known_suffix(name: str) -> bool:
    return _suffix_list("xn--" in name).publicsuffix(name, accept_unknown=False) is not None


_is_top_level = lru_cache(_REMEMBERED_NAMES)(_has_known_suffix)


def _deciding_endings(names: pl.Series, labels: int) -> pl.Series:
    """Each name, or an ending of at least so many labels that has the same registered domain."""
    if labels > _MOST_LABELS or len(names) < _FEW_NAMES:
        return names
    endings = names.str.split(".").list.tail(labels).list.join(".")
    is_odd = names.str.contains("..", literal=True) | names.str.starts_with(".")
    places = (_is_in_a_rule(endings) | is_odd).arg_true()
    return endings.scatter(places, _deciding_endings(names[places], labels + 1))


def _is_in_a_rule(endings: pl.Series) -> pl.Series:
    """Whether a rule may be or end in each. Non-Latin rules are listed in another spelling."""
    wildcards = "*." + endings.str.splitn(".", 2).struct.field("field_1")
    return (
        is_listed(endings, _rule_endings())
        | is_listed(wildcards, _rule_endings())
        | endings.str.contains("xn--", literal=True)
    )


@lru_cache(_REMEMBERED_NAMES)
def _registered(name: str) -> str:
    return _suffix_list("xn--" in name).privatesuffix(name) or name


@cache
def _suffix_list(with_punycode: bool) -> PublicSuffixList:
    """Spelling every rule in Punycode too triples the time to load it, and few names need that."""
    return PublicSuffixList(accept_encoded_idn=with_punycode)


@cache
def _rule_endings() -> pl.Series:
    """The last two labels of each rule, the last three, and so on."""
    lines = pl.Series(Path(PSLFILE).read_text("utf-8").splitlines())
    rules = lines.filter(~lines.str.starts_with("//")).str.strip_prefix("!").str.split(".")
    return pl.concat(
        rules.filter(rules.list.len() >= labels).list.tail(labels).list.join(".")
        for labels in range(2, _MOST_LABELS + 1)
    ).unique()

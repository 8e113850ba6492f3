"""A host that tries many made-up domains, as malware does to find the one that was registered."""

from functools import cache

import numpy as np
import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.domains import is_registrable
from flowsieve.hunting.findings import WHOLE_HOST, Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.popularity import popular_domains

MIN_NONEXISTENT = 10
UNLIKELY_QUANTILE = 0.1
"""A name is unlikely if its pairs of letters are rarer than this quantile of popular ones."""
MIN_SIBLINGS = 3
"""Nonexistent domains of one length and ending, for an existing one like them to be listed too."""

_LABEL_LETTERS = 63
_SCORED_AT_ONCE = 10_000
"""Each takes a kilobyte meanwhile."""


def find(activity: Activity) -> pl.DataFrame:
    text = pl.col("domain").cast(pl.String)
    is_unresolved = pl.col("resolved") == 0
    suspects = activity.lookups.filter(is_unresolved.sum().over("host") >= MIN_NONEXISTENT)
    domains = (
        suspects.filter(~text.is_in(popular_domains().implode()))
        .group_by("host", "domain")
        .agg("link", pl.sum("nonexistent", "resolved"), pl.min("start"), pl.max("distinct"))
    )
    # Search suffixes and a browser's random probes make one domain, or none that is real.
    real = list(filter(is_registrable, domains["domain"].unique().cast(pl.String).to_list()))
    domains = domains.filter(pl.col("domain").is_in(real))
    domains = domains.with_columns(
        unlikely=_is_unlikely(domains["domain"].cast(pl.String)),
        hour=pl.col("start") // HOUR_MS,
        shape=pl.struct(length=text.str.len_bytes(), ending=text.str.extract(r"\.(.*)")),
    )
    # Unanswered questions say nothing when the resolver is down, unless most are for odd names.
    is_mostly_odd = pl.col("unlikely").filter(is_unresolved).mean().over("host") >= 0.5
    domains = domains.with_columns(
        gone=is_unresolved & ((pl.col("nonexistent") > 0) | is_mostly_odd)
    )
    gone = pl.col("gone")
    is_sibling = gone.sum().over("host", "shape", "hour") >= MIN_SIBLINGS
    found = (
        domains.with_columns(listed=gone | is_sibling, near=gone.any().over("host", "hour"))
        .group_by("host")
        .agg(
            links=pl.col("link")
            .filter("listed")
            .list.explode(keep_nulls=False, empty_as_null=False),
            nonexistent=gone.sum(),
            tried=pl.col("near").sum(),
            unlikely_share=pl.col("unlikely").filter(gone).mean(),
            examples=text.filter(gone).sort().head(3),
        )
        .filter(pl.col("nonexistent") >= MIN_NONEXISTENT)
    )
    # A crawler or a mail server meets dead domains too, but among many more that live.
    failing = ramp(pl.col("nonexistent") / pl.col("tried"), 0.1, 0.4)
    unlikely = ramp("unlikely_share", 0.25, 0.7)
    convincing = pl.max_horizontal(failing, unlikely * 0.9, 0.3)
    return found.with_columns(
        *terms(
            nonexistent_domains=log_ramp("nonexistent", MIN_NONEXISTENT, 80, floor=0.6)
            * convincing,
            unlikely_names=unlikely,
        ),
        target=WHOLE_HOST,
    )


def _is_unlikely(domains: pl.Series) -> pl.Series:
    if domains.is_empty():
        return pl.Series([], dtype=pl.Boolean)
    log_chances, limit = _letter_model()
    parts = (
        domains[start : start + _SCORED_AT_ONCE]
        for start in range(0, len(domains), _SCORED_AT_ONCE)
    )
    return pl.concat(
        pl.Series(_likelihood(_letter_pairs(part), log_chances) < limit) for part in parts
    )


@cache
def _letter_model() -> tuple[np.ndarray, float]:
    """The log chance of each letter after each other, in the first labels of popular domains."""
    pairs = _letter_pairs(popular_domains())
    counts = np.bincount(pairs.ravel(), minlength=1 << 16).reshape(256, 256) + 0.01
    log_chances = np.log(counts / counts.sum(axis=1, keepdims=True)).ravel()
    return log_chances, float(np.quantile(_likelihood(pairs, log_chances), UNLIKELY_QUANTILE))


def _letter_pairs(domains: pl.Series) -> np.ndarray:
    """A row for each domain; zero past the end of its first label."""
    labels = domains.str.split(".").list.first().cast(pl.Binary).to_list()
    letters = np.array(labels, f"S{_LABEL_LETTERS}").view(np.uint8).reshape(len(labels), -1)
    return (letters[:, :-1].astype(np.uint16) << 8 | letters[:, 1:]) * (letters[:, 1:] > 0)


def _likelihood(pairs: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
    is_pair = pairs > 0
    return (log_chances[pairs] * is_pair).sum(axis=1) / np.maximum(is_pair.sum(axis=1), 1)


BEHAVIOUR = Behaviour("generated-domains", find, ("T1568.002",))

"""Verdicts and their reasons in words, many records at a time."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import polars as pl

from flowsieve.detector.reasons import Case, Explainer, Reasons
from flowsieve.detector.scoring import Verdicts
from flowsieve.records import connections
from flowsieve.records.records import Records
from flowsieve.records.schema import Role
from flowsieve.views.messages import word

VERDICT_COLUMNS = ("file", "row", "verdict", "score", "category", "reasons")
PHRASES_KEPT = 1 << 16
"""From one batch to the next, since counts and sizes recur: about 30 MB."""


@lru_cache(1)
def _wording(explainer: Explainer) -> Callable[[Case], str]:
    """Only the latest run's phrases are kept, since they keep its model in memory too."""
    return lru_cache(PHRASES_KEPT)(lambda case: word(explainer.reason(case)))


def word_reasons(reasons: Reasons) -> pl.Series:
    """A list of phrases per record. Each distinct reason is worded once."""
    explainer = reasons.explainer
    phrases = map(_wording(explainer), reasons.distinct)
    stock = pl.Series([*phrases, None], dtype=pl.String)
    features = np.array([*(case[0] for case in reasons.distinct), -1])
    slots = [pl.lit(stock.gather(slot)) for slot in reasons.index.T]
    for values in reasons.context:
        mark = f"{{{values.name}}}"
        # Other phrases may quote a log's text, which must stay as it is.
        needs = np.array([*(mark in each.meaning for each in explainer.encoding.features), False])
        for at, slot in enumerate(reasons.index.T):
            is_needed = pl.lit(pl.Series(needs[features[slot]]))
            filler = pl.when(is_needed).then(values).otherwise(pl.lit(mark))
            slots[at] = slots[at].str.replace(mark, filler, literal=True)
    return pl.select(reasons=pl.concat_list(slots).list.drop_nulls()).to_series()


def verdict_table(
    verdicts: Verdicts, everything: bool = False, reasons: bool = True
) -> pl.DataFrame:
    """The flagged and unscored records, or all of them, in input order."""
    records, flagged, unscored = verdicts.records, verdicts.flagged, np.isnan(verdicts.score)
    if not everything:
        return verdict_table(verdicts.take(np.flatnonzero(flagged | unscored)), True, reasons)
    allowed = ([f"allowed by the rule: {text}"] for text in verdicts.rules)
    stock = [[], ["it has no value for any feature"], *allowed]
    lists = pl.Series("reasons", stock, pl.List(pl.String))
    which = np.where(verdicts.suppressed_by < 0, unscored, 2 + verdicts.suppressed_by)
    if reasons and len(explained := np.flatnonzero(flagged)):
        which[explained] = len(stock) + np.arange(len(explained))
        lists.append(word_reasons(verdicts.reasons(explained)))
    table = records.meta.select(
        "file",
        "row",
        verdict=pl.Series(["normal", "attack", "unscored"]).gather(flagged + 2 * unscored),
        score=pl.Series(verdicts.score, nan_to_null=True),
        category=verdicts.category,
        reasons=lists.gather(which),
    ).hstack(records.table.select(_context_columns(records)).get_columns())
    return _with_skipped(table, records)


def _context_columns(records: Records) -> list[str]:
    # The port and protocol are features, but an analyst needs them beside the addresses.
    endpoint = ("id.resp_p", "proto") if records.schema.family == connections.FAMILY else ()
    return [
        column.name
        for column in records.schema.columns
        if (column.role == Role.CONTEXT or column.name in endpoint)
        and column.name not in VERDICT_COLUMNS
    ]


def _with_skipped(table: pl.DataFrame, records: Records) -> pl.DataFrame:
    """Put each damaged row beside the nearest of its file, since files may be merged by time."""
    if not len(records.skipped):
        return table
    skipped = records.skipped.select(
        "file", "row", verdict=pl.lit("unscored"), reasons=pl.concat_list("reason")
    )
    scored = table.select("file", neighbour="row").with_row_index("place").sort("neighbour")
    nearest = skipped.sort("row").join_asof(
        scored,
        left_on="row",
        right_on="neighbour",
        by="file",
        strategy="nearest",
        check_sortedness=False,
    )
    side = (pl.col("row") - pl.col("neighbour")).sign() / 3
    places = nearest.select((pl.col("place") + side).fill_null(np.inf)).to_series().to_numpy()
    merged = pl.concat([table, nearest.select(skipped.columns)], how="diagonal")
    return merged[np.argsort(np.r_[np.arange(len(table)), places], kind="stable")]

"""Which column of a table is the label, and which others would give it away."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from flowsieve.readers.cells import is_plainly_numeric, to_symbols
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.layout import Layout
from flowsieve.records.distinct import map_distinct
from flowsieve.records.labels import (
    ATTACK,
    KNOWN_NAMES,
    UnclearLabels,
    codes_for,
    meaning,
    name_key,
    read_labels,
    speaks_of_attack,
    speaks_of_normal,
)
from flowsieve.records.records import NORMAL
from flowsieve.validation.bookkeeping import ENOUGH_ROWS
from flowsieve.validation.label_copies import LabelSample, names_the_label

# These match a `name_key`. A likely name needs no support from the values; a possible one does.
_LIKELY = (
    r"(binary|multi|detailed|det|true|class|attack)?(labels?|class)(name|num|id|\d+)?"
    r"|(is)?(attack|malicious|anomaly|intrusion)|attack(type|cat|category|name)|groundtruth|xattack"
    r"|(is)?(normal|benign|legit|legitimate)"
)
_POSSIBLE = r".*(label|class).*|target|y|outcome|result|verdict|(sub)?category"
_FEW_KINDS, _MOST_VALUES = 5, 100
"""A column may name this many attacks however short the file, and never has more labels."""
_BARE = (NORMAL, ATTACK, "attacker", "victim", "suspicious")
"""Labels that say whether a row is an attack, but not which."""
_DISAGREEMENT = 0.05
"""The share of rows on which two columns may differ and still be the same label."""


@dataclass(frozen=True)
class LabelColumns:
    """Positions in the table."""

    label: int | None = None
    names: int | None = None
    """The column that names each attack, where the label only says that it is one."""
    others: list[int] = field(default_factory=list)

    def read(
        self, table: pl.DataFrame, file: str, layout: Layout, options: ReadOptions
    ) -> dict[str, pl.Series]:
        """The `label` and `category` of `make_meta`; nothing if there is no label."""
        if self.label is None:
            return {}
        return read_labels(
            table[:, self.label],
            file,
            normal=options.normal,
            names=None if self.names is None else table[:, self.names],
            categories=layout.categories,
            codes=layout.codes,
            strict=options.strict_labels,
        )


def is_named_like_a_label(name: str) -> bool:
    return bool(re.fullmatch(f"{_LIKELY}|{_POSSIBLE}", name_key(name)))


def find_label(
    file: str,
    candidates: Mapping[int, pl.Series],
    options: ReadOptions,
    codes: Mapping[str, str] | None,
    chosen: int | None,
) -> LabelColumns:
    """`candidates` holds a sample of named columns; `chosen` is the label, if known."""
    meant: dict[int, pl.Series] = {}
    for position, values in candidates.items():
        if (
            position != chosen
            and not is_named_like_a_label(values.name)
            and not _has_few_words(values)
        ):
            continue
        names = _meanings(values, options.normal, codes_for(values.name, codes))
        if position == chosen or _is_label_like(values, names, options.normal):
            meant[position] = names
    if not meant:
        return LabelColumns()
    plain = [position for position, names in meant.items() if _is_plain(names)]
    if chosen is None:
        likely = [p for p in meant if re.fullmatch(_LIKELY, name_key(candidates[p].name))]
        rivals = [p for p in plain if p in likely] or plain or likely or list(meant)
        chosen = max(rivals, key=lambda p: (meant[p].count(), candidates[p].name == "label"))
        if not all(_agree(meant[chosen], meant[rival]) for rival in rivals):
            if options.strict_labels:
                choice = " or ".join(candidates[position].name for position in rivals)
                raise UnclearLabels(f"{file}: the label could be {choice}. Name it with --label.")
            return LabelColumns(others=list(meant))
    others = [position for position in meant if position != chosen]
    naming = [p for p in others if _names_attacks(candidates[p], meant[p], meant[chosen])]
    naming.sort(key=lambda p: not _agree(meant[chosen], meant[p]))
    is_bare = meant[chosen].is_in(_BARE).all()
    return LabelColumns(chosen, naming[0] if naming and is_bare else None, others)


def find_names(
    found: LabelColumns,
    sample: pl.DataFrame,
    texts: Mapping[int, pl.Series],
    options: ReadOptions,
    codes: Mapping[str, str] | None,
) -> LabelColumns:
    """Add the column, under any name and in any words, that divides a bare label into kinds."""
    if found.label is None or found.names is not None or not texts:
        return found
    raw = sample[:, found.label]
    label = _meanings(raw, options.normal, codes_for(raw.name, codes))
    if not label.is_in(_BARE).all() or (rows := LabelSample.of(label)) is None:
        return found
    # Session ids divide the label too, into more parts with fewer rows each.
    most = min(_MOST_VALUES, max(_FEW_KINDS, rows.is_attack.sum() // ENOUGH_ROWS))
    counts = {}
    for position, values in texts.items():
        text = to_symbols(values.gather(rows.rows))
        kinds = text.filter(rows.is_attack).drop_nulls().n_unique()
        if position != found.label and 1 < kinds <= most and names_the_label(text, rows):
            counts[position] = kinds
    return replace(found, names=min(counts, key=counts.__getitem__, default=None))


def _has_few_words(values: pl.Series) -> bool:
    """A quick test that spares addresses, ids and numbers a closer look."""
    if values.dtype.is_numeric():
        return False
    sample = values.gather_every(1 + len(values) // 1000)
    return sample.n_unique() <= _MOST_VALUES and not is_plainly_numeric(sample)


def _meanings(
    values: pl.Series, normal: tuple[str, ...], codes: Mapping[str, str] | None
) -> pl.Series:
    """All null for a column with too many different values to be a label."""

    def meanings(symbols: list[str]) -> list[str | None]:
        is_few = len(symbols) <= _MOST_VALUES
        return [meaning(symbol, normal, codes) if is_few else None for symbol in symbols]

    return map_distinct(to_symbols(values), meanings)


def _is_label_like(values: pl.Series, names: pl.Series, normal: tuple[str, ...]) -> bool:
    key = name_key(values.name)
    if re.fullmatch(_LIKELY, key):
        return True
    if re.fullmatch(_POSSIBLE, key):
        may_be_coded = key in ("target", "y") or speaks_of_normal(values.name)
        if _is_plain(names) or (may_be_coded and 0 < names.drop_nulls().n_unique() < 3):
            return True
    # Under any other name it takes words: 0 and 1 are a feature's values too.
    if not names.count():
        return False
    distinct = to_symbols(values.unique()).unique().drop_nulls()
    words = {
        meaning(value, normal, {}) for value in distinct.filter(distinct.str.contains("[a-z]"))
    }
    attacks = sum(map(speaks_of_attack, filter(None, words)))
    # A file of one class, as many sets are published, shows just one of the column's values.
    is_one_kind = bool(words) and (attacks == len(words) or (key == "type" and words == {NORMAL}))
    return is_one_kind or "benign" in distinct or (NORMAL in words and attacks > 0)


def _is_plain(names: pl.Series) -> bool:
    """Whether the values say which rows are normal."""
    distinct = set(names.unique().drop_nulls())
    if any(re.fullmatch(r"-?[\d_]+", name) for name in distinct):
        return False
    return NORMAL in distinct or (bool(distinct) and distinct <= KNOWN_NAMES)


def _agree(one: pl.Series, other: pl.Series) -> bool:
    differ = (one == NORMAL) != (other == NORMAL)
    return one is other or (_is_plain(other) and differ.sum() <= _DISAGREEMENT * differ.count())


def _names_attacks(values: pl.Series, names: pl.Series, label: pl.Series) -> bool:
    is_text = to_symbols(values.filter(names.is_not_null()).unique()).str.contains("[a-z]").all()
    is_bare = names.count() > 0 and set(names.unique().drop_nulls()) - {NORMAL} == {ATTACK}
    is_shared = names.filter(label != NORMAL).is_in(
        names.filter(label == NORMAL).unique().implode()
    )
    return is_text and not is_bare and is_shared.sum() <= _DISAGREEMENT * len(is_shared)

"""Which column of a table is the label, and which others would give it away."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from flowsieve.readers.cells import as_text, is_plainly_numeric, to_symbols
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.tables.layout import Layout
from flowsieve.records.factors import map_distinct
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
_BARE = {NORMAL, ATTACK, "attacker", "victim", "suspicious"}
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
    meant = {
        position: _meanings(values, options.normal, codes)
        for position, values in candidates.items()
        if position == chosen or _is_label_like(values, options.normal, codes)
    }
    if not meant:
        return LabelColumns()
    if chosen is None:
        plain = [position for position, names in meant.items() if _is_plain(_distinct(names))]
        likely = [p for p in meant if re.fullmatch(_LIKELY, name_key(candidates[p].name))]
        rivals = [p for p in plain if p in likely] or plain or likely or list(meant)
        chosen = max(rivals, key=lambda p: (meant[p].count(), candidates[p].name == "label"))
        if not all(_agree(meant[chosen], meant[rival]) for rival in rivals):
            if options.strict_labels:
                choice = " or ".join(candidates[position].name for position in rivals)
                raise UnclearLabels(f"{file}: the label could be {choice}. Name it with --label.")
            return LabelColumns(others=list(meant))
    label, others = meant[chosen], [position for position in meant if position != chosen]
    if not others or not _distinct(label) <= _BARE:
        return LabelColumns(chosen, None, others)
    naming = [p for p in others if _names_attacks(candidates[p], meant[p], label)]
    if len(naming) > 1:
        naming.sort(key=lambda p: not _agree(label, meant[p]))
    return LabelColumns(chosen, naming[0] if naming else None, others)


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
    label = _meanings(sample[:, found.label], options.normal, codes)
    if not _distinct(label) <= _BARE or (rows := LabelSample.of(label)) is None:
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


def _meanings(
    values: pl.Series, normal: tuple[str, ...], codes: Mapping[str, str] | None
) -> pl.Series:
    """All null for a column with too many different values to be a label."""

    def meanings(distinct: pl.Series) -> pl.Series:
        symbols, own_codes = to_symbols(distinct).to_list(), codes_for(values.name, codes)
        is_few = len(set(symbols) - {None}) <= _MOST_VALUES
        names = [
            meaning(s, normal, own_codes) if is_few and s is not None else None for s in symbols
        ]
        return pl.Series(names, dtype=pl.String)

    return map_distinct(as_text(values), meanings)


def _distinct(names: pl.Series) -> set[str]:
    return set(names.unique().to_list()) - {None}


def _is_label_like(
    values: pl.Series, normal: tuple[str, ...], codes: Mapping[str, str] | None
) -> bool:
    key = name_key(values.name)
    if re.fullmatch(_LIKELY, key):
        return True
    is_possible = re.fullmatch(_POSSIBLE, key)
    if not is_possible and not _has_few_words(values):
        return False
    symbols = _distinct(to_symbols(as_text(values).unique()))
    if len(symbols) > _MOST_VALUES:
        return False
    names = {name for s in symbols if (name := meaning(s, normal, codes_for(values.name, codes)))}
    may_be_coded = key in ("target", "y") or speaks_of_normal(values.name)
    if is_possible and (_is_plain(names) or (may_be_coded and 0 < len(names) < 3)):
        return True
    # Under any other name it takes words: 0 and 1 are a feature's values too.
    if not names:
        return False
    words = {meaning(symbol, normal, {}) for symbol in symbols if re.search("[a-z]", symbol)}
    attacks = sum(map(speaks_of_attack, filter(None, words)))
    # A file of one class, as many sets are published, shows just one of the column's values.
    is_one_kind = bool(words) and (attacks == len(words) or (key == "type" and words == {NORMAL}))
    return is_one_kind or "benign" in symbols or (NORMAL in words and attacks > 0)


def _has_few_words(values: pl.Series) -> bool:
    """A quick test that spares addresses, ids and numbers a closer look."""
    if values.dtype.is_numeric():
        return False
    sample = values.gather_every(1 + len(values) // 1000)
    return sample.n_unique() <= _MOST_VALUES and not is_plainly_numeric(sample)


def _is_plain(names: set[str]) -> bool:
    """Whether these meanings say which rows are normal."""
    if any(re.fullmatch(r"-?[\d_]+", name) for name in names):
        return False
    return NORMAL in names or (bool(names) and names <= KNOWN_NAMES)


def _agree(one: pl.Series, other: pl.Series) -> bool:
    if one is other:
        return True
    differ = (one == NORMAL) != (other == NORMAL)
    return _is_plain(_distinct(other)) and differ.sum() <= _DISAGREEMENT * differ.count()


def _names_attacks(values: pl.Series, names: pl.Series, label: pl.Series) -> bool:
    is_text = to_symbols(values.filter(names.is_not_null()).unique()).str.contains("[a-z]").all()
    if not is_text or _distinct(names) - {NORMAL} == {ATTACK}:
        return False
    is_shared = names.filter(label != NORMAL).is_in(
        names.filter(label == NORMAL).unique().implode()
    )
    return is_shared.sum() <= _DISAGREEMENT * len(is_shared)

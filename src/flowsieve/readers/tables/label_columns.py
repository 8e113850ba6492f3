"""Which column of a table is the label, and which others would give it away."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from flowsieve.readers.cells import is_plainly_numeric, to_symbols
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.labels import (
    ATTACK,
    KNOWN_NAMES,
    UnclearLabels,
    codes_for,
    meaning,
    name_key,
    speaks_of_normal,
)
from flowsieve.records.records import NORMAL

# These match a `name_key`. A likely name needs no support from the values; a possible one does.
_LIKELY = (
    r"(binary|multi|detailed|det|true|class|attack)?(labels?|class)(name|num|id|\d+)?"
    r"|(is)?(attack|malicious|anomaly|intrusion)|attack(type|cat|category|name)|groundtruth|xattack"
    r"|(is)?(normal|benign|legit|legitimate)"
)
_POSSIBLE = r".*(label|class).*|target|y|outcome|result|verdict|(sub)?category"
_MOST_VALUES = 100


@dataclass(frozen=True)
class LabelColumns:
    """Positions in the table."""

    label: int | None = None
    names: int | None = None
    """The column that names each attack, where the label only says that it is one."""
    others: list[int] = field(default_factory=list)


def find_label(
    file: str,
    candidates: Mapping[int, pl.Series],
    options: ReadOptions,
    codes: Mapping[str, str] | None,
    chosen: int | None,
) -> LabelColumns:
    """`candidates` holds the first values of named columns; `chosen` is the label, if known."""
    meant: dict[int, pl.Series] = {}
    for position, values in candidates.items():
        is_named = re.fullmatch(f"{_LIKELY}|{_POSSIBLE}", name_key(values.name))
        if position != chosen and not is_named and is_plainly_numeric(values):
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
    is_bare = meant[chosen].is_in([NORMAL, ATTACK]).all()
    return LabelColumns(chosen, naming[0] if naming and is_bare else None, others)


def _meanings(
    values: pl.Series, normal: tuple[str, ...], codes: Mapping[str, str] | None
) -> pl.Series:
    """All null for a column with too many different values to be a label."""
    symbols = to_symbols(values)
    distinct = symbols.unique().drop_nulls()
    if not 0 < len(distinct) <= _MOST_VALUES:
        return symbols.clear(len(symbols))
    names = pl.Series([meaning(value, normal, codes) for value in distinct], dtype=pl.String)
    return symbols.replace_strict(distinct, names, default=None, return_dtype=pl.String)


def _is_label_like(values: pl.Series, names: pl.Series, normal: tuple[str, ...]) -> bool:
    key = name_key(values.name)
    if re.fullmatch(_LIKELY, key):
        return True
    if re.fullmatch(_POSSIBLE, key):
        may_be_coded = key in ("target", "y") or speaks_of_normal(values.name)
        return _is_plain(names) or (may_be_coded and 0 < names.drop_nulls().n_unique() < 3)
    # Under any other name it takes words: 0 and 1 are a feature's values too.
    if not names.count():
        return False
    distinct = to_symbols(values).unique().drop_nulls()
    words = {
        meaning(value, normal, {}) for value in distinct.filter(distinct.str.contains("[a-z]"))
    }
    known = words & KNOWN_NAMES
    # The first rows of a sorted file, such as TON_IoT's, show just one of its types.
    is_type = key == "type" and bool(words) and known == words
    return is_type or "benign" in distinct or (NORMAL in known and len(known) > 1)


def _is_plain(names: pl.Series) -> bool:
    """Whether the values say which rows are normal."""
    distinct = set(names.drop_nulls())
    if any(re.fullmatch(r"-?[\d_]+", name) for name in distinct):
        return False
    return NORMAL in distinct or (bool(distinct) and distinct <= KNOWN_NAMES)


def _agree(one: pl.Series, other: pl.Series) -> bool:
    differ = (one == NORMAL) != (other == NORMAL)
    return one is other or (_is_plain(other) and 20 * differ.sum() <= differ.count())


def _names_attacks(values: pl.Series, names: pl.Series, label: pl.Series) -> bool:
    is_text = to_symbols(values).str.contains("[a-z]").all()
    is_bare = names.count() > 0 and set(names.drop_nulls()) - {NORMAL} == {ATTACK}
    is_shared = names.filter(label != NORMAL).is_in(names.filter(label == NORMAL).implode())
    return is_text and not is_bare and 20 * is_shared.sum() <= len(is_shared)

"""Notes from the published methods."""

from typing import Any

SPLITS = {
    "random": "at random, with identical rows kept on one side",
    "time": "by time, within each label",
}


def _search(rows: int, of: int, held: int, split: str) -> str:
    used = f"a stratified sample of {rows:,} of the" if rows < of else "all"
    checked = f"{held:,} of them held out for validation {SPLITS[split]}"
    if held == rows:
        checked = "too few to hold any out, so its accuracies are on the rows it fitted"
    return f"The search used {used} {of:,} rows, {checked}."


MESSAGES: dict[str, Any] = {
    "search": _search,
    "coarse_elimination": "Above {above} features, each step dropped a tenth of them.",
    "one_class": (
        "With no labelled attacks, a one-class SVM learned the region of normal traffic from "
        "{rows:,} of {of:,} rows. Relief needs attacks, so every feature is kept."
    ),
    "copies": (
        "Copies became weights, leaving {distinct:,} distinct rows of {rows:,}. "
        "Constant features left out: {constant}."
    ),
    "clusters_read_all": (
        "The clusters draw on every feature that varies, so the model reads them all."
    ),
    "units": (
        "Of {units} units, {pure} answer by their label and {mixed}, with {share:.0%} of the rows, "
        "by a network."
    ),
    "map_alone": (
        "With no labelled attacks the map works alone: it flags a record that is farther from "
        "every unit than {share:.0%} of the training records were. New normal records lie a "
        "little farther out; --false-alarms sets the threshold on held-out ones."
    ),
}

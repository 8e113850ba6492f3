"""Notes and warnings from `select`, `compare` and `reproduce`."""

from typing import Any

from flowsieve.views.messages.methods import SPLITS


def _leak_free_sides(training: int, test: int, split: str) -> str:
    how = "a separate file" if split == "file" else f"held out {SPLITS[split]}"
    return f"{training:,} training rows and {test:,} test rows ({how})"


def _common(kept: int, dropped: list[str]) -> str:
    return f"Both sides have {kept} of the features. Left out: {', '.join(dropped)}."


def _outliers(names: list[str], budget: float) -> str:
    return (
        f"Fitted on normal training rows alone, with a threshold for {100 * budget:g}% false "
        f"alarms set on other normal training rows: {', '.join(names)}."
    )


MESSAGES: dict[str, Any] = {
    "common": _common,
    "outliers": _outliers,
    "refits": (
        "{name} lets the records that it scores change each other's scores. To keep the test "
        "records' effect small, it scored them in shuffled batches of up to {rows:,}."
    ),
    "unlabelled": "{rows:,} unlabelled records were not used.",
    "leak_free_sides": _leak_free_sides,
    "random_sides": (
        "{training:,} training rows and {test:,} test rows drawn at random, of which {shared:.0%} "
        "are identical to a training row"
    ),
}

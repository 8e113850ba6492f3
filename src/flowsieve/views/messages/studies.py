"""Notes and warnings from `select`, `compare` and `reproduce`."""

from typing import Any

from flowsieve.views.messages.methods import SPLITS


def _leak_free_sides(training: int, test: int, split: str) -> str:
    how = "a separate file" if split == "file" else f"held out {SPLITS[split]}"
    return f"{training:,} training rows and {test:,} test rows ({how})"


MESSAGES: dict[str, Any] = {
    "unlabelled": "{rows:,} unlabelled records were not used.",
    "leak_free_sides": _leak_free_sides,
    "random_sides": (
        "{training:,} training rows and {test:,} test rows drawn at random, of which {shared:.0%} "
        "are identical to a training row"
    ),
}

"""What the leak audit found."""

from collections.abc import Callable


def _copies(copies: int, rows: int) -> str:
    return (
        f"{copies:,} of {rows:,} rows ({copies / rows:.0%}) repeat another row's features, so a "
        "plain random split would test on training rows."
    )


def _shared(shared: int, rows: int) -> str:
    return (
        f"{shared:,} of {rows:,} test rows ({shared / rows:.1%}) are identical to a training row."
    )


MESSAGES: dict[str, str | Callable[..., str]] = {
    "copies": _copies,
    "disputed": "{rows:,} rows have identical features but different labels.",
    "telling": "{column} alone tells attack from normal with {accuracy:.1%} balanced accuracy. "
    "If it will not do so in real use, leave it out with --exclude.",
    "normal_sounding": lambda labels: (
        f"These labels count as attacks: {', '.join(labels)}. If they mean normal, name each "
        "with --normal."
    ),
    "unused_normal": 'No row has the label "{label}" that --normal names. Check its spelling.',
    "shared": _shared,
    "sampled": "Repeated rows were counted among {rows:,} of the rows.",
}

"""A comparison as files for a paper: one table as LaTeX, Markdown and CSV, and its raw rows."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from flowsieve.records.outputs import check_replaceable, write_output
from flowsieve.studies.compare import Compared
from flowsieve.studies.folds import fold_table
from flowsieve.studies.leaderboard import MATCHED, RATES
from flowsieve.views import comparison
from flowsieve.views.provenance import checksum, table_checksum, versions
from flowsieve.views.table_files import write_tables
from flowsieve.views.typesetting import as_latex, as_markdown

EXPORTS = ("folds.csv", "predictions.csv", "results.csv", "results.md", "results.tex")
PERCENTS = {
    "Accuracy": "accuracy",
    "Detection": "detection_rate",
    "False alarms": "false_alarm_rate",
}
SCORES = {"F1": "f1", "MCC": "mcc", "ROC AUC": "roc_auc", "PR-AUC": "pr_auc"}
CSV_KEYS = (
    "method", "rows", "features", *RATES, "unseen_detection_rate", "precision", *SCORES.values(),
    "category_accuracy", "cost", "train_seconds", "detect_seconds",
)  # fmt: skip


def export(found: Compared, folder: Path, inputs: Sequence[Path]) -> None:
    """Write `EXPORTS`. Nothing is written if one of them would replace another kind of file."""
    folds, predictions, csv, markdown, latex = paths = [folder / name for name in EXPORTS]
    sums = _checksums(found, inputs)  # First, as `folder` may be inside an input.
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        check_replaceable(path, "results")
    libraries = versions(*["pyod"] * found.uses_pyod)
    caption, rows = _caption(found), _rows(found)
    footer = [
        *(f"Data: {name}, SHA-256 {digest}" for name, digest in sums),
        f"Split: {found.split}. Seed: {found.options.seed}. Versions: {libraries}.",
    ]
    write_tables([fold_table(found.folds, found.data)], folds)
    write_tables([found.predictions()], predictions)
    write_tables([_figures(found, sums, libraries)], csv)
    for path, layout in ((markdown, as_markdown), (latex, as_latex)):
        with write_output(path, "results") as stream:
            stream.write(layout(caption, rows, footer).encode())


def _checksums(found: Compared, inputs: Sequence[Path]) -> list[tuple[str, str]]:
    """The inputs' checksums if all are files, and otherwise those of the records."""
    files = [(path.name or str(path), digest) for path in inputs if (digest := checksum(path))]
    if files and len(files) == len(inputs):
        return files
    sides = {"records": found.data.train}
    if found.split == "file":
        sides = {"training records": found.data.train, "test records": found.data.test}
    return [
        (name, table_checksum(records.table.with_columns(records.meta["label"])))
        for name, records in sides.items()
    ]


def _caption(found: Compared) -> str:
    caption = (
        f"{comparison.protocol(found)} Rates are percentages, with a 95% interval for accuracy."
    )
    if found.tests:
        best = comparison.best_of(found.entries)["method"]
        test = comparison.TESTS[found.tests[0]["test"]]
        caption += f" p compares accuracy with that of {best} by {test}, with Holm's adjustment."
    return caption


def _rows(found: Compared) -> list[list[str]]:
    """The headings, and then a row of text for each candidate."""

    def number(value: float | None, scale: int, digits: int) -> str:
        return "–" if value is None else f"{scale * value:.{digits}f}"

    tests = comparison.against_best(found)
    rows = [["Method", "Accuracy", "Interval", *list(PERCENTS)[1:], *SCORES, *["p"] * bool(tests)]]
    for entry in found.entries:
        accuracy, *rates = (number(entry[key], 100, 2) for key in PERCENTS.values())
        interval = "–".join(number(end, 100, 1) for end in entry["intervals"]["accuracy"])
        scores = (number(entry[key], 1, 3) for key in SCORES.values())
        p = number(tests.get(entry["method"], {}).get("adjusted_p_value"), 1, 3)
        row = [entry["method"], accuracy, interval, *rates, *scores, p.replace("0.000", "<0.001")]
        rows.append(row[: len(rows[0])])
    return rows


def _figures(found: Compared, sums: list[tuple[str, str]], libraries: str) -> pl.DataFrame:
    """Unrounded fractions. Each row repeats the provenance, so that files can be stacked."""
    tests, rows = comparison.against_best(found), []
    for entry in found.entries:
        row: dict[str, Any] = {key: entry.get(key) for key in CSV_KEYS}
        for key, ends in entry["intervals"].items():
            row[f"{key}_low"], row[f"{key}_high"] = ends or (None, None)
        row |= {f"detection_at_{rate}": share for rate, share in entry[MATCHED].items()}
        test = tests.get(entry["method"], {})
        rows.append(row | {key: test.get(key) for key in ("p_value", "adjusted_p_value")})
    provenance = {
        "data": " ".join(name for name, _ in sums),
        "data_sha256": " ".join(digest for _, digest in sums),
        "split": found.split,
        "protocol": comparison.protocol(found),
        "seed": found.options.seed,
        "flowsieve_version": version("flowsieve"),
        "versions": libraries,
    }
    return pl.DataFrame([row | provenance for row in rows], infer_schema_length=None)

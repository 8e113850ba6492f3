"""What `inspect` shows."""

from flowsieve.records.records import NORMAL
from flowsieve.studies.inspection import Inspection
from flowsieve.views.audit import ignored_exhibit
from flowsieve.views.exhibit import Chart, Exhibit
from flowsieve.views.messages import word
from flowsieve.views.result import Result


def inspection_result(found: Inspection) -> Result:
    sample, kept = found.sample, found.sample.records
    features, ignored = kept.schema.features, kept.schema.ignored
    labels = {name: count for name, count in sample.labels.items() if name is not None}
    classes = {
        "normal": labels.get(NORMAL, 0),
        "attack": sum(labels.values()) - labels.get(NORMAL, 0),
        "unlabelled": sample.labels.get(None, 0),
    }
    values = {
        "format": kept.schema.format,
        "rows": sample.rows,
        "skipped_rows": sample.skipped,
        "features": [column.name for column in features],
        "ignored": ignored,
        "label_column": kept.schema.label,
        "classes": classes,
        "labels": labels,
        "counts": dict(kept.counts),
        "warnings": list(map(word, found.warnings)),
        "notes": list(map(word, found.notes)),
    }
    exhibits = [
        Exhibit(
            "features",
            "Features",
            {
                "feature": [column.name for column in features],
                "kind": [column.role.value for column in features],
                "meaning": [column.meaning for column in features],
            },
        ),
        Exhibit(
            "labels",
            "Labels",
            {"label": list(labels), "rows": list(labels.values())},
            chart=Chart("bars", "label", ("rows",)),
        ),
        Exhibit("skipped", "Skipped rows", kept.skipped.to_dict(as_series=False)),
        ignored_exhibit(ignored),
    ]
    mix = ", ".join(f"{count:,} {name}" for name, count in classes.items() if count)
    finding = (
        f"Read {sample.rows:,} {kept.schema.format} records ({mix}) with {len(features)} "
        f"features, and skipped {sample.skipped:,}."
    )
    return Result("Inspection", finding, values, exhibits)

"""Munawar, Nosheen and Babri's tables and plots, beside ours."""

from collections.abc import Iterator

from flowsieve.studies.papers.som_network import ALL, PARTS, Study
from flowsieve.views.exhibit import Exhibit, columns_of, curves
from flowsieve.views.findings import finding_exhibits
from flowsieve.views.messages import word
from flowsieve.views.papers.common import KEYS, PROTOCOLS, Figure, reproduction, retitled, roc
from flowsieve.views.result import Result

MEASURES = {
    "unit_accuracy": "accuracy in the most-hit unit",
    "unit_majority": "majority class in that unit",
    "unit_error": "balanced error in that unit",
    "accuracy": "accuracy over all units",
    "error": "balanced error over all units",
}
PUBLISHED = {
    "indicators": {"unit_accuracy": 0.957, "unit_majority": 1779 / 1858, "error": 0.3057},
    "probabilities": {"unit_accuracy": 0.853, "unit_majority": 1494 / 1751, "error": 0.4459},
}
PUBLISHED_PLAIN_ACCURACY, PUBLISHED_EPOCHS = 0.8088, 28
PUBLISHED_SECONDS = {"indicators": 11 * 60 + 47, "probabilities": 60 + 31}
PUBLISHED_GRADIENTS = {"indicators": 0.0048, "probabilities": 0.0054}
PUBLISHED_PARTS = {
    "indicators": {
        "normal": (143, 8, 2, 79),
        "attacks": (1847, 103, 109, 1779),
        "squared error": (0.068, 0.066, 0.02, 0.042),
        "wrong": (0.0719, 0.0721, 0.018, 0.0425),
    },
    "probabilities": {
        "normal": (178, 12, 6, 257),
        "attacks": (1893, 103, 109, 1494),
        "squared error": (0.079, 0.095, 0.052, 0.013),
        "wrong": (0.0859, 0.104, 0.0522, 0.147),
    },
}


def present(study: Study) -> Result:
    figures: list[Figure] = []
    for features, plain in study.plain.items():
        for coding, published in PUBLISHED.items():
            for key, name in MEASURES.items():
                ours = (run.figures[key] for run in study.maps[features, coding])
                figures.append((f"{features}, {coding}: {name}", published.get(key), *ours))
        name = f"{features}, integers: accuracy of a plain network"
        figures.append((name, PUBLISHED_PLAIN_ACCURACY, *plain))
    figures.append(("majority class over all units", None, study.majority, study.majority))

    right = {key: clean.figures["accuracy"] for key, (_, clean) in study.maps.items()}
    overall = "; ".join(
        f"{right[features, 'indicators']:.1%} with indicators and "
        f"{right[features, 'probabilities']:.1%} with probabilities on {features}"
        for features in study.plain
    )
    finding = (
        "The published 95.7% is the share of attacks in one unit of the map, which here holds "
        f"{next(iter(study.maps.values()))[0].in_unit.mean():.0%} of the test records. Over all of "
        f"them, on a leak-free protocol, the accuracy is {overall}."
    )
    notes = [
        f"Both protocols use {word(study.split)}. The paper used an unnamed part of NSL-KDD.",
        "The paper speaks of nine features but of 122 columns, which takes all 41. Both are run "
        "where the records have the nine, and the published figures stand beside each.",
        "Paper protocol: the paper mentions no scaling, so the map gets raw values, and counts "
        "outweigh the symbols. Probabilities are not cross-fitted. The most-hit unit's "
        "network is fitted on a random 90/5/5 split of that unit's rows.",
        "Leak-free protocol: the method as `train` runs it, on log-scaled values. Its most-hit "
        "unit is another one, so compare the figures over all units.",
        "The published accuracies are 1,779 of 1,858 and 1,494 of 1,751: the attacks in the unit. "
        "Calling every record an attack scores the same, with a balanced error of 0.5.",
        "The paper does not say how it estimated the balanced error of all units. In both "
        "protocols a pure unit answers by its label and a mixed one by a network of its own.",
        "Accuracy over all units can move by several points with --seed, so try a few before "
        "ranking the encodings.",
    ]
    return reproduction("som-network", finding, figures, notes, _exhibits(study))


def _exhibits(study: Study) -> Iterator[Exhibit]:
    runs = [(", ".join(key), key[1], *pair) for key, pair in study.maps.items()]
    times = columns_of(
        {"run": name, "columns": paper.columns, "published": PUBLISHED_SECONDS[coding]}
        | {PROTOCOLS[0]: paper.seconds, PROTOCOLS[1]: clean.seconds}
        for name, coding, paper, clean in runs
    )
    note = "Ours include the networks of all mixed units; the paper's are of the map alone."
    yield Exhibit("times", "Seconds to train (Table 3.1)", times, note)

    units = [(name, coding, paper.unit) for name, coding, paper, _ in runs if paper.unit]
    for table, title, headings in (
        ("unit_counts", "Records in the most-hit unit (Table 4.1)", ("normal", "attacks")),
        ("unit_errors", "Errors of that unit's network (Table 3.2)", ("squared error", "wrong")),
    ):
        columns = columns_of({"rows": f"{unit[0]}: {part}"} for unit in units for part in PARTS)
        for heading in headings:
            theirs = (PUBLISHED_PARTS[coding][heading] for _, coding, _ in units)
            columns[f"{heading}, published"] = [value for values in theirs for value in values]
            columns[heading] = [part[heading] for _, _, unit in units for part in unit.parts]
        yield Exhibit(table, title, columns, percent=("wrong, published", "wrong"))
    ends = columns_of(
        {
            "run": name,
            "epochs, published": PUBLISHED_EPOCHS,
            "epochs": unit.network.n_iter_,
            "gradient, published": PUBLISHED_GRADIENTS[coding],
            "gradient": float(unit.network.gradient_norms_[-1]),
        }
        for name, coding, unit in units
    )
    yield Exhibit("unit_training", "Where its training stopped (Table 3.2)", ends)
    errors = {name: unit.network.validation_errors_.tolist() for name, _, unit in units}
    series = {name: (range(len(values)), values) for name, values in errors.items()}
    axes = ("epoch", "validation error", "run")
    yield curves("unit_epochs", "Its squared error by epoch", axes, series)

    inside = {name: (study.is_attack[run.in_unit], run.unit_scores) for name, _, run, _ in runs}
    yield roc("unit_roc", "ROC in the most-hit unit: paper protocol", inside)
    overall = {name: (study.is_attack, clean.scores) for name, _, _, clean in runs}
    yield roc("roc", "ROC over all units: leak-free protocol", overall)
    for at, protocol in enumerate(PROTOCOLS):
        for coding in PUBLISHED:
            hits, _, weights = finding_exhibits({"map": study.maps[ALL, coding][at].map})
            yield from retitled(
                [hits, weights], f"{KEYS[at]}_{coding}", "", f": {coding}, {protocol}"
            )

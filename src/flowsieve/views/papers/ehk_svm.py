"""Gopal and Rama Mohan Babu's Table 3 and Figures 2 to 5, beside ours."""

from collections.abc import Iterator

from flowsieve.studies.papers.ehk_svm import Run, Study
from flowsieve.views.exhibit import Chart, Exhibit, columns_of, curves
from flowsieve.views.messages import word
from flowsieve.views.papers.common import Figure, reproduction
from flowsieve.views.result import Result

PUBLISHED = {
    "accuracy": {None: 0.9251, 11: 0.9908, 9: 0.9248},
    "seconds": {None: 27.52, 11: 17.562, 9: 15.288},
}
"""Table 3, by feature count. None stands for all 18."""
RUNS = ("paper, label as input", "paper, no label", "leak-free")


def present(study: Study) -> Result:
    accuracy = PUBLISHED["accuracy"]
    rows = {
        f"{count or 'all'} features": (value, [run.at("accuracy", count) for run in study.runs])
        for count, value in accuracy.items()
    }
    for choice, count in (("best", 11), ("fastest", 9)):
        rows[f"{choice} subset"] = accuracy[count], [run.choices[choice][1] for run in study.runs]
    figures: list[Figure] = []
    for name, (published, (with_label, without_label, clean)) in rows.items():
        figures.append((f"accuracy, {name}", published, with_label, clean))
        figures.append((f"accuracy, {name}, no label", None, without_label, clean))
    for kernel, pair in study.kernels.items():
        figures.append((f"accuracy, {kernel} kernel, all features, no label", None, *pair))
    figures.append(("accuracy of always answering the larger class", None, *study.majority))

    best = [
        "{1:.2%} with {0} of {2} features".format(*run.choices["best"], len(run.ranking))
        for run in study.runs
    ]
    finding = (
        f"The paper reports 99.08% with 11 of 18 features. On {study.files[0]} its protocol gives "
        f"{best[0]} when the label is an input, as it lists, and {best[1]} when it is not; a "
        f"leak-free protocol gives {best[2]}."
    )
    notes = [
        f"Run on {', '.join(study.files)}. The paper used the 128,347 rows of 2009-08-05, and "
        "figures from another day are not comparable with its own; give that day with --data.",
        f"Paper protocol: {word(study.runs[1].split)}. Symbols are integer codes, both ports and "
        "column 24 are inputs, scaling sees every row, and the subset is chosen by its test "
        "accuracy.",
        "The paper's 18 inputs include the label. Rows marked 'no label' leave it out, and the "
        "leak-free protocol always does.",
        f"Leak-free protocol: {word(study.runs[2].split)}. Ranking, tuning and the choice of "
        "subset see only the training rows.",
        "The paper gives no C or kernel parameters, so both protocols tune on validation rows.",
    ]
    exhibits = _exhibits(dict(zip(RUNS, study.runs, strict=True)))
    return reproduction("ehk-svm", finding, figures, notes, exhibits)


def _exhibits(runs: dict[str, Run]) -> Iterator[Exhibit]:
    bars = Chart("bars", "subset", ("published", *runs))
    other_machine = "The published times are for another day's rows and another machine."
    for measure, title, note, percent in (
        ("accuracy", "Table 3 and Figure 4: accuracy", "", bars.y),
        ("seconds", "Table 3 and Figure 5: seconds to fit and test", other_machine, ()),
    ):
        columns = columns_of(
            {"subset": f"{count or 'all'} features", "published": published}
            | {name: run.at(measure, count) for name, run in runs.items()}
            for count, published in PUBLISHED[measure].items()
        )
        yield Exhibit(f"table_3_{measure}", title, columns, note, bars, percent)
    for measure, name, title in (
        ("seconds", "time_by_features", "Figure 2: seconds by feature count"),
        ("accuracy", "accuracy_by_features", "Figure 3: test accuracy by feature count"),
    ):
        series = {key: (run.curve["features"], run.curve[measure]) for key, run in runs.items()}
        yield curves(name, title, ("features", measure, "protocol"), series, percent=["accuracy"])
    depth = max(len(run.ranking) for run in runs.values())
    ranks = {name: [*run.ranking, *[None] * depth][:depth] for name, run in runs.items()}
    yield Exhibit("ranking", "Relief's ranking", {"rank": list(range(1, depth + 1)), **ranks})

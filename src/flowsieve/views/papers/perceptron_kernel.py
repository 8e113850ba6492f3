"""Tables 2 to 5 of the paper on the integrated perceptron kernel classifier, beside ours."""

from collections.abc import Iterator

import numpy as np

from flowsieve.studies.papers.perceptron_kernel import ENSEMBLE, PATTERN_ROWS, PLAIN, Study
from flowsieve.views.exhibit import Chart, Exhibit, columns_of, curves, figure
from flowsieve.views.messages import word
from flowsieve.views.papers.common import PROTOCOLS, Figure, reproduction, retitled, roc
from flowsieve.views.result import Result

COLONY = {True: "with the colony", False: "without the colony"}
MEASURES = (
    "sensitivity", "specificity", "accuracy", "precision", "recall", "dice", "jaccard", "kappa"
)  # fmt: skip

# By whether the data is ADFA-LD and whether the colony ran. All in percent, kappa too.
_TABLES: dict[tuple[bool, bool], dict[str, tuple[float | None, ...]]] = {
    (False, True): {
        "ensemble": (99.8987, 99.9857, 99.9714, 95.9184, 99.8987, 97.5682, 95.8171, 97.55),
        "SVM": (74.6891, 99.9517, 99.9125, 72.9602, 74.6891, 73.7553, 72.6530, 73.72),
        "naive Bayes": (91.5179, 98.9623, 99.9000, 92.3485, 91.5179, 91.7358, 85.8207, 91.18),
    },
    (False, False): {
        "ensemble": (92.4892, 99.7349, 99.6222, 97.9659, 92.4892, 94.6622, 90.6444, 94.40),
        "SVM": (79.0476, 99.7097, 99.4857, 83.6793, 79.0476, 80.7531, 77.0126, 80.48),
        "naive Bayes": (69.8017, 99.7410, 99.5750, 73.1879, 69.8017, 71.3584, 68.2499, 71.12),
    },
    (True, True): {
        "ensemble": (99.8994, 99.9857, 99.9714, 91.0714, 99.8998, 94.2352, 90.9708, 94.22),
        "SVM": (74.8675, 99.9667, 99.9375, 73.3488, 74.8675, 74.0560, 73.2182, 74.03),
        "naive Bayes": (68.2398, 99.6809, 99.4750, 67.2893, 68.2398, 67.5643, 63.6209, 67.22),
    },
    (True, False): {
        "ensemble": (81.5350, 98.6746, 99.8250, 82.8445, 81.5350, 73.9331, None, 94.22),
        "SVM": (67.2447, 98.3120, 99.7250, 66.0588, 67.2447, 62.4244, None, 74.03),
        "naive Bayes": (59.2882, 99.8834, 99.8000, 58.7665, 59.2882, 59.0183, 58.1036, 58.92),
    },
}


def present(studies: list[Study]) -> Result:
    notes = [
        *map(_sizes, studies),
        "The eight measures are means over the classes, each against the rest, as the published "
        "ones appear to be. That flatters accuracy: over k classes a wrong record spoils only 2 of "
        "k verdicts. Plain accuracy is the share of records given their own class.",
        "The paper gives no split, sample size or parameter. Its protocol here is a random 70/30 "
        "split, made after plain min-max scaling, clustering and selection on every row, in the "
        "order of its text. The leak-free protocol learns all of those from training rows.",
        "The paper's Table 5 is the one without the colony, despite its caption. Two of its kappas "
        "repeat Table 4's, and two of its Jaccard figures are not percentages, so are left out.",
        f"The probabilistic network keeps a sample of at most about {PATTERN_ROWS:,} rows.",
    ]
    figures = [row for study in studies for row in _figures(study)]
    exhibits = [
        each
        for study in studies
        for each in retitled([*_exhibits(study), *_race(study)], study.format, f"{study.format}: ")
    ]
    finding = " ".join(map(_finding, studies))
    return reproduction("perceptron-kernel", finding, figures, notes, exhibits)


def _three_ways(study: Study, colony: bool, who: str, measure: str) -> list[float | None]:
    """The published figure, if the tables have it, and ours by each protocol."""
    printed = dict(zip(MEASURES, _TABLES[study.traces, colony].get(who, ()), strict=False))
    published = (percent := printed.get(measure)) and round(percent / 100, 6)
    return [published, *(run[colony].measures[who][measure] for run in study.runs)]


def _figures(study: Study) -> Iterator[Figure]:
    name = study.format
    for colony, words in COLONY.items():
        for measure in (*MEASURES, PLAIN):
            yield f"{name}, {words}: {measure}", *_three_ways(study, colony, ENSEMBLE, measure)
    majority = _three_ways(study, True, "majority class", "accuracy")
    yield f"{name}, majority class: accuracy", *majority
    own = (run[True].own_rows["accuracy"] for run in study.runs)
    yield f"{name}, {COLONY[True]}, on its own training rows: accuracy", None, *own


def _finding(study: Study) -> str:
    paper, clean = (
        f"{own['accuracy']:.2%} and {own['sensitivity']:.2%}"
        for own in (run[True].measures[ENSEMBLE] for run in study.runs)
    )
    return (
        f"On {study.format} the ensemble's class-averaged accuracy and sensitivity are {paper} by "
        f"the paper's protocol and {clean} by a leak-free one, against the 99.97% and 99.90% "
        f"published for {'ADFA-LD' if study.traces else 'KDD99'}."
    )


def _sizes(study: Study) -> str:
    kept = [f"{len(run[True].features)} of {len(run[False].features)}" for run in study.runs]
    pooled = " Its folders are pooled; the second drops copies and keeps attack runs whole."
    return (
        f"{study.format}: the paper protocol has {word(study.splits[0])}; the leak-free protocol "
        f"{word(study.splits[1])}. The colony keeps {kept[0]} features in the first and {kept[1]} "
        f"in the second.{pooled if study.traces else ''}"
    )


def _exhibits(study: Study) -> Iterator[Exhibit]:
    """The paper's Tables 2 and 3, or 4 and 5, and its ROC curves."""
    runs, sources = dict(zip(PROTOCOLS, study.runs, strict=True)), ("published", *PROTOCOLS)
    paper, clean = study.runs
    for colony, words in COLONY.items():
        columns = columns_of(
            {"measure": f"{who}: {what}"}
            | dict(zip(sources, _three_ways(study, colony, who, what), strict=True))
            for who in clean[colony].measures
            for what in (*MEASURES, PLAIN)
        )
        number = 2 + 2 * study.traces + (not colony)
        title = f"all measures {words} (Table {number})"
        yield Exhibit(f"table_{number}", title, columns, percent=sources)

    columns = {"class": list(paper[True].by_class)}
    for protocol, run in runs.items():
        pairs = [run[True].by_class.get(name, (0, None)) for name in columns["class"]]
        columns[f"{protocol}: test rows"], columns[protocol] = map(list, zip(*pairs, strict=True))
    yield Exhibit("classes", f"sensitivity by class, {COLONY[True]}", columns, percent=PROTOCOLS)

    columns = columns_of(
        {"classifier": who}
        | {words: clean[colony].measures[who]["sensitivity"] for colony, words in COLONY.items()}
        for who in clean[True].measures
    )
    chart = Chart("bars", "classifier", tuple(COLONY.values()))
    title = "mean sensitivity on the leak-free protocol"
    yield figure("sensitivity", title, columns, chart, percent=chart.y)
    scored = {
        f"{protocol.split()[0]}, {words}": (run[colony].is_attack, run[colony].score)
        for protocol, run in runs.items()
        for colony, words in COLONY.items()
    }
    yield roc("roc", "ROC of the ensemble, attack against normal", scored)


def _race(study: Study) -> Iterator[Exhibit]:
    plain, seeds = study.race["plain"]
    evaluations = plain.ants * np.arange(1, plain.rounds + 1)
    series, rows = {}, []
    for name, (settings, fitness) in study.race.items():
        mean = fitness.mean(axis=0)
        series[name] = evaluations.tolist(), mean.tolist()
        reached = evaluations[mean >= seeds.mean(axis=0)[-1]].tolist()
        rows.append(
            {
                "colony": name,
                "step": settings.step,
                "momentum": settings.momentum,
                "final fitness": float(mean[-1]),
                "its deviation": float(fitness[:, -1].std(ddof=1)),
                "evaluations to match plain": min(reached, default=None),
            }
        )
    note = f"Means over {len(seeds)} seeds. {word(study.race_search)}"
    axes = ("fitness evaluations", "best fitness", "colony")
    yield curves("convergence", "the colony's convergence", axes, series, note)
    yield Exhibit("race", "the colony with and without velocity", columns_of(rows), note)

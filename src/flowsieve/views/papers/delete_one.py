"""Sung and Mukkamala's slides give no figures, so their claims are checked."""

from dataclasses import replace
from statistics import fmean

from flowsieve.learn.selection.delete_one import IMPORTANT, SECONDARY
from flowsieve.methods.delete_one import ALL_CLASSES
from flowsieve.records.records import NORMAL
from flowsieve.studies.papers.delete_one import REFIT_ROWS, Run
from flowsieve.validation.metrics import ratio
from flowsieve.views.findings import finding_exhibits
from flowsieve.views.messages import word
from flowsieve.views.papers.common import KEYS, PROTOCOLS, reproduction, retitled
from flowsieve.views.result import Result


def present(runs: tuple[Run, Run]) -> Result:
    paper, clean = runs
    loose = _figures(paper)
    figures = [(name, None, loose.get(name), value) for name, value in _figures(clean).items()]

    def mean(subset: str) -> float:
        return fmean(clean.tested[name][subset].accuracy for name in clean.svms)

    finding = (
        "The slides give no figures, so their claims are checked. On a leak-free protocol the SVMs "
        f"average {mean('all'):.2%} with all features, {mean(IMPORTANT):.2%} with the important "
        f"ones alone, and {mean('kept'):.2%} once features are added back."
    )
    notes = [
        f"Paper protocol: {word(paper.split)}. Scaling is plain min-max over every row. Features "
        "are classed by plain accuracy and by seconds on the test rows, so its figures change from "
        "run to run.",
        f"Leak-free protocol: {word(clean.split)}. Features are classed by balanced accuracy and "
        f"work counts. {word(clean.search)} Each subset was then fitted on up to about "
        f"{REFIT_ROWS:,} training rows and tested on every test row.",
        "An SVM's accuracy is for its class against the rest, so a rare class scores well by never "
        "being named: see the balanced accuracy. With no important feature, the answer is always "
        "the larger side.",
        "A change within sampling noise counts as none. The slides may have counted any fall, so "
        "the share of features whose deletion costs any accuracy is shown too.",
        "'kept' is the important features and those added back, which the slides do not do.",
    ]
    exhibits = [
        replace(each, tabulate=False) if each.chart else each
        for key, protocol, run in zip(KEYS, PROTOCOLS, runs, strict=True)
        for part, findings in run.findings.items()
        for each in retitled(
            finding_exhibits(findings), f"{key}_{part.lower()}", after=f" ({protocol}, {part})"
        )
    ]
    return reproduction("delete-one", finding, figures, notes, exhibits)


def _figures(run: Run) -> dict[str, float | None]:
    figures: dict[str, float | None] = {}
    for name, trials in run.tested.items():
        model = "network" if name == ALL_CLASSES else f"{name} SVM"
        for subset, trial in trials.items():
            figures[f"{model}: accuracy, {subset} features"] = trial.accuracy
    for name, ranking in run.svms.items():
        for verdict in (IMPORTANT, SECONDARY):
            share = fmean(each == verdict for each in ranking.verdicts_)
            figures[f"{name}: share of features that are {verdict}"] = share
        falls = fmean(trial.accuracy < ranking.baseline_.accuracy for trial in ranking.trials_)
        figures[f"{name}: share of features whose deletion costs any accuracy"] = falls
    if {NORMAL, "dos"} <= set(run.svms):
        pairs = zip(run.svms[NORMAL].verdicts_, run.svms["dos"].verdicts_, strict=True)
        counts = [pair.count(IMPORTANT) for pair in pairs]
        overlap = ratio(counts.count(2), counts.count(1) + counts.count(2))
        figures["normal and dos: overlap of important features (Jaccard)"] = overlap
    return figures

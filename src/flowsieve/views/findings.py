"""The tables and charts of what a method found. Each function takes one finding's values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from flowsieve.views.exhibit import Chart, Columns, Exhibit, columns_of, figure

RANKERS = {
    "relief": ("Relief", ""),
    "paper-gain-ratio": ("the gain ratio", ""),
    "quinlan-gain-ratio": ("Quinlan’s gain ratio", ""),
    "ant-colony": (
        "the colony",
        "Half the feature's mean pheromone, plus a half if the best ant took it.",
    ),
    "delete-one": (
        "deleting each",
        "Balanced accuracy lost without the feature or, if more, gained by adding it back; "
        "the most over the classes.",
    ),
}
DELETION_MEASURES = {
    "svm": "accuracy, training time and test time",
    "network": "accuracy, false positives and false negatives",
}
TRIAL_NOTE = "Test work is support vectors, if there are any, times features."
TRIAL_RATES = ("accuracy", "balanced")


def finding_exhibits(findings: Mapping[str, Any]) -> list[Exhibit]:
    """The exhibits of each finding. One with no view of its own must be columns, for a table."""
    exhibits: list[Exhibit] = []
    for name, values in findings.items():
        if name == "tables":
            exhibits += map(_stored_table, values)
        elif name in VIEWS:
            exhibits += VIEWS[name](**values)
        else:
            exhibits.append(Exhibit(name, name.replace("_", " ").capitalize(), values))
    return exhibits


def _stored_table(fields: dict[str, Any]) -> Exhibit:
    """Model files of format 1 hold finished tables."""
    chart = fields["chart"] and Chart(**{**fields["chart"], "y": tuple(fields["chart"]["y"])})
    return Exhibit(**{**fields, "chart": chart, "percent": tuple(fields["percent"])})


def _ranking(
    ranker: str, features: list[str], scores: list[float], kept: list[str]
) -> Iterator[Exhibit]:
    by, note = RANKERS.get(ranker, (ranker, ""))
    marks = ["yes" if name in kept else "" for name in features]
    columns: Columns = {"feature": features, "score": scores, "kept": marks}
    chart = Chart("bars", "feature", ("score",), "kept")
    yield Exhibit("ranking", f"Features ranked by {by}", columns, note, chart)


def _kept(meanings: dict[str, str], of: int) -> Iterator[Exhibit]:
    columns = {"feature": list(meanings), "meaning": list(meanings.values())}
    yield Exhibit("kept", f"Features kept: {len(meanings)} of {of}", columns)


def _tree_gains(features: list[str], gains: list[float]) -> Iterator[Exhibit]:
    total, ranked = sum(gains), sorted(zip(features, gains, strict=True), key=lambda pair: -pair[1])
    used = [{"feature": name, "score": gain / total} for name, gain in ranked if gain]
    note = (
        f"Each feature's share of the trees' gain, on the labelled attacks and on synthetic "
        f"outliers. They use {len(used)} of {len(features)} "
        "features; the profile of normal traffic watches them all."
    )
    title = "What tells attacks from normal traffic"
    chart = Chart("bars", "feature", ("score",))
    yield Exhibit("ranking", title, columns_of(used), note, chart, ("score",))


def _curve(mark: int, choices: dict[str, int] | None = None, **curve: Any) -> Iterator[Exhibit]:
    counts, note = curve["features"], ""
    if choices:
        note = (
            f"The best is at {choices['best']}; {choices['near-best']} come within one standard "
            f"error of it, and {choices['fastest']} do as well as all {counts[-1]} "
            "(--set choice=fastest)."
        )
    rates = {"accuracy": curve["accuracy"], "standard error": curve["standard_error"]}
    columns = {"features": counts, "lowest ranked": curve["lowest"], **rates}
    title = "Validation accuracy by feature count"
    chart = Chart("lines", "features", ("accuracy",), mark=mark)
    yield Exhibit("accuracy_by_features", title, columns, note, chart, tuple(rates))
    columns = {"features": counts, "seconds": curve["seconds"]}
    chart = Chart("lines", "features", ("seconds",), mark=mark)
    yield figure("time_by_features", "Time to fit and test, by feature count", columns, chart)


def _deletions(features: list[str], rules: str, classes: dict[str, Any]) -> Iterator[Exhibit]:
    losses = {"feature": features} | {name: each["losses"] for name, each in classes.items()}
    title = "What each feature is worth to each class"
    chart = Chart("heatmap", "feature", tuple(classes))
    yield figure("delete_one_scores", title, losses, chart, percent=classes)

    verdicts = {"feature": features}
    for name, each in classes.items():
        parts = zip(each["changes"], each["verdicts"], each["restored"], strict=True)
        verdicts[name] = [f"{arrows} {verdict}{' +' * back}" for arrows, verdict, back in parts]
    note = (
        f"The arrows are what deleting the feature did to {DELETION_MEASURES[rules]}. "
        "+ marks a feature added back because the reduced set fell short without it."
    )
    yield Exhibit("delete_one", "Each feature, by class", verdicts, note)

    trials = columns_of(
        {"class": name, "without": feature, **trial}
        for name, each in classes.items()
        for feature, trial in zip(features, each["trials"], strict=True)
    )
    title = "Each deletion"
    yield Exhibit("delete_one_trials", title, trials, TRIAL_NOTE, None, TRIAL_RATES, tabulate=False)


def _subsets(rows: list[dict[str, Any]]) -> Iterator[Exhibit]:
    title = "All features against the reduced sets"
    yield Exhibit("delete_one_subsets", title, columns_of(rows), TRIAL_NOTE, percent=TRIAL_RATES)


def _convergence(best: list[float], mean: list[float], sizes: list[int]) -> Iterator[Exhibit]:
    lines = {"best so far": best, "mean ant": mean}
    columns: Columns = {"round": _numbers(best), **lines, "features of the best": sizes}
    note = "Fitness is balanced accuracy on validation rows, less a small cost per feature."
    chart = Chart("lines", "round", tuple(lines))
    yield figure("convergence", "The colony's fitness", columns, chart, note)


def _decision_graph(
    density: list[float], distance: list[float], groups: list[int]
) -> Iterator[Exhibit]:
    height = "distance to a denser centre"
    columns = columns_of(
        {"density": density[at], height: distance[at], "group": f"group {groups[at] + 1}"}
        for at in sorted(range(len(groups)), key=groups.__getitem__)
    )
    note = (
        f"A point per fuzzy centre. The {max(groups) + 1} that are both dense and far from any "
        "denser one each lead a group."
    )
    chart = Chart("scatter", "density", (height,), by="group")
    yield figure("decision_graph", "Density peaks", columns, chart, note)


def _rules(given: int, trusted: list[bool], share: float, **rules: Any) -> Iterator[Exhibit]:
    deciders = ["your rule"] * given + ["rule" if sure else "SVM" for sure in trusted[given:]]
    note = (
        f"Rules decide {share:.1%} of the training rows, and the SVM the rest. "
        "Support and precision are on the training rows that no earlier rule covers."
    )
    yield _rule_table("Rules, tried in order", rules, {"decided by": deciders}, note)


def _unit_rules(units: list[int], **rules: Any) -> Iterator[Exhibit]:
    note = (
        "The rules describe the attack units; the detector does not run them. Each one's support "
        "and precision are its own, over all the training rows. As lines of `if ... then ...` in a "
        "file, they can be given to rules-svm with --set rules=FILE."
    )
    yield _rule_table("A rule for each attack unit", rules, {"unit": units}, note)


def _rule_table(title: str, rules: Columns, more: Columns, note: str) -> Exhibit:
    columns: Columns = {
        "rule": _numbers(rules["premises"]),
        "if": [premise or "anything else" for premise in rules["premises"]],
        "then": rules["classes"],
        "support": rules["support"],
        "precision": rules["precision"],
    }
    return Exhibit("rules", title, columns | more, note, percent=("precision",))


def _map(positions: list[list[float]], plane: list[list[float]], **units: Any) -> Iterator[Exhibit]:
    x, y = positions

    def hexagons(name: str, title: str, heading: str, note: str = "") -> Exhibit:
        columns: Columns = {"unit": _numbers(x), "x": x, "y": y, heading: units[name]}
        return figure(name, title, columns, Chart("hexagons", "x", ("y",), by=heading), note)

    yield hexagons("hits", "Training records won by each unit", "records")
    note = "A high ridge separates clusters of unlike records."
    yield hexagons("distances", "Distance to neighbouring units", "distance", note)
    points = ["record"] * (len(plane[0]) - len(x)) + ["unit"] * len(x)
    columns: Columns = {"first axis": plane[0], "second axis": plane[1], "point": points}
    note = "The units' weights and a sample of the records, on the weights' two principal axes."
    chart = Chart("scatter", "first axis", ("second axis",), by="point")
    yield figure("weights", "Weight positions", columns, chart, note)
    if "labels" in units:
        note = "Grey units won no training record."
        yield hexagons("labels", "Each unit's commonest class", "class", note)


def _numbers(rows: list[Any]) -> list[int]:
    return list(range(1, len(rows) + 1))


VIEWS: dict[str, Callable[..., Iterable[Exhibit]]] = {
    "ranking": _ranking,
    "kept": _kept,
    "tree_gains": _tree_gains,
    "curve": _curve,
    "deletions": _deletions,
    "subsets": _subsets,
    "convergence": _convergence,
    "decision_graph": _decision_graph,
    "rules": _rules,
    "unit_rules": _unit_rules,
    "map": _map,
}

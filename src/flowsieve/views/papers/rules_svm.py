"""The 2022 paper on gain ratio, rules and an SVM gives no figures, so its claims are checked."""

from collections.abc import Iterator

from flowsieve.studies.papers.rules_svm import ALL, RECORDS, RULES, SVM, TEN, Run
from flowsieve.views.exhibit import Chart, Columns, Exhibit, columns_of
from flowsieve.views.messages import word
from flowsieve.views.papers.common import KEYS, PROTOCOLS, reproduction
from flowsieve.views.result import Result


def present(runs: tuple[Run, Run]) -> Result:
    paper, clean = runs
    figures = [
        (f"{', '.join(key)}: {measure}", None, rate, clean.rates[key].get(measure))
        for key, rates in paper.rates.items()
        for measure, rate in rates.items()
    ]
    right = {key: f"{rates['accuracy']:.2%}" for key, rates in clean.rates.items()}
    finding = (
        "The paper gives no usable figures, so its claims are checked. On a leak-free protocol the "
        f"SVM names {right[SVM, ALL]} of records rightly with all features and {right[SVM, TEN]} "
        f"with ten; the rules {right[RULES, ALL]} and {right[RULES, TEN]}."
    )
    notes = [
        f"Paper protocol: {word(paper.split)}. Scaling is plain min-max over every row, and only "
        f"the {paper.settings.most_nonzero} features with the most non-zero values compete. Rare "
        "attacks are drawn more often than their share, or some classes would have no test row.",
        f"Leak-free protocol: {word(clean.split)}. Every feature competes.",
        "An attack class's figure is the share of its test records that were given that class.",
        "The paper prints no rules and no SVM parameters. Both protocols learn the rules, and tune "
        "the SVM on validation rows.",
    ]
    return reproduction("rules-svm", finding, figures, notes, _exhibits(runs))


def _exhibits(runs: tuple[Run, Run]) -> Iterator[Exhibit]:
    named = dict(zip(PROTOCOLS, runs, strict=True))
    claims: Columns = {"claim": list(_claims(runs[0]))}
    for protocol, run in named.items():
        claims[protocol] = ["yes" if held else "no" for held in _claims(run).values()]
    note = "By the figures as they stand, however small the gap."
    yield Exhibit("claims", "The paper's claims", claims, note)
    for key, (protocol, run) in zip(KEYS, named.items(), strict=True):
        chart = Chart("bars", "measure", tuple(map(", ".join, run.rates)))
        timed = f"Seconds to train, and to classify {RECORDS:,} records of a class"
        for part, table, title, percent in (
            ("rates", run.rates, "Accuracy by class", chart.y),
            ("seconds", run.seconds, timed, ()),
        ):
            columns = columns_of(
                {"measure": measure} | {", ".join(who): row[measure] for who, row in table.items()}
                for measure in table[SVM, ALL]
            )
            yield Exhibit(f"{key}_{part}", f"{title}: {protocol}", columns, "", chart, percent)
    yield Exhibit("kept", "The ten features", {name: run.kept for name, run in named.items()})


def _claims(run: Run) -> dict[str, bool]:
    accuracy, wrong = (
        {key: rates[measure] or 0 for key, rates in run.rates.items()}
        for measure in ("accuracy", "false alarms")
    )
    time = {key: sum(filter(None, list(row.values())[1:])) for key, row in run.seconds.items()}
    claims = {}
    for name in (RULES, SVM):
        ten, every = (name, TEN), (name, ALL)
        claims[f"{name}: ten features classify faster"] = time[ten] < time[every]
        claims[f"{name}: ten features are no less accurate"] = accuracy[ten] >= accuracy[every]
        claims[f"{name}: false alarms fall"] = wrong[ten] < wrong[every]
    for subset in (ALL, TEN):
        wins = accuracy[SVM, subset] > accuracy[RULES, subset]
        claims[f"the SVM beats the rules with {subset}"] = wins
    return claims

"""Sung and Mukkamala, 2003: KDD99's features ranked by deleting one at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

from flowsieve.learn.selection.wrapper import Trial
from flowsieve.methods import delete_one as method
from flowsieve.methods.contract import Findings
from flowsieve.methods.search import ROWS_PER_RARE_LABEL, Search
from flowsieve.methods.svm import announce_cost, tune
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.studies.papers.sides import Sides, sampled_and_leak_free

SETTINGS = method.Settings()
PAPER_ROWS = 12_000
"""The paper protocol refits on all of its rows for each deletion, so it gets a sample."""
REFIT_ROWS = 50_000
"""Four subsets of each class are fitted again, and an SVM's time grows as rows squared."""


@dataclass(frozen=True)
class Run:
    split: Diagnostic
    search: Diagnostic
    svms: method.Rankings
    tested: dict[str, dict[str, Trial]]
    """On the test rows, by class and then by subset."""
    findings: dict[str, Findings]


def run(paths: list[Path], seed: int) -> tuple[Run, Run]:
    paper, clean = sampled_and_leak_free(paths, PAPER_ROWS, seed)
    return _run(paper, seed, as_published=True), _run(clean, seed, as_published=False)


def _run(sides: Sides, seed: int, as_published: bool) -> Run:
    search = Search.of(sides.training, SETTINGS.search_rows, seed)
    tuned, protocol = tune(search, SETTINGS), {}
    if as_published:
        search, protocol = sides.as_search(), {"scoring": "accuracy", "timing": "seconds"}
    svms = method.rank_by_svms(search, tuned, SETTINGS, **protocol)
    network = method.rank_by_network(search, SETTINGS, seed, **protocol)
    tested = {name: ranking.comparison_ for name, ranking in (svms | network).items()}
    if not as_published:  # The search never saw the test rows, so its subsets are tested now.
        refit = sides.training.splitter.sample(REFIT_ROWS, seed, ROWS_PER_RARE_LABEL)
        final = replace(sides, training=sides.training.take(refit)).as_search()
        announce_cost("Testing the subsets", tuned, len(refit), fits=4 * len(svms))
        for name, ranking in (svms | network).items():
            rows = final if name in network else method.for_class(final, name)
            subsets = (trial.features for trial in tested[name].values())
            trials = rows.bench(ranking.estimator).try_subsets(subsets)
            tested[name] = dict(zip(tested[name], trials, strict=True))
    names = sides.training.encoding.names
    findings = {
        "test": {"subsets": method.subsets_finding(tested)},
        "SVMs": {"deletions": method.deletions_finding(svms, names)},
        "network": {
            "deletions": method.deletions_finding(network, names),
            "curve": method.network_curve(search, network[method.ALL_CLASSES]),
        },
    }
    return Run(sides.note, search.note, svms, tested, findings)

"""The commands and estimators that no other suite times, beside the plain way to do their work.

The commands read simulated Zeek logs, and the estimators NSL-KDD. The peers in `command_peers`
do the core of each job only. Peak memory is the whole process's, or what a call adds to this one.
"""

import re
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import RFECV, SelectKBest, mutual_info_classif
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import flowsieve as fs
from benchmarks import command_peers as plain
from benchmarks.bench_tables import KDD99, NETFLOW
from benchmarks.harness import Row, best_time, data_path, run_flowsieve, run_process
from flowsieve.readers.tables.kdd import KDD
from flowsieve.studies.simulate import simulate_day, write_zeek_log

SMALL, MIDDLE, LARGE = 1_000, 100_000, 2_000_000
PEERS = {
    "inspect": "Polars' describe",
    "train": "boosted trees and an isolation forest",
    "evaluate": "the same two, and scikit-learn's metrics",
    "select": "mutual_info_classif",
    "compare": "cross_val_score of tuned boosted trees",
    "extract": "Polars and hashlib",
}
ONE_SPLIT = StratifiedShuffleSplit(1, test_size=0.3, random_state=0)


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(work):
    """Seconds, the answer, and on Linux the megabytes that the work added at its peak."""
    if sys.platform != "linux":
        return *best_time(work, enough=0.5), None
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    return *best_time(work, enough=0.5), max(_megabytes("VmHWM") - before, 1)


def beside(work, ours, peer, theirs, agree):
    seconds, answer, peak = measured(ours)
    peer_seconds, peer_answer = best_time(theirs, enough=0.5)
    agreement = agree(answer, peer_answer)
    return Row(work, seconds, peer, peer_seconds, agreement=agreement, peak_mb=peak)


def both(what, form=""):
    return lambda ours, theirs: f"{what} {ours:{form}}, the peer's {theirs:{form}}"


def api_rows(folder, size):
    log, later = folder / f"{size}.log", folder / f"{size}-later.log"
    model, peer_model = folder / "our.model", folder / "peer.model"

    def row(command, ours, agree, file=log):
        theirs = partial(getattr(plain, command), file, peer_model)
        return beside(f"{command}, API, {size:,} rows", ours, PEERS[command], theirs, agree)

    def compare():
        return fs.compare(fs.read(log), ["boosted-trees"])["results"][0]["accuracy"]

    yield row("inspect", lambda: fs.inspect(fs.read(log))["rows"], both("rows", ","))
    yield row("train", lambda: fs.train(fs.read(log)).save(model), lambda *_: "see evaluate")
    yield row(
        "evaluate",
        lambda: fs.load(model).evaluate(fs.read(later))["roc_auc"],
        both("AUC", ".3f"),
        later,
    )
    yield row("select", lambda: fs.select(fs.read(log), "gain-ratio")["selected"][0], both("best"))
    yield row("compare", compare, both("accuracy", ".1%"))


def process_rows(folder, size, commands):
    log, model, table = folder / f"{size}.log", folder / "our.model", folder / "our.parquet"
    arguments = {
        "inspect": [log],
        "train": [log, "-o", model],
        "evaluate": [model, log],
        "select": [log, "--selector", "gain-ratio"],
        "compare": [log, "--methods", "boosted-trees"],
        "extract": [log, "-o", table],
    }
    for command in commands:
        seconds, peak = run_flowsieve(command, *arguments[command])
        output = folder / ("peer.parquet" if command == "extract" else "peer.model")
        peer_seconds, peer_peak = run_process(
            sys.executable, "-m", plain.__name__, command, log, output
        )
        note = f"the peer's peak {peer_peak:,.0f} MB"
        if command == "extract":
            ours, theirs = (pl.read_parquet(path)["community_id"] for path in (table, output))
            note += f"; {'same' if ours.equals(theirs) else 'DIFFERENT'} Community IDs"
        work = f"`{command}`, whole process, {size:,} rows"
        yield Row(work, seconds, PEERS[command], peer_seconds, agreement=note, peak_mb=peak)


def inspect_rows(log):
    """The large log, the same as a CSV, and two public tables repeated to about its length."""

    def repeated(name, **options):
        table = pl.read_csv(data_path(name), **options)
        return pl.concat([table] * round(LARGE / len(table)))

    tables = {
        "a Zeek log": None,
        "that log as a CSV": lambda: plain.scan(log).collect(),
        "KDD99 repeated, CSV": lambda: repeated(
            KDD99, has_header=False, new_columns=[column.name for column in KDD.columns[:-1]]
        ),
        "NF-BoT-IoT repeated, CSV": lambda: repeated(NETFLOW),
    }
    for what, make in tables.items():
        path = log.with_suffix(".csv") if make else log
        if make:
            make().write_csv(path)
        seconds, peak = run_flowsieve("inspect", path)
        peer = run_process(sys.executable, "-m", plain.__name__, "inspect", path, "-")
        work, note = f"`inspect`, whole process, {what}", f"the peer's peak {peer[1]:,.0f} MB"
        yield Row(work, seconds, PEERS["inspect"], peer[0], 1, 2, note, peak)
        row = beside(
            f"inspect, API, {what}",
            lambda path=path: fs.inspect(fs.read(path))["rows"],
            PEERS["inspect"],
            partial(plain.inspect, path, None),
            both("rows", ","),
        )
        yield replace(row, must=1, goal=2)


def encoder_rows(records):
    frame = records.table.select(column.name for column in records.schema.features)
    symbols, y = frame.select(pl.col(pl.String)), records.meta["category"].to_numpy().astype(str)
    scaled = make_pipeline(FunctionTransformer(np.log1p), MinMaxScaler())
    one_hot = OneHotEncoder(sparse_output=False, dtype=np.float32)
    columns = make_column_transformer((one_hot, symbols.columns), remainder=scaled)
    yield beside(
        f"RecordEncoder, {len(frame):,} rows",
        lambda: fs.RecordEncoder().fit_transform(frame).shape[1],
        "ColumnTransformer",
        lambda: columns.fit_transform(frame).shape[1],
        both("columns"),
    )
    yield beside(
        f"ConditionalProbabilityEncoder, {len(frame):,} rows",
        lambda: fs.ConditionalProbabilityEncoder(smooth=5).fit(symbols, y).transform(symbols),
        "TargetEncoder",
        lambda: TargetEncoder(smooth=5).fit(symbols, y).transform(symbols),
        lambda ours, theirs: f"within {np.abs(ours - theirs).max():.0e}",
    )


def selector_rows(X, y, few):
    """The wrappers and their peers refit the same tree, on the first `few` rows."""
    tree = DecisionTreeClassifier(max_depth=8, random_state=0)

    def accuracy(kept):
        return cross_val_score(tree, X[:few, kept], y[:few], cv=ONE_SPLIT)[0]

    def kept_by(selector, rows=few):
        return lambda: selector.fit(X[:rows], y[:rows]).get_support()

    def delete_each():
        everything = np.ones(X.shape[1], bool)
        without = [accuracy(kept) for kept in ~np.diag(everything)]
        return np.array(without) < accuracy(everything)

    def agree(ours, theirs):
        return "; the peer ".join(
            f"keeps {kept.sum()} at {accuracy(kept):.1%}" for kept in (ours, theirs)
        )

    information = SelectKBest(partial(mutual_info_classif, random_state=0, n_jobs=-1))
    yield beside(
        f"GainRatioSelector, {few:,} rows",
        kept_by(fs.GainRatioSelector()),
        "mutual_info_classif",
        kept_by(information),
        agree,
    )
    yield beside(
        f"RankedElimination, {few:,} rows",
        kept_by(fs.RankedElimination(tree)),
        "RFECV on one split",
        kept_by(RFECV(tree, cv=ONE_SPLIT, n_jobs=-1)),
        agree,
    )
    yield beside(
        f"DeleteOneRanking, {few:,} rows",
        kept_by(fs.DeleteOneRanking(tree)),
        "a fit without each feature",
        delete_each,
        agree,
    )
    seconds, kept, peak = measured(kept_by(fs.AntColonySelector(tree, random_state=0)))
    outcome = f"keeps {kept.sum()} at {accuracy(kept):.1%}"
    yield Row(f"AntColonySelector, {few:,} rows", seconds, agreement=outcome, peak_mb=peak)


def classifier_rows(X, y, sizes):
    """Each is fitted on its first rows, and scores the file's last 10,000."""
    network = MLPClassifier((20,), early_stopping=True, random_state=0)
    members = [("mlp", network), ("knn", KNeighborsClassifier()), ("svm", SVC(C=10))]
    pairs = (
        (fs.RuleClassifier(), "a decision tree", DecisionTreeClassifier(random_state=0)),
        (fs.SOMNetworkClassifier(random_state=0), "MLPClassifier", network),
        (
            fs.PerceptronKernelClassifier(random_state=0),
            "a vote of MLP, kNN and SVC",
            VotingClassifier(members),
        ),
    )

    def accuracy(model, rows):
        return model.fit(X[:rows], y[:rows]).score(X[-10_000:], y[-10_000:])

    for (ours, peer, theirs), rows in zip(pairs, sizes, strict=True):
        work = f"{type(ours).__name__}, {rows:,} rows"
        fits = partial(accuracy, ours, rows), partial(accuracy, theirs, rows)
        yield beside(work, fits[0], peer, fits[1], both("accuracy", ".1%"))


def estimator_rows():
    records = fs.read(data_path("nsl-kdd/KDDTrain+.txt.gz"))
    codes, wide = (fs.RecordEncoder(one_hot).fit_transform(records) for one_hot in (False, True))

    def at(all_rows, few):
        yield from encoder_rows(records.take(np.arange(all_rows)))
        yield from selector_rows(codes, records.is_attack, few)
        yield from classifier_rows(wide, records.is_attack, (all_rows, all_rows, few))

    list(at(SMALL, SMALL))  # Loads the libraries and kernels.
    yield from at(SMALL, SMALL)
    yield from at(MIDDLE, 20_000)


def rows():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in (SMALL, MIDDLE):
            write_zeek_log(simulate_day(0, size), folder / f"{size}.log")
            write_zeek_log(simulate_day(1, size), folder / f"{size}-later.log")
        list(api_rows(folder, SMALL))  # Loads the libraries and kernels.
        yield from api_rows(folder, SMALL)
        yield from api_rows(folder, MIDDLE)
        write_zeek_log(simulate_day(0, LARGE), folder / f"{LARGE}.log")
        yield from process_rows(folder, SMALL, PEERS)
        yield from process_rows(folder, MIDDLE, ("select", "compare"))
        yield from process_rows(folder, LARGE, ("train", "evaluate", "extract"))
        yield from inspect_rows(folder / f"{LARGE}.log")
    yield from estimator_rows()

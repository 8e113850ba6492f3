"""Print the figures in docs/detector.md: ``python -m benchmarks.detection [PART...]``.

Every detector has its default settings and seed 0. A peer that is "matched" has its threshold read
off the test records, at the false-alarm rate that `auto` had there.
"""

import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import flowsieve as fs
from benchmarks.harness import data_path, run_flowsieve
from flowsieve.detector.preparation import prepare
from flowsieve.detector.scoring import Scorer
from flowsieve.detector.training import fit_detector
from flowsieve.methods.auto import METHOD
from flowsieve.methods.contract import TrainingSet
from flowsieve.studies.simulate import simulate_day, write_zeek_log
from flowsieve.validation.metrics import cup_cost, matched_threshold
from flowsieve.validation.splits import Splitter

CAPTURES = {
    "34-1": "iot23/CTU-IoT-Malware-Capture-34-1.conn.log.labeled.gz",
    "008": "ctu-zeek/008-zeek-mixed.conn.log.labeled.gz",
    "010": "ctu-zeek/010-zeek-mixed.conn.log.labeled.gz",
}
# The two halves were fixed before any result was seen. Keep the second out of every design choice.
DESIGN_TABLES = {
    "NSL-KDD, training file": "nsl-kdd/KDDTrain+.txt.gz",
    "UNSW-NB15": "unsw-nb15/UNSW_NB15_testing-set.csv.gz",
    "CIC-IDS2017, web attacks": "cic/2017-thursday-webattacks-sample.csv.gz",
    "Kyoto": "kyoto/20061101.txt.gz",
}
REPORT_TABLES = {
    "NF-BoT-IoT-v2": "tables/nf-botiot-v2.csv.gz",
    "RT-IoT2022": "tables/rt-iot2022-every-20th.csv.gz",
    "ToN-IoT Modbus": "tables/toniot-modbus.csv.gz",
    "Westermo": "tables/westermo-left.zip",
    "WUSTL-EHMS": "tables/wustl-ehms.csv.gz",
}
NORMAL_ROWS, ROWS_PER_ATTACK, LEAST_LEFT_OUT = 15_000, 2_000, 20
HIDDEN_SHARE = 0.03


def nsl_kdd():
    train, test = read("nsl-kdd/KDDTrain+.txt.gz"), read("nsl-kdd/KDDTest+.txt.gz")
    attack = test.is_attack
    unseen = attack & ~test.meta["label"].is_in(train.meta["label"].implode()).to_numpy()
    detector = fs.train(train)
    score, flagged = judge(detector, test)
    rate = flagged[~attack].mean()

    def row(name, score, flagged):
        shares = (flagged == attack, flagged[attack], flagged[unseen], flagged[~attack])
        return [name, *map(np.mean, shares), f"{roc_auc_score(attack, score):.3f}"]

    yield ["NSL-KDD", "Accuracy", "Detection", "Unseen attacks", "False alarms", "AUC"]
    yield row("auto", score, flagged)
    peer = boosted_trees(train, test)
    yield row("LightGBM", peer, peer > 0)
    matrix = detector.encoding.matrix(test.table)
    for name, other in {
        "LightGBM": peer,
        "Isolation forest": isolation_forest(train.take(~train.is_attack), test),
        "auto's trees alone": detector.model.known.trees.scores(matrix)[:, 0],
        "auto's profile alone": detector.model.profile.distance(matrix),
    }.items():
        yield row(f"{name}, matched", other, matched(other, attack, rate))


def kdd99():
    train, test = read("kdd99/kddcup.data_10_percent.gz"), read("kdd99/corrected.gz")
    verdicts = Scorer(fs.train(train, classes="category")).score(test)
    attack, rows = test.is_attack, TrainingSet.of(train, categories=True)
    names = [*rows.classes, "unknown"]

    def row(name, said):
        truth, said = (
            pl.Series(each).cast(pl.Enum(names)).to_physical().to_numpy()
            for each in (test.meta["category"], said)
        )
        confusion = np.zeros((len(names), len(names)), int)
        np.add.at(confusion, (truth, said), 1)
        found = said > 0
        return [name, f"{cup_cost(confusion, names):.4f}", *outcome(found, attack)]

    yield ["KDD99", "Cost", "Detection", "False alarms"]
    yield row("auto", verdicts.category)
    # Copies add nothing to what the peer learns, and would take most of this benchmark's time.
    distinct = rows.take(np.unique(rows.splitter.bundles, return_index=True)[1])
    peer = LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1).fit(
        distinct.one_hot(), distinct.target
    )
    scores = peer.predict(encoded(rows, test), raw_score=True)
    margin, likeliest = scores[:, 1:].max(axis=1) - scores[:, 0], scores[:, 1:].argmax(axis=1) + 1
    alike = matched(margin, attack, verdicts.flagged[~attack].mean())
    for name, flagged in (("LightGBM", margin > 0), ("LightGBM, matched", alike)):
        yield row(name, pl.Series(names).gather(likeliest * flagged))


def zeek():
    yield [
        *("Zeek capture", "Detection", "False alarms", "Without windows, matched"),
        *("Isolation forest at 1%: detection", "Its false alarms", "Isolation forest, matched"),
    ]
    figures = []
    for name, path in CAPTURES.items():
        train, test = earlier_benign_half(read(path))
        detector, attack = fs.train(unlabelled(train)), test.is_attack[test.is_labelled]
        found, rate = outcome(judge(detector, test)[1], attack)
        windows = [name for name in detector.features if name not in train.table.columns]
        per_flow = judge(fs.train(unlabelled(train), exclude=windows), test)[0]
        fit, held = map(train.take, Splitter.of(train).holdout(0.25))
        forest = isolation_forest(fit, test)[test.is_labelled]
        own = forest > matched_threshold(isolation_forest(fit, held), 0.01)
        alike = [matched(score, attack, rate)[attack].mean() for score in (per_flow, forest)]
        figures.append([found, rate, alike[0], *outcome(own, attack), alike[1]])
        yield [name, *figures[-1]]
    yield ["Mean", *np.mean(figures, axis=0)]


def hidden():
    yield [
        *("Hidden attacks", "None: detection", "False alarms"),
        *("Scattered", "One burst", "Scattered, not set aside", "One burst, not set aside"),
    ]
    for name, path in CAPTURES.items():
        whole = read(path)
        train, test = earlier_benign_half(whole)
        dirty = [
            [with_hidden_attacks(train, whole, place, seed) for seed, place in enumerate(places)]
            for places in ([None] * 3, [0.1, 0.5, 0.9])
        ]
        yield [name, *_with_and_without(train, dirty, test)]
    whole, test = read("nsl-kdd/KDDTrain+.txt.gz"), read("nsl-kdd/KDDTest+.txt.gz")
    normal, attacks = np.flatnonzero(~whole.is_attack), np.flatnonzero(whole.is_attack)
    floods = attacks[(whole.meta["label"] == "neptune").to_numpy()[attacks]]
    count = round(len(normal) * HIDDEN_SHARE / (1 - HIDDEN_SHARE))
    dirty = [[whole.take(np.union1d(normal, rows[:count]))] for rows in (attacks, floods)]
    yield ["NSL-KDD", *_with_and_without(whole.take(normal), dirty, test)]


def _with_and_without(clean, dirty, test):
    def measure(train, **settings):
        flagged = judge(fs.train(unlabelled(train), **settings), test)[1]
        return outcome(flagged, test.is_attack[test.is_labelled])

    yield from measure(clean)
    for settings in ({}, {"set_aside": False}):
        yield from (np.mean([measure(train, **settings)[0] for train in each]) for each in dirty)


def report_tables():
    return _against_boosted_trees("Kept out of the design", REPORT_TABLES)


def design_tables():
    return _against_boosted_trees("Used in the design", DESIGN_TABLES)


def _against_boosted_trees(title, tables):
    yield [
        *(title, "AUC: auto", "LightGBM", "False alarms"),
        *("Kinds left out", "Missed at 1%: auto", "LightGBM"),
    ]
    missed_in_all = []
    for name, path in tables.items():
        records = thinned(prepare(read(path)).records)
        labels, fitting = records.meta["label"], np.zeros(len(records), bool)
        fitting[Splitter.of(records).holdout(0.3)[0]] = True
        attack, scores, flagged = _both(records.take(fitting), records.take(~fitting))
        aucs = [f"{roc_auc_score(attack, score):.4f}" for score in scores]
        kinds, missed = labels.filter(records.is_attack).value_counts().sort("label").rows(), []
        for kind, count in kinds if len(kinds) > 1 else ():
            if count >= LEAST_LEFT_OUT:
                is_kind = (labels == kind).to_numpy()
                test = records.take(is_kind | (~fitting & ~records.is_attack))
                left_out, scores, _ = _both(records.take(fitting & ~is_kind), test)
                missed.append([1 - matched(s, left_out, 0.01)[left_out].mean() for s in scores])
        means = np.mean(missed, axis=0) if missed else ("", "")
        yield [name, *aucs, flagged[~attack].mean(), str(len(missed)), *means]
        missed_in_all += missed
    yield ["All kinds", "", "", "", str(len(missed_in_all)), *np.mean(missed_in_all, axis=0)]


def _both(train, test):
    score, flagged = judge(fit_detector(train, "auto", METHOD), test)
    return test.is_attack, (score, boosted_trees(train, test)), flagged


def thinned(records):
    drawn = pl.int_range(pl.len()).shuffle(0).over("label")
    most = pl.when(pl.col("label") == "normal").then(NORMAL_ROWS).otherwise(ROWS_PER_ATTACK)
    return records.take(
        records.meta.select(drawn < most).to_series().to_numpy() & records.is_labelled
    )


def clean_days():
    yield ["Simulated clean days, rows", "Set aside", "Flagged next day: mean", "Highest of five"]
    for rows in (500, 2_000, 5_000, 20_000, 40_000, 100_000):
        aside, flagged = [], []
        for seed in range(5):
            first, second = (fs.read(simulate_day(day, rows, seed, False)) for day in (0, 1))
            detector = fs.train(unlabelled(first))
            aside.append(detector.training.set_aside_share)
            flagged.append(Scorer(detector).score(second).flagged.mean())
        yield [f"{rows:,}", max(aside), f"{np.mean(flagged):.2%}", f"{max(flagged):.2%}"]


def adfa_ld():
    traces = read("adfa-ld/ADFA-LD.zip")
    traces = traces.take(traces.meta["file"].arg_sort().to_numpy())
    in_training = traces.meta["file"].str.contains("Training").to_numpy()
    validation = ~in_training & ~traces.is_attack
    development = validation & (validation.cumsum() % 3 == 1)
    development |= traces.meta["group"].str.contains("_[123]$").fill_null(False).to_numpy()
    train, test = traces.take(in_training), traces.take(~in_training)
    score, flagged = judge(fs.train(train), test)
    forest = isolation_forest(train, test)
    yield ["ADFA-LD", "AUC", "Detection", "False alarms", "Isolation forest: AUC", "Matched"]
    for name, rows in (("Traces kept apart", ~development[~in_training]), ("All traces", ...)):
        attack = test.is_attack[rows]
        found, rate = outcome(flagged[rows], attack)
        ours, theirs = (f"{roc_auc_score(attack, each[rows]):.3f}" for each in (score, forest))
        yield [name, ours, found, rate, theirs, matched(forest[rows], attack, rate)[attack].mean()]


def quiet_day():
    day = read("ctu-zeek/ctu-sme-11-2023-02-20.conn.log.labeled.gz")
    times = day.meta["time"].to_numpy()
    yield ["Quiet day, trained on", "Rows", "--false-alarms", "Flagged", "Alerts", "Hours", "A day"]
    halves = {"half the rows": np.median(times), "half the hours": (times.min() + times.max()) / 2}
    for name, middle in halves.items():
        train, test = unlabelled(day.take(times < middle)), day.take(times >= middle)
        hours, detector = (times.max() - middle) / 3600, fs.train(train)
        for budget in (0.01, 0.002):
            moved = detector.with_false_alarms(budget)
            alerts, flagged = len(fs.alerts(moved, test)), Scorer(moved).score(test).flagged
            counts = (str(alerts), f"{hours:.1f}", f"{alerts * 24 / hours:.0f}")
            yield [name, f"{len(train):,}", budget, flagged.mean(), *counts]


def cost():
    yield ["Training, whole process", "Seconds", "Peak memory"]
    with tempfile.TemporaryDirectory() as folder:
        inputs = {"NSL-KDD": [data_path("nsl-kdd/KDDTrain+.txt.gz")]}
        logs = [Path(folder) / f"conn.{day}.log" for day in range(6)]
        for day, log in enumerate(logs):
            table = simulate_day(day, 1_000_000, attacks=False)
            write_zeek_log(table.drop("label", "detailedlabel"), log)
        inputs |= {f"{days}M simulated unlabelled rows": logs[:days] for days in (2, 6)}
        for name, files in inputs.items():
            seconds, megabytes = run_flowsieve("train", *files, "-o", Path(folder) / "model")
            yield [name, f"{seconds:.0f}", f"{megabytes:,.0f} MB"]


def read(name):
    return fs.read(data_path(name))


def unlabelled(records):
    blank = pl.lit(None, pl.String)
    return replace(records, meta=records.meta.with_columns(label=blank, category=blank))


def earlier_benign_half(records):
    """And all other rows. Each side is a log of its own, with its own windows."""
    benign, times = records.is_labelled & ~records.is_attack, records.meta["time"].to_numpy()
    early = benign & (times <= np.median(times[benign]))
    return records.take(early), records.take(~early)


def with_hidden_attacks(train, whole, place, seed):
    """Move attacks into the training period: scattered, or as one burst at `place`."""
    random, attacks = np.random.default_rng(seed), np.flatnonzero(whole.is_attack)
    count = round(len(train) * HIDDEN_SHARE / (1 - HIDDEN_SHARE))
    starts = train.meta["time"].to_numpy()
    if place is None:
        rows, before = random.choice(attacks, count, False), random.integers(len(train), size=count)
        times = starts[before]
    else:
        rows = attacks[random.integers(len(attacks) - count) :][:count]
        before = np.full(count, int(place * len(train)))
        times = starts[before] + np.linspace(0, 10, count)
    extra = whole.take(rows)
    both = replace(
        train,
        table=pl.concat([train.table, extra.table.with_columns(ts=times)]),
        meta=pl.concat([train.meta, extra.meta.with_columns(time=times)]),
    )
    return both.take(np.argsort(np.r_[np.arange(len(train)), before], kind="stable"))


def judge(detector, test):
    """The scores and verdicts of the labelled records."""
    verdicts = Scorer(detector).score(test)
    return verdicts.score[test.is_labelled], verdicts.flagged[test.is_labelled]


def outcome(flagged, attack):
    return flagged[attack].mean(), flagged[~attack].mean()


def matched(score, attack, false_alarms):
    return score > matched_threshold(score[~attack], false_alarms)


def encoded(rows, test):
    return rows.encoding.one_hot(rows.encoding.matrix(test.table))


def boosted_trees(train, test):
    rows = TrainingSet.of(train, categories=False)
    trees = LGBMClassifier(n_jobs=1, verbose=-1).fit(rows.one_hot(), rows.target)
    return trees.predict(encoded(rows, test), raw_score=True)


def isolation_forest(train, test):
    rows = TrainingSet.of(train, categories=False)
    return -IsolationForest(random_state=0).fit(rows.one_hot()).score_samples(encoded(rows, test))


PARTS = (
    *(report_tables, design_tables, nsl_kdd, kdd99, zeek, hidden),
    *(adfa_ld, clean_days, quiet_day, cost),
)


def main(names):
    warnings.simplefilter("ignore", fs.InputWarning)
    known = {part.__name__: part for part in PARTS}
    if unknown := set(names) - set(known):
        sys.exit(f"No part is called {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    started = time.perf_counter()
    for name in names or known:
        rows = known[name]()
        heading = next(rows)
        print("|", " | ".join(heading), "|\n|" + "---|" * len(heading))
        for row in rows:
            cells = (cell if isinstance(cell, str) else f"{cell:.1%}" for cell in row)
            print("|", " | ".join(cells), "|", flush=True)
        print()
    print(f"{time.perf_counter() - started:.0f} seconds")


if __name__ == "__main__":
    main(sys.argv[1:])

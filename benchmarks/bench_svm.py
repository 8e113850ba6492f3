"""The SVMs' targets: fits on real, noisy and dense rows, scoring, and the one-class fit."""

import numpy as np

from benchmarks.harness import Row
from benchmarks.matrices import cic_ids2017, dense_and_noisy, flipped, load
from benchmarks.svm_peers import (
    agreement,
    fastest_peer,
    fit_row,
    gaussian,
    one_class_row,
    split,
    timed,
    timed_fit,
)

SCORED_ROWS = 200_000


def scoring_row(name, ours, peer, T, must, goal):
    """`ours` and the named `peer` are fitted. Scoring merges no duplicates, on either side."""
    many, (peer_name, theirs) = np.resize(T, (SCORED_ROWS, T.shape[1])), peer
    ours.decision_function(T)
    seconds, scores = timed(lambda: ours.decision_function(many))
    peer_seconds, peer_scores = timed(lambda: theirs.decision_function(many))
    work = f"SVM scoring, {name}, {len(many):,} rows, {len(ours.support_):,} support vectors"
    within = f"scores within {np.abs(scores - peer_scores).max():.1g}"
    return Row(work, seconds, peer_name, peer_seconds, must, goal, within)


def rows():
    X, y, _, encoding = load("nsl-kdd/KDDTrain+.txt.gz")
    T = load("nsl-kdd/KDDTest+.txt.gz", encoding).X
    ours, (name, peer) = gaussian(), fastest_peer()
    seconds, peer_seconds = timed_fit(ours, X, y), timed(lambda: peer.fit(X, y))[0]
    work = f"SVM fit, NSL-KDD, {len(X):,} × {X.shape[1]}"
    yield Row(work, seconds, name, peer_seconds, 14, 30, agreement(ours, peer, T))
    noisy = flipped(y[:25_000], 0.05)
    yield fit_row("SVM fit, NSL-KDD with 5% of labels flipped", X[:25_000], noisy, T, 7, 15)
    dense = split(*dense_and_noisy(12_000, 200))
    yield fit_row("SVM fit, simulated, dense, wide and noisy", *dense, 3, 10, gamma=0.03)

    yield scoring_row("NSL-KDD", ours, (name, peer), T, 10, 20)
    *training, held = split(*cic_ids2017()[:2])
    fitted = gaussian().fit(*training), (name, peer.fit(*training))
    yield scoring_row("CIC-IDS2017", *fitted, held, 5, 10)
    yield one_class_row("NSL-KDD's normal rows", X[~y], T, 0.05, 20, 100)

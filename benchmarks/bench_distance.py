"""ReliefF, the map and fuzzy c-means, each beside its fastest peer, on real data."""

import contextlib
import time
import warnings

import fast_select
import numpy as np
from skfuzzy import cmeans

import flowsieve
from benchmarks.harness import Row, best_time, data_path
from flowsieve import FuzzyCMeans, ReliefF, SelfOrganizingMap
from flowsieve.methods.contract import TrainingSet

with contextlib.redirect_stdout(None):  # It prints that it found no GPU.
    from xpysom import XPySom

EPOCHS, CENTRES, STEPS = 20, 10, 50
XPYSOM_BATCHES = (1000, 4000, 16_000)
"""Its default batch is much slower than the best of these."""


def training_set(name):
    return TrainingSet.of(flowsieve.read(data_path(name)), categories=False)


def our_time(work):
    """After a run that may compile, and a pause for a peer's threads to stop spinning."""
    work()
    time.sleep(0.2)
    return best_time(work, repeats=5, enough=1)


def relief_row(name, X, y, **targets):
    peer = fast_select.ReliefF(n_neighbors=10, backend="cpu")
    with warnings.catch_warnings(action="ignore"):  # Of classes with under ten rows.
        peer.fit(X[:: 1 + len(X) // 500], y[:: 1 + len(X) // 500])
        peer_seconds, _ = best_time(lambda: peer.fit(X, y))
    # It takes any column with few values for a category, so ours is told the same.
    ours = ReliefF(10, categorical_features=peer.is_discrete_)
    seconds, _ = our_time(lambda: ours.fit(X, y))
    gap = np.abs(ours.feature_importances_ - peer.feature_importances_).max()
    work = f"ReliefF, {name}, {len(X):,} × {X.shape[1]}"
    agreement = f"scores within {gap:.0e}"
    return Row(work, seconds, "fast-select", peer_seconds, agreement=agreement, **targets)


def map_row(name, X, **targets):
    def train_peer(batch):
        settings = {"sigma": 3, "topology": "hexagonal", "random_seed": 0, "n_parallel": batch}
        peer = XPySom(10, 10, X.shape[1], xp=np, **settings)
        peer.train(X, EPOCHS)
        return peer

    trials = [best_time(lambda size=size: train_peer(size), enough=1) for size in XPYSOM_BATCHES]
    peer_seconds, peer = min(trials, key=lambda trial: trial[0])
    seconds, ours = our_time(lambda: SelfOrganizingMap(n_epochs=EPOCHS, random_state=0).fit(X))
    work = f"Map, 10×10, {EPOCHS} epochs, {name}, {len(X):,} × {X.shape[1]}"
    agreement = f"quantisation error {-ours.score(X):.3f} against {peer.quantization_error(X):.3f}"
    return Row(work, seconds, "XPySom", peer_seconds, agreement=agreement, **targets)


def cmeans_row(name, X, **targets):
    """Both take the same steps from the same centres."""
    init = FuzzyCMeans(CENTRES, max_iter=1, random_state=0).fit(X)
    columns, start = X.astype(np.float64).T, init.transform(X).astype(np.float64).T
    peer_seconds, peer = best_time(lambda: cmeans(columns, CENTRES, 2, 0, STEPS, init=start))
    ours = FuzzyCMeans(CENTRES, STEPS, tol=0, init=init.cluster_centers_)
    seconds, _ = our_time(lambda: ours.fit(X))
    work = f"Fuzzy c-means, {CENTRES} centres, {STEPS} steps, {name}, {len(X):,} × {X.shape[1]}"
    agreement = f"memberships within {np.abs(ours.transform(X) - peer[1].T).max():.0e}"
    return Row(work, seconds, "scikit-fuzzy", peer_seconds, agreement=agreement, **targets)


def rows():
    nsl = training_set("nsl-kdd/KDDTrain+.txt.gz")
    yield relief_row("NSL-KDD", nsl.matrix[:50_000], nsl.target[:50_000], must=268)
    cic = training_set("cic/2017-thursday-webattacks-sample.csv.gz")
    yield relief_row("CIC-IDS2017", cic.matrix, cic.target, must=42)
    fifth = training_set("nsl-kdd/KDDTrain+_20Percent.txt.gz").one_hot()
    yield map_row("NSL-KDD", fifth, must=17, goal=30)
    yield cmeans_row("NSL-KDD", fifth, must=16, goal=30)

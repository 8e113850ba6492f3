"""The distance-based learners at other sizes and shapes, and how well the search uses a core."""

import os
import platform
import subprocess
import sys
import tempfile
from unittest import mock

import numpy as np
from sklearn.neighbors import NearestNeighbors

import flowsieve
from benchmarks.bench_distance import cmeans_row, map_row, our_time, relief_row, training_set
from benchmarks.harness import Row, best_time, data_path
from benchmarks.matrices import jittered
from flowsieve import DensityPeaks, FuzzyCMeans, ReliefF, SelfOrganizingMap
from flowsieve.learn.neighbours import TREE_POINTS, nearest
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import REGISTER_BYTES, fma, load, repeat, store
from flowsieve.runtime.threads import thread_count

CHAIN_BYTES = 8 * REGISTER_BYTES
"""Eight independent sums keep two pipelines of four stages full."""


def noise(rows, columns):
    """Nothing can be passed over in these: they are the worst case."""
    return np.random.default_rng(rows).random((rows, columns), np.float32)


def alone(work, X, fit):
    """For sizes at which the peer would take minutes."""
    return Row(f"{work}, {len(X):,} × {X.shape[1]}", best_time(lambda: fit(X), enough=1)[0])


def relief_rows(nsl):
    X, y = nsl.matrix, nsl.target
    names = flowsieve.read(data_path("nsl-kdd/KDDTrain+_20Percent.txt.gz")).meta["label"]
    fifth = training_set("nsl-kdd/KDDTrain+_20Percent.txt.gz").matrix[:10_000]
    names = np.unique(names[:10_000].to_numpy(), return_inverse=True)[1]
    adfa = training_set("adfa-ld/ADFA-LD.zip")
    yield relief_row("NSL-KDD", X[:1000], y[:1000])
    yield relief_row(f"NSL-KDD, {names.max() + 1} classes", fifth, names)
    yield relief_row("ADFA-LD n-grams", adfa.matrix[::2], adfa.target[::2])
    yield relief_row("simulated noise", noise(10_000, 41), y[:10_000])
    relief = ReliefF(categorical_features=nsl.encoding.categorical)
    yield alone("ReliefF, NSL-KDD", X[:100_000], lambda X: relief.fit(X, y[:100_000]))
    many, drawn = jittered(X, 500_000)
    yield alone("ReliefF, simulated from NSL-KDD", many, lambda X: relief.fit(X, y[drawn]))


def clustering_rows(nsl, cic):
    for row in (map_row, cmeans_row):
        yield row("NSL-KDD", nsl.one_hot()[:1000])
        yield row("CIC-IDS2017", cic.one_hot())
        yield row("simulated noise", noise(100_000, 20))
    numbers = nsl.matrix[:, ~nsl.encoding.categorical]
    many, _ = jittered(numbers, 2_000_000)
    som, fuzzy = SelfOrganizingMap(n_epochs=20, random_state=0), FuzzyCMeans(10, 50, random_state=0)
    yield alone("Map, 10×10, 20 epochs, simulated from NSL-KDD", many, som.fit)
    yield alone("Fuzzy c-means, 10 centres, simulated from NSL-KDD", many, fuzzy.fit)
    yield alone("Density peaks, NSL-KDD", numbers[:100_000], DensityPeaks().fit)


def search_row(name, queries, points, k):
    peer = NearestNeighbors(n_neighbors=k, algorithm="brute")
    peer_seconds, (theirs, _) = best_time(lambda: peer.fit(points).kneighbors(queries), enough=1)
    seconds, (_, ours) = our_time(lambda: nearest(queries, points, k))
    work = f"{k} nearest, {name}, {len(queries):,} × {queries.shape[1]} among {len(points):,}"
    agreement = f"distances within {np.abs(np.sqrt(ours) - theirs).max():.0e}"
    return Row(work, seconds, "scikit-learn", peer_seconds, agreement=agreement)


def search_rows(nsl, cic):
    X = nsl.one_hot()
    yield search_row("NSL-KDD", X[-1:], X[:4000], 5)
    yield search_row("NSL-KDD", X[-100_000:], X[:4000], 5)
    yield search_row("NSL-KDD", X[-5000:], X[:100_000], 5)
    yield search_row("CIC-IDS2017", cic.one_hot()[::2], cic.one_hot()[1::2], 5)
    yield search_row("simulated noise", noise(1_000_000, 30), noise(200, 30), 1)
    yield search_row("simulated noise", noise(50_000, 120), noise(4000, 120), 5)


@kernel
def multiply_adds(values, rounds):
    sums, half = load(values, 0, CHAIN_BYTES), repeat(0.5, values, CHAIN_BYTES)
    for _ in range(rounds):
        sums = fma(sums, half, half)
    store(values, 0, sums)


def full_search():
    """Seconds and terms of a search with too few points for a tree, which passes over nothing."""
    queries, points = noise(200_000, 120), noise(TREE_POINTS - 1, 120)
    return our_time(lambda: nearest(queries, points))[0], len(queries) * points.size


def haswell_seconds():
    with tempfile.TemporaryDirectory() as cache:
        settings = {
            "NUMBA_CPU_NAME": "haswell",
            "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
            "NUMBA_CACHE_DIR": cache,
        }
        command = [sys.executable, "-m", __name__]
        return float(subprocess.check_output(command, env=os.environ | settings))


def processor_rows():
    values, rounds = np.ones(CHAIN_BYTES // 4, np.float32), 10**7
    peak = len(values) * rounds / our_time(lambda: multiply_adds(values, rounds))[0]
    with mock.patch.dict(os.environ, FLOWSIEVE_THREADS="1"):
        single, terms = full_search()
    share = (
        f"{terms / single / 1e9:.0f} billion terms a second (subtract, multiply-add): "
        f"{terms / single / peak:.0%} of the core's peak rate of bare multiply-adds"
    )
    yield Row("Full search, 1 thread", single, agreement=share)
    seconds, _ = full_search()
    yield Row(f"Full search, {thread_count()} threads", seconds, "1 thread", single)
    if platform.machine() in ("x86_64", "AMD64"):
        yield Row("Full search, built for Haswell", haswell_seconds(), "native build", seconds)


def rows():
    yield from processor_rows()
    nsl = training_set("nsl-kdd/KDDTrain+.txt.gz")
    cic = training_set("cic/2017-thursday-webattacks-sample.csv.gz")
    yield from search_rows(nsl, cic)
    yield from relief_rows(nsl)
    yield from clustering_rows(nsl, cic)


if __name__ == "__main__":
    print(full_search()[0])

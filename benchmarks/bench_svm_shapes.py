"""The SVM on other shapes, on one thread, without AVX-512, and against the processor's peak."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from benchmarks.harness import Row, run_process
from benchmarks.matrices import cic_ids2017, dense_and_noisy, flipped, jittered, load, unsw_nb15
from benchmarks.svm_peers import (
    SETTINGS,
    agreement,
    fastest_peer,
    fit_row,
    gaussian,
    one_class_row,
    python,
    split,
    timed,
    timed_fit,
)
from flowsieve import HybridSVC
from flowsieve.learn.duplicates import merge_duplicates
from flowsieve.learn.svm.evaluator import Evaluator
from flowsieve.learn.svm.space import Formula
from flowsieve.runtime import simd
from flowsieve.runtime.jit import kernel
from flowsieve.runtime.simd import REGISTER_BYTES, fma, store
from flowsieve.runtime.threads import thread_count

BUSY_BYTES = (16 if REGISTER_BYTES == 64 else 8) * REGISTER_BYTES
FIT_ELSEWHERE = """
import sys, numpy as np
from benchmarks.svm_peers import gaussian, timed, timed_fit
X, y = np.load(sys.argv[1]).values()
print(timed(lambda: gaussian().fit(X[:3000], y[:3000]), 1)[0], timed_fit(gaussian(), X, y))
"""


FIT_ALONE = """
import sys, numpy as np
from flowsieve import HybridSVC
rows = np.load(sys.argv[1])
HybridSVC(C=10, gamma=0.5, poly_weight=0).fit(rows["X"], rows["y"])
"""


def fit_alone(X, y):
    """Seconds and peak megabytes of a whole process that loads the matrix and fits."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "rows.npz", X=X, y=y)
        return run_process(sys.executable, "-c", FIT_ALONE, path)


def kdd99_rows():
    X, y, _, encoding = load("kdd99/kddcup.data_10_percent.gz")
    T = load("kdd99/corrected.gz", encoding).X
    row = fit_row("SVM fit, KDD99", X, y, T)
    yield replace(row, peak_mb=fit_alone(X, y)[1])

    first, _, weights = merge_duplicates(X, y)
    (name, peer), distinct = fastest_peer(), X[first]
    peer_seconds = timed(lambda: peer.fit(distinct, y[first], sample_weight=weights))[0]
    work = f"The same, the peer given {len(first):,} merged, weighted rows"
    yield Row(
        work, row.seconds, name, peer_seconds, agreement=agreement(gaussian().fit(X, y), peer, T)
    )

    many, drawn = jittered(X, 10 * len(X))
    seconds, peak = fit_alone(many, y[drawn])
    work = f"SVM fit, simulated from KDD99, {len(many):,} rows, whole process"
    yield Row(work, seconds, agreement=f"the matrix is {many.nbytes >> 20:,} MB", peak_mb=peak)


def one_thread():
    return patch.dict(os.environ, FLOWSIEVE_THREADS="1")


def shape_rows(X, attack, label):
    T = X[-20_000:]
    for count in (1_000, 100_000):
        yield fit_row("SVM fit, NSL-KDD", X[:count], attack[:count], T)
    yield fit_row(f"SVM fit, {len(set(label[:20_000]))} classes", X[:20_000], label[:20_000], T)
    cic = cic_ids2017()
    yield fit_row("SVM fit, CIC-IDS2017", *split(cic.X, cic.attack))
    adfa = load("adfa-ld/ADFA-LD.zip", shuffled=True)
    yield fit_row("SVM fit, ADFA-LD n-grams", *split(adfa.X, adfa.attack))
    yield fit_row("The same as a sparse matrix", *split(sparse.csr_matrix(adfa.X), adfa.attack))
    unsw = unsw_nb15()
    yield fit_row("SVM fit, UNSW-NB15", unsw.X[:40_000], unsw.attack[:40_000], unsw.X[40_000:])
    for rows, columns in ((4_000, 1000), (16_000, 500), (32_000, 100)):
        dense = split(*dense_and_noisy(rows, columns))
        yield fit_row("SVM fit, simulated, dense and noisy", *dense, gamma=6 / columns)
    yield one_class_row("NSL-KDD's normal rows", X[~attack][:20_000], T[:5000], 0.5)
    narrow = np.random.default_rng(0).random((20_000, 2), np.float32)
    noisy = flipped(narrow[:, 0] > narrow[:, 1] ** 2, 0.3)
    yield fit_row("SVM fit, simulated, 30% of labels flipped", *split(narrow, noisy))


def polynomial_rows():
    X, y, *_ = unsw_nb15()
    X, y, T = X[:20_000], y[:20_000], X[20_000:40_000]
    for name, degree in (("linear", 1), ("quadratic", 2)):
        ours = HybridSVC(rbf_weight=0, degree=degree)
        peer_name, peer = fastest_peer(C=1, kernel="poly", gamma=1.0, coef0=1.0, degree=degree)
        seconds, peer_seconds = timed_fit(ours, X, y), timed(lambda peer=peer: peer.fit(X, y))[0]
        work = f"SVM fit, {name} kernel, UNSW-NB15, {len(X):,} rows"
        yield Row(work, seconds, peer_name, peer_seconds, agreement=agreement(ours, peer, T))


def one_at_a_time_rows(X, y):
    X, y, T = X[:20_000], y[:20_000], X[-1000:]
    ours = gaussian().fit(X, y)
    seconds = timed(lambda: [ours.predict(row[None]) for row in T])[0]
    for name, peer in (fastest_peer(), ("scikit-learn", SVC(**SETTINGS))):
        peer.fit(X, y)
        peer_seconds = timed(lambda peer=peer: [peer.predict(row[None]) for row in T])[0]
        work = "SVM scoring, 1,000 records one at a time"
        yield Row(work, seconds, name, peer_seconds, agreement=agreement(ours, peer, T))


def build_rows(X, y):
    seconds = timed_fit(gaussian(), X, y)
    hybrid = timed_fit(HybridSVC(**SETTINGS), X, y)
    yield Row("Hybrid kernel fit, NSL-KDD", hybrid, "our Gaussian fit", seconds)
    with one_thread():
        alone = timed_fit(gaussian(), X, y)
    yield Row(f"SVM fit, NSL-KDD, {thread_count()} threads", seconds, "one thread", alone)
    if REGISTER_BYTES < 64:
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "rows.npz", X=X, y=y)
        # Without the empty list of features, Numba would add this processor's to Haswell's.
        haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": folder}
        cold, warm = map(float, python(FIT_ELSEWHERE, path, env=os.environ | haswell).split())
    yield Row("SVM fit, NSL-KDD, built for Haswell", warm, "our AVX-512 build", seconds)
    yield Row("SVM, first fit with compilation, built for Haswell", cold)


@kernel
def multiply_add_only(values, turns):
    sums, factor = simd.load(values, 0, BUSY_BYTES), values[0]
    for _ in range(turns):
        sums = fma(sums, factor, factor)
    store(values, 0, sums)


def peak_rows(nsl_kdd):
    """A kernel value needs a multiply-add per value off centre, five for 2^x and one to sum."""
    values, turns = np.zeros(BUSY_BYTES // 4, np.float32), 10**7
    peak = turns * len(values) / timed(lambda: multiply_add_only(values, turns))[0]
    dense = np.random.default_rng(0).random((20_000, 78), np.float32)
    for name, X in (("NSL-KDD", nsl_kdd[:20_000]), ("78 dense columns", dense)):
        targets, sources = np.arange(len(X)), np.arange(2000)
        evaluator = Evaluator(X, targets, Formula(1.0, 0.5, 0.0, 1.0, 1.0, 2), np.float32)
        job = targets, sources, np.ones(len(sources))
        with one_thread():
            seconds = timed(lambda evaluator=evaluator, job=job: evaluator.sums(*job))[0]
        count = len(targets) * len(sources)
        ideal = count * (len(evaluator.rows.values) / len(X) + 6) / peak
        share = f"{ideal / seconds:.0%} of {2 * peak / 1e9:.0f} GFLOP/s"
        work = f"{count // 10**6} million kernel values on one thread, {name}"
        yield Row(work, seconds, "multiply-adds at peak", ideal, agreement=share)
    X, y, _ = split(*dense_and_noisy(12_000, 200))
    with one_thread():
        seconds = timed_fit(gaussian(gamma=0.03), X, y)
    ideal = len(X) ** 2 / 2 * (X.shape[1] + 6) / peak
    work = f"SVM fit on one thread, simulated, dense and noisy, {len(X):,} × {X.shape[1]}"
    yield Row(work, seconds, "half the Gram matrix at peak", ideal)


def rows():
    X, attack, label, _ = load("nsl-kdd/KDDTrain+.txt.gz")
    yield from shape_rows(X, attack, label)
    yield from polynomial_rows()
    yield from kdd99_rows()
    yield from one_at_a_time_rows(X, attack)
    yield from build_rows(X, attack)
    yield from peak_rows(X)

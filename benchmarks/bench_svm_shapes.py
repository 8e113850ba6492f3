"""The SVM on other shapes, on one thread, without AVX-512, and against the processor's peak."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from benchmarks.harness import Row
from benchmarks.matrices import flipped, load, unsw_nb15
from benchmarks.svm_peers import (
    SETTINGS,
    agreement,
    fastest_peer,
    fit_row,
    gaussian,
    python,
    timed,
    timed_fit,
)
from flowsieve import HybridSVC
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


def one_thread():
    return patch.dict(os.environ, FLOWSIEVE_THREADS="1")


def split(X, y):
    """Three rows in four to fit, and the rest to compare answers on."""
    cut = X.shape[0] * 3 // 4
    return X[:cut], y[:cut], X[cut:]


def shape_rows(X, attack, label):
    T = X[-20_000:]
    for count in (1_000, 100_000):
        yield fit_row("SVM fit, NSL-KDD", X[:count], attack[:count], T)
    yield fit_row(f"SVM fit, {len(set(label[:20_000]))} classes", X[:20_000], label[:20_000], T)
    cic = load("cic/2017-thursday-webattacks-sample.csv.gz", shuffled=True)
    yield fit_row("SVM fit, CIC-IDS2017", *split(cic.X, cic.attack))
    adfa = load("adfa-ld/ADFA-LD.zip", shuffled=True)
    yield fit_row("SVM fit, ADFA-LD n-grams", *split(adfa.X, adfa.attack))
    yield fit_row("The same as a sparse matrix", *split(sparse.csr_matrix(adfa.X), adfa.attack))
    random = np.random.default_rng(0)
    dense = random.random((12_000, 200), np.float32)
    noisy = flipped(dense[:, :20].sum(axis=1) > 10, 0.05)
    yield fit_row("SVM fit, simulated, dense and wide", *split(dense, noisy), gamma=0.03)
    narrow = random.random((20_000, 2), np.float32)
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


def rows():
    X, attack, label, _ = load("nsl-kdd/KDDTrain+.txt.gz")
    yield from shape_rows(X, attack, label)
    yield from polynomial_rows()
    yield from one_at_a_time_rows(X, attack)
    yield from build_rows(X, attack)
    yield from peak_rows(X)

"""Timing HybridSVC and its peers on the same rows."""

import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
from sklearn.svm import SVC, OneClassSVM

from benchmarks.harness import Row, best_time
from flowsieve import HybridSVC
from flowsieve.learn.svm.one_class import HybridOneClassSVM

SETTINGS = {"C": 10, "gamma": 0.5}


def gaussian(**settings):
    return HybridSVC(poly_weight=0, **SETTINGS | settings)


def fastest_peer(**settings):
    """Its name and an estimator. Intelex runs only on x86, and is quickest with its own cache."""
    if not find_spec("sklearnex"):
        return "scikit-learn", SVC(**SETTINGS | settings)
    from sklearnex.svm import SVC as IntelSVC

    return "scikit-learn-intelex", IntelSVC(**SETTINGS | settings)


def timed(work, repeats=5):
    """`best_time`, once the other side's threads have stopped spinning."""
    time.sleep(0.2)
    return best_time(work, repeats, enough=2.0)


def timed_fit(model, X, y):
    """The first fit loads or compiles the kernels, so it does not count."""
    model.fit(X, y)
    return timed(lambda: model.fit(X, y))[0]


def agreement(ours, theirs, T):
    return f"{np.mean(ours.predict(T) == theirs.predict(T)):.2%} the same"


def fit_row(work, X, y, T, must=None, goal=None, **settings):
    ours, (name, peer) = gaussian(**settings), fastest_peer(**settings)
    seconds, peer_seconds = timed_fit(ours, X, y), timed(lambda: peer.fit(X, y))[0]
    work = f"{work}, {X.shape[0]:,} × {X.shape[1]:,}, {len(ours.support_):,} support vectors"
    return Row(work, seconds, name, peer_seconds, must, goal, agreement(ours, peer, T))


def one_class_row(name, X, T, nu, must=None, goal=None):
    ours = HybridOneClassSVM(nu, SETTINGS["gamma"], poly_weight=0)
    peer = OneClassSVM(nu=nu, gamma=SETTINGS["gamma"], cache_size=4000)
    seconds, peer_seconds = timed_fit(ours, X, None), timed(lambda: peer.fit(X))[0]
    work = f"One-class SVM fit, nu={nu}, {name}, {len(X):,} × {X.shape[1]}"
    return Row(work, seconds, "scikit-learn", peer_seconds, must, goal, agreement(ours, peer, T))


def split(X, y):
    """Three rows in four to fit, and the rest to compare answers on."""
    cut = X.shape[0] * 3 // 4
    return X[:cut], y[:cut], X[cut:]


def python(script, *arguments, **options):
    """What a script prints when run in a process of its own."""
    return subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], **options)

"""The package in awkward places: without a writable cache, after a fork, and under threads."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import flowsieve as fs
from tests.samples import planted, planted_frame


def scores(method):
    return fs.train(planted(), method).detect(planted(seed=1))["score"].to_list()


def test_threads_at_once_get_the_answers_of_one():
    methods = ["auto", "ehk-svm"] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores, methods)) == [*map(scores, methods[:2])] * 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_estimators_work_after_a_fork(monkeypatch):
    monkeypatch.setenv("FLOWSIEVE_THREADS", "2")
    records = planted(20_000)
    X, y = fs.RecordEncoder().fit_transform(records), records.is_attack

    def work():
        return fs.HybridSVC().fit(X, y).intercept_[0], fs.ReliefF().fit(X, y).feature_importances_[
            0
        ]

    expected = work()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(work() != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file where each cache folder would go stops even root.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "uncached.py").write_text(
        "from flowsieve.runtime.jit import kernel\nprint(kernel(lambda x: 2 * x)(21))"
    )
    nowhere = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__")
    )
    done = subprocess.run(
        [sys.executable, tmp_path / "uncached.py"],
        env=os.environ | nowhere,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "42\n"


def python(script, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


FIRST_TOUCH = """
import sys, threading, flowsieve as fs
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
together = threading.Barrier(4)
def touch(name):
    together.wait()
    return getattr(fs, name).__name__
print(*ThreadPoolExecutor(4).map(touch, sys.argv[1:]))
"""


@pytest.mark.parametrize(
    "names",
    ["HybridSVC ReliefF SelfOrganizingMap RecordEncoder", "read train FuzzyCMeans RuleClassifier"],
)
def test_four_threads_each_load_another_name_first(names):
    assert python(FIRST_TOUCH, *names.split()).split() == names.split()


FORKED_READ = """
import multiprocessing, sys, polars as pl, flowsieve as fs
def work(path):
    from flowsieve.runtime import forks
    forks.PROBE_SECONDS = 1 if sys.argv[2] == "pl.read_csv" else 60
    try:
        return len(fs.read(path))
    except RuntimeError as error:
        return error
eval(sys.argv[2])(sys.argv[1])
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(work, [sys.argv[1]]))
"""


@pytest.mark.parametrize(
    ("parent", "expected"), [("str", "600"), ("fs.read", '"spawn"'), ("pl.read_csv", '"spawn"')]
)
def test_a_forked_worker_reads_or_is_told_why_it_cannot(tmp_path, parent, expected):
    planted_frame().write_csv(tmp_path / "flows.csv")
    assert expected in python(FORKED_READ, tmp_path / "flows.csv", parent)

import json
import subprocess
import sys

import pytest

import flowsieve as fs
from flowsieve.cli.app import COMMANDS
from tests.samples import planted, planted_frame


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted_frame().write_csv("flows.csv")
    planted_frame().drop("label").write_csv("unlabelled.csv")
    planted_frame().drop("errors").write_csv("narrow.csv")
    fs.train(planted()).save("good.model")
    (tmp_path / "cut.model").write_bytes((tmp_path / "good.model").read_bytes()[:900])
    (tmp_path / "empty.csv").touch()
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train absent.csv -o new.model", "absent.csv"),
        ("train empty.csv -o new.model", "empty"),
        ("train picture.png -o new.model", "picture.png"),
        ("train unlabelled.csv --method rules-svm -o new.model", "needs labels"),
        ("train flows.csv --method magic -o new.model", "ehk-svm"),
        ("train flows.csv --method ehk-svm --set C=much -o new.model", '"much"'),
        ("train flows.csv --method ehk-svm --set C=1e8 -o new.model", "at most"),
        ("train flows.csv --method perceptron-kernel --set C=1e8 -o new.model", "at most"),
        (f"train flows.csv --method ehk-svm --set neighbors={10**20} -o new.model", "whole number"),
        ("train flows.csv --set seed=3 -o new.model", "no parameter"),
        ("train flows.csv --false-alarms 5 -o new.model", "between 0 and 1"),
        ("train flows.csv --exclude colour -o new.model", "colour"),
        ("train flows.csv -o flows.csv", "also an input"),
        ("train flows.csv -o nowhere/new.model", "does not exist"),
        ("train flows.csv -o new.model --report new.model", "two outputs"),
        ("train flows.csv", "--output"),
        ("evaluate good.model unlabelled.csv", "no labels"),
        ("evaluate good.model narrow.csv", "errors"),
        ("evaluate cut.model flows.csv", "cut short"),
        ("evaluate good.model flows.csv --report good.model", "also an input"),
        ("detect flows.csv good.model", "not a flowsieve model"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, flowsieve, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = flowsieve(*line.split())
    complaints = [line for line in done.err.splitlines() if not line.endswith("…")]
    assert (done.status, done.out, len(complaints)) == (2, "", 1)
    assert cause in complaints[0]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_inspect_gives_the_documented_keys(folder, flowsieve):
    found = json.loads(flowsieve("inspect", "flows.csv", "--json").out)
    counts = dict(planted_frame()["label"].value_counts().iter_rows())
    assert (found["format"], found["rows"], found["skipped_rows"]) == ("table", 600, 0)
    assert found["labels"] == counts
    assert found["classes"] == {
        "normal": counts["normal"],
        "attack": 600 - counts["normal"],
        "unlabelled": 0,
    }


def test_train_shows_the_ranking_the_curve_and_the_features_kept(folder, flowsieve):
    shown = flowsieve("train", "flows.csv", "--method", "ehk-svm", "-o", "new.model").out.lower()
    assert shown.index("relief") < shown.index("accuracy") < shown.index("features kept")
    assert "\x1b" not in shown


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(flowsieve, command):
    assert f"flowsieve {command}" in flowsieve(command, "--help").out.partition("Example")[2]


def test_help_loads_no_numerical_library():
    program = (
        "import sys; from flowsieve.cli.app import run; run(['--help'])\n"
        "sys.exit(any(name in sys.modules for name in ('numpy', 'polars', 'numba')))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "line", ["inspect flows.csv", "detect good.model flows.csv --all --format csv"]
)
def test_a_closed_pipe_ends_quietly(folder, line):
    command = [sys.executable, "-m", "flowsieve", *line.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.close()
        assert "rror" not in process.stderr.read()
    assert process.returncode == 0


def test_a_label_that_the_output_cannot_encode_is_escaped(folder, monkeypatch):
    frame = planted_frame()
    frame.with_columns(frame["label"].replace("flood", "флуд")).write_csv("flows.csv")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [sys.executable, "-m", "flowsieve", "inspect", "flows.csv"]
    assert rb"\u0444" in subprocess.run(command, capture_output=True, check=True).stdout

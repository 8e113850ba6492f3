"""An output replaces only a file of its own kind, and is never read back."""

import json
import os

import pytest

import flowsieve as fs
from flowsieve.studies.simulate import simulate_day, write_zeek_log
from tests.samples import planted, planted_frame

WRITERS = [
    "train flows.csv -o out",
    "inspect flows.csv --report out",
    "evaluate logs.model labelled.log --report out",
    "select flows.csv --report out",
    "hunt logs --report out",
    "extract logs -o out.csv",
    "extract logs -o out.parquet",
    "extract logs --layout kdd -o out.csv",
    "extract logs --layout kyoto -o out.parquet",
    *(
        f"{command} logs --format {format} -o out"
        for command in ("detect logs.model", "hunt")
        for format in ("table", "csv", "jsonl", "ecs")
    ),
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "logs").mkdir()
    planted_frame().write_csv(folder / "flows.csv")
    write_zeek_log(simulate_day(0, rows=3000), folder / "labelled.log")
    write_zeek_log(simulate_day(1, rows=3000), folder / "logs/conn.log")
    fs.train(fs.read(folder / "labelled.log")).save(folder / "logs.model")
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


@pytest.fixture(autouse=True)
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    for name, content in inputs.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("line", WRITERS)
def test_a_command_replaces_its_own_output_and_no_other_file(folder, flowsieve, line):
    output = folder / line.split()[-1]
    output.touch()
    assert [flowsieve(*line.split()).status for _ in range(2)] == [0, 0]
    assert output.stat().st_size
    planted_frame().write_parquet("flows.parquet")
    others = ["labelled.log", "flows.csv", "flows.parquet", *["logs.model"] * ("train" not in line)]
    for other in others:
        output.write_bytes((folder / other).read_bytes())
        before, done = contents(folder), flowsieve(*line.split())
        assert (done.status, len(done.err.splitlines()), contents(folder)) == (2, 1, before)
        assert f"{output.name} exists" in done.err


def test_a_forgotten_model_name_costs_no_log(folder, process):
    before = contents(folder)
    done = process("train", "-o", "labelled.log", "logs/conn.log")
    assert (done.status, contents(folder)) == (2, before)
    assert "labelled.log exists and does not hold a flowsieve model" in done.err


def test_an_export_replaces_only_an_export(folder, flowsieve):
    line = [
        "compare",
        "flows.csv",
        "--methods",
        "decision-tree",
        "--folds",
        "2",
        "--export",
        "paper",
    ]
    assert [flowsieve(*line).status for _ in range(2)] == [0, 0]
    (folder / "paper/results.tex").write_text(r"\section{Results}")
    before = contents(folder)
    assert (flowsieve(*line).status, contents(folder)) == (2, before)


def test_python_saves_over_nothing_but_the_same_kind(folder):
    detector = fs.train(planted())
    fs.report(detector.summary, "page.html")
    before = contents(folder)
    for path in ("flows.csv", "page.html"):
        with pytest.raises(fs.InputError, match="does not hold a flowsieve model"):
            detector.save(path)
    with pytest.raises(fs.InputError, match="does not hold a flowsieve report"):
        fs.report(detector.summary, "logs.model")
    assert contents(folder) == before
    os.truncate("logs.model", 900)
    detector.save("logs.model")
    assert fs.load("logs.model").features == detector.features


def test_outputs_inside_an_input_folder_are_not_read_back(flowsieve):
    def rows():
        return json.loads(flowsieve("inspect", "logs", "--json").out)["rows"]

    expected = rows()
    for line in 2 * [
        "extract logs -o logs/all.csv",
        "train logs -o logs/site.model --report logs/page.html",
        "detect logs.model logs --format csv --all -o logs/verdicts.csv",
        "hunt logs --format jsonl -o logs/alerts.json",
    ]:
        assert (flowsieve(*line.split()).status, rows()) == (0, expected), line


def test_a_table_is_not_extracted_among_the_tables_that_it_joins(folder, flowsieve):
    (folder / "tables").mkdir()
    flowsieve("extract", "logs", "-o", "tables/monday.csv")
    done = flowsieve("extract", "tables", "-o", "tables/all.csv")
    assert (done.status, "would be read back" in done.err) == (2, True)

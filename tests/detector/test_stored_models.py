"""A stored model of each kind and format, trained on simulated records, with its verdicts then."""

import json
import re
import zipfile
from pathlib import Path

import pytest

import flowsieve as fs
from flowsieve.detector.kinds import KINDS
from flowsieve.detector.model_file import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")
FOLDERS = [Path(__file__).with_name(f"format-{number + 1}") for number in range(FORMAT_VERSION)]
CASES = {
    folder / name: expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "verdicts.json").read_text()).items()
}


def named(path):
    return f"{path.parent.name}/{path.stem}"


def manifest(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("manifest.json").decode()


@pytest.mark.parametrize("path", CASES, ids=named)
def test_a_stored_model_gives_its_verdicts_and_gives_them_again_once_saved(path, tmp_path):
    detector, expected = fs.load(path), CASES[path]
    records = fs.read(FOLDERS[0] / expected["records"])
    verdicts = detector.detect(records)
    assert verdicts["score"].to_list() == pytest.approx(expected["score"], abs=1e-3, rel=1e-3)
    assert verdicts["category"].to_list() == expected["category"]
    assert len(set(expected["category"])) > 1
    assert verdicts.filter(verdict="attack")["reasons"].list.len().min() > 0
    assert detector.summary.finding.startswith(f"Trained {detector.method}")
    detector.save(tmp_path / "again")
    again = fs.load(tmp_path / "again")
    assert again.detect(records).equals(verdicts)
    assert (again.summary, again.summary.exhibits) == (detector.summary, detector.summary.exhibits)


def plain(packed):
    """The JSON values that an object of a manifest stands for."""
    if "dict" in packed:
        return dict(packed["dict"])
    return tuple(packed["tuple"]) if "tuple" in packed else packed.get("fields", packed)


@pytest.mark.parametrize("path", [each for each in CASES if each.parent == FOLDERS[0]], ids=named)
def test_the_summary_of_format_1_is_kept_whole(path):
    stored, summary = json.loads(manifest(path), object_hook=plain)["model"], fs.load(path).summary
    assert summary.finding == stored["training"].pop("finding")
    assert {key: summary[key] for key in stored["training"]} == stored["training"]
    tables = [each for each in stored["exhibits"] if any(each["columns"].values())]
    assert [
        {**vars(each), "chart": each.chart and vars(each.chart)}
        for each in summary.exhibits.values()
    ] == tables


def test_every_kind_is_in_a_stored_model_of_the_present_format():
    manifests = "".join(manifest(path) for path in CASES if path.parent == FOLDERS[-1])
    assert set(re.findall(r'"kind": "([\w-]+)", "fields"', manifests)) == set(KINDS)

"""Models of format 1, trained on simulated records, with the verdicts that they gave when saved."""

import json
from pathlib import Path

import pytest

import flowsieve as fs

STORED = Path(__file__).with_name("format-1")
CASES = json.loads((STORED / "verdicts.json").read_text())


@pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")
@pytest.mark.parametrize("name", CASES)
def test_a_stored_model_gives_its_verdicts(name):
    detector, expected = fs.load(STORED / name), CASES[name]
    verdicts = detector.detect(fs.read(STORED / expected["records"]))
    assert verdicts["score"].to_list() == pytest.approx(expected["score"], abs=1e-3, rel=1e-3)
    assert verdicts["category"].to_list() == expected["category"]
    assert len(set(expected["category"])) > 1
    assert detector.summary.finding.startswith(f"Trained {detector.method}")

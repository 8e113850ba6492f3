"""A method's findings are plain data, and its settings are checked."""

import json

import numpy as np
import pytest

import flowsieve as fs
from flowsieve.methods.contract import TrainingSet
from flowsieve.methods.registry import find_method
from flowsieve.methods.settings import make_settings
from flowsieve.views.findings import finding_exhibits
from flowsieve.views.messages import word
from tests.samples import planted


def settings(method, **given):
    return make_settings(find_method(method).settings, given)


@pytest.mark.parametrize(
    ("method", "given", "shown"),
    [
        ("ehk-svm", {}, {"ranking", "accuracy_by_features", "time_by_features", "kept"}),
        ("rules-svm", {}, {"ranking", "kept", "rules"}),
        ("delete-one", {}, {"ranking", "delete_one", "delete_one_subsets", "delete_one_trials"}),
        ("perceptron-kernel", {"ants": 3, "rounds": 2}, {"convergence", "decision_graph"}),
        ("som-network", {"shape": "3x3", "epochs": 9}, {"hits", "weights", "labels", "rules"}),
    ],
)
def test_findings_show_the_same_after_a_trip_through_json(method, given, shown):
    rows = TrainingSet.of(planted(200), categories=True)
    fitted = find_method(method).fit(rows, settings(method, **given), 0)
    exhibits = finding_exhibits(fitted.findings)
    assert finding_exhibits(json.loads(json.dumps(fitted.findings, allow_nan=False))) == exhibits
    assert shown <= {exhibit.name for exhibit in exhibits}
    json.dumps([note.values for note in fitted.diagnostics])
    assert all(word(note).endswith(".") for note in fitted.diagnostics)


@pytest.mark.parametrize(
    ("method", "name", "given", "read"),
    [
        ("ehk-svm", "gamma", ".5", 0.5),
        ("ehk-svm", "C", np.float32(2), 2.0),
        ("ehk-svm", "C", "None", None),
        ("ehk-svm", "search_rows", "1e3", 1000),
        ("som-network", "shape", "4x5", (4, 5)),
        ("som-network", "shape", [4, 5], (4, 5)),
        ("perceptron-kernel", "colony", False, False),
        ("rules-svm", "rules", "2024", "2024"),
    ],
)
def test_settings_are_read_as_people_type_them(method, name, given, read):
    value = getattr(settings(method, **{name: given}), name)
    assert (value, type(value)) == (read, type(read))


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("C", "nan", "C cannot be"),
        ("gamma", "inf", "gamma cannot be"),
        ("degree", "2.5", "whole number"),
        ("kernel", "rbf", "Choose from hybrid, gaussian"),
        ("search_rows", "none", "whole number"),
    ],
)
def test_a_bad_setting_says_what_is_expected(name, given, message):
    with pytest.raises(fs.InputError, match=message):
        settings("ehk-svm", **{name: given})

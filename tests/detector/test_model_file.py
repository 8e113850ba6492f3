import io
import json
import zipfile
from contextlib import suppress
from dataclasses import make_dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowsieve as fs
from flowsieve.detector import model_file
from flowsieve.detector.kinds import KINDS, Kind, path_of
from tests.samples import planted, planted_frame

Renamed = make_dataclass("Renamed", [("cuts", list), ("shares", list)])
Holder = make_dataclass("Holder", [(name, Any) for name in KINDS["detector"].attributes])
Renamed.__module__ = Holder.__module__ = __name__


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "planted.model"
    fs.train(planted()).save(path)
    return path


def rewritten(source, target, change, seal=True):
    """A copy with edited members and, if sealed, a checksum to match."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest, checksum = json.loads(members["manifest.json"]), members.pop("sha256")
    change(manifest, members)
    members["manifest.json"] = json.dumps(manifest).encode()
    members["sha256"] = model_file._checksum(members) if seal else checksum
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return target


def test_an_edit_is_refused(saved, tmp_path):
    def lower(manifest, _):
        manifest["model"]["fields"]["threshold"] = -1

    with pytest.raises(fs.InputError, match="edited"):
        fs.load(rewritten(saved, tmp_path / "m", lower, seal=False))


def test_a_newer_format_is_refused(saved, tmp_path):
    with pytest.raises(fs.InputError, match="format 3, newer"):
        fs.load(rewritten(saved, tmp_path / "m", lambda manifest, _: manifest.update(version=3)))


def test_a_kind_is_never_an_import_path(saved, tmp_path):
    def rename(manifest, _):
        manifest["model"]["kind"] = "pathlib.Path"

    with pytest.raises(fs.InputError, match="damaged"):
        fs.load(rewritten(saved, tmp_path / "m", rename))


def test_a_pickled_array_is_refused_unopened(saved, tmp_path):
    marker = tmp_path / "ran"

    class Toucher:
        def __reduce__(self):
            return marker.touch, ()

    def swap(_, members):
        np.save(content := io.BytesIO(), np.array([Toucher()]))
        members["0.npy"] = content.getvalue()

    with pytest.raises(fs.InputError, match="damaged"):
        fs.load(rewritten(saved, tmp_path / "m", swap))
    assert not marker.exists()


def test_a_model_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(fs.InputError, match="past the limit"):
        fs.load(saved)


@pytest.mark.parametrize("content", [b"", b"duration,label\n", b"\x80\x04pickle"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(fs.InputError, match="not a flowsieve model"):
        fs.load(tmp_path / "m")


@given(st.floats(0.01, 0.999))
def test_a_cut_file_is_refused(saved, tmp_path, share):
    content = saved.read_bytes()
    (tmp_path / "m").write_bytes(content[: int(share * len(content))])
    with pytest.raises(fs.InputError, match="cut short"):
        fs.load(tmp_path / "m")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(saved, tmp_path, place, flip):
    content = bytearray(saved.read_bytes())
    content[int(place * len(content))] ^= flip
    (tmp_path / "m").write_bytes(content)
    records = planted(20)
    with suppress(fs.InputError):
        assert fs.load(tmp_path / "m").detect(records).equals(fs.load(saved).detect(records))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("classes.tuple.0", 7),
        ("attacks_seen.tuple.0", 7),
        ("calibration", {"float": "nan"}),
        ("encoding.fields.ngrams", -1),
        ("encoding.fields.features.tuple.0.fields.name", None),
        ("encoding.fields.features.tuple.0.fields.span", {"tuple": []}),
        ("encoding.fields.features.tuple.0.fields.span", 0),
        ("encoding.fields.features.tuple.2.fields.levels", 2),
        ("histograms.fields.edges.0", None),
        ("baseline.fields.shares.2", []),
        ("baseline.fields.group_by", 0),
        ("training.fields.rows", "many"),
        ("training.fields.surplus", 1),
        ("model.fields.known.fields.trees", 3),
    ],
)
def test_a_resealed_edit_is_refused_as_it_is_loaded(saved, tmp_path, place, value):
    def edit(manifest, _):
        *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
        reduce(getitem, steps, manifest["model"]["fields"])[last] = value

    with pytest.raises(fs.InputError, match="damaged"):
        fs.load(rewritten(saved, tmp_path / "m", edit))


def test_a_feature_with_a_tiny_range_is_no_damage(tmp_path):
    frame = planted_frame()
    fs.train(frame.with_columns(noise=frame["noise"] * 1e-320)).save(tmp_path / "m")
    assert "noise" in fs.load(tmp_path / "m").features


def test_a_model_is_its_owner_s_alone(saved):
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_renamed_attribute_changes_no_file(saved, tmp_path, monkeypatch):
    renamed = Kind(path_of(Renamed), {"edges": "cuts", "shares": "shares"})
    monkeypatch.setitem(KINDS, "histograms", renamed)
    monkeypatch.setattr(model_file, "try_out", lambda _: None)
    monkeypatch.setitem(KINDS, "detector", replace(KINDS["detector"], path=path_of(Holder)))
    loaded = model_file.load_model(saved)
    assert len(loaded.histograms.cuts) == 4
    model_file.save_model(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()

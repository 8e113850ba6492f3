"""Tables in no known layout: the roles of their columns, and their labels."""

import pytest

import flowsieve as fs
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.records.schema import Column, Role
from tests.readers.table_samples import as_text, feature_names, read_text


def table(**columns):
    sizes = [row * row % 97 for row in range(len(next(iter(columns.values()))))]
    columns = {"bytes": sizes, **columns}
    return as_text([columns, *(map(str, row) for row in zip(*columns.values(), strict=True))])


def test_addresses_ids_and_times_are_context():
    rows = [
        [str(n), f"2024-04-19 13:30:{n % 60:02}", "10.0.0.1", str(n), f"k{n}", "443", "1", "tcp"]
        for n in range(120)
    ]
    names = ["", "seen", "peer", "Src Port", "token", "Dst Port", "Bytes/s", "proto"]
    records = read_text(as_text([names, *rows]))
    assert [(column.name, column.role) for column in records.schema.columns] == [
        ("unnamed_1", Role.IGNORED),
        *((name, Role.CONTEXT) for name in ("seen", "peer", "src_port", "token")),
        ("dst_port", Role.CATEGORY),
        ("bytes_s", Role.NUMBER),
        ("proto", Role.CATEGORY),
    ]
    assert records.meta["time"][1] == 1713533401
    assert not records.is_labelled.any()


def test_dates_that_could_be_read_two_ways_are_not_used():
    records = read_text(table(time=["01/02/2024", "03/02/2024"]))
    assert records.meta["time"].to_list() == [None, None]
    assert records.counts == {"times in time that are unreadable or unclear, and not used": 2}


def test_a_later_file_is_typed_like_the_first(tmp_path):
    (tmp_path / "a").write_text(table(zone=["dmz", "lan", "7"], size=[1, 2, 3]))
    (tmp_path / "b").write_text(table(zone=["7", "8"], size=["big", 4]))
    records = fs.read([tmp_path / "a", tmp_path / "b"])
    assert records.table["zone"].to_list() == ["dmz", "lan", "7", "8"]
    assert records.skipped["reason"].to_list() == ['"big" in size is not a number']
    (batch,) = stream(tmp_path / "b", ReadOptions(columns=(Column("zone", Role.CATEGORY),)))
    assert batch.table["zone"].to_list() == ["7", "8"]  # The model does not use size.


def test_a_column_that_starts_empty_is_typed_by_its_later_values():
    records = read_text(table(note=[""] * 1500 + ["VPN"], size=[""] * 1500 + [5]))
    assert records.table.row(1500)[1:] == ("vpn", 5)


NAMES, FLAGS = ["normal", "DoS", "scan"], [0, 1, 1]
NAMED, BARE = ["normal", "dos", "scan"], ["normal", "attack", "attack"]


@pytest.mark.parametrize(
    ("columns", "options", "labels"),
    [
        ({"Class": NAMES}, {}, NAMED),
        ({"kind": NAMES}, {}, NAMED),
        ({"target": FLAGS}, {}, BARE),
        ({"label": FLAGS, "attack_type": ["none", "DoS", "scan"]}, {}, NAMED),
        ({"category": NAMES, "is_attack": FLAGS}, {}, NAMED),
        ({"label": [17, 3, 21], "attack": NAMES}, {}, NAMED),
        ({"Bad Thing": FLAGS}, {"label": "bad thing"}, BARE),
        ({"label": ["ok", "DoS", "scan"]}, {"normal": "OK"}, NAMED),
        ({"is_benign": [1, 0, 0]}, {"normal": 1}, ["normal", "attack_0", "attack_0"]),
        ({"class_normal": [1, 0, 0]}, {"normal": 1}, ["normal", "attack_0", "attack_0"]),
        ({"abnormal": FLAGS}, {"label": "abnormal"}, BARE),
        ({"attack_cat": ["", "DoS", "scan"]}, {"normal": ""}, NAMED),
        ({"attack_cat": ["-", "DoS", "scan"]}, {"normal": "-"}, NAMED),
        ({"label": ["ok", "", "DoS"]}, {"normal": "ok"}, ["normal", None, "dos"]),
        ({"label": ["DoS", "DoS", "anomaly"]}, {}, ["dos", "dos", "attack"]),
        ({"label": [1, 1, 1], "attack_type": ["odd", "odder", "odd"]}, {}, ["odd", "odder", "odd"]),
        ({"label": [0, 1, 0], "class": FLAGS}, {"label": "class"}, BARE),
        ({"label": [0, 1, 0], "class": FLAGS}, {"strict_labels": False}, [None] * 3),
    ],
)
def test_the_label_is_found_and_no_copy_is_a_feature(columns, options, labels):
    records = read_text(table(**columns), **options)
    assert records.meta["label"].to_list() == labels
    assert feature_names(records) == ["bytes"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"label": [0, 1, 0], "class": FLAGS}, {}, "label or class. Name it with --label"),
        ({"label": [1, -1, 1]}, {}, "--normal"),
        ({"label": ["a", "b", "a"]}, {}, "--normal"),
        ({"is_benign": FLAGS}, {}, "--normal"),
        ({"class_normal": FLAGS}, {}, "--normal"),
        ({"Benign flow": FLAGS}, {"label": "Benign flow"}, "--normal"),
        ({"is_benign": [True, False, True]}, {}, "--normal"),
        ({"label": [1, -1, 1]}, {"normal": 0}, "none of the labels"),
        ({"label": ["ok", "bad", "ok"]}, {"normal": "okay"}, "none of the labels .* is okay"),
        ({"label": FLAGS}, {"label": "lable"}, "no column is named lable"),
    ],
)
def test_unclear_labels_name_the_option_that_settles_them(columns, options, message):
    with pytest.raises(fs.InputError, match=message):
        read_text(table(**columns), **options)
    assert len(read_text(table(**columns), **options, strict_labels=False)) == 3


def test_features_that_only_resemble_labels_stay_features():
    text = table(priority=["low", "normal", "high"], category=["news", "mail", "news"], ok=FLAGS)
    assert feature_names(read_text(text)) == ["bytes", "priority", "category", "ok"]


def test_the_type_column_of_a_sorted_file_names_its_attacks():
    records = read_text(table(label=[0] * 1500 + [1], type=["normal"] * 1500 + ["ddos"]))
    assert (feature_names(records), records.meta["label"][-1]) == (["bytes"], "ddos")
    assert feature_names(read_text(table(type=["web", "mail"]))) == ["bytes", "type"]

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsieve import InputError
from flowsieve.records.labels import KDD_CATEGORIES, canonical, name_key, read_labels


def labels(*values, **options):
    return read_labels(pl.Series("label", values), "f", **options)["label"].to_list()


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        *((raw, "normal") for raw in ("normal.", "BENIGN", " Normal Traffic", "b'normal.'")),
        *((raw, "attack") for raw in ("anomaly", "Malicious")),
        *((raw, None) for raw in ("", "-", "?", "(empty)", "Background", "Unknown", None)),
        *((raw, "guess_passwd") for raw in ("Guess Passwd", "GUESS-PASSWD.", "guesspasswd")),
        *((f"Web Attack {dash} XSS", "web_attack_xss") for dash in ("–", "\ufffd", "ï¿½")),
        ("DoS attacks-Hulk", "dos_hulk"),
        ("C&C-HeartBeat", "c&c_heartbeat"),
    ],
)
def test_spellings(raw, name):
    assert canonical(raw) == name


def test_unknown_names_that_differ_only_in_spacing_share_a_key():
    assert name_key(canonical("Slow Read")) == name_key(canonical("SLOWREAD"))


@given(st.text("abXY _-.&'", max_size=12))
def test_a_canonical_name_stays_as_it_is(raw):
    assert canonical(canonical(raw)) == canonical(raw)


def test_zero_is_normal_and_one_an_attack_in_any_type():
    for values in ((0, 1), (0.0, 1.0), ("0", " 1.0"), (False, True)):
        assert labels(*values) == ["normal", "attack"]


@pytest.mark.parametrize("other", ["2", "-1", "0.5", "(1)"])
def test_other_numbers_are_unclear(other):
    with pytest.raises(InputError, match="--normal"):
        labels("1", other)
    assert labels("1", other, strict=False) == ["attack", None]


def test_the_normal_value_can_be_named():
    assert labels("1", "0", "-1", normal=["1"]) == ["normal", "attack", "attack_-1"]
    assert labels("All OK", "bad", normal=["all-ok"]) == ["normal", "bad"]
    assert labels("Background", "bad", normal=["background"]) == ["normal", "bad"]


def test_a_second_column_names_attacks_only():
    names = pl.Series(["Google", "DDoS", "-", "Scan"])
    found = labels("Benign", "Malicious", "Malicious", "Background", names=names)
    assert found == ["normal", "ddos", "attack", None]


def test_an_attack_outside_the_map_is_its_own_category():
    read = read_labels(pl.Series(["smurf.", "normal.", "novel"]), "f", categories=KDD_CATEGORIES)
    assert read["category"].to_list() == ["dos", "normal", "novel"]


def test_too_many_labels_are_refused():
    with pytest.raises(InputError, match="limit of 1,000"):
        labels(*(f"kind{index}" for index in range(1001)))

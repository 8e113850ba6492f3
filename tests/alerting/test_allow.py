import polars as pl
import pytest

from flowsieve import InputError
from flowsieve.alerting.allow import NO_RULE, first_matches, read_rules

FLOWS = pl.DataFrame(
    [
        ("10.0.0.5", "192.0.2.1", 22, "tcp"),
        ("10.0.0.50", "10.0.0.5", 123, "udp"),
        ("2001:db8::1", "2001:db8:1::2", 8080, "tcp"),
        ("masked", "192.0.2.200", 123, "tcp"),
    ],
    ["source", "target", "port", "protocol"],
    orient="row",
)


def rules_in(tmp_path, text):
    (tmp_path / "allow.txt").write_bytes(text.encode())
    return read_rules(tmp_path / "allow.txt")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("10.0.0.5", [0, 1]),
        ("\ufeffFROM 10.0.0.5  # the scanner\r\n\r\n", [0]),
        ("to 192.0.2.0/25", [0]),
        ("2001:DB8:0::/48", [2]),
        ("0.0.0.0/0", [0, 1, 3]),
        ("123", [1, 3]),
        ("port 123/udp", [1]),
        ("port 8000-8100", [2]),
        ("from 10.0.0.0/24 to 10.0.0.5 port 123", [1]),
        ("from 10.0.0.5 port 23", []),
        ("172.16.0.1\n22", [0]),
    ],
)
def test_a_rule_silences_just_what_it_names(tmp_path, text, rows):
    matched = first_matches(rules_in(tmp_path, text), FLOWS) != NO_RULE
    assert matched.nonzero()[0].tolist() == rows


def test_a_record_counts_for_its_first_rule(tmp_path):
    assert first_matches(rules_in(tmp_path, "123\n10.0.0.5"), FLOWS).tolist() == [1, 0, NO_RULE, 0]


@pytest.mark.parametrize("line", ["from example.org", "port 70000", "from", "22 23", "10.0.0.0/33"])
def test_a_bad_rule_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(InputError, match=r"allow\.txt, line 2"):
        rules_in(tmp_path, f"10.0.0.1\n{line}")

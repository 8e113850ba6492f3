"""What the allow list and a proxy do to a link that has more than one name."""

import numpy as np
import pytest

from flowsieve.studies.simulated_office import timer

HOST, PEER, PROXY, RESOLVER, DAY = "10.0.1.5", "203.0.113.9", "10.0.0.8", "10.0.0.53", 86_400


@pytest.fixture
def kinds_left(logs, hunt, tmp_path):
    def kinds(rules):
        (tmp_path / "allow").write_text(rules)
        return [alert["kind"] for alert in hunt(logs, allow=tmp_path / "allow")]

    return kinds


def test_a_rule_for_one_name_leaves_its_neighbours(logs, kinds_left):
    times = timer(logs.random, 60)
    logs.connect(times[:-200], HOST, PEER, name="backup.corp.example")
    logs.connect(times[-200:], HOST, PEER, name="c2.corp.example")
    assert kinds_left("backup.corp.example") == ["beacon"]
    assert kinds_left("backup.corp.example\nc2.corp.example") == []


def test_look_ups_are_allowed_by_their_source_or_all_their_names(logs, kinds_left):
    names = [f"{logs.random.bytes(20).hex()}.t.corp.example" for _ in range(600)]
    logs.ask(1, HOST, "backup.corp.example", resolver=RESOLVER)
    logs.ask(logs.random.uniform(4_000, DAY, 600), HOST, names, resolver=RESOLVER)
    for rule in ("backup.corp.example", RESOLVER, f"to {RESOLVER}"):
        assert kinds_left(rule) == ["dns-tunnel"], rule
    for rule in ("corp.example", HOST, f"from {HOST}"):
        assert kinds_left(rule) == [], rule


def test_an_address_asked_of_a_proxy_is_the_peer(logs, hunt, tmp_path):
    names = [f"site{number}.example" for number in logs.random.integers(40, size=900)]
    for name, times in (
        (names, logs.random.uniform(0, DAY, 900)),
        ("192.0.2.77", logs.random.uniform(0, DAY, 300)),
        (PEER, beats := timer(logs.random, 600, 0.3)),
    ):
        logs.connect(times, HOST, PROXY, 3_128, name=name, resolved=False)
    logs.connect(beats + 0.1, PROXY, PEER)
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["host"], alert["peers"]) == ("beacon", HOST, [PEER])
    assert (alert["domains"], alert["connections"]) == ([], pytest.approx(len(beats), abs=1))
    (tmp_path / "intel").write_text("192.0.2.77")
    found = [(a["kind"], *a["peers"]) for a in hunt(logs, intel=tmp_path / "intel")]
    assert ("intel", "192.0.2.77") in found


@pytest.mark.parametrize(("labels", "expected"), [(4, []), (12, ["dns-tunnel"])])
def test_dotted_decimal_is_a_tunnel_unless_it_is_one_address(logs, hunt, labels, expected):
    numbers = logs.random.integers(256, size=(900, labels)).astype(str)
    names = [f"{'.'.join(row)}.zone.corp.example" for row in numbers]
    logs.ask(logs.random.uniform(0, DAY, 900), HOST, names)
    assert [alert["kind"] for alert in hunt(logs)] == expected


@pytest.mark.parametrize("domains", [3, 40])
def test_a_shared_address_is_named_by_what_the_host_asked_for(logs, hunt, domains):
    for number in range(domains):
        logs.ask(
            np.arange(2 + 2 * number),
            "10.0.1.9",
            f"www.site{number}.example",
            answers="203.0.113.9",
        )
    logs.ask(0, "10.0.1.5", "www.site1.example", answers="203.0.113.9")
    for host in ("10.0.1.5", "10.0.1.6"):
        logs.connect(timer(logs.random, 120), host, "203.0.113.9")
    named = {each["host"]: each["domains"] for each in hunt(logs) if each["kind"] == "beacon"}
    assert named == {"10.0.1.5": ["site1.example"], "10.0.1.6": [f"site{domains - 1}.example"]}

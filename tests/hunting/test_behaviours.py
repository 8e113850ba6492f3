"""Each behaviour beside its harmless look-alikes, on simulated traffic."""

import json

import numpy as np
import pytest

from flowsieve.studies.simulated_office import HOUR, timer

HOST, PEER = "10.0.1.5", "203.0.113.9"
DAY = 24 * HOUR


def kinds(alerts):
    return [(alert["kind"], alert["host"]) for alert in alerts]


def by_host(alerts):
    return {alert["host"]: alert for alert in alerts}


def hosts(count, subnet="10.0.1"):
    return [f"{subnet}.{number}" for number in range(20, 20 + count)]


def browse(logs, host, sites=30):
    names = [f"www.site{number}.example" for number in range(sites)]
    peers = [f"198.51.100.{number + 1}" for number in range(sites)]
    logs.connect(logs.random.uniform(0, DAY, sites), host, peers, name=names)


def letters(random, count, length):
    alphabet = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    return ["".join(random.choice(alphabet, length)) for _ in range(count)]


def test_beacons_of_every_period_and_jitter_are_found(logs, hunt):
    cases = [(period, jitter) for period in (0.5, 10, 300, 3_600) for jitter in (0, 0.5)]
    cases += [(120, 0.67), (60, 1.0), (7_200, 0)]
    for host, (period, jitter) in zip(hosts(len(cases)), cases, strict=True):
        times = timer(logs.random, period, jitter, end=min(DAY, period * 20_000))
        logs.connect(times, host, host.replace("10.0.1", "203.0.113"), sent=700)
    found = by_host(hunt(logs))
    for host, (period, jitter) in zip(hosts(len(cases)), cases, strict=True):
        assert found[host]["kind"] == "beacon"
        usual = found[host]["evidence"]["period_seconds"]
        assert usual == pytest.approx(period * (1 - jitter / 2), rel=0.15)


def test_a_beacon_shows_through_bursts_missed_beats_sleep_and_changing_addresses(logs, hunt):
    random, (bursty, lossy, laptop, moving) = logs.random, hosts(4)
    beats = timer(random, 600, 0.2)
    logs.connect(np.repeat(beats, 6) + random.uniform(0, 3, 6 * len(beats)), bursty, "203.0.113.1")
    logs.connect(beats[random.random(len(beats)) > 0.25], lossy, "203.0.113.2")
    logs.connect(beats[(beats // HOUR) % 12 < 5], laptop, "203.0.113.3")
    addresses = [f"192.0.2.{number}" for number in random.integers(1, 200, len(beats))]
    logs.connect(beats, moving, addresses, name="a.b.moving.co.uk")
    found = by_host(hunt(logs))
    assert kinds(found[host] for host in hosts(4)) == [("beacon", host) for host in hosts(4)]
    assert found[bursty]["evidence"]["period_seconds"] == pytest.approx(540, rel=0.1)
    assert found[moving]["domains"] == ["moving.co.uk"]
    assert found[moving]["connections"] == len(beats)


def test_retries_and_back_offs_are_beacons(logs, hunt):
    retrying, backing_off = hosts(2)
    logs.connect(np.cumsum(np.tile([1, 4, 16, 64], 100)), retrying, PEER, 4_444, state="S0")
    logs.connect(np.cumsum(np.tile(np.arange(5, 200, 5), 12)), backing_off, "203.0.113.10")
    assert sorted(kinds(hunt(logs))) == [("beacon", retrying), ("beacon", backing_off)]


def test_random_times_make_no_beacon_at_any_rate(logs, hunt):
    counts = np.geomspace(8, 20_000, 120).astype(int)
    for number, count in enumerate(counts):
        logs.connect(
            logs.random.uniform(0, DAY, count),
            HOST,
            f"203.0.113.{number}",
            name=f"x{number}.example",
            resolved=False,
        )
    assert hunt(logs) == []


def test_time_updates_and_keep_alives_are_not_alerts(logs, hunt):
    random = logs.random
    logs.connect(timer(random, 64), HOST, "192.0.2.1", 123, proto="udp", sent=48, received=48)
    logs.connect(timer(random, 300), HOST, "192.0.2.2", name="connectivity-check.ubuntu.com")
    keep_alive = {"id.orig_p": 50_000, "orig_pkts": 1}
    logs.connect(timer(random, 600), HOST, "192.0.2.3", state="OTH", sent=30, **keep_alive)
    for desk in hosts(20):
        logs.connect(timer(random, 900), desk, "192.0.2.4", name="agent.vendor.example")
    assert hunt(logs) == []
    low = hunt(logs, min_severity="low")
    assert ["ubuntu.com"] in [alert["domains"] for alert in low]


def test_a_popular_name_earns_nothing_on_rented_hosting_or_a_strange_address(logs, hunt):
    renting, forging, honest = hosts(3)
    for host in hosts(3):
        browse(logs, host)
    beats = timer(logs.random, 300, 0.3)
    logs.connect(beats, renting, "192.0.2.1", name="shop-4711.azurewebsites.net")
    logs.connect(beats, forging, "192.0.2.2", name="www.wikipedia.org", resolved=False)
    logs.connect(beats, honest, "192.0.2.3", name="www.wikipedia.org")
    found = by_host(hunt(logs))
    assert found.keys() == {renting, forging}
    assert any("never seen to resolve" in reason for reason in found[forging]["reasons"])


def test_a_beacon_through_a_proxy_is_its_clients(logs, hunt):
    proxy, beats = "10.0.0.8", timer(logs.random, 600, 0.3)
    names = [f"site{number}.example" for number in logs.random.integers(40, size=900)]
    logs.connect(logs.random.uniform(0, DAY, 900), HOST, proxy, 3_128, name=names, resolved=False)
    logs.connect(beats, HOST, proxy, 3_128, name="c2.example", resolved=False)
    logs.connect(beats + 0.1, proxy, PEER, name="c2.example")
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["host"], alert["domains"]) == ("beacon", HOST, ["c2.example"])


def test_a_bots_many_peers_are_one_alert_and_two_channels_are_two(logs, hunt):
    bot, twice = hosts(2)
    for number in range(40):
        times = timer(logs.random, 200 + 10 * number, 0.1)
        logs.connect(times, bot, f"203.0.113.{number}", 20_000 + number, proto="udp")
    logs.connect(timer(logs.random, 60), twice, "192.0.2.1")
    logs.connect(timer(logs.random, 900), twice, "192.0.2.2")
    alerts = hunt(logs)
    assert sorted(kinds(alerts)) == [("beacon", bot), ("beacon", twice), ("beacon", twice)]
    assert len(by_host(alerts)[bot]["peers"]) == 40


def test_a_long_connection_counts_its_hours_once(logs, hunt):
    logs.connect([0, 1, HOUR], HOST, PEER, 7_777, seconds=[20 * HOUR, 20 * HOUR, HOUR])
    logs.connect(0, "10.0.1.6", "192.0.2.1", 5_228, seconds=23 * HOUR)
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["peers"]) == ("long-connection", [PEER])
    assert alert["evidence"]["hours_connected"] == pytest.approx(20, abs=0.001)


def test_a_beacon_that_is_also_a_long_connection_is_one_alert(logs, hunt):
    logs.connect(0, HOST, PEER, seconds=22 * HOUR)
    logs.connect(timer(logs.random, 120), HOST, PEER)
    (alert,) = hunt(logs)
    assert [each["kind"] for each in alert["evidence"]["findings"]] == ["beacon", "long-connection"]


def test_a_tunnel_is_blamed_on_the_client_and_its_look_alikes_on_nobody(logs, hunt):
    random = logs.random
    times = np.sort(random.uniform(0, HOUR, 400))
    names = [f"{label}.t.tunnel.example" for label in letters(random, 400, 50)]
    logs.ask(times, HOST, names)
    logs.ask(times + 0.01, "10.0.0.2", names, resolver="192.0.2.53")
    addresses = [".".join(map(str, random.integers(1, 255, 4))) for _ in times]
    logs.ask(times, "10.0.1.6", [f"{each}.in-addr.arpa" for each in addresses], "PTR")
    logs.ask(times, "10.0.1.7", [f"{each}.list.example" for each in addresses], "TXT")
    edges = [f"{label}.cdn.example" for label in letters(random, 400, 10)]
    logs.connect(times, "10.0.1.8", "192.0.2.9", name=edges)
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["host"]) == ("dns-tunnel", HOST)
    assert alert["domains"] == ["tunnel.example"]
    assert alert["evidence"]["subdomains"] == pytest.approx(400, rel=0.4)


def test_a_tunnel_shows_in_a_single_conn_row(logs, hunt):
    packets = {"orig_pkts": 3_000, "resp_pkts": 3_000, "orig_ip_bytes": 600_000}
    logs.connect(0, HOST, "10.0.0.2", 53, proto="udp", sent=500_000, seconds=500, **packets)
    logs.connect(0, "10.0.1.6", "10.0.0.2", 53, proto="udp", sent=130_000, seconds=500, **packets)
    assert kinds(hunt(logs)) == [("dns-tunnel", HOST)]


def test_generated_domains_but_not_probes_suffixes_or_a_crawl(logs, hunt):
    random, times = logs.random, np.arange(60.0)
    generated = [f"{label}.com" for label in letters(random, 60, 14)]
    logs.ask(times, HOST, generated, status=["NOERROR"] + ["NXDOMAIN"] * 59)
    logs.ask(times, "10.0.1.6", letters(random, 60, 9), status="NXDOMAIN")
    suffixed = [f"{label}.corp.example.com" for label in letters(random, 60, 9)]
    logs.ask(times, "10.0.1.7", suffixed, status="NXDOMAIN")
    words = ["garden", "market", "travel", "music", "house", "water", "stone", "paper", "green"]
    crawled = [f"{a}{b}{c}.org" for a in words for b in words for c in words]
    status = np.where(np.arange(len(crawled)) % 25, "NOERROR", "NXDOMAIN")
    logs.ask(np.arange(len(crawled)), "10.0.1.8", crawled, status=status)
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["host"]) == ("generated-domains", HOST)
    assert set(alert["domains"]) == set(generated)


def test_scans_fast_and_slow_but_not_discovery_or_passive_ftp(logs, hunt):
    sweeping, probing, slow, *harmless = hosts(6)
    logs.connect(np.arange(200) * 0.01, sweeping, hosts(200, "10.0.5"), 445, state="S0")
    logs.connect(np.arange(5_000) * 0.001, probing, "10.0.5.1", np.arange(1, 5_001), state="REJ")
    logs.connect(logs.random.uniform(0, DAY, 40), slow, hosts(40, "10.0.6"), 22, state="S0")
    times, ports = logs.random.uniform(0, DAY, 100), np.arange(50_000, 50_100)
    logs.connect(times, harmless[0], PEER, ports)
    logs.connect(times, harmless[1], "239.255.255.250", np.arange(100), proto="udp", state="S0")
    logs.connect(times, harmless[2], HOST, ports, proto="udp", state="S0")
    assert sorted(kinds(hunt(logs))) == [("scan", host) for host in (sweeping, probing, slow)]


def test_the_internets_knocking_is_one_low_alert_and_who_gets_in_is_another(logs, hunt):
    random, server = logs.random, "10.0.0.4"
    for outsider in hosts(30, "203.0.113"):
        logs.connect(np.cumsum(random.uniform(2, 6, 80)), outsider, server, 22, received=1_800)
        logs.connect(timer(random, 600), outsider, server, 3_306, state="REJ")
    logs.connect(900, "203.0.113.25", server, 22, sent=9_000, received=400_000, seconds=300)
    entered, knocking = hunt(logs, min_severity="low")
    assert (entered["kind"], entered["host"]) == ("guessing", "203.0.113.25")
    assert entered["severity"] == "high"
    assert (knocking["host"], knocking["severity"], len(knocking["peers"])) == (server, "low", 30)


def test_guessing_and_spraying_but_not_monitoring_or_a_busy_user(logs, hunt):
    random, (guessing, spraying, monitor, user) = logs.random, hosts(4)
    logs.connect(np.cumsum(random.uniform(1, 5, 300)), guessing, "10.0.0.5", 22, received=2_000)
    logs.connect(np.arange(150) * 7, spraying, hosts(50, "10.0.7") * 3, 3_389, sent=1_500)
    logs.connect(timer(random, 300), monitor, "10.0.0.6", 22, sent=40, received=40)
    sizes = random.lognormal(10, 2, (2, 200))
    logs.connect(
        random.uniform(0, HOUR, 200), user, "10.0.0.7", 5_432, sent=sizes[0], received=sizes[1]
    )
    assert sorted(kinds(hunt(logs))) == [("guessing", guessing), ("guessing", spraying)]


def test_lateral_movement_but_not_file_servers_or_domain_controllers(logs, hunt):
    desks = hosts(6)
    for desk in desks:
        browse(logs, desk)
        logs.connect([10, 20, 30], desk, "10.0.0.2", [88, 135, 445], sent=30_000)
        logs.connect(40, desk, "10.0.0.3", 445, sent=3_000_000)
    logs.connect([50, 60], desks[0], desks[1], [135, 445], sent=20_000)
    (alert,) = hunt(logs)
    assert (alert["kind"], alert["host"], alert["peers"]) == ("lateral", desks[0], [desks[1]])


def test_uploads_in_one_connection_or_many_but_not_backups_or_calls(logs, hunt):
    once, often, calling = hosts(3, "10.0.2")
    logs.connect(0, once, PEER, sent=300e6, seconds=100)
    logs.connect(
        logs.random.uniform(0, DAY, 400), often, "192.0.2.1", name="drop.example", sent=200_000
    )
    logs.connect(
        0, calling, "192.0.2.2", 3_478, proto="udp", sent=300e6, seconds=3_000, orig_pkts=600_000
    )
    for desk in hosts(12):
        logs.connect(0, desk, "192.0.2.3", name="backup.example", sent=2e9, seconds=500)
    found = by_host(hunt(logs))
    assert sorted(kinds(found.values())) == [("upload", once), ("upload", often)]
    assert found[often]["bytes_sent"] == 400 * 200_000


def test_floods_from_inside_and_from_a_crowd_outside(logs, hunt):
    logs.connect(0, HOST, PEER, 80, proto="udp", sent=50e6, seconds=20, state="S0")
    outsiders = [f"198.51.100.{number % 200}" for number in range(9_000)]
    logs.connect(np.arange(9_000) * 0.005, outsiders, "10.0.0.4", 443, state="S0")
    logs.connect(0, "10.0.1.6", "10.0.0.9", 5_004, proto="udp", sent=2e9, seconds=3_500, state="S0")
    assert sorted(kinds(hunt(logs))) == [("flood", "10.0.0.4"), ("flood", HOST)]


def test_intel_matches_addresses_networks_and_names_under_a_domain(logs, hunt, tmp_path):
    first, second, third, fourth, clean = hosts(5)
    logs.connect(1, first, PEER)
    logs.connect(2, second, "2001:db8:bad::7")
    logs.connect(3, third, "192.0.2.1", name="www.bad.example")
    logs.ask([4, 5], fourth, ["a.shared.example", "evil.shared.example"], status="NXDOMAIN")
    logs.connect(
        [6, 7], clean, ["192.0.2.2", "192.0.2.3"], name=["notbad.example", "b.shared.example"]
    )
    plain, zeek = tmp_path / "plain.txt", tmp_path / "intel.dat"
    plain.write_text(
        "indicator\n203.0.113[.]9\n2001:db8:bad::/48\nhxxp://BAD.example/x # a note\n"
        "evil.shared.example"
    )
    zeek.write_text(
        "#fields\tindicator\tindicator_type\tmeta.source\n203.0.113.9\tIntel::ADDR\tx\n"
        "2001:db8:bad::/48\tIntel::SUBNET\tx\nbad.example\tIntel::DOMAIN\tx\n"
        "evil.shared.example/a\tIntel::URL\tx\nsomeone@example.com\tIntel::EMAIL\tx\n"
    )
    for path in (plain, zeek):
        assert sorted(kinds(hunt(logs, intel=path))) == [("intel", host) for host in hosts(4)]


def test_suricatas_alerts_are_grouped(hunt, tmp_path):
    def event(second, source, target, signature, severity):
        return {
            "timestamp": f"2026-01-05T10:00:{second:02}.000000+0000",
            "flow_id": second,
            "event_type": "alert",
            "src_ip": source,
            "src_port": 40_000 + second,
            "dest_ip": target,
            "dest_port": 80,
            "proto": "TCP",
            "alert": {"signature": signature, "category": "x", "severity": severity},
        }

    events = [event(n, HOST, PEER, f"Trojan check-in {n % 2}", 1) for n in range(10)]
    events += [
        event(20 + n, f"198.51.100.{n}", "10.0.0.4", "Exploit attempt", 1) for n in range(20)
    ]
    events += [event(50, "10.0.1.6", "192.0.2.1", "Odd header", 3)]
    (tmp_path / "eve.json").write_text("".join(json.dumps(each) + "\n" for each in events))
    (alert,) = hunt(tmp_path / "eve.json")
    assert (alert["kind"], alert["host"], alert["evidence"]["matches"]) == ("signature", HOST, 10)
    assert "Trojan check-in 0" in alert["reasons"][0]
    assert len(hunt(tmp_path / "eve.json", min_severity="low")) == 3


def test_the_allow_list_takes_domains_and_addresses(office, hunt, tmp_path):
    (tmp_path / "allow").write_text(
        "*.Metrics-Sync.example\nfrom 10.0.1.31 to relay-zone.example\n"
        "to 203.0.113.40\nsync.example"
    )
    left = [alert["kind"] for alert in hunt(office, allow=tmp_path / "allow")]
    assert sorted(left) == ["lateral", "scan"]


def test_a_public_network_is_inferred_or_given(logs, hunt):
    browse(logs, "192.0.2.5")
    for number in range(8):
        logs.connect(number, f"198.18.{number}.1", "192.0.2.5", 23, state="REJ")
    logs.connect(timer(logs.random, 60), "192.0.2.5", PEER)
    inferred = by_host(hunt(logs))["192.0.2.5"]
    assert inferred["evidence"]["direction"] == "outbound"
    assert (
        by_host(hunt(logs, local="203.0.113.0/24"))["192.0.2.5"]["evidence"]["direction"]
        == "inbound"
    )
    assert "scan" in [alert["kind"] for alert in hunt(logs, min_severity="low")]


def test_a_bots_channel_is_not_lost_in_its_scan(logs, hunt):
    targets = [f"198.18.{number // 250}.{number % 250}" for number in range(2_000)]
    logs.connect(logs.random.uniform(0, DAY, 2_000), HOST, targets, 37_215, state="S0")
    logs.connect(timer(logs.random, 60), HOST, PEER, 50_023, state="S0")
    alerts = {alert["kind"]: alert for alert in hunt(logs)}
    assert alerts.keys() == {"beacon", "scan"}
    assert alerts["beacon"]["peers"] == [PEER]


def test_one_timers_servers_are_one_alert_and_other_timers_are_not(logs, hunt):
    beats = timer(logs.random, 120, 0.3)
    for turn, name in enumerate(["one.example", "two.example"]):
        logs.connect(beats[turn::2], HOST, f"192.0.2.{turn}", name=name)
    for period in (60, 600, 1_800):
        logs.connect(timer(logs.random, period), "10.0.1.6", f"198.18.0.{period // 60}", 8_080)
    assert sorted(len(alert["peers"]) for alert in hunt(logs)) == [1, 1, 1, 2]


def test_a_forged_host_header_shows_without_the_hosts_own_look_ups(logs, hunt):
    logs.connect(10, "10.0.1.6", "192.0.2.1", name="www.wikipedia.org")
    logs.connect(
        timer(logs.random, 60, 0.2), HOST, PEER, 80, name="www.wikipedia.org", resolved=False
    )
    assert kinds(hunt(logs)) == [("beacon", HOST)]


def test_a_short_remote_session_on_an_odd_port_adds_up(logs, hunt):
    logs.connect(0, HOST, PEER, 1_604, seconds=2_400, sent=3e6, received=20_000)
    logs.connect(0, "10.0.1.6", "192.0.2.1", seconds=2_400, sent=3e6, received=20_000)
    assert kinds(hunt(logs)) == [("upload", HOST)]


def test_intel_lists_as_people_write_them(logs, hunt, tmp_path):
    logs.connect(np.arange(30), HOST, hosts(30, "192.0.2"))
    logs.connect(40, "10.0.1.6", PEER, name="gate.bad.example")
    logs.connect(50, "10.0.1.7", "198.51.100.7")
    logs.connect(
        [60, 70], "10.0.1.8", ["198.51.100.8", "198.51.100.9"], name=["github.com", "feed.example"]
    )
    (tmp_path / "intel.csv").write_text(
        "first_seen,indicator,source\n2026-01-02,192.0.2.0/24,by feed.example\n"
        "bad.example/gate.php\n198.18.0.1, 198.51.100.7:443\nhttps://github.com/x/y\nme@feed.example\n"
    )
    alerts = hunt(logs, intel=tmp_path / "intel.csv")
    assert sorted(kinds(alerts)) == [("intel", f"10.0.1.{number}") for number in (5, 6, 7)]
    assert len(by_host(alerts)[HOST]["peers"]) == 30


def test_a_session_that_began_before_the_name_logs_is_not_called_nameless(logs, hunt):
    for host in hosts(2):
        browse(logs, host)
    logs.connect([-5 * HOUR, 3 * HOUR], hosts(2), [PEER, "203.0.113.10"], seconds=20 * HOUR)
    assert kinds(hunt(logs)) == [("long-connection", hosts(2)[1])]

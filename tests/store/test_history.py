"""What the days before add to a hunt."""

import gzip

import numpy as np

import flowsieve as fs
from benchmarks import offices
from benchmarks.bench_store import varied_day
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import timer
from tests.store_site import DAY, HOUR, INTRUDED, SERVER, beacon, hunt, quiet_day


def test_beacons_too_slow_for_a_day(tmp_path):
    found = []
    for day in range(3):
        logs = beacon(quiet_day(day), every=6 * HOUR)
        beacon(logs, "10.0.0.6", "203.0.113.6", every=8 * HOUR, name="slow.example")
        logs.connect(logs.random.uniform(0, DAY, 4), "10.0.0.7", "203.0.113.7")
        folder = logs.write(tmp_path / f"logs/{day}")
        found.append({alert["host"] for alert in hunt(folder, tmp_path / "store")})
    assert found == [set(), {INTRUDED}, {INTRUDED, "10.0.0.6"}]
    assert hunt(folder, None) == []


def test_an_irregular_past_does_not_hide_todays_rhythm(tmp_path):
    for day in range(6):
        logs = quiet_day(day)
        logs.connect(logs.random.uniform(0, DAY, 4), INTRUDED, SERVER)
        logs.write(tmp_path / f"logs/{day}")
    beacon(quiet_day(6), every=2 * HOUR).write(tmp_path / "logs/6")
    assert [alert["host"] for alert in hunt(tmp_path / "logs", tmp_path / "store")] == [INTRUDED]


def test_what_was_new_yesterday_is_still_raised(tmp_path):
    quiet_day().write(tmp_path / "logs/0")
    for day in (1, 2):
        beacon(quiet_day(day)).write(tmp_path / f"logs/{day}")
        (alert,) = hunt(tmp_path / "logs", tmp_path / "store")
        assert alert["evidence"]["terms"]["new_here"] > 0


def test_a_simulated_week_of_the_office(data, tmp_path):
    """Its harmless hosts, on days that differ, with one intruder from the start."""
    logs, incidents = offices.read_office(data)
    harmless = offices.without_hosts(offices.without_incidents(logs, incidents), offices.BOTS)
    desks = sorted(set(harmless["ssl"]["id.orig_h"]))
    store, false_counts, intruder_ids = tmp_path / "store", [], []
    slow = [(jitter, name) for jitter in (0, 0.2, 0.5) for name in (None, "sync{}.example")]
    for day in range(7):
        today = varied_day(harmless, day)
        planted = SimulatedLogs(today["conn"]["ts"].min() // DAY * DAY, day)
        planted.connect(timer(planted.random, 600, 0.3), desks[0], SERVER)
        for number, (jitter, name) in enumerate(slow if day >= 4 else ()):
            times = timer(planted.random, 2 * HOUR, jitter)
            sent = planted.random.lognormal(np.log(900), 0.6, len(times))
            host, peer = desks[number % len(desks)], f"203.0.113.{number + 10}"
            planted.connect(times, host, peer, name=name and name.format(number), sent=sent)
        folder = offices.write_logs(today, tmp_path / f"logs/{day}")
        planted.write(folder / "planted")
        alerts = hunt(tmp_path / "logs", store)
        true = [alert for alert in alerts if alert["peers"][0].startswith("203.0.113.")]
        intruder_ids += [alert["id"] for alert in true if alert["peers"] == [SERVER]]
        assert sum(len(alert["peers"]) for alert in true) == 1 + len(slow) * (day >= 4)
        false_counts.append(len(alerts) - len(true))
        for alert in alerts:
            if alert not in true:
                fs.mark(store, alert["id"], "harmless")
    assert intruder_ids == intruder_ids[:1] * 7
    assert false_counts[3] <= 1


def test_the_office_takes_under_a_tenth_of_its_logs(data, tmp_path):
    logs = data / "office/logs"
    hunt(logs, tmp_path / "store")
    unpacked = sum(len(gzip.decompress(file.read_bytes())) for file in logs.iterdir())
    assert sum(file.stat().st_size for file in (tmp_path / "store").rglob("*")) < unpacked / 10


def test_a_session_from_the_day_before_keeps_its_name(tmp_path):
    logs = quiet_day()
    logs.connect(20 * HOUR, INTRUDED, SERVER, name="c2.tunnel.example", seconds=20 * HOUR)
    logs.connect(20 * HOUR, "10.0.0.6", "192.0.2.1", name="www.wikipedia.org", seconds=20 * HOUR)
    logs.write(tmp_path / "logs/0")
    quiet_day(1).write(tmp_path / "logs/1")
    (alert,) = hunt(tmp_path / "logs", tmp_path / "store")
    assert (alert["host"], alert["domains"]) == (INTRUDED, ["tunnel.example"])

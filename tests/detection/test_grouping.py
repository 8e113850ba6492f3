import json
import math
import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowsieve as fs
from flowsieve.alerting import grouping, noise, tally
from flowsieve.alerting.flagged import Flagged
from flowsieve.alerting.grouping import CROWD, QUIET, Grouping
from flowsieve.alerting.monitor import Monitor
from flowsieve.alerting.updates import GroupStream
from flowsieve.features.windows.stream import WindowStream
from flowsieve.views.alerts import status, summary

pytestmark = pytest.mark.filterwarnings("ignore::flowsieve.InputWarning")


def group(flows, gap=0.01, clock=None):
    """Each flow is (source, target, port), and perhaps its time."""
    times = [flow[3] if len(flow) > 3 else at * gap for at, flow in enumerate(flows)]
    found = Grouping(announce=False)
    records = (
        (at, *map(str, flow[:3]), time, time, 1.0, 0, 0, clock or max(-math.inf, time), 1)
        for at, (flow, time) in enumerate(zip(flows, times, strict=True))
    )
    found.add(records, str)
    alerts = [*found.updates, *found.open]
    assert sum(alert.records for alert in alerts) == len(flows)
    return alerts


def shape(alert):
    return len(alert.sources), len(alert.targets), len(alert.ports)


SCAN = [("a", "v", port) for port in range(10_000)]
SWEEP = [("b", host, 23_000) for host in range(5_000)]
FLOOD = [(f"bot{bot}", "w", 80) for bot in range(5_000)]


@pytest.mark.parametrize(
    ("flows", "expected"),
    [
        (SCAN, (1, 1, 10_000)),
        (SWEEP, (1, 5_000, 1)),
        (FLOOD * 2, (5_000, 1, 1)),
        ([("a", host, port) for host in range(50) for port in range(50)], (1, 50, 50)),
        ([("a", host, port) for port in range(50) for host in range(50)], (1, 50, 50)),
        ([("a", *divmod(at * 227 % 600, 15)) for at in range(600)], (1, 40, 15)),
    ],
)
def test_one_activity_is_one_alert(flows, expected):
    assert [shape(alert) for alert in group(flows)] == [expected]


def test_activities_at_the_same_time_stay_apart():
    flows = [*SCAN, *SWEEP, *FLOOD, *[("b", "c2", 443)] * 50]
    random.Random(0).shuffle(flows)
    expected = {(1, 1, 10_000), (1, 5_000, 1), (5_000, 1, 1), (1, 1, 1)}
    assert sorted(map(shape, group(flows))) == sorted(expected)


def test_a_scan_does_not_swallow_another_host_s_attack_on_its_target():
    assert [alert.records for alert in group([*SCAN, *[("g", "v", 22)] * 30])] == [10_000, 30]


@pytest.mark.parametrize(("gap", "expected"), [(0.01, 1), (100, CROWD)])
def test_wholly_random_traffic_from_or_to_one_host_makes_few_alerts(gap, expected):
    assert len(group([("a", at, at) for at in range(15)], gap)) == expected
    assert len(group([(at, "v", at) for at in range(15)], gap)) == expected


def test_a_scan_stands_out_of_background_noise():
    alerts = group([*((at, "v", 20_000 + at) for at in range(100)), *SCAN])
    assert any(list(alert.sources) == ["a"] and alert.records > 9_900 for alert in alerts)


def test_a_pause_or_a_day_ends_an_alert():
    assert len(group([("a", "v", 1, time) for time in (0, QUIET - 1, 2 * QUIET + 100)])) == 2
    assert len(group([("a", "v", 1)] * 200, gap=600)) == 2


def test_records_without_times_are_grouped_too():
    assert len(group([("a", "v", 1, math.nan)] * 5)) == 1


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_OPEN", 100)
    monkeypatch.setattr(grouping, "MAX_MEMBERS", 1_000)
    assert sum(not alert.is_closed for alert in group([(at, -at, at) for at in range(999)])) <= 100
    (flood,) = group(FLOOD)
    assert 900 < len(flood.sources) <= 1_000
    assert flood.is_capped


def news_of(detector, records, cuts, announce=True):
    """A live run's state is passed through JSON to a new monitor at every cut."""
    monitor, updates = Monitor(detector, announce=announce), []
    for start, stop in pairwise([0, *sorted(cuts), len(records)]):
        updates += monitor.add(records.take(np.arange(start, stop)))
        if announce:
            windows, groups = monitor.scorer.windows.to_state(), monitor.groups.to_state()
            monitor = Monitor(detector, announce=True)
            monitor.scorer.windows = WindowStream.from_state(
                windows, detector.encoding.inputs, detector.family
            )
            monitor.groups = GroupStream.from_state(json.loads(json.dumps(groups)))
    return [
        summary(update.alert) | {"status": status(update), "sent": update.alert.bytes_sent}
        for update in updates + monitor.finish()
    ]


@settings(max_examples=8)
@given(st.lists(st.integers(0, 2_900), min_size=1, max_size=6))
def test_cuts_and_restarts_change_no_alert(site, cuts):
    records = fs.read(site.log)
    assert news_of(site.detector, records, cuts) == news_of(site.detector, records, [])


def test_each_alert_opens_and_then_closes_once(site):
    statuses = {}
    for alert in news_of(site.detector, fs.read(site.log), []):
        statuses.setdefault(alert["id"], []).append(alert["status"])
    assert len(statuses) > 3
    assert all(seen == ["open"] * (len(seen) - 1) + ["closed"] for seen in statuses.values())
    assert min(map(len, statuses.values())) == 2


def test_alerts_hold_every_flagged_record_and_show_the_worst(site):
    records = fs.read(site.log)
    verdicts, alerts = site.detector.detect(records), fs.alerts(site.detector, records)
    assert alerts["records"].sum() == (verdicts["verdict"] == "attack").sum() > len(alerts)
    assert alerts["score"].is_sorted(descending=True)
    assert alerts["score"][0] == verdicts["score"].max()
    worst = verdicts[alerts["row"] - 1]
    assert worst.select("score", "reasons").equals(alerts.select("score", "reasons"))


def huge_uploads(site, seconds, **columns):
    table = site.table.head(len(seconds)).with_columns(
        pl.Series("ts", seconds, pl.Float64) + 1e9,
        pl.lit("10.0.1.1").alias("id.orig_h"),
        pl.lit("192.0.2.1").alias("id.resp_h"),
        pl.lit(4444).alias("id.resp_p"),
        proto=pl.lit("tcp"),
        duration=1.0,
        orig_ip_bytes=10**12,
    )
    return fs.read(table.with_columns(pl.Series(name, values) for name, values in columns.items()))


@pytest.mark.parametrize("cuts", [[], [3, 5]])
def test_what_joins_an_open_alert_is_announced_once_it_is_something_new(site, cuts):
    ports = {"id.resp_p": [4444] * 5 + [22] * 3}
    news = news_of(site.detector, huge_uploads(site, range(0, 4800, 600), **ports), cuts)
    assert len({alert["id"] for alert in news}) == 1
    assert [(alert["status"], alert["records"], alert["port_count"]) for alert in news] == [
        ("open", 1, 1),
        ("open", 6, 2),
        ("closed", 8, 2),
    ]


def test_a_quick_scan_is_announced_just_once(site):
    records = huge_uploads(site, np.arange(500) / 100, **{"id.resp_p": range(500)})
    assert [alert["records"] for alert in news_of(site.detector, records, [])] == [1, 500]


def test_a_wild_duration_does_not_keep_an_alert_open(site):
    records = huge_uploads(site, [0, 1, 9000, 9001], duration=[1.0, 2.0**32, 1.0, 1.0])
    assert fs.alerts(site.detector, records)["records"].to_list() == [2, 2]


def test_a_day_logged_in_no_order_of_time_makes_few_alerts():
    draw = random.Random(0)
    flows = [(f"bot{at}", "v", at, draw.uniform(0, 80_000)) for at in range(3_000)]
    assert len(group(flows, clock=80_000)) <= 2 * CROWD


@pytest.mark.parametrize("cuts", [[], [3, 60, 104, 150]])
@pytest.mark.parametrize("wild", [2, 90])
def test_alerts_close_again_once_a_wrong_clock_is_put_right(site, cuts, wild):
    seconds = [*range(10), *[1e9] * wild, *range(10, 200), *range(9_000, 9_020)]
    news = news_of(site.detector, huge_uploads(site, seconds), cuts)
    closed = [alert["records"] for alert in news if alert["status"] == "closed"]
    assert sum(closed) == len(seconds)
    assert (news[-1]["records"], news[-2]["status"], news[-2]["records"]) == (
        20,
        "closed",
        closed[-2],
    )
    assert len(closed) <= 4


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            *(st.integers(0, 7),) * 3,
            st.sampled_from([1, 1, 30, 90]),
            st.sampled_from([0.1, 20, 900]),
        ),
        min_size=5,
        max_size=25,
    )
)
def test_a_finished_file_gives_the_alerts_that_a_live_run_closes(site, bursts):
    """Only for a finished file are repeats grouped in bulk."""
    noise = [(source, 0, source, 1, 0.1) for source in range(8)]
    flows = [burst for burst in noise + bursts for _ in range(burst[3])]
    columns = {
        "id.orig_h": [f"10.9.0.{flow[0]}" for flow in flows],
        "id.resp_h": [f"192.0.2.{flow[1] % 2}" for flow in flows],
        "id.resp_p": [4000 + flow[2] for flow in flows],
    }
    records = huge_uploads(site, np.cumsum([flow[4] for flow in flows]), **columns)
    closed = [alert for alert in news_of(site.detector, records, []) if alert["status"] == "closed"]
    assert news_of(site.detector, records, [len(flows) // 2], announce=False) == closed


def knocking(seed, size=3_000):
    """Noise at one address, with scanners, other targets, pauses, and times that are off."""
    random = np.random.default_rng(seed)

    def some(*shares):
        return random.random(size) < random.choice(shares)

    regulars = random.integers(random.choice([3, 12, 40]), size=size)
    sources = np.where(some(0.05, 0.2, 0.4), regulars, random.integers(1_000, size=size))
    targets = np.where(some(0, 0.01, 0.1), random.integers(3, size=size), 0) + 1_000
    ports = np.where(some(0, 0.5), sources % 7, random.integers(300, size=size)) + 1_003
    gaps = random.exponential(random.choice([0.1, 10, 100]), size) + some(0, 0.002) * QUIET
    clock = gaps.cumsum() - some(0, 0.002) * QUIET / 2
    ends = np.where(some(0, 0.001), np.nan, clock - some(0, 0.01) * 1.2 * QUIET)
    starts = ends - some(0.1) * random.exponential(QUIET, size)
    scores, sent, received = random.integers(200, size=(3, size)).astype(float)
    numbers = starts, ends, scores, sent, received, clock, 1 + 30 * some(0, 0.005)
    names = np.array([str(number) for number in range(1_303)], object)
    return Flagged(np.arange(size), sources, targets, ports, *numbers, names)


@pytest.mark.parametrize("limit", [None, ("MAX_OPEN", 12), ("MAX_MEMBERS", 1_000)])
def test_noise_in_bulk_gives_the_alerts_of_one_record_at_a_time(monkeypatch, limit):
    for name, value in (("FEWEST_HELD", 5), ("FIRST_STEP", 2), ("LAST_STEP", 256)):
        monkeypatch.setattr(noise, name, value)
    if limit:
        monkeypatch.setattr(grouping, *limit)
    taken_singly, add = [], Grouping.add

    def counting(self, records, name):
        add(self, (taken_singly.append(record) or record for record in records), name)

    for flagged in map(knocking, range(SEEDS := 25)):
        singly, in_bulk = Grouping(announce=False), Grouping(announce=False)
        singly.add(flagged.records(), str)
        with monkeypatch.context() as patch:
            patch.setattr(Grouping, "add", counting)
            noise.add_in_bulk(in_bulk, flagged, str)
        assert repr((in_bulk.updates, in_bulk.open)) == repr((singly.updates, singly.open))
    assert len(taken_singly) < 0.85 * SEEDS * len(flagged.rows)


def test_a_brief_run_keeps_the_same_worst_alerts(site, monkeypatch):
    monkeypatch.setattr(tally, "MAX_KEPT", 3)
    records, tallies = fs.read(site.log), []
    for brief in (False, True):
        monitor = Monitor(site.detector, brief=brief)
        for rows in np.array_split(np.arange(len(records)), 5):
            monitor.add(records.take(rows))
        monitor.finish()
        tallies.append((monitor.tally.worst, monitor.tally.alert_count))
    assert tallies[0] == tallies[1]
    assert len(tallies[0][0]) == 3 < tallies[0][1]


def test_an_alert_has_its_host_peers_ports_and_bytes(site):
    columns = {"id.resp_p": [22, 80, 80], "orig_bytes": [1, 20, 300], "resp_bytes": [0, 5, None]}
    monitor = Monitor(site.detector)
    ((alert, is_closed),) = monitor.add(huge_uploads(site, range(3), **columns)) + monitor.finish()
    assert (alert.kind, alert.host, alert.peers) == ("unusual", "10.0.1.1", ("192.0.2.1",))
    assert (alert.ports, alert.bytes_sent, alert.bytes_received) == ((80, 22), 321, 5)
    assert (alert.start, alert.end, is_closed) == (1e9, 1e9 + 3, True)


def test_no_flagged_record_gives_an_empty_frame_with_the_same_columns(site):
    some = fs.alerts(site.detector, site.log)
    none = fs.alerts(replace(site.detector, threshold=math.inf), site.log)
    assert (none.height, none.schema) == (0, some.schema)


def test_an_icmp_code_is_never_called_a_port(site):
    columns = {"proto": ["icmp", "icmp", "tcp", "tcp"], "id.resp_p": [3, 13, 22, 80]}
    (alert,) = fs.alerts(site.detector, huge_uploads(site, range(4), **columns)).to_dicts()
    assert alert["activity"] == "10.0.1.1 → 192.0.2.1 on 2 ports and icmp"
    assert alert["ports"] == ["icmp", "22/tcp", "80/tcp"]

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsieve.features.windows import compaction
from flowsieve.features.windows.clock import Clock
from flowsieve.features.windows.defaults import WINDOWS
from flowsieve.features.windows.definition import Span, Statistic, Window
from flowsieve.features.windows.engine import Engine
from flowsieve.features.windows.layouts import LAYOUTS
from flowsieve.features.windows.stream import WindowStream, add_windows
from flowsieve.records.connections import OUTCOME_OF_STATE, connection_schema
from flowsieve.records.records import Records, join_batches, make_meta


def connections(ts, file="conn.log", **columns):
    usual = {
        "id.orig_h": "10.0.0.1",
        "id.orig_p": 40000,
        "id.resp_h": "10.0.0.2",
        "id.resp_p": 80,
        "proto": "tcp",
        "service": "http",
        "duration": 0.0,
        "orig_bytes": 10.0,
        "resp_bytes": 20.0,
        "conn_state": "SF",
    }
    table = pl.DataFrame({"ts": np.array(ts, float), **usual, **columns})
    table = table.with_columns(outcome=pl.col("conn_state").replace(OUTCOME_OF_STATE))
    return Records(table, connection_schema("zeek", table), make_meta(len(ts), file=file))


def random_connections(seed, rows=160, pauses=(0, 0.1, 1, 20)):
    """Logged as they end, some late, so that starts are far out of order."""
    random = np.random.default_rng(seed)
    durations = random.choice([0, 0.5, 30, 5000], rows)
    ends = 1e6 + np.cumsum(random.choice(pauses, rows)) - random.choice([0, 0, 0, 5, 30], rows)
    columns = {
        "id.orig_h": ["10.0.0.1", "10.0.0.12", "fe80::1"],
        "id.resp_h": ["10.0.0.1", "192.0.2.7"],
        "id.orig_p": [1024, 1025],
        "id.resp_p": [22, 53],
        "proto": ["tcp", "tcp", "udp"],
        "service": ["ssh", "dns"],
        "conn_state": ["SF", "S0", "REJ", "RSTO", "SH"],
    }
    drawn = {name: random.choice(values, rows) for name, values in columns.items()}
    return connections(ends - durations, duration=durations, **drawn)


def fields_of(row):
    return {
        "source": row["id.orig_h"],
        "target": row["id.resp_h"],
        "port": (row["proto"], row["id.resp_p"]),
        "source_port": row["id.orig_p"],
        "service": row["service"],
        "failed": row["outcome"] in ("unanswered", "refused"),
        "syn_error": row.get("flag") in ("s0", "s1", "s2", "s3", "sh"),
        "rej_error": row.get("flag") in ("rej", "rsto", "rstr", "rstos0"),
        "start": row["ts"],
    }


def naive(window, rows, ends):
    """Looks at every earlier row for every row."""
    clock, span, statistic = np.maximum.accumulate(ends), window.span, window.statistic
    for at, row in enumerate(rows):
        held = [
            other
            for before, other in enumerate(rows[: at + span.current])
            if clock[before] >= clock[at] - span.seconds
            and at - before < span.records
            and all(other[field] == row[field] for field in window.key)
        ][-span.latest :]
        held = [other for other in held if all(other[f] == row[f] for f in statistic.among)]
        values = [other.get(statistic.field) for other in held]
        count, kinds = max(len(held), 1), len(set(values))
        gaps = np.diff(sorted(other["start"] for other in held[-8:]))
        yield {
            "count": len(held),
            "share": sum(map(bool, values)) / count,
            "same": values.count(row.get(statistic.field)) / count,
            "distinct": kinds,
            "variety": kinds / count if kinds > 1 else 0,
            "regularity": max(0, 1 - np.abs(gaps - gaps.mean()).sum() / gaps.sum())
            if len(gaps) >= 4 and gaps.sum()
            else 0,
        }[statistic.kind]


def in_batches(records, cuts, family="conn", through_state=False):
    stream, parts = WindowStream(family=family), []
    for start, stop in pairwise([0, *sorted(cuts), len(records)]):
        parts.append(stream(records.take(np.arange(start, stop))))
        if through_state:
            stream = WindowStream.from_state(stream.to_state(), family=family)
    return join_batches(parts).table


CUTS = st.lists(st.integers(0, 160), max_size=5)


@pytest.mark.parametrize("family", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_windows_equal_the_naive_version(family, seed):
    records = random_connections(seed, rows=400 if seed == 0 else 120)
    table = in_batches(records, np.random.default_rng(seed).integers(120, size=4), family)
    rows = [fields_of(row) for row in table.iter_rows(named=True)]
    ends = (records.table["ts"] + records.table["duration"]).to_numpy()
    for window in LAYOUTS[family].windows:
        tolerance = 1e-6 if family == "conn" else 0.00501
        expected = list(naive(window, rows, ends))
        assert table[window.name].to_list() == pytest.approx(expected, abs=tolerance), window.name


@given(st.integers(0, 1000), CUTS, st.booleans())
def test_cuts_and_saved_state_change_nothing(seed, cuts, through_state):
    records = random_connections(seed, pauses=(0, 0, 1, 1, 100, 5000, -4000))
    assert in_batches(records, cuts, through_state=through_state).equals(add_windows(records).table)


def small_windows(span):
    statistics = [
        Statistic("count"),
        Statistic("distinct", "b"),
        Statistic("share", "flag"),
        Statistic("regularity"),
    ]
    return [Window(statistic.kind, ("a",), span, statistic) for statistic in statistics]


def drawn_fields(random, rows, a=2, b=9):
    return {name: random.integers(n, size=rows) for name, n in {"a": a, "b": b, "flag": 2}.items()}


def pushed(windows, fields, ends, cuts=(), capacity=128):
    """Through an engine that is saved and loaded at each cut."""
    engine, parts = Engine(windows, capacity=capacity), []
    for start, stop in pairwise([0, *cuts, len(ends)]):
        state, engine = engine.to_state(), Engine(windows, capacity=capacity)
        engine.load(state)
        part = {name: values[start:stop] for name, values in fields.items()}
        parts.append(pl.DataFrame(engine.push(part, ends[start:stop], ends[start:stop])))
    return pl.concat(parts), engine


@pytest.mark.parametrize(
    "windows",
    [
        small_windows(Span(50)),
        small_windows(Span(500)),
        small_windows(Span(50, records=20)),
        [Window("b", ("b",), Span(math.inf, current=False, latest=30), Statistic("same", "a"))],
    ],
)
def test_a_full_history_is_trimmed_or_grown_without_changing_a_value(windows):
    random = np.random.default_rng(0)
    ends, fields = np.cumsum(random.choice([0.1, 1, 9], 500)), drawn_fields(random, 500)
    found, _ = pushed(windows, fields, ends, [150, 333])
    rows = pl.DataFrame({**fields, "start": ends}).to_dicts()
    for window in windows:
        expected = list(naive(window, rows, ends))
        assert found[window.name].to_list() == pytest.approx(expected, abs=1e-6)


def exact_counts(keys, ends, seconds):
    found = np.empty(len(ends))
    for key in np.unique(keys):
        times = ends[rows := np.flatnonzero(keys == key)]
        found[rows] = np.arange(1, len(rows) + 1) - np.searchsorted(times, times - seconds)
    return found


def test_compaction_bounds_each_channel_and_blurs_only_the_far_edge(monkeypatch):
    random, windows = np.random.default_rng(0), small_windows(Span(600))
    ends, fields = np.cumsum(random.exponential(0.02, 150_000)), drawn_fields(random, 150_000)
    fields["a"][::3000] = 7  # A quiet key among the busy ones.
    exact, _ = pushed(windows, fields, ends, capacity=1 << 18)
    assert (exact["count"].to_numpy() == exact_counts(fields["a"], ends, 600)).all()

    monkeypatch.setattr(compaction, "LEVELS", [compaction.Level(0, 16, 100)])
    found, engine = pushed(windows, fields, ends, capacity=4096)
    assert len(engine.to_state()["stamps"]) < 8192  # Of 30,000 records in the span.
    assert found["distinct", "regularity"].equals(exact["distinct", "regularity"])
    assert found[::3000].equals(exact[::3000])
    assert found["count"].to_numpy() == pytest.approx(exact["count"].to_numpy(), rel=0.01)
    assert found["share"].to_numpy() == pytest.approx(exact["share"].to_numpy(), abs=0.01)
    assert pushed(windows, fields, ends, [7_001, 90_000], capacity=4096)[0].equals(found)


def test_past_the_limit_old_one_off_channels_go_first(monkeypatch):
    monkeypatch.setattr(compaction, "MAX_ROWS", 2_000)
    windows = [Window(f"{s}", ("a",), Span(s), Statistic("count")) for s in (600, 3600)]
    ends, keys = np.arange(0, 5000, 0.5), np.arange(10_000)
    keys[::120] = 0
    found, engine = pushed(windows, {"a": keys}, ends)
    assert (found["3600"].to_numpy() == exact_counts(keys, ends, 3600)).all()
    assert engine.forgotten > 0
    assert len(engine.to_state()["stamps"]) <= 4_200


def test_an_hour_is_an_hour_at_2000_connections_a_second():
    windows = [window for window in WINDOWS if window.name == "channel_count_1h"]
    ends = np.arange(1_300_000) / 2000
    sources = np.random.default_rng(0).integers(1, 5000, len(ends))
    sources[::120_000] = 0
    fields = {"source": sources, "target": sources, "port": sources}
    found = Engine(windows).push(fields, ends, ends)["channel_count_1h"]
    assert found[::120_000].tolist() == list(range(1, 12))


def counts(records, name="pair_count_10m"):
    return add_windows(records, [name]).table[name].to_list()


@pytest.mark.parametrize("shift", [3e9, 86_400, 7_200, 1_800, 900, -1e6])
@pytest.mark.parametrize(
    "wild", [[0], [9], [0, 1, 2], [900], range(900, 905), range(900, 950), range(500, 1500, 99)]
)
def test_wild_timestamps_change_no_other_record(shift, wild):
    times, hosts = 1e6 + np.arange(1500.0) * 5, np.array(["a", "b", "c"] * 500)
    hosts[wild] = "w"
    clean = add_windows(connections(times, **{"id.orig_h": hosts})).table
    times[wild] += shift
    found = add_windows(connections(times, **{"id.orig_h": hosts})).table
    names = [window.name for window in WINDOWS if "source" in window.key]
    assert found.filter(hosts != "w")[names].equals(clean.filter(hosts != "w")[names])


def test_the_settled_time_ignores_a_few_wild_records_and_follows_a_true_pause():
    times = np.r_[np.arange(20.0), [9e3] * 5, np.arange(20.0, 40), 9e3 + np.arange(20)]
    settled = Clock().advance(times).settled
    assert settled[19:45].tolist() == [19] * 6 + sorted(settled[25:45])
    assert (settled[44], settled[-1]) == (39, 9019)


def test_a_file_from_an_earlier_hour_starts_afresh():
    earlier = connections(1e6 - 3000 + np.arange(20.0), file="b")
    assert counts(join_batches([connections(1e6 + np.arange(99.0)), earlier]))[-1] == 13


def test_sparse_traffic_sees_only_its_own_span():
    assert counts(connections([0, 500, 1000, 9000, 20_000, 20_001])) == [1, 2, 2, 1, 1, 2]


def test_a_clock_stuck_in_the_future_recovers():
    times = [4e9, 4e9, *np.arange(150.0) * 300]
    assert counts(connections(times))[-1] == 3


def test_rotated_files_share_history_and_unrelated_ones_do_not():
    first = connections([1e6, 1e6 + 1, 1e6 + 2], file="a")
    for start, expected in ((1e6 + 3, 4), (1e6 + 1.5, 4), (1e6, 1), (5e5, 1), (2e6, 1)):
        assert counts(join_batches([first, connections([start], file="b")]))[-1] == expected


def test_a_beacon_is_regular_and_random_traffic_is_not():
    random = np.random.default_rng(0)
    beacon = connections(np.arange(50) * 60 + random.uniform(-2, 2, 50))
    noise = connections(np.cumsum(random.exponential(60, 50)))
    assert min(counts(beacon, "channel_regularity_1h")[5:]) > 0.9
    assert np.median(counts(noise, "channel_regularity_1h")) < 0.5


def test_only_wanted_columns_are_added_and_only_once():
    records = connections([0, 1])
    windowed = add_windows(records, ["duration", "pair_count_10m"])
    assert windowed.table.columns == [*records.table.columns, "pair_count_10m"]
    whole = add_windows(records)
    assert add_windows(whole).table.equals(whole.table)
    assert [column.name for column in whole.schema.features][-len(WINDOWS) :] == [
        window.name for window in WINDOWS
    ]


def test_kdd_basics_follow_the_data_set():
    columns = {
        "proto": ["tcp", "udp", "icmp", "icmp", "tcp"],
        "id.orig_p": [1, 1, 8, 3, 1],
        "id.resp_p": [23, 53, 0, 3, 50000],
        "conn_state": ["S0", "S0", "OTH", "OTH", "REJ"],
    }
    table = WindowStream(family="kdd")(connections(range(5), duration=1.7, **columns)).table
    assert table["service"].to_list() == ["telnet", "domain_u", "eco_i", "urp_i", "private"]
    assert table["flag"].to_list() == ["s0", "sf", "sf", "sf", "rej"]
    assert table["duration"].to_list() == [1] * 5


def test_kdd_counts_stop_where_the_data_set_does():
    table = WindowStream(family="kdd")(connections([0] * 600)).table
    assert (table["count"].max(), table["dst_host_count"].max()) == (511, 255)


def test_columns_that_a_sensor_cannot_supply_are_left_out():
    records = connections([0, 1])
    table = records.table.drop("orig_bytes", "service")
    bare = Records(table, connection_schema("argus", table), records.meta)
    columns = set(WindowStream(family="kyoto")(bare).table.columns)
    assert {"count", "dst_bytes"} <= columns
    assert not {"src_bytes", "service", "same_srv_rate"} & columns


@pytest.mark.parametrize(
    "damage",
    [
        {"stamps": np.array([2, 1, 0.0])},
        {"stamps": np.array([0, np.nan, 2])},
        {"starts": np.zeros(2)},
        {"totals": np.zeros((2, 3))},
        {"room": np.array(1 << 60)},
        {"room": np.array(-1)},
        {"clock_recent": np.zeros(3)},
        {"windows": np.array(["other"])},
    ],
)
def test_a_damaged_state_is_refused(damage):
    stream = WindowStream()
    stream(connections([0, 1, 2]))
    with pytest.raises((LookupError, TypeError, ValueError)):
        WindowStream.from_state(stream.to_state() | damage)


@pytest.mark.parametrize("family", LAYOUTS)
def test_the_arrays_of_a_format_1_state_carry_on(family):
    """The file holds what the first release saved after these first 100 records."""
    records = random_connections(5)
    with np.load(Path(__file__).with_name("format-1.npz")) as stored:
        arrays = {name.split(".")[1]: stored[name] for name in stored if name.startswith(family)}
    found = WindowStream.from_state(arrays, family=family)(records.take(np.arange(100, 160))).table
    expected = WindowStream(family=family)(records).table[100:]
    assert found.equals(expected)

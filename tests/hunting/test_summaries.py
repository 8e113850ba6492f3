"""Summaries against naive versions, and their promise that cuts and order change nothing."""

import gzip
import ipaddress

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from publicsuffixlist import PublicSuffixList

from flowsieve.hunting import site, size_limits, spool
from flowsieve.hunting.domains import registered_domains
from flowsieve.hunting.popularity import popular_domains
from flowsieve.hunting.rhythm import BANDS
from flowsieve.hunting.summarising import summarise
from flowsieve.hunting.summary import TABLES, merge
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_traffic
from flowsieve.readers.traffic_batches import join_traffic
from flowsieve.readers.traffic_files import traffic_files
from flowsieve.records.addresses import address_numbers, within
from flowsieve.records.errors import InputError
from flowsieve.records.traffic import Traffic
from flowsieve.studies.simulate import write_zeek_log
from flowsieve.studies.simulated_office import simulate_office, timer


@pytest.fixture(scope="module")
def traffic(office):
    files = traffic_files(office, ReadOptions())
    return join_traffic([batch for file in files for batch in read_traffic(file, ReadOptions())])


def without_places(alerts):
    for alert in alerts:
        for sample in alert["evidence"]["samples"]:
            del sample["file"], sample["row"]
    return alerts


def test_channels_hold_the_sums_of_their_connections(traffic):
    expected = {}
    for row in traffic.connections.iter_rows(named=True):
        key = int(row["ts"] // 3600), row["id.orig_h"], row["id.resp_h"], row["id.resp_p"]
        count, sent, failed = expected.get(key, (0, 0, 0))
        is_failed = row["outcome"] in ("unanswered", "refused")
        expected[key] = count + 1, sent + row["orig_bytes"], failed + is_failed
    channels = summarise(traffic)["channels"]
    columns = channels.select("hour", "host", "peer", "port", "connections", "sent", "failed")
    assert {row[:4]: row[4:] for row in columns.iter_rows()} == expected


@pytest.mark.parametrize("seed", range(2))
def test_the_merge_of_parts_in_any_order_is_the_summary_of_the_whole(traffic, seed):
    def parts(frame):
        return frame.sample(fraction=1, shuffle=True, seed=seed).iter_slices(len(frame) // 3 + 1)

    pieces = [summarise(Traffic(connections=part)) for part in parts(traffic.connections)]
    pieces += [summarise(Traffic(events=part)) for part in parts(traffic.events)]
    merged, whole = merge([merge(pieces[::2]), merge(pieces[1::2])]), merge([summarise(traffic)])
    assert whole["lookups"]["requests"].max() > TABLES["lookups"].smallest["beats"]
    for name, table in TABLES.items():
        # Two records of one millisecond tie for the sample.
        ours, theirs = (
            table.tidy(each[name]).drop("uid", "row", strict=False) for each in (merged, whole)
        )
        keys = ["hour", *table.keys]
        assert_frame_equal(ours.sort(keys), theirs.sort(keys))


def test_alerts_do_not_depend_on_cuts_order_or_encoding(office, hunt, tmp_path):
    folder = tmp_path / "mixed"
    folder.mkdir()
    for name, table in simulate_office().tables().items():
        first, second, third = table.sample(fraction=1, shuffle=True, seed=1).iter_slices(
            len(table) // 3 + 1
        )
        write_zeek_log(first, folder / f"{name}.a.log", name)
        second.write_ndjson(folder / f"{name}.b.log")
        (folder / f"{name}.c.log.gz").write_bytes(gzip.compress(third.write_ndjson().encode()))
    expected = without_places(hunt(office, min_severity="low"))
    assert len(expected) > 5
    assert without_places(hunt(folder, min_severity="low")) == expected


def test_a_hunt_that_spills_to_disk_gives_the_same_alerts(office, hunt, monkeypatch):
    expected = hunt(office, min_severity="low")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1_000)
    monkeypatch.setattr(spool, "PARTITION_BYTES", 300_000)
    monkeypatch.setattr(site, "PARTS_BETWEEN_REDUCTIONS", 1)
    assert hunt(office, min_severity="low") == expected


def test_what_two_sensors_logged_counts_once(logs, hunt, tmp_path):
    times = timer(logs.random, 120)
    logs.connect(times, "10.0.1.5", "203.0.113.9", sent=500)
    table = logs.tables()["conn"]
    write_zeek_log(table, tmp_path / "conn.a.log")
    write_zeek_log(
        table.with_columns(pl.col("ts") + 0.2, pl.col("uid") + "b"), tmp_path / "conn.b.log"
    )
    (alert,) = hunt([tmp_path / "conn.a.log", tmp_path / "conn.b.log"])
    assert (alert["connections"], alert["bytes_sent"]) == (len(times), 500 * len(times))


def test_a_connection_reported_open_each_hour_counts_once(logs, hunt, tmp_path):
    logs.connect(0, "10.0.1.5", "203.0.113.9", 7_777, seconds=20 * 3_600, sent=2_000, state="S1")
    row = logs.tables()["conn"].filter(pl.col("id.resp_p") == 7_777)
    reports = [row.with_columns(duration=3_600.0 * n, orig_bytes=100 * n) for n in range(1, 20)]
    write_zeek_log(pl.concat(reports), tmp_path / "open_conn.log", "open_conn")
    (still_open,) = hunt(tmp_path / "open_conn.log")
    assert (still_open["connections"], still_open["bytes_sent"]) == (1, 1_900)
    assert still_open["evidence"]["still_open"]
    (closed,) = hunt([tmp_path / "open_conn.log", logs.write(tmp_path / "closed")])
    assert (closed["connections"], closed["bytes_sent"]) == (1, 2_000)
    assert not closed["evidence"]["still_open"]


def test_many_names_under_long_rules_have_the_librarys_domains():
    endings = ("evil.co.uk", "a.b.ck", "www.ck", "s3.eu-west-1.amazonaws.com", "x.city.kobe.jp")
    names = [f"n{number}.t.{ending}" for number in range(1_200) for ending in endings]
    library = PublicSuffixList()
    assert registered_domains(pl.Series(names)).to_list() == list(map(library.privatesuffix, names))


def test_registered_domains_are_the_librarys():
    odd = ["a.b.co.uk", "x.y.z.ck", "www.ck", "a.city.kobe.jp", "b.c.d.kobe.jp", "u.github.io"]
    odd += ["a.s3.amazonaws.com", "t.example.attack", "a.xn--55qx5d.cn", "a.b.xn--55qx5d.cn"]
    names = pl.Series([*odd, *("www." + popular_domains()[::7])])
    library = PublicSuffixList()
    assert registered_domains(names).to_list() == [
        library.privatesuffix(name) or name for name in names
    ]
    assert registered_domains(pl.Series(["10.0.0.1", "localhost", "::ffff:1.2.3.4"])).count() == 0


@given(st.lists(st.ip_addresses(), min_size=1), st.data())
def test_networks_hold_what_the_standard_library_says(addresses, data):
    addresses = [each for each in addresses if not getattr(each, "ipv4_mapped", None)] or [
        ipaddress.ip_address(1)
    ]
    networks = [
        ipaddress.ip_network(
            (each, data.draw(st.integers(81 if each.version == 6 else 0, each.max_prefixlen))),
            strict=False,
        )
        for each in addresses[::2]
    ]
    numbers = address_numbers(pl.Series([*map(str, addresses), "masked", "1.2.3.999"]))
    expected = [any(address in network for network in networks) for address in addresses]
    assert within(numbers, networks).to_list() == [*expected, False, False]


@pytest.mark.parametrize("band", BANDS)
def test_a_bands_chance_is_the_most_that_random_gaps_reach(band):
    gaps, ratio = np.random.default_rng(0).exponential(size=200_000), 2 ** (band.bins / 4)
    shares = [
        ((gaps >= low) & (gaps < low * ratio)).sum() / (gaps >= low / 4).sum()
        for low in np.geomspace(0.05, 4, 40)
    ]
    assert max(shares) == pytest.approx(band.chance, abs=0.012)


@pytest.mark.parametrize(
    ("limit", "count", "message"),
    [
        ("MAX_HOST_ROWS", 50, "10.0.1.5 has more than the limit of 49 peers"),
        ("MAX_HUNT_NAMES", 54, "limit of 53 different addresses"),
    ],
)
def test_a_hunt_is_refused_just_past_each_limit(logs, hunt, monkeypatch, limit, count, message):
    for number in range(50):
        logs.connect(np.array([60.0]), "10.0.1.5", f"203.0.113.{number}")
    logs.connect(np.array([60.0]), "10.0.1.6", "203.0.113.1")
    monkeypatch.setattr(size_limits, limit, count)
    assert hunt(logs) == []
    monkeypatch.setattr(size_limits, limit, count - 1)
    with pytest.raises(InputError, match=message):
        hunt(logs)

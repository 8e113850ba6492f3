"""Folders under `--state`, and following a folder of several kinds of log."""

import gc
import gzip
import json
import os
import shutil
import weakref
import zipfile

import pytest

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.batches import RecordReader, TrafficReader
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.views.messages import word
from tests import captures

ARGUS = (
    "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"
    "2023/11/14 22:13:20.0,1,udp,10.0.0.1,40000,<->,10.0.0.2,53,CON,3,210,140\n"
)
DNS_HEADER = (
    b"#separator \\x09\n#path\tdns\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p"
    b"\tproto\tquery\tqtype_name\trcode_name\n"
)


def log_of(site, start, stop, step=1):
    return site.header + b"".join(site.lines[start:stop:step])


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


@pytest.fixture
def resume(site, flowsieve, tmp_path):
    def run(*places):
        options = "--format", "jsonl", "--all", "--state", tmp_path / "state"
        done = flowsieve("detect", site.model, *places, *options)
        done.scores = [
            (row.get("uid"), row["score"]) for row in map(json.loads, done.out.splitlines())
        ]
        return done

    return run


def scores(site, flowsieve, *places):
    out = flowsieve("detect", site.model, *places, "--format", "jsonl", "--all").out
    return [(row["uid"], row["score"]) for row in map(json.loads, out.splitlines())]


@pytest.mark.parametrize("as_folder", [True, False])
def test_several_loggers_give_the_whole_log_s_scores(site, flowsieve, resume, logs, as_folder):
    whole, found = dict(scores(site, flowsieve, site.log)), []
    for hour, (start, stop) in enumerate([(0, 1500), (1500, None)]):
        for logger in range(3):
            name = f"conn.0{hour}:00:00-0{hour + 1}:00:00-logger-{logger}.log.gz"
            (logs / name).write_bytes(gzip.compress(log_of(site, start + logger, stop, 3)))
        found += resume(*([logs] if as_folder else sorted(logs.iterdir()))).scores
    assert sorted(uid for uid, _ in found) == sorted(whole)
    assert sum(whole[uid] == score for uid, score in found) > 0.98 * len(whole)


def test_a_shuffled_log_gets_the_scores_that_it_gets_with_no_state(site, flowsieve, resume, logs):
    (log := logs / "conn.log").write_bytes(
        site.header + b"".join(sorted(site.lines, key=lambda line: line[::-1]))
    )
    assert resume(log).scores == scores(site, flowsieve, log)


def test_a_log_that_starts_with_zeros_is_read(site, resume, logs):
    (logs / "conn.1.log").write_bytes(log_of(site, 0, 10))
    (logs / "conn.2.log").write_bytes(bytes(3_000_000) + log_of(site, 10, 30))
    assert (len(resume(logs).scores), resume(logs).scores) == (30, [])


def test_a_log_saved_with_lone_carriage_returns_is_read_once(site, resume, logs):
    (logs / "conn.log").write_bytes(log_of(site, 0, 30).replace(b"\n", b"\r"))
    assert (len(resume(logs).scores), resume(logs).scores) == (30, [])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("conn.2.log", lambda log: log[log.index(b"\n1") + 1 :]),
        ("conn.2.log.gz", lambda log: gzip.compress(log)[:400]),
        ("conn.2.log.gz", lambda log: gzip.compress(log)[:10] + log),
    ],
    ids=["no header", "cut gzip", "garbled gzip"],
)
def test_a_damaged_log_is_named_and_holds_up_no_other(site, resume, logs, name, spoil):
    for number in (1, 3):
        (logs / f"conn.{number}.log").write_bytes(log_of(site, 100 * number, 100 * number + 100))
    (logs / name).write_bytes(spoil(whole := log_of(site, 200, 300)))
    first = resume(logs)
    assert (first.status, name in first.err.splitlines()[-1]) == (2, True)
    assert len(first.scores) >= 200
    (logs / name).write_bytes(gzip.compress(whole) if name.endswith(".gz") else whole)
    second = resume(logs)
    assert second.status == 0
    assert sorted(uid for uid, _ in first.scores + second.scores) == sorted(
        site.table["uid"][100:400]
    )


def test_a_log_in_a_folder_is_followed_through_truncation_and_compression(site, resume, logs):
    (log := logs / "conn.log").write_bytes(log_of(site, 0, 50))
    found = resume(logs).scores
    (logs / "conn.log.1").write_bytes(log_of(site, 0, 80))
    log.write_bytes(b"".join(site.lines[80:120]))
    found += resume(logs).scores
    (logs / "conn.log.2.gz").write_bytes(gzip.compress((logs / "conn.log.1").read_bytes()))
    log.rename(logs / "conn.log.1")
    log.write_bytes(log_of(site, 120, 130))
    last = resume(logs)
    assert sorted(uid for uid, _ in found + last.scores) == sorted(site.table["uid"][:130])
    assert (last.status, "warning" in last.err) == (0, False)


def test_files_that_only_start_alike_are_both_read(site, resume, logs):
    comments = b"# the same long note\n" * 300
    for number in (1, 2):
        lines = b"".join(site.lines[number * 20 : number * 30])
        (logs / f"conn.{number}.log").write_bytes(site.header + comments + lines)
    assert (len(resume(logs).scores), resume(logs).scores) == (30, [])


def test_the_state_and_the_output_may_lie_among_the_logs(site, flowsieve, logs):
    (logs / "conn.log").write_bytes(log_of(site, 0, 50))
    options = "--state", logs / "state", "--format", "csv", "--all", "-o", logs / "out.csv"
    assert [flowsieve("detect", site.model, logs, *options).status for _ in range(2)] == [0, 0]
    assert len((logs / "out.csv").read_text().splitlines()) == 51


@pytest.mark.parametrize("as_folder", [False, True])
def test_rows_that_a_followed_log_s_parser_holds_back_are_not_lost(logs, as_folder):
    (log := logs / "a.binetflow").write_text(ARGUS)
    place, reader = [str(logs if as_folder else log)], RecordReader(ReadOptions())
    first = LiveLogs(place, reader, follow=True)
    assert sum(map(len, first.poll())) == 0
    later = LiveLogs(place, reader, first.positions())
    assert sum(map(len, later.poll())) == sum(map(len, first.flush())) == 1
    assert sum(map(len, LiveLogs(place, reader, later.positions()).poll())) == 0


def test_a_followed_folder_gives_up_the_held_rows_of_a_file_that_has_ended(logs, monkeypatch):
    (logs / "a.binetflow").write_text(ARGUS)
    live = LiveLogs([str(logs)], RecordReader(ReadOptions()), follow=True)
    assert sum(map(len, live.poll())) == 0
    monkeypatch.setattr("flowsieve.readers.live.folder.ENDED_SECONDS", -1)
    assert [sum(map(len, live.poll())) for _ in range(2)] == [1, 0]


def look_ups(start, stop):
    rows = (
        f"{1e9 + at}\tD{at}\t10.0.0.1\t5\t10.0.0.2\t53\tudp\tn{at}.example\tA\tNOERROR\n"
        for at in range(start, stop)
    )
    return "".join(rows).encode()


def test_a_hunt_is_given_each_new_connection_and_name_once(site, logs):
    uids, names, positions = [], [], []

    def poll():
        live = LiveLogs(
            [str(logs)], TrafficReader(ReadOptions()), json.loads(json.dumps(positions))
        )
        for batch in live.poll():
            uids.extend(batch.connections["uid"])
            names.extend(batch.events["name"])
        assert not list(live.poll())
        positions[:] = live.positions()
        live.close()
        return [word(warning) for warning in live.take_warnings()]

    (logs / "conn.log").write_bytes(log_of(site, 0, 10))
    (logs / "dns.log").write_bytes(DNS_HEADER + look_ups(0, 3) + look_ups(3, 4)[:9])
    (logs / "notes.txt").write_text("Nothing to read here.\n")
    assert poll() == []
    (logs / "2026-01-05").mkdir()
    packed = gzip.compress(DNS_HEADER + look_ups(0, 500))
    (archived := logs / "2026-01-05" / "dns.00:00:00-01:00:00.log.gz").write_bytes(packed[:900])
    (logs / "dns.log").unlink()
    assert archived.name in poll()[0]
    archived.write_bytes(packed)
    (logs / "conn.log").write_bytes(log_of(site, 0, 25))
    assert poll() == []
    assert uids == site.table["uid"][:25].to_list()
    assert names == [f"n{at}.example" for at in range(500)]


def test_a_hunt_reads_a_capture_once_under_any_name(logs):
    packets = captures.look_up(0, "a.example")
    (logs / "one.pcap").write_bytes(captures.pcap(packets))
    live = LiveLogs([str(logs)], TrafficReader(ReadOptions()))
    assert [name for batch in live.poll() for name in batch.events["name"]] == ["a.example"]
    shutil.copy(logs / "one.pcap", logs / "two.pcap")
    os.utime(logs / "one.pcap")
    assert not list(live.poll())


def test_following_keeps_no_archive_open_once_it_is_read(site, logs):
    with zipfile.ZipFile(logs / "day.zip", "w") as archive:
        archive.writestr("conn.1.log", log_of(site, 0, 50))
        archive.writestr("conn.2.log", log_of(site, 50, 100))
    reader = RecordReader(ReadOptions())
    live = LiveLogs([str(logs)], reader)
    opened = weakref.WeakSet()

    class Watched(zipfile.ZipFile):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            opened.add(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZipFile", Watched)
        files = list(live.unread())
        assert len(opened) == 1
    assert sum(map(len, reader.in_order(files))) == 100
    del files
    gc.collect()
    assert not opened

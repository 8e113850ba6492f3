import gzip
import json
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.live.batches import RecordReader
from flowsieve.readers.live.logs import LiveLogs
from flowsieve.views.messages import word


def archive_name(hour, logger):
    return f"conn.{hour:02}:00:00-{hour + 1:02}:00:00{logger}.log.gz"


class Sensor:
    """Writes a log and rotates it, while a follower reads it and is now and then restarted."""

    def __init__(self, folder, site):
        self.path, self.site = folder / "current" / "conn.log", site
        self.path.parent.mkdir()
        self.path.write_bytes(site.header)
        self.unwritten = b"".join(site.lines)
        self.rotations, self.read, self.skipped = 0, [], 0
        self.log = LiveLogs([str(self.path)], RecordReader(ReadOptions()))

    def write(self, size=700, path=None):
        with (path or self.path).open("ab") as file:
            file.write(self.unwritten[:size])
        self.unwritten = self.unwritten[size:]

    def end_line(self, path=None):
        self.write(self.unwritten.index(b"\n") + 1, path)

    def next_name(self):
        self.rotations += 1
        return self.path.with_name(f"conn.log-{20260100 + self.rotations}")

    def rename(self):
        self.end_line()
        old = self.path.rename(self.next_name())
        self.path.write_bytes(self.site.header)
        return old

    def archive(self, logger=""):
        old = self.rename()
        packed = self.path.parents[1] / "2026-01-05" / archive_name(self.rotations, logger)
        packed.parent.mkdir(exist_ok=True)
        packed.write_bytes(gzip.compress(old.read_bytes()))
        old.unlink()

    def truncate(self):
        """In the middle of a line, and with no new header."""
        self.end_line()
        self.write(30)
        shutil.copy(self.path, self.next_name())
        self.path.write_bytes(b"")

    def restart(self):
        self.log.close()
        saved = json.loads(json.dumps(self.log.positions()))
        self.log = LiveLogs([str(self.path)], RecordReader(ReadOptions()), saved)

    def poll(self):
        for batch in self.log.poll():
            self.read += zip(batch.meta["row"], batch.table["uid"], strict=True)
            self.skipped += len(batch.skipped)

    def check(self):
        self.end_line()
        self.poll()
        self.log.close()
        written = len(self.site.lines) - self.unwritten.count(b"\n")
        assert self.read == list(enumerate(self.site.table["uid"][:written], 1))
        assert not self.skipped
        assert not self.log.take_warnings()


@pytest.fixture
def sensor(tmp_path, site):
    sensor = Sensor(tmp_path, site)
    sensor.write()
    sensor.poll()
    return sensor


@given(
    st.lists(
        st.sampled_from(["write", "poll", "rename", "archive", "truncate", "restart"]), max_size=12
    )
)
def test_every_record_is_read_once_and_in_order(tmp_path_factory, site, steps):
    sensor = Sensor(tmp_path_factory.mktemp("logs"), site)
    for step in ("write", "poll", *steps):
        getattr(sensor, step)()
        # Files of different names are put in order by their times, which a real clock parts.
        if step in ("rename", "archive", "truncate"):
            time.sleep(0.005)
    sensor.check()


@pytest.mark.parametrize("restart", [False, True])
def test_a_writer_may_go_on_with_the_renamed_file(sensor, restart):
    old = sensor.path.rename(sensor.next_name())
    sensor.path.touch()
    if restart:
        sensor.restart()
    sensor.poll()
    sensor.write(path=old)
    sensor.end_line(old)
    sensor.path.write_bytes(sensor.site.header)
    sensor.check()


def test_a_truncated_file_that_has_outgrown_the_old_one_is_read_from_its_top(sensor):
    sensor.truncate()
    sensor.write(5_000)
    sensor.check()


def test_a_writer_that_keeps_its_place_after_a_truncation(sensor):
    sensor.truncate()
    sensor.path.write_bytes(bytes(2_000_000))
    sensor.write()
    sensor.check()


def test_files_rotated_before_the_first_run_are_not_read(tmp_path, site):
    sensor = Sensor(tmp_path, site)
    sensor.write()
    sensor.path.with_name("conn.log.7").write_bytes(site.header + site.lines[-1])
    sensor.poll()
    sensor.rename()
    sensor.check()


@pytest.mark.parametrize("restart", [False, True])
def test_of_several_loggers_archives_only_the_log_s_own_are_read(sensor, restart):
    for _ in range(2):
        sensor.archive("-logger-1")
        other = sensor.path.parents[1] / "2026-01-05" / archive_name(sensor.rotations, "-logger-2")
        other.write_bytes(gzip.compress(sensor.site.header + sensor.site.lines[-sensor.rotations]))
        sensor.write()
        time.sleep(0.005)
    if restart:
        sensor.restart()
    sensor.check()


@pytest.mark.parametrize("logger", ["", "-logger-1"])
def test_a_log_that_had_no_record_yet_is_not_lost_to_rotation(tmp_path, site, logger):
    sensor = Sensor(tmp_path, site)
    sensor.poll()
    sensor.write()
    sensor.archive(logger)
    sensor.restart()
    sensor.check()


def test_a_log_and_its_rotated_file_may_both_be_named(tmp_path, site):
    log, old, positions, read = tmp_path / "conn.log", tmp_path / "conn.log.1", [], []
    log.write_bytes(site.header + b"".join(site.lines[:40]))
    for start in (40, 80, 120):
        with log.open("ab") as file:
            file.write(site.lines[start + 200])
        if old.exists():
            old.rename(tmp_path / f"conn.log.{start}")
        log.rename(old)
        time.sleep(0.005)
        log.write_bytes(site.header + b"".join(site.lines[start : start + 40]))
        logs = LiveLogs([str(old), str(log)], RecordReader(ReadOptions()), positions)
        read += [uid for batch in logs.poll() for uid in batch.table["uid"]]
        positions = logs.positions()
        logs.close()
    assert sorted(read) == sorted([*site.table["uid"][:160], *site.table["uid"][[240, 280, 320]]])


def test_a_gap_is_reported(sensor):
    sensor.end_line()
    sensor.path.write_bytes(sensor.site.header + sensor.site.lines[-1])
    rows = len(sensor.read)
    sensor.poll()
    (warning,) = sensor.log.take_warnings()
    assert f"after row {rows}, and no rotated copy" in word(warning)
    assert sensor.read[-1][1] == sensor.site.table["uid"][-1]


def test_the_header_and_even_the_dialect_may_change(sensor):
    table, rows = sensor.site.table, len(sensor.read) + 1
    sensor.rename()
    reordered = table[rows : rows + 5].select(reversed(table.columns))
    sensor.path.write_text("#separator \\x09\n#fields\t" + reordered.write_csv(separator="\t"))
    sensor.poll()
    sensor.path.rename(sensor.next_name())
    sensor.path.write_text(table[rows + 5 : rows + 9].write_ndjson())
    sensor.poll()
    assert sensor.read == list(enumerate(table["uid"][: rows + 9], 1))


def test_damaged_and_endless_lines_cost_a_row_each(sensor):
    sensor.end_line()
    with sensor.path.open("ab") as file:
        file.write(b"junk\n" + b"x" * 3_000_000)
        file.flush()
        sensor.poll()
        file.write(b"\n" + sensor.site.lines[-1])
    sensor.restart()
    sensor.poll()
    assert sensor.skipped == 2
    assert sensor.read[-1] == (len(sensor.read) + 2, sensor.site.table["uid"][-1])

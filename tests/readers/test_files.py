"""Folders and lists of files: merged by time, joined when small, never doubled, never lost."""

import gzip
import json
import multiprocessing

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowsieve as fs
from flowsieve.features.windows.defaults import WINDOWS
from flowsieve.features.windows.stream import add_windows
from flowsieve.readers import files, glances, merging, registry, sorting
from flowsieve.readers.contract import Format, ReadOptions
from flowsieve.readers.lines import TOO_LONG, whole_lines
from flowsieve.readers.merging import merge_by_time
from flowsieve.readers.reading import stream
from flowsieve.readers.sources import list_entries
from flowsieve.records.records import join_batches
from tests.features.windows.test_stream import connections

FIELDS = [
    "ts",
    "uid",
    "id.orig_h",
    "id.orig_p",
    "id.resp_h",
    "id.resp_p",
    "proto",
    "duration",
    "conn_state",
]
START = 1_700_000_000


def rows_of(ends, durations=0.0):
    starts = START + np.array(ends, float) - durations
    pairs = enumerate(
        zip(starts.tolist(), np.broadcast_to(durations, len(starts)).tolist(), strict=True)
    )
    return [
        (start, f"C{at}", f"10.0.0.{at % 3}", 1024, "10.0.1.1", 80 + at % 2, "tcp", duration, "SF")
        for at, (start, duration) in pairs
    ]


def as_zeek(rows, second=0):
    stamp = f"2024-01-01-00-00-{second % 60:02}"
    lines = ["#separator \\x09", "#path\tconn", f"#open\t{stamp}", "\t".join(["#fields", *FIELDS])]
    lines += ["\t".join(map(str, row)) for row in rows]
    return "\n".join([*lines, f"#close\t{stamp}\n"])


def as_json(rows, second=0):
    return "".join(json.dumps(dict(zip(FIELDS, row, strict=True))) + "\n" for row in rows)


def as_mixed_json(rows, second=0):
    other = '{"ts": 1, "uid": "C", "_path": "weird"}\n'
    return other * (second % 7) + as_json(rows) + other


def as_csv(rows, second=0):
    return "".join(",".join(map(str, row)) + "\n" for row in [FIELDS, *rows])


def written(folder, parts, write=as_zeek):
    paths = [folder / f"conn.{at}.log" for at in range(len(parts))]
    for at, (path, rows) in enumerate(zip(paths, parts, strict=True)):
        path.write_text(write(rows, at))
    return paths


def uids(source):
    return fs.read(source).table["uid"].to_list()


@pytest.fixture(params=["joined", "apart"])
def either_way(request, monkeypatch):
    """Small files are parsed together, and large ones are merged batch by batch."""
    if request.param == "apart":
        monkeypatch.setattr(files, "parse_together", lambda *_: None)


@pytest.mark.parametrize("write", [as_zeek, as_json, as_csv])
def test_loggers_files_merge_into_the_whole_log(tmp_path, write, either_way):
    random = np.random.default_rng(0)
    ends = np.cumsum(random.choice([0, 1, 30], 600)) + (np.arange(600) >= 300)
    rows = rows_of(ends, random.choice([0, 4, 5000], 600))
    hours = [rows[:300], rows[300:]]
    paths = written(tmp_path, [hour[logger::3] for logger in range(3) for hour in hours], write)
    assert uids(tmp_path) == uids(paths) == [row[1] for row in rows]


def test_logs_in_order_of_start_merge_by_start(tmp_path, either_way):
    durations = np.random.default_rng(0).choice([0, 40, 3000], 300)
    rows = rows_of(np.arange(300) + durations, durations)
    written(tmp_path, [rows[0::2], rows[1::2]])
    assert uids(tmp_path) == [row[1] for row in rows]


def test_rotated_logs_keep_the_order_that_they_were_written_in(tmp_path, either_way):
    lateness = np.tile([60, 300, 0, 5, 0], 120)
    rows = rows_of(np.arange(600) * 4 - lateness, np.tile([0, 90, 7], 200))
    paths = written(tmp_path, [rows[400:], rows[:200], rows[200:400]])
    assert uids(paths) == [row[1] for row in rows]


@pytest.mark.parametrize("shift", [7200, -7200, 2e9])
@pytest.mark.parametrize("wild", [[0], [300, 302, 304, 306, 308], [598]])
def test_wild_times_in_one_file_do_not_upset_the_merge(tmp_path, wild, shift, either_way):
    ends = np.arange(600.0)
    ends[wild] += shift
    rows = rows_of(ends)
    written(tmp_path, [rows[0::2], rows[1::2]])
    found = [int(uid[1:]) for uid in uids(tmp_path)]
    assert [at for at in found if at not in wild] == [at for at in range(600) if at not in wild]
    assert len(found) == 600


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 5), st.integers(20, 60))
def test_merging_gives_every_record_once_and_in_order(seed, count, batch_rows):
    random = np.random.default_rng(seed)
    logs = [random.uniform(0, 3e5) + np.cumsum(random.uniform(700, 3e3, 99)) for _ in range(count)]
    logs.sort(key=min)
    batches = [
        [connections(times[at : at + batch_rows]) for at in range(0, 99, batch_rows)]
        for times in logs
    ]
    merged = join_batches(merge_by_time(batches))
    assert merged.table["ts"].to_list() == sorted(np.concatenate(logs))


def test_merging_reads_no_further_ahead_than_it_must(monkeypatch):
    monkeypatch.setattr(merging, "BATCH_ROWS", 100)
    taken = 0

    def log(hour, logger):
        nonlocal taken
        for times in np.split(hour * 3600 + np.arange(logger, 3600.0, 3), 12):
            taken += len(times)
            yield connections(times)

    given = 0
    for batch in merge_by_time(log(hour, logger) for hour in range(6) for logger in range(3)):
        assert taken - given <= 900
        given += len(batch)
    assert given == 6 * 3600


@pytest.mark.parametrize("write", [as_zeek, as_json, as_mixed_json, as_csv])
def test_small_files_read_together_give_what_each_gives_alone(tmp_path, write, monkeypatch):
    rows = rows_of(np.arange(200))
    rows[57] = ("never", *rows[57][1:])
    paths = written(tmp_path, [rows[at : at + 10] for at in range(0, 200, 10)], write)
    paths[3].write_bytes(gzip.compress(paths[3].read_bytes()))
    alone = join_batches(map(fs.read, paths))
    monkeypatch.setattr(files._Reader, "alone", None)
    together = fs.read(tmp_path)
    assert together.table.equals(alone.table)
    assert together.meta.equals(alone.meta)
    assert together.skipped.equals(alone.skipped)
    assert (len(together.skipped), together.counts) == (1, alone.counts)


def test_files_that_cannot_be_told_apart_again_are_read_alone(tmp_path):
    for at, body in enumerate(['1,"a"\n2,b\n', '3,"c\nd"\n\n4,e\n', "5,f\n6,g"]):
        (tmp_path / f"part{at}.csv").write_text("bytes,note\n" + body)
    records = fs.read(tmp_path)
    assert records.meta["row"].to_list() == [1, 2] * 3
    assert [name[-5] for name in records.meta["file"]] == list("001122")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_large_and_small_logs_merge_alike(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(glances, "SMALL_BYTES", 4_000)
    monkeypatch.setattr(glances, "KEPT_BYTES", 5_000)
    monkeypatch.setattr(files, "BLOCK_BYTES", 9_000)
    monkeypatch.setattr(files, "SMALLEST_BLOCK", 1)
    rows = rows_of(np.arange(1200))
    parts = [rows[0::2], *(rows[at + 1 : at + 60 : 2] for at in range(0, 1200, 60))]
    for at, part in enumerate(reversed(parts)):
        text = as_zeek(part).encode()
        (tmp_path / f"conn.{at}.log{suffix}").write_bytes(gzip.compress(text) if suffix else text)
    assert uids(tmp_path) == [row[1] for row in rows]


def test_files_of_a_new_format_are_merged_by_time(tmp_path, monkeypatch):
    def read(source, options):
        yield connections([float(word) for word in source.stream.read().split()[1:]], source.name)

    new = Format("ticks", lambda head: head.startswith(b"TICKS"), read=read)
    monkeypatch.setattr(registry, "FORMATS", (new, *registry.FORMATS))
    for name, text in {"a": "TICKS 2 4 6", "b": "TICKS 1 3 5", "notes": "Some words."}.items():
        (tmp_path / name).write_text(text)
    assert fs.read(tmp_path).table["ts"].to_list() == [1, 2, 3, 4, 5, 6]


def test_labels_in_only_a_later_json_file_are_kept(tmp_path):
    rows = rows_of(np.arange(2000))
    (tmp_path / "1.json").write_text(as_json(rows[:1000]))
    (tmp_path / "2.json").write_text(as_json(rows[1000:]).replace("}", ', "label": "Benign"}'))
    assert fs.read(tmp_path).is_labelled.sum() == 1000


@pytest.mark.parametrize("spill", [False, True])
@pytest.mark.parametrize(("step", "order"), [(60, "shuffled"), (0.5, "shuffled"), (1, "reversed")])
def test_a_log_in_no_order_is_sorted(tmp_path, monkeypatch, step, order, spill):
    rows = rows_of(np.arange(1000) * step)
    places = (
        np.random.default_rng(0).permutation(1000) if order == "shuffled" else range(1000)[::-1]
    )
    (path,) = written(tmp_path, [[rows[at] for at in places]])
    if spill:
        monkeypatch.setattr(sorting, "SORTED_ROWS", 300)
        monkeypatch.setattr(sorting, "PIECE_ROWS", 70)
    whole = join_batches(stream(path, ReadOptions()))
    assert whole.table["uid"].to_list() == [row[1] for row in rows]
    assert not whole.counts
    as_logged = whole.take(np.argsort(whole.meta["row"].to_numpy()))
    batches = [as_logged.take(np.arange(at, at + 200)) for at in range(0, 1000, 200)]
    again = join_batches(sorting.in_time_order(batches))
    assert again.table.equals(whole.table)
    assert again.meta.equals(whole.meta)


def test_real_logs_keep_their_order_and_suricatas_is_sorted(data):
    for path in [*data.glob("zeek/*conn.log*"), *data.glob("ctu-zeek/00*"), *data.glob("argus/*")]:
        records = fs.read(path, strict_labels=False)
        assert not sorting.is_shuffled(records), path
    table = fs.read(data / "suricata/eve.json.gz").table
    assert (table["ts"] + table["duration"]).is_sorted()


def test_the_office_log_dealt_to_three_loggers_has_the_same_windows(data, tmp_path):
    path = data / "office/logs/conn.log.gz"
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    header = [line for line in lines[:10] if line.startswith(b"#")]
    rows = [line for line in lines if not line.startswith(b"#")]
    for logger in range(3):
        (tmp_path / f"conn-logger-{logger}.log").write_bytes(b"".join(header + rows[logger::3]))
    columns = ["uid", *(window.name for window in WINDOWS)]
    whole, dealt = (add_windows(fs.read(source)).table[columns] for source in (path, tmp_path))
    assert whole.join(dealt, columns, "semi").height >= 0.995 * whole.height == 0.995 * dealt.height


LOG = as_zeek(rows_of([10, 11, 12])).encode()
HEADERLESS = LOG[LOG.index(b"\n17") + 1 : LOG.index(b"#close")]


@pytest.mark.parametrize("name", ["conn.1.log", "conn.09:00:00-10:00:00-logger-2.log.gz"])
@pytest.mark.parametrize(
    "content",
    [
        HEADERLESS,
        bytes(5000) + HEADERLESS,
        gzip.compress(LOG)[:-30],
        b"\x1f\x00" + gzip.compress(LOG)[2:],
        gzip.compress(LOG)[:12] + bytes(range(200)),
        LOG.replace(b"\t10.0.1.1", b""),
    ],
    ids=["no header", "zeros and no header", "cut", "no magic", "garbled", "damaged rows"],
)
def test_a_damaged_log_in_a_folder_is_named(tmp_path, name, content):
    written(tmp_path, [rows_of([1, 2])])
    (tmp_path / name).write_bytes(content)
    with pytest.raises(fs.InputError, match=name):
        fs.read(tmp_path)


def test_a_log_with_no_header_is_known_by_its_rows_under_any_name(tmp_path):
    written(tmp_path, [rows_of([1, 2])])
    (tmp_path / "xab").write_bytes(HEADERLESS)
    with pytest.raises(fs.InputError, match="xab"):
        fs.read(tmp_path)


@pytest.mark.parametrize("zeros", [1, 5000, 300_000])
@pytest.mark.parametrize("content", [LOG, as_json(rows_of([10, 11, 12])).encode()])
def test_zeros_at_the_start_of_a_log_are_skipped(tmp_path, zeros, content):
    written(tmp_path, [rows_of([1, 2])])
    (tmp_path / "conn.log").write_bytes(bytes(zeros) + content)
    (tmp_path / "dns.log.gz").write_bytes(gzip.compress(LOG)[:11])
    assert (len(fs.read(tmp_path)), len(fs.read(tmp_path / "conn.log"))) == (5, 3)


@pytest.mark.parametrize("write", [as_zeek, as_json, as_csv])
def test_a_line_over_the_limit_is_skipped_and_counted(tmp_path, write):
    rows = rows_of(range(5))
    rows[2] = (rows[2][0], "C" * 1_100_000, *rows[2][2:])
    records = fs.read(written(tmp_path, [rows], write))
    assert (records.meta["row"].to_list(), records.skipped["row"].to_list()) == ([1, 2, 4, 5], [3])


@pytest.mark.parametrize("block", [1 << 18, 1 << 24])
@pytest.mark.parametrize("end", [b"", b"\n"])
def test_long_lines_are_replaced_however_blocks_cut_them(tmp_path, block, end):
    long = b"x" * 2_500_000
    (path := tmp_path / "lines").write_bytes(b"\n".join([b"a", long, long, b"b", long]) + end)
    lines = b"".join(whole_lines(list_entries(path)[0].open(block))).splitlines()
    assert lines == [b"a", TOO_LONG, TOO_LONG, b"b", TOO_LONG]


def test_a_log_that_is_given_twice_has_the_same_windows_each_time(tmp_path):
    (path,) = written(tmp_path, [rows_of([1, 2, 3, 4, 5, 6, 7])])
    table = add_windows(fs.read([path, path])).table
    assert table["pair_count_10m"].to_list() == [1, 1, 1, 2, 2, 2, 3] * 2


def test_copies_are_read_once(tmp_path):
    rows = rows_of([1, 2, 3])
    (tmp_path / "conn.log").write_text(as_zeek(rows))
    (tmp_path / "conn.log.gz").write_bytes(gzip.compress(as_zeek(rows).encode()))
    for name in ("json_streaming_conn.log", "json_streaming_conn.1.log"):
        (tmp_path / name).write_text(as_json(rows))
    assert len(fs.read(sorted(tmp_path.iterdir()))) == 3
    for name in ("open_conn.log", "conn_long.log"):
        (tmp_path / name).write_text(as_json(rows))
    assert len(fs.read(tmp_path)) == len(fs.read([tmp_path, tmp_path / "conn.log"])) == 3
    (other := tmp_path / "other-sensor").mkdir()
    (other / "json_streaming_conn.log").write_text(as_json(rows_of([4, 5])))
    assert len(fs.read(tmp_path)) == 5


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_outputs_in_a_folder_are_not_read_back(tmp_path, flowsieve, name):
    written(tmp_path, [rows_of(np.arange(60))])
    for _ in range(2):
        assert flowsieve("extract", tmp_path, "-o", tmp_path / name).status == 0
    fs.train(tmp_path).save(tmp_path / "site.model")
    verdicts = pl.DataFrame({"file": "a", "row": [1, 2], "verdict": "attack", "score": 1.5, "x": 1})
    verdicts.write_csv(tmp_path / "verdicts.csv")
    records = fs.read(tmp_path)
    assert records.counts == {f"copies and files of other kinds passed over, such as {name}": 3}
    (tmp_path / "conn.0.log").unlink()
    assert len(records) == len(fs.read(tmp_path)) == 60


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_a_clear_error_and_does_not_hang(tmp_path):
    (path,) = written(tmp_path, [rows_of([1, 2])])
    fs.read(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(fs.read, [path])
        with pytest.raises(RuntimeError, match="spawn"):
            answer.get(30)

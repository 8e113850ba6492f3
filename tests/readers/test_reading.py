import gzip
import io
import os
import signal
import subprocess
import sys
import threading
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowsieve as fs
from flowsieve.readers.blocks import gunzipped
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.records.schema import Column, Role
from tests.readers.table_samples import PLAIN, as_text, assert_same_records, kdd_rows, read_text

KDD_TEXT = as_text(kdd_rows())
TIMED = "time,bytes\n" + "".join(f"2024-04-{day} 10:00,{day}\n" for day in range(11, 16))


def zeek_log(*times, path="conn"):
    fields = "ts id.orig_h id.orig_p id.resp_h id.resp_p proto"
    fields += " conn_state" if path == "conn" else " query"
    rows = "".join(f"{time} 10.0.0.1 1 10.0.0.2 2 tcp SF\n" for time in times)
    return "#separator \\x09\n" + f"#path {path}\n#fields {fields}\n{rows}".replace(" ", "\t")


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def test_packing_is_recognised_from_the_content():
    plain, text = read_text(KDD_TEXT), KDD_TEXT.encode()
    for packed in (
        gzip.compress(text),
        gzip.compress(text[:100]) + gzip.compress(text[100:]) + b"\0\0",
        zipped({"a.txt": text, "__MACOSX/._a.txt": "x"}),
        zipped({"a.gz": gzip.compress(text), "README": "Hello, reader.\nIt is, well, data.\n"}),
    ):
        assert_same_records(read_text(packed, "[odd] name*"), plain)


@given(st.binary(max_size=300), st.integers(1, 40), st.integers(1, 40))
def test_gzip_in_blocks_of_any_size(content, packed_size, size):
    packed = gzip.compress(content * 3) * 2
    blocks = (packed[start : start + packed_size] for start in range(0, len(packed), packed_size))
    unpacked = list(gunzipped("f", blocks, size))
    assert b"".join(unpacked) == content * 6
    assert all(len(block) <= size for block in unpacked)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n", "is empty"),
        (b"a,b,c\n", "no records"),
        (b"Just some words.\n", "not a format"),
        (b"Dear reader, hello.\nIt is late, and so to bed.\n", "not a format"),
        (b"def add(a, b):\n    return sum(a, b)\n", "not a format"),
        (b'[\n {"a": 1, "b": 2},\n {"a": 3, "b": 4},\n {}]', "not a format"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not a format"),
        (PLAIN.encode("utf-16"), "UTF-16"),
        (b"BZh91AY", "Unpack it first"),
        (b"1,2,3\n4,5,6\n", "no header"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (gzip.compress(KDD_TEXT.encode())[:-20], "gzip file is cut short"),
        (gzip.compress(KDD_TEXT.encode())[:-8] + bytes(range(1, 9)), "damaged"),
        (zipped({"a": KDD_TEXT})[:-30], "damaged or cut short"),
        (zipped({"a": "words", "b": "more words"}), "no records in any"),
        (PLAIN.encode() + b"x\n" * 4, "line 5: 1 field where 4 are expected. 4 of 7 rows"),
        (b"a," * 5000 + b"a\n" + b"1," * 5000 + b"1\n", "5,001 columns is over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_one_line_that_names_the_cause(content, message):
    with pytest.raises(fs.InputError, match=message) as caught:
        read_text(content)
    assert "flows.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_bombs_are_refused():
    content = b"a,b\n" + (b"0" * 100_000 + b",1\n") * 700
    for packed in (gzip.compress(content), zipped({"a": content})):
        with pytest.raises(fs.InputError, match="400 times its size"):
            read_text(packed)


@pytest.mark.parametrize(
    ("source", "message"),
    [("no/such.csv", "no such file"), ("", "no such file"), ([], "nothing to read"), (3, "int")],
)
def test_bad_sources(source, message):
    with pytest.raises(fs.InputError, match=message):
        fs.read(source)


def test_a_wrong_input_format_is_named():
    with pytest.raises(fs.InputError, match="not those of kyoto"):
        read_text(KDD_TEXT, input_format="kyoto")
    with pytest.raises(fs.InputError, match="Choose from"):
        read_text(KDD_TEXT, input_format="morse")


def test_files_keep_the_order_given_and_a_folder_counts_naturally(tmp_path):
    for name in ("day10", "day2"):
        (tmp_path / name).write_text(KDD_TEXT)
    (tmp_path / "notes.csv").write_text(PLAIN)
    (tmp_path / "loop").symlink_to(tmp_path)

    def order(records):
        return [
            name.rsplit(os.sep)[-1] for name in records.meta["file"].unique(maintain_order=True)
        ]

    assert order(fs.read([tmp_path / "day10", tmp_path / "day2"])) == ["day10", "day2"]
    records = fs.read(tmp_path)
    assert order(records) == ["day2", "day10"]
    assert records.meta["row"].to_list() == [*range(1, 13)] * 2
    assert records.counts == {"copies and files of other kinds passed over, such as notes.csv": 1}


def test_rotated_zeek_logs_go_in_time_order(tmp_path):
    for name, times in {"conn.log": (5, 6), "conn.log.1": (3, 4), "conn.log.2": (1, 2)}.items():
        (tmp_path / name).write_text(zeek_log(*times))
    (tmp_path / "conn.log.3").write_text(zeek_log())
    (tmp_path / "dns.log").write_text(zeek_log(9, path="dns"))
    records = fs.read(tmp_path)
    assert records.meta["time"].to_list() == [1, 2, 3, 4, 5, 6]
    assert records.counts == {"copies and files of other kinds passed over, such as dns.log": 1}


def test_kinds_of_record_do_not_mix(tmp_path):
    for name, text in {"kdd": KDD_TEXT, "plain": PLAIN, "timed": TIMED}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(fs.InputError, match="one kind at a time"):
        fs.read([tmp_path / "kdd", tmp_path / "plain"])
    with pytest.raises(fs.InputError, match="only one has proto, seconds"):
        fs.read([tmp_path / "timed", tmp_path / "plain"])


def test_since_is_inside_and_until_outside():
    records = read_text(TIMED, since="2024-04-12 10:00", until="14 Apr 2024 10:00")
    assert records.table["bytes"].to_list() == [12, 13]
    assert records.meta["row"].to_list() == [2, 3]
    assert records.counts == {"records outside --since and --until": 3}


@pytest.mark.parametrize(
    ("text", "span", "message"),
    [
        (KDD_TEXT, {"since": "2024-01-01"}, "no clear dates"),
        (TIMED, {"since": "2030-01-01"}, "No record lies"),
        (TIMED, {"since": "2024-04-14", "until": "2024-04-12"}, "earlier"),
    ],
    ids=["no times", "nothing left", "backwards"],
)
def test_spans_that_cannot_apply(text, span, message):
    with pytest.raises(fs.InputError, match=message):
        read_text(text, **span)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_slow_pipe_yields_what_has_arrived(monkeypatch, is_packed):
    lines = PLAIN.encode().splitlines(keepends=True)
    pieces = [b"".join(lines[:2]) + lines[2][:4], lines[2][4:] + lines[3]]
    if is_packed:
        packer = zlib.compressobj(wbits=31)
        ends = (zlib.Z_SYNC_FLUSH, zlib.Z_FINISH)
        pieces = [
            packer.compress(p) + packer.flush(end) for p, end in zip(pieces, ends, strict=True)
        ]
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        rescue = threading.Timer(30, writer.close)  # A reader that waits then fails, not hangs.
        rescue.start()
        writer.write(pieces[0])
        verdicts = ReadOptions(strict_labels=False, columns=(Column("bytes", Role.NUMBER),))
        batches = stream("-", verdicts)
        first = next(batches)
        rescue.cancel()
        writer.write(pieces[1])
        writer.close()
        rest = list(batches)
    assert first.table["bytes"].to_list() == [10]
    assert [row for batch in rest for row in batch.meta["row"]] == [2, 3]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_large_file_comes_in_bounded_batches(tmp_path, monkeypatch, threads):
    monkeypatch.setenv("FLOWSIEVE_THREADS", threads)
    path = tmp_path / "large.csv"
    path.write_text("bytes,note\n" + f"1,{'x' * 1000}\n" * 40_000)
    batches = list(stream(path, ReadOptions()))
    assert max(map(len, batches)) < 17_000
    assert [row for batch in batches for row in batch.meta["row"]] == [*range(1, 40_001)]


def test_reading_a_table_needs_no_scikit_learn():
    script = "import sys, flowsieve; print(len(flowsieve.read('-')), 'sklearn' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], input=PLAIN, capture_output=True, text=True
    )
    assert done.stdout.split() == ["3", "False"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["inspect", "hunt"])
def test_a_signal_ends_the_wait_on_a_silent_pipe(command, number):
    arguments = [sys.executable, "-m", "flowsieve", command, "-", "--threads", "2"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so that the write returns only once reading has begun.
        process.stdin.write(zeek_log(*range(1_700_000_000, 1_700_010_000)).encode())
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(number)
        assert process.wait(20) == 130

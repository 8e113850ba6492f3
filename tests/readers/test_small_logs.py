"""Small Zeek logs are parsed together, and must give what each gives alone."""

import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_files, read_traffic, traffic_files
from flowsieve.readers.traffic_batches import join_traffic

ENDS = {"id.orig_h": "10.0.0.1", "id.orig_p": 5000, "id.resp_h": "192.0.2.1", "id.resp_p": 53}
FIELDS = {
    "conn": {"proto": "udp", "conn_state": "SF", "orig_pkts": 1},
    "dns": {"query": "a.example"},
    "weird": {"name": "odd"},
}


def log_text(log, number, as_json):
    times = [1e9 + 10 * number + row for row in range(number % 4 + 1)]
    rows = pl.DataFrame({"ts": times}).with_columns(
        pl.lit(value).alias(name) for name, value in {"uid": "C1", **ENDS, **FIELDS[log]}.items()
    )
    if as_json:
        return rows.write_ndjson()
    header = f"#separator \\x09\n#path\t{log}\n#open\t2026-01-05-00-00-{number:02}\n#fields\t"
    return f"{header}{rows.write_csv(separator=chr(9))}#close\t2026-01-05-01-00-00\n"


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("flaw", ["", "\n", "damaged\n", "no newline"])
def test_together_they_give_the_rows_places_and_warnings_of_each(tmp_path, as_json, flaw):
    for log in FIELDS:
        for number in range(6):
            text = log_text(log, number, as_json) + flaw * (number == 3)
            content = gzip.compress(text.encode()) if number % 2 else text.encode()
            (tmp_path / f"{log}.{number}.log{'.gz' * (number % 2)}").write_bytes(content)
    options = ReadOptions()
    files = traffic_files(tmp_path, options)
    batches = list(read_files(files, options))
    ours = join_traffic(batches)
    alone = join_traffic([batch for file in files for batch in read_traffic(file, options)])
    assert ours.connections.height == ours.events.height == 13
    for name in ("connections", "events", "skipped"):
        assert_frame_equal(getattr(ours, name), getattr(alone, name), check_row_order=False)
    assert (ours.counts, ours.warnings) == (alone.counts, alone.warnings)
    assert flaw or len(batches) < len(files) / 2


def test_a_damaged_first_row_that_looks_like_a_comment(tmp_path):
    for number in range(3):
        text = log_text("conn", 1, as_json=False).replace("1000000010.0", "#N/A")
        (tmp_path / f"conn.{number}.log").write_text(text)
    files = traffic_files(tmp_path, ReadOptions())
    found = join_traffic(list(read_files(files, ReadOptions())))
    assert (found.connections["row"].to_list(), len(found.skipped)) == ([2, 2, 2], 3)

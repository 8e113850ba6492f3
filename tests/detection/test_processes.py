"""`detect` as users start it: a new process, which imports and compiles on its own threads."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import polars as pl
import pytest

import flowsieve as fs
from tests import captures

PER_RECORD = ("--format", "jsonl", "--all")
FLOWS = 40


def suricata(port):
    times = {"start": "2023-11-14T22:13:20.000000+0000", "end": "2023-11-14T22:13:21.000000+0000"}
    counts = {"pkts_toserver": 2, "pkts_toclient": 1, "bytes_toserver": 140, "bytes_toclient": 70}
    ends = {"src_ip": "10.0.0.1", "src_port": 40_000, "dest_ip": "10.0.0.2", "dest_port": port}
    flow = times | counts | {"state": "established"}
    return {"timestamp": times["end"], "event_type": "flow", **ends, "proto": "UDP", "flow": flow}


@pytest.fixture(scope="module")
def inputs(site, tmp_path_factory):
    """Each kind of input, with `FLOWS` connections."""
    folder, ports = tmp_path_factory.mktemp("inputs"), range(1, FLOWS + 1)
    log, table = site.header + b"".join(site.lines[:FLOWS]), site.table.head(FLOWS)
    packets = [(port / 10, captures.udp(dport=port)) for port in ports]
    argus = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,"
    argus += "TotPkts,TotBytes,SrcBytes,SrcPkts\n"
    argus += "".join(
        f"2023/11/14 22:13:20.0,1,udp,10.0.0.1,40000,<->,10.0.0.2,{port},CON,3,210,140,2\n"
        for port in ports
    )
    aws = "".join(
        f"2 123456789012 eni-1 10.0.0.1 10.0.0.2 40000 {port} 17 2 140 "
        "1700000000 1700000060 ACCEPT OK\n"
        for port in ports
    )
    contents = {
        "conn.log": log,
        "conn.log.gz": gzip.compress(log),
        "conn.json": table.write_ndjson().encode(),
        "eve.json": "".join(json.dumps(suricata(port)) + "\n" for port in ports).encode(),
        "flows.binetflow": argus.encode(),
        "aws.log": aws.encode(),
        "a.pcap": captures.pcap(packets),
        "a.pcapng": captures.pcapng(packets),
        "a.pcap.gz": gzip.compress(captures.pcap(packets)),
        "folder/conn.log": log,
    }
    (folder / "folder").mkdir()
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    with zipfile.ZipFile(folder / "logs.zip", "w") as archive:
        archive.writestr("conn.log", log)
    fs.read(folder / "conn.log").table.write_parquet(folder / "conn.parquet")
    return folder


def scores(run):
    assert run.status == 0, run.err
    return pl.read_ndjson(run.out.encode())["score"]


@pytest.mark.parametrize(
    "names",
    [
        *("conn.log", "conn.log.gz", "conn.json", "eve.json", "flows.binetflow", "aws.log"),
        *("a.pcap", "a.pcapng", "a.pcap.gz", "folder", "logs.zip", "conn.parquet"),
        "conn.log a.pcap",
    ],
)
def test_each_kind_of_input_on_one_thread_and_on_several(site, inputs, process, names):
    command = "detect", site.model, *(inputs / name for name in names.split()), *PER_RECORD
    one, several = (scores(process(*command, "--threads", count, timeout=240)) for count in (1, 3))
    assert one.is_finite().sum() == FLOWS * len(names.split())
    assert one.equals(several)


@pytest.mark.parametrize("name", ["conn.log", "a.pcap"])
def test_standard_input(site, inputs, process, name):
    with (inputs / name).open("rb") as file:
        run = process("detect", site.model, "-", *PER_RECORD, "--threads", 3, stdin=file)
    assert scores(run).is_finite().sum() == FLOWS


def test_logs_that_are_read_early_import_nothing_as_they_are_read(inputs):
    """The main thread is then importing Numba."""
    script = """
import sys
from flowsieve.readers.ahead import stream_early
from flowsieve.readers.contract import ReadOptions
assert stream_early(["conn.log", "a.pcap"], ReadOptions()) is None
for names in (["conn.log", "conn.json", "conn.log.gz"], ["eve.json"], ["flows.binetflow"]):
    batches = stream_early(names, ReadOptions())
    before = set(sys.modules)
    assert sum(map(len, batches)) and "numba" not in before
    assert not (new := set(sys.modules) - before), new
"""
    environment = os.environ | {"FLOWSIEVE_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=inputs, env=environment, check=True)


def test_the_default_model_starts_without_the_slow_imports(site, inputs, process):
    run = process("detect", site.model, inputs / "conn.log", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in run.err.splitlines()}
    assert "numba" in imported
    assert imported.isdisjoint({"scipy.linalg", "sklearn", "matplotlib"})


def test_a_log_and_then_a_capture_with_a_cold_kernel_cache(site, inputs, process, tmp_path):
    command = "detect", site.model, inputs / "conn.log", inputs / "a.pcap", *PER_RECORD
    cold = process(*command, "--threads", 3, env={"NUMBA_CACHE_DIR": str(tmp_path)})
    assert scores(cold).is_finite().sum() == 2 * FLOWS
    assert any(tmp_path.rglob("*.kernel"))


@pytest.mark.parametrize(
    "name", ["eve.json", "flows.binetflow", "aws.log", "a.pcap", "logs.zip", "conn.parquet"]
)
def test_a_state_has_each_kind_of_input_read_once(site, inputs, flowsieve, tmp_path, name):
    command = "detect", site.model, inputs / name, *PER_RECORD
    first, second = (flowsieve(*command, "--state", tmp_path / "state") for _ in range(2))
    assert scores(first).equals(scores(flowsieve(*command)))
    assert (second.status, second.out) == (0, "")


def test_every_public_capture(site, data, flowsieve):
    paths = sorted((data / "pcap").glob("*/*.pcap*"))
    assert len(paths) > 10
    for path in paths:
        run = flowsieve("detect", site.model, path, *PER_RECORD)
        assert scores(run).is_finite().sum() == len(fs.read(path))

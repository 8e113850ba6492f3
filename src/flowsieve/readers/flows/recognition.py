"""Which maker's layout a flow log has. A new layout is one file, and an entry in `LAYOUTS`."""

from codecs import BOM_UTF8
from functools import partial
from pathlib import Path

from flowsieve.readers.flows import aws, azure, nfdump, suricata
from flowsieve.readers.flows.delimited import delimited_log, parquet_log
from flowsieve.readers.flows.gcp import GCP_VPC
from flowsieve.readers.flows.goflow2 import GOFLOW2
from flowsieve.readers.flows.json_records import json_frames, json_log
from flowsieve.readers.flows.layout import FlowLog
from flowsieve.records.errors import InputError

LAYOUTS = (nfdump.NFDUMP, *GOFLOW2, aws.AWS_VPC, GCP_VPC, suricata.SURICATA_NETFLOW)
_PARQUET_MAGIC, _LONGEST_FOOTER = b"PAR1", 1 << 16


def is_flow_log(head: bytes, file: str = "") -> bool:
    """Only a large Parquet file needs its path, since its columns are named at its end."""
    try:
        return find_log(head, file) is not None
    except InputError:  # It is one, and reading it will say what is wrong.
        return True


def find_log(head: bytes, file: str) -> FlowLog | None:
    """Raises `InputError` for a flow log that cannot be read."""
    head = head.removeprefix(BOM_UTF8)
    if nfdump.is_nfcapd(head):
        return nfdump.nfcapd_log(file)
    if head.startswith(_PARQUET_MAGIC):
        return parquet_log(_parquet_footer(head, file), LAYOUTS)
    if azure.is_azure(head):
        return azure.AZURE
    if b'"event_type"' in head[:4096]:
        layout = suricata.SURICATA_NETFLOW
        return FlowLog(layout, partial(json_frames, layout)) if suricata.is_netflow(head) else None
    log = json_log(head, LAYOUTS) or delimited_log(head, LAYOUTS)
    return aws.export_log(file, head) if log is None and aws.is_export(head) else log


def _parquet_footer(head: bytes, file: str) -> bytes:
    """The start of the index at the file's end, which names the columns."""
    if head.endswith(_PARQUET_MAGIC):
        return head[-8 - int.from_bytes(head[-8:-4], "little") :][:_LONGEST_FOOTER]
    try:
        if (path := Path(file).expanduser()).is_file():
            with path.open("rb") as opened:
                opened.seek(-8, 2)
                opened.seek(-4 - int.from_bytes(opened.read(4), "little"), 1)
                return opened.read(_LONGEST_FOOTER)
    except OSError:
        pass
    return b""

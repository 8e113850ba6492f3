"""NetFlow, IPFIX and sFlow as goflow2 writes them, in its first and second versions' names."""

from dataclasses import replace

import polars as pl

from flowsieve.readers.flows.layout import Layout, router_observer


def _interpret(flows: pl.DataFrame) -> pl.DataFrame:
    seen_by = router_observer(flows, ("router",), ("input", "output"))
    if "sampling" not in flows:
        return flows.with_columns(observer=seen_by)
    # goflow2 leaves the counts as sampled, and writes 0 for a rate that it was not told.
    rate = pl.when(pl.col("sampling") > 1).then("sampling")
    scaled = pl.col("packets", "bytes") * rate.fill_null(1)
    return flows.with_columns(scaled, observer=seen_by, sampling=rate)


_ANY = Layout(
    "goflow2",
    {
        "start": "TimeFlowStartMs TimeFlowStart time_flow_start_ns",
        "end": "TimeFlowEndMs TimeFlowEnd time_flow_end_ns",
        "received": "TimeReceived time_received_ns",
        "source": "src_addr",
        "destination": "dst_addr",
        "source port": "src_port",
        "destination port": "dst_port",
        "protocol": "proto",
        "packets": "packets",
        "bytes": "bytes",
        "flags": "tcp_flags",
        "icmp type": "icmp_type",
        "icmp code": "icmp_code",
        "sampling": "sampling_rate",
        "router": "sampler_address",
        "input": "in_if",
        "output": "out_if",
    },
    ("time_flow_start_ns", "time_received_ns", "TimeFlowStart", "sampler_address"),
    _interpret,
    "Add them to the formatter's fields in goflow2's mapping file.",
)
_NEW = {name: _ANY.fields[name].split()[-1] for name in ("start", "end", "received")}
GOFLOW2 = (replace(_ANY, fields={**_ANY.fields, **_NEW}, marks=(" ".join(_NEW.values()),)), _ANY)
"""Version 2 by itself, as looking for the older times too adds a tenth to parsing; then either."""

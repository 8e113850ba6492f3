"""The one schema that Zeek, Suricata, Argus and captures are all read into."""

import polars as pl

from flowsieve.records.schema import Column, Role, Schema

FAMILY = "conn"
OUTCOME_OF_STATE = {
    "S0": "unanswered",
    "S1": "completed",
    "SF": "completed",
    "REJ": "refused",
    "S2": "completed",
    "S3": "completed",
    "RSTO": "reset",
    "RSTR": "reset",
    "RSTOS0": "unanswered",
    "RSTRH": "reset",
    "SH": "unanswered",
    "SHR": "other",
    "OTH": "other",
}
"""For TCP and UDP. Other protocols are completed or unanswered, as packets came back or not."""
STATES = tuple(OUTCOME_OF_STATE)


def _both_ways(*pairs: tuple[int, int]) -> dict[int, int]:
    return {**dict(pairs), **{reply: request for request, reply in pairs}}


# Where an ICMP type has a counterpart, as echo has its reply, that is the destination port.
ICMP4_COUNTERPARTS = _both_ways((8, 0), (10, 9), (13, 14), (15, 16), (17, 18))
ICMP6_COUNTERPARTS = _both_ways(
    (128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)
)

# Models learn by default only from what every sensor can supply. A sensor that cannot supply an
# opt-in column leaves it out of both the table and the schema.
FIELDS: tuple[tuple[Column, type[pl.DataType]], ...] = (
    (Column("ts", Role.CONTEXT, "start, in seconds since 1970 UTC"), pl.Float64),
    (Column("uid", Role.CONTEXT, "Zeek's id for the connection"), pl.String),
    (Column("id.orig_h", Role.CONTEXT, "source address"), pl.String),
    (Column("id.orig_p", Role.CONTEXT, "source port, or ICMP type"), pl.Int32),
    (Column("id.resp_h", Role.CONTEXT, "destination address"), pl.String),
    (Column("id.resp_p", Role.CATEGORY, "destination port"), pl.Int32),  # Or the ICMP code.
    (Column("proto", Role.CATEGORY, "protocol"), pl.String),
    (Column("service", Role.CATEGORY, "service", opt_in=True), pl.String),
    (Column("duration", Role.NUMBER, "duration", unit="seconds"), pl.Float64),  # Lone packet: 0.
    (Column("orig_bytes", Role.NUMBER, "payload sent", opt_in=True, unit="bytes"), pl.Float64),
    (Column("resp_bytes", Role.NUMBER, "payload received", opt_in=True, unit="bytes"), pl.Float64),
    (Column("conn_state", Role.CATEGORY, "Zeek state", opt_in=True), pl.String),  # Upper case.
    (Column("orig_pkts", Role.NUMBER, "packets sent"), pl.Float64),
    (Column("orig_ip_bytes", Role.NUMBER, "data sent", unit="bytes"), pl.Float64),
    (Column("resp_pkts", Role.NUMBER, "packets received"), pl.Float64),
    (Column("resp_ip_bytes", Role.NUMBER, "data received", unit="bytes"), pl.Float64),
    (Column("outcome", Role.CATEGORY, "outcome"), pl.String),  # See OUTCOME_OF_STATE.
)


def connection_schema(sensor: str, table: pl.DataFrame) -> Schema:
    return Schema(
        sensor, FAMILY, tuple(field for field, _ in FIELDS if field.name in table.columns)
    )

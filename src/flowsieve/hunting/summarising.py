"""One batch of traffic to its hourly summary.

Arithmetic on every row is left to NumPy, which takes a third as long as Polars for it.
"""

import numpy as np
import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.domains import registered_domains
from flowsieve.hunting.groups import Groups, picked, whole_numbers
from flowsieve.hunting.joins import joined
from flowsieve.hunting.ports import BUSY_LOGIN, DNS_PORT, LOGIN
from flowsieve.hunting.summary import TABLES, Flag, Summary, subdomain_hash
from flowsieve.records.factors import NAME, as_names, as_places, distinct_values, map_distinct
from flowsieve.records.traffic import Traffic

# A connection past any of these is also kept by itself, as a session.
SESSION_SECONDS = 600
SESSION_BYTES = 1_000_000
SESSION_DNS_PACKETS = 50

LONGEST_SECONDS = 366 * 86_400
LARGEST_COUNT = 1e14
"""Bytes or packets of one connection. With both, a damaged value cannot overflow a sum."""
BULKY_TYPES = ("TXT", "NULL", "MX", "CNAME", "KEY", "SRV", "*", "ANY", "PRIVATE")
"""DNS record types whose answers have room for data."""

_HEADER_BYTES = {"tcp": 52, "udp": 28}
_SERVICES = {
    "ssl": Flag.TLS,
    "tls": Flag.TLS,
    "quic": Flag.TLS,
    "http": Flag.HTTP,
    "http2": Flag.HTTP,
    "ssh": Flag.SSH,
    "dns": Flag.DNS,
    "ntp": Flag.NTP,
    "failed": Flag(0),  # Suricata's word for a service that it did not recognise.
}
_REPUTATION = r"^(\d{1,3}\.){4}\d*[^.\d]|^([0-9a-f]\.){32}"
"""A look-up of an address's reputation, which carries nothing else: the address, then a zone."""
_ENDS = {"id.orig_h": "host", "id.resp_h": "peer"}
_LOGIN_PORTS = (*LOGIN, *BUSY_LOGIN)
_ADDRESS = r"^(([0-9]+\.){3}[0-9]+|[0-9a-f]*:[0-9a-f:]+)$"


def summarise(traffic: Traffic) -> Summary:
    """Only the tables that the batch has rows for."""
    rows = _connections(traffic.connections) if traffic.connections.height else {}
    for kinds, project in _EVENT_TABLES.items() if traffic.events.height else ():
        if (is_of_kind := traffic.events["kind"].is_in(kinds)).any():
            rows |= project(_where(traffic.events, is_of_kind))
    return {name: TABLES[name].group(table) for name, table in rows.items()}


def summarise_flagged(connections: pl.DataFrame) -> Summary:
    """From connections that have the `category` which a model gave them."""
    rows = _events(connections).with_columns(
        as_names(connections["category"]), port=_port(connections), connections="requests"
    )
    return {"flagged": TABLES["flagged"].group(rows)}


def _where(rows: pl.DataFrame, is_kept: pl.Series) -> pl.DataFrame:
    return rows if is_kept.all(ignore_nulls=False) else rows.filter(is_kept)


def _frame(records: pl.DataFrame, **columns: pl.Series | np.ndarray) -> pl.DataFrame:
    """The records with these columns too. Unlike `with_columns`, it copies none of theirs."""
    return pl.DataFrame({_ENDS.get(each.name, each.name): each for each in records} | columns)


def _times(records: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each start in milliseconds, its hour, and its millisecond within that hour."""
    # Rounded to the microsecond first, so that a time's spelling cannot move it.
    start = np.rint(records["ts"].to_numpy() * 1e6).astype(np.int64) // 1000
    hour = start // HOUR_MS
    return start, hour.astype(np.int32), start - hour * HOUR_MS


def _port(connections: pl.DataFrame) -> pl.Series:
    """For ICMP, the type."""
    return connections["id.orig_p"].zip_with(
        connections["proto"] == "icmp", connections["id.resp_p"]
    )


def _connections(connections: pl.DataFrame) -> dict[str, pl.DataFrame]:
    start, hour, millisecond = _times(connections)
    outcome, port = connections["outcome"], _port(connections)
    failed = _is_true((outcome == "unanswered") | (outcome == "refused"))
    sent, received = _payload(connections, "orig"), _payload(connections, "resp")
    packets_sent = _count(connections["orig_pkts"])
    seconds = connections["duration"].fill_null(0).to_numpy().clip(0, LONGEST_SECONDS)
    length = np.rint(seconds * 1000).astype(np.int64)
    source_port = whole_numbers(connections["id.orig_p"])
    beat = beats.pack(millisecond, source_port, beats.size_step(sent), failed)
    logins = port.is_in(_LOGIN_PORTS).arg_true().to_numpy()
    largest = np.zeros_like(start)
    largest[logins] = beats.size_step(received[logins]) * HOUR_MS + millisecond[logins]
    rows = _frame(
        connections,
        hour=hour,
        port=port,
        start=start,
        end=start + length,
        connections=np.ones_like(start),
        failed=failed.view(np.uint8),
        exchanges=((sent > 0) & (received > 0) & ~failed).view(np.uint8),
        midstream=_is_true(outcome == "other").view(np.uint8),
        sent=sent,
        received=received,
        packets_sent=packets_sent,
        packets_received=_count(connections["resp_pkts"]),
        largest=largest,
        sampling=_count(connections["sampling"]),
        resolution=_count(connections["resolution"]),
        flags=_flags(connections),
        minutes=1 << millisecond // 60_000,
        first=beat,
        beats=beat,
    )
    is_open = connections["is_open"].fill_null(False)
    is_session = (
        _is_true(is_open)
        | (length >= SESSION_SECONDS * 1000)
        | (sent >= SESSION_BYTES)
        | _is_true(port == DNS_PORT) & (packets_sent >= SESSION_DNS_PACKETS)
    )
    sessions = pl.DataFrame(picked(rows, rows.columns, np.flatnonzero(is_session))).with_columns(
        hour=(pl.col("end") // HOUR_MS).cast(pl.Int32),
        source_port="id.orig_p",
        closed=~pl.col("is_open").fill_null(False),
    )
    return {"channels": _where(rows, ~is_open), "sessions": sessions}


def _is_true(values: pl.Series) -> np.ndarray:
    return (values.fill_null(False) if values.has_nulls() else values).to_numpy()


def _count(values: pl.Series) -> np.ndarray:
    if not values.count():
        return np.zeros(len(values), np.int64)
    filled = values.fill_null(0) if values.has_nulls() else values
    return filled.to_numpy().clip(0, LARGEST_COUNT).astype(np.int64)


def _payload(connections: pl.DataFrame, side: str) -> np.ndarray:
    """Zeek counts TCP payload by sequence numbers, which a stray packet can push to gigabytes."""
    logged, whole, packets = (connections[f"{side}_{end}"] for end in ("bytes", "ip_bytes", "pkts"))
    payload = _count(logged)
    is_doubted = _is_true(logged.is_null() | (logged > whole * 4 + 65_536))
    places = as_places(np.flatnonzero(is_doubted))
    is_tcp = _is_true(connections["proto"][places] == "tcp")
    header = pl.Series(np.where(is_tcp, _HEADER_BYTES["tcp"], _HEADER_BYTES["udp"]))
    payload[is_doubted] = _count(whole[places] - packets[places] * header)
    return payload


def _flags(connections: pl.DataFrame) -> np.ndarray:
    def flag_of(text: str) -> int:
        return sum({_SERVICES.get(name, Flag.OTHER_SERVICE) for name in text.split(",")})

    def flags_of(services: pl.Series) -> pl.Series:
        return pl.Series([flag_of(text) if text else 0 for text in services], dtype=pl.UInt8)

    flags = map_distinct(connections["service"], flags_of).to_numpy()
    for name, flag in (("local_orig", Flag.LOCAL_HOST), ("local_resp", Flag.LOCAL_PEER)):
        if connections[name].any():
            flags = flags | _is_true(connections[name]) * np.uint8(flag)
    return flags


def _events(events: pl.DataFrame, **columns: pl.Series | np.ndarray) -> pl.DataFrame:
    start, hour, millisecond = _times(events)
    beat = millisecond << beats.TIME_SHIFT
    port, requests = events["id.resp_p"].fill_null(0), np.ones_like(start)
    return _frame(
        events,
        hour=hour,
        port=port,
        end=start,
        requests=requests,
        first=beat,
        beats=beat,
        **columns,
    )


def _names(events: pl.DataFrame) -> dict[str, pl.DataFrame]:
    events = _where(events, events["name"].is_not_null())
    names, places = distinct_values(events["name"])
    is_tls, is_connect = _is_true(events["kind"] == "tls"), _is_true(events["type"] == "CONNECT")
    via = pl.Series(["http", "tls", "connect"], dtype=NAME)[
        as_places(np.where(is_connect, 2, is_tls))
    ]
    name, domain = (text.cast(NAME)[places] for text in (names, registered_domains(names)))
    return {"names": _events(events, name=name, domain=domain, via=via)}


def _lookups(events: pl.DataFrame) -> dict[str, pl.DataFrame]:
    # Names stay text, as categories would keep every one that was ever asked.
    names, places = distinct_values(events["name"])
    name, domain = pl.col("name"), pl.col("domain")
    length = name.str.len_chars().cast(pl.Int64) - domain.str.len_chars() - 1
    carries_text = (length > 0) & ~name.str.contains(_REPUTATION)
    subdomain = subdomain_hash(name) * 256 + length.clip(0, 255)
    described = pl.DataFrame([names, registered_domains(names)]).select(
        domain.cast(NAME),
        subdomains=pl.when(carries_text).then(subdomain),
        is_kept=~domain.str.ends_with(".arpa"),
    )[places]
    rows = _events(
        events,
        **described.to_dict(),
        name_place=places,
        resolved=events["status"].eq_missing("NOERROR"),
        nonexistent=events["status"].eq_missing("NXDOMAIN"),
        bulky=events["type"].is_in(BULKY_TYPES),
    )
    rows = _where(rows[[*TABLES["lookups"].schema, "name_place", "answers"]], rows["is_kept"])
    return {"lookups": rows, "answers": _answers(rows)}


def _answers(lookups: pl.DataFrame) -> pl.DataFrame:
    """A row for each address that a name resolved to in each hour and answer."""
    answers, places = distinct_values(lookups["answers"])
    addresses = (
        pl.LazyFrame({"peer": answers})
        .with_row_index("answer")
        .with_columns(pl.col("peer").str.split(","))
        .explode("peer")
        .filter(pl.col("peer").str.contains(_ADDRESS))
        .cast({"peer": NAME})
        .collect(engine="in-memory")
    )
    rows = _frame(lookups, answer=places)
    groups = Groups(rows, ("hour", "name_place", "answer"))
    asked = pl.DataFrame(picked(rows, ("hour", "name", "domain", "answer"), groups.heads))
    rows = joined(asked.with_columns(requests=groups.sizes), addresses, ["answer"])
    return rows.with_columns(as_names(rows["name"]))


def _signatures(events: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {"signatures": _events(events, name=as_names(events["name"].fill_null("unnamed")))}


_EVENT_TABLES = {("dns",): _lookups, ("tls", "http"): _names, ("signature",): _signatures}

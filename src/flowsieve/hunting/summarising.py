"""One batch of traffic to its hourly summary."""

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.domains import registered_domains
from flowsieve.hunting.groups import distinct_values
from flowsieve.hunting.ports import BUSY_LOGIN, DNS_PORT, LOGIN
from flowsieve.hunting.summary import NAME, TABLES, Flag, Summary, subdomain_hash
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
_MINUTE_BITS = pl.Series([1 << minute for minute in range(60)])
_ONE = pl.lit(1, pl.Int64)
_MILLISECOND = pl.col("start") % HOUR_MS
_IS_ICMP = pl.col("proto") == "icmp"
_PORT = pl.when(_IS_ICMP).then("id.orig_p").otherwise("id.resp_p")


def summarise(traffic: Traffic) -> Summary:
    """Only the tables that the batch has rows for."""
    rows = _connections(traffic.connections) if traffic.connections.height else {}
    for kinds, project in _EVENT_TABLES.items():
        if (is_of_kind := traffic.events["kind"].is_in(kinds)).any():
            rows |= project(traffic.events.filter(is_of_kind))
    return {name: _grouped(name, table) for name, table in rows.items()}


def summarise_flagged(connections: pl.DataFrame) -> Summary:
    """From connections that have the `category` which a model gave them."""
    rows = _events(connections).with_columns(
        pl.col("proto", "category").cast(NAME), port=_PORT, connections=_ONE
    )
    return {"flagged": _grouped("flagged", rows)}


def _grouped(name: str, rows: pl.LazyFrame) -> pl.DataFrame:
    table = TABLES[name]
    return table.group(rows.select(table.schema.names()).collect(engine="in-memory"))


def _located(records: pl.DataFrame) -> pl.LazyFrame:
    # Rounded to the microsecond first, so that a time's spelling cannot move it.
    start = (pl.col("ts") * 1e6).round().cast(pl.Int64) // 1000
    return records.lazy().with_columns(
        start=start,
        hour=(start // HOUR_MS).cast(pl.Int32),
        host=pl.col("id.orig_h").cast(NAME),
        peer=pl.col("id.resp_h").cast(NAME),
        port=pl.col("id.resp_p").fill_null(0),
    )


def _connections(connections: pl.DataFrame) -> dict[str, pl.LazyFrame]:
    outcome, duration = pl.col("outcome"), pl.col("duration").clip(0, LONGEST_SECONDS)
    failed = ((outcome == "unanswered") | (outcome == "refused")).fill_null(False)
    rows = (
        _located(connections)
        .with_columns(
            port=_PORT,
            failed=failed,
            sent=_payload("orig"),
            received=_payload("resp"),
            packets_sent=_count(pl.col("orig_pkts")),
            packets_received=_count(pl.col("resp_pkts")),
            end=pl.col("start") + (duration.fill_null(0) * 1000).round().cast(pl.Int64),
            midstream=(outcome == "other").fill_null(False),
            flags=_flags(connections["service"]),
            is_open=pl.col("is_open").fill_null(False),
        )
        .with_columns(
            pl.col("proto").cast(NAME),
            first=beats.pack(
                _MILLISECOND, pl.col("id.orig_p"), beats.size_step(pl.col("sent")), pl.col("failed")
            ),
        )
        .collect(engine="in-memory")
        .lazy()
    )
    is_login = pl.col("port").is_in((*LOGIN, *BUSY_LOGIN))
    channels = rows.filter(~pl.col("is_open")).with_columns(
        pl.col("sampling", "resolution").fill_null(0).clip(0, LARGEST_COUNT).cast(pl.Int64),
        connections=_ONE,
        exchanges=(pl.col("sent") > 0) & (pl.col("received") > 0) & ~pl.col("failed"),
        largest=is_login * (beats.size_step(pl.col("received")) * HOUR_MS + _MILLISECOND),
        minutes=pl.lit(_MINUTE_BITS).gather(_MILLISECOND // 60_000),
        beats=pl.col("first"),
    )
    is_session = (
        pl.col("is_open")
        | (pl.col("end") - pl.col("start") >= SESSION_SECONDS * 1000)
        | (pl.col("sent") >= SESSION_BYTES)
        | ((pl.col("port") == DNS_PORT) & (pl.col("packets_sent") >= SESSION_DNS_PACKETS))
    )
    sessions = rows.filter(is_session).with_columns(
        pl.col("midstream").cast(pl.Int64),
        hour=(pl.col("end") // HOUR_MS).cast(pl.Int32),
        source_port=pl.col("id.orig_p"),
        closed=(~pl.col("is_open")).cast(pl.Int64),
    )
    return {"channels": channels, "sessions": sessions}


def _count(values: pl.Expr) -> pl.Expr:
    return values.fill_null(0).clip(0, LARGEST_COUNT).cast(pl.Int64)


def _payload(side: str) -> pl.Expr:
    """Zeek counts TCP payload by sequence numbers, which a stray packet can push to gigabytes."""
    logged, whole = pl.col(f"{side}_bytes"), pl.col(f"{side}_ip_bytes")
    header = pl.when(pl.col("proto") == "tcp").then(_HEADER_BYTES["tcp"])
    estimate = whole - pl.col(f"{side}_pkts") * header.otherwise(_HEADER_BYTES["udp"])
    is_credible = (logged <= 4 * whole + 65_536) | whole.is_null()
    return _count(pl.when(is_credible).then(logged).otherwise(estimate))


def _flags(services: pl.Series) -> pl.Expr:
    def flag_of(text: str) -> int:
        return sum({_SERVICES.get(name, Flag.OTHER_SERVICE) for name in text.split(",")})

    distinct, places = distinct_values(services.cast(NAME))
    flags = pl.Series([0 if text is None else flag_of(text) for text in distinct], dtype=pl.Int64)
    return (
        pl.lit(flags.gather(places))
        + pl.col("local_orig").fill_null(False).cast(pl.Int64) * Flag.LOCAL_HOST.value
        + pl.col("local_resp").fill_null(False).cast(pl.Int64) * Flag.LOCAL_PEER.value
    )


def _events(events: pl.DataFrame) -> pl.LazyFrame:
    beat = _MILLISECOND * (1 << beats.TIME_SHIFT)
    return _located(events).with_columns(requests=_ONE, first=beat, beats=beat)


def _names(events: pl.DataFrame) -> dict[str, pl.LazyFrame]:
    events = events.filter(pl.col("name").is_not_null())
    names, places = distinct_values(name := events["name"].cast(NAME))
    domains = registered_domains(names.cast(pl.String)).cast(NAME)
    via = (
        pl.when(pl.col("type").eq_missing("CONNECT"))
        .then(pl.lit("connect", NAME))
        .when(pl.col("kind") == "tls")
        .then(pl.lit("tls", NAME))
        .otherwise(pl.lit("http", NAME))
    )
    return {"names": _events(events).with_columns(name, domains.gather(places), via=via)}


def _lookups(events: pl.DataFrame) -> dict[str, pl.LazyFrame]:
    # Categories of the batch's own, as shared ones would keep every name that was ever asked.
    distinct, places = distinct_values(events["name"].cast(pl.Categorical(pl.Categories.random())))
    names = distinct.cast(pl.String)
    name, domain = pl.col("name"), pl.col("domain")
    length = name.str.len_chars().cast(pl.Int64) - domain.str.len_chars() - 1
    carries_text = (length > 0) & ~name.str.contains(_REPUTATION)
    subdomain = subdomain_hash(name) * 256 + length.clip(0, 255)
    described = pl.DataFrame([names, registered_domains(names)]).select(
        domain.cast(NAME),
        subdomains=pl.when(carries_text).then(subdomain),
        is_kept=~domain.str.ends_with(".arpa"),
        name_place=pl.int_range(pl.len(), dtype=pl.UInt32),
    )
    rows = _events(events.hstack(described[places])).filter("is_kept")
    lookups = rows.with_columns(
        resolved=pl.col("status").eq_missing("NOERROR"),
        nonexistent=pl.col("status").eq_missing("NXDOMAIN"),
        bulky=pl.col("type").is_in(BULKY_TYPES).fill_null(False),
        end=pl.col("start"),
    )
    answers = (
        rows.filter(pl.col("answers").is_not_null())
        .group_by("hour", "name_place", "answers")
        .agg(pl.first("name", "domain"), pl.sum("requests"))
        .with_columns(name.cast(NAME))
        .with_columns(peer=pl.col("answers").str.split(","))
        .explode("peer")
        .filter(pl.col("peer").str.contains(r"^(\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]+)$"))
        .with_columns(pl.col("peer").cast(NAME))
    )
    return {"lookups": lookups, "answers": answers}


def _signatures(events: pl.DataFrame) -> dict[str, pl.LazyFrame]:
    name = pl.col("name").fill_null("unnamed").cast(NAME)
    return {"signatures": _events(events).with_columns(name, end=pl.col("start"))}


_EVENT_TABLES = {("dns",): _lookups, ("tls", "http"): _names, ("signature",): _signatures}

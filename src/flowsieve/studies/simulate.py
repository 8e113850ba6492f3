"""A simulated office network, written as a labelled Zeek log. No real traffic went into it."""

import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowsieve.runtime.files import write_whole

FIRST_DAY = 1_767_571_200  # 2026-01-05, a Monday.
DAY = 86_400
HEADER_BYTES = {"tcp": 40, "udp": 28}


@dataclass(frozen=True)
class Behaviour:
    """One kind of connection. Sizes are medians of log-normal laws; hosts are (prefix, count)."""

    name: str
    share: float
    sources: tuple[str, int]
    targets: tuple[str, int]
    ports: tuple[int, ...]
    service: str
    seconds: float
    sent: float
    received: float
    spread: float = 0.8
    failures: float = 0.02
    proto: str = "tcp"
    attack: bool = False
    bursts: int = 0
    """With none, it goes on all day."""
    burst_seconds: float = 0
    from_day: int = 0
    clockwork: bool = False
    """Its connections start at even intervals."""


_DESKS, _SERVERS = ("10.0.1.", 40), ("10.0.0.", 4)
_INTERNET, _ATTACKERS = ("198.51.100.", 120), ("203.0.113.", 5)
_SCANNED = (21, 22, 23, 25, 80, 110, 139, 443, 445, 1433, 3306, 3389, 5900, 8080, 8443)

BEHAVIOURS = (
    Behaviour("web", 0.40, _DESKS, _INTERNET, (443, 443, 443, 80), "ssl", 4, 1_800, 24_000, 1.3),
    Behaviour("dns", 0.30, _DESKS, ("10.0.0.", 1), (53,), "dns", 0.02, 42, 120, 0.3, proto="udp"),
    Behaviour("time", 0.03, _DESKS, ("192.0.2.", 2), (123,), "ntp", 0.03, 48, 48, 0, proto="udp"),
    Behaviour("mail", 0.06, _DESKS, ("192.0.2.", 3), (993, 587), "ssl", 12, 2_500, 9_000),
    Behaviour("files", 0.08, _DESKS, _SERVERS, (445,), "smb", 20, 12_000, 60_000, 1.4),
    Behaviour("admin", 0.02, ("10.0.1.", 3), _SERVERS, (22,), "ssh", 40, 5_000, 9_000, 1.2),
    Behaviour("backup", 0.01, _DESKS, ("192.0.2.", 1), (443,), "ssl", 60, 900_000, 9_000, 1.2),
    Behaviour(
        "port_scan", 0.04, _ATTACKERS, _DESKS, _SCANNED, "-", 0.01, 0, 0,
        failures=0.95, attack=True, bursts=3, burst_seconds=90,
    ),
    Behaviour(
        "ssh_guessing", 0.025, _ATTACKERS, ("10.0.0.", 1), (22,), "ssh", 3, 1_400, 2_100, 0.3,
        attack=True, bursts=2, burst_seconds=900,
    ),
    # Made to look like the backups and the browsing, so that some of it gets through.
    Behaviour(
        "exfiltration", 0.01, ("10.0.1.", 40), _INTERNET, (443,), "ssl", 20, 150_000, 9_000, 1.5,
        attack=True, bursts=40, burst_seconds=3_000,
    ),
    Behaviour(
        "dns_tunnel", 0.015, _DESKS, ("10.0.0.", 1), (53,), "dns", 0.08, 170, 260, 0.4,
        proto="udp", attack=True, bursts=2, burst_seconds=600, from_day=1,
    ),
    Behaviour(
        "beacon", 0.01, ("10.0.1.", 1), ("203.0.113.", 1), (443,), "ssl", 1, 700, 3_000, 0.1,
        attack=True, from_day=1, clockwork=True,
    ),
)  # fmt: skip


def simulate_day(day: int, rows: int = 20_000, seed: int = 0, attacks: bool = True) -> pl.DataFrame:
    """About `rows` connections under Zeek's column names, in the order in which they end."""
    random = np.random.default_rng([seed, day])
    present = [kind for kind in BEHAVIOURS if kind.from_day <= day and (attacks or not kind.attack)]
    scale = rows / sum(kind.share for kind in present)
    table = pl.concat(_connections(kind, round(kind.share * scale), random) for kind in present)
    ordered = table.sort(pl.col("ts") + pl.col("duration"), maintain_order=True)
    return ordered.select(
        (pl.col("ts") + FIRST_DAY + day * DAY).round(6),
        pl.format(f"Sim{day}x{{}}", pl.int_range(pl.len())).alias("uid"),
        pl.exclude("ts"),
    )


def write_zeek_log(table: pl.DataFrame, path: str | os.PathLike[str], log: str = "conn") -> None:
    def zeek_type(name: str) -> str:
        special = {"ts": "time", "duration": "interval", "proto": "enum"}
        plain = "count" if table[name].dtype.is_integer() else "string"
        return special.get(name) or {"_h": "addr", "_p": "port"}.get(name[-2:], plain)

    header = (
        "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
        + "\t".join([f"#path\t{log}\n#fields", *table.columns])
        + "\t".join(["\n#types", *map(zeek_type, table.columns)])
    )
    with write_whole(path) as stream:
        stream.write(f"{header}\n".encode())
        stream.flush()
        table.write_csv(
            stream,
            include_header=False,
            separator="\t",
            float_precision=6,
            null_value="-",
            quote_style="never",
        )


def _connections(kind: Behaviour, count: int, random: np.random.Generator) -> pl.DataFrame:
    def around(median: float) -> np.ndarray:
        return median * random.lognormal(0, kind.spread, count)

    def hosts(group: tuple[str, int], numbers: np.ndarray) -> pl.Series:
        return group[0] + pl.Series(10 + numbers).cast(pl.String)

    if kind.bursts:
        burst = random.integers(kind.bursts, size=count)
        start = random.uniform(0, DAY - kind.burst_seconds, kind.bursts)[burst]
        start += random.uniform(0, kind.burst_seconds, count)
        source = random.integers(kind.sources[1], size=kind.bursts)[burst]
    else:
        start = random.beta(2, 2, count) * DAY  # Busiest at noon.
        if kind.clockwork:
            start = (np.arange(count) + random.uniform(0, 0.05, count)) * DAY / max(count, 1)
        source = random.integers(kind.sources[1], size=count)
    is_tcp = kind.proto == "tcp"
    failed = random.random(count) < kind.failures
    refused = failed & is_tcp & (random.random(count) < 0.5)
    sent = np.where(failed & is_tcp, 0, around(kind.sent)).astype(int)
    received = np.where(failed, 0, around(kind.received)).astype(int)
    # TCP adds a handshake, a close, and an acknowledgement for every other segment.
    sent_packets = np.where(failed, 1, 1 + is_tcp * (4 + sent // 1_400 + received // 2_800))
    received_packets = np.where(
        failed, refused, 1 + is_tcp * (3 + received // 1_400 + sent // 2_800)
    )
    return pl.DataFrame(
        {
            "ts": start,
            "id.orig_h": hosts(kind.sources, source),
            "id.orig_p": random.integers(32_768, 61_000, count),
            "id.resp_h": hosts(kind.targets, random.integers(kind.targets[1], size=count)),
            "id.resp_p": random.choice(kind.ports, count),
            "proto": [kind.proto] * count,
            "service": np.where(failed, "-", kind.service),
            "duration": np.where(failed, refused * 0.001, around(kind.seconds)).round(6),
            "orig_bytes": sent,
            "resp_bytes": received,
            "conn_state": np.where(refused, "REJ", np.where(failed, "S0", "SF")),
            "orig_pkts": sent_packets,
            "orig_ip_bytes": sent + sent_packets * HEADER_BYTES[kind.proto],
            "resp_pkts": received_packets,
            "resp_ip_bytes": received + received_packets * HEADER_BYTES[kind.proto],
            "label": ["Malicious" if kind.attack else "Benign"] * count,
            "detailedlabel": [f"simulated_{kind.name}"] * count,
        },
        schema_overrides=dict.fromkeys(("proto", "label", "detailedlabel"), pl.String),
    )

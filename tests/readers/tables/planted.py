"""Simulated tables of noise, with leaks and honest measurements under names that say nothing."""

import numpy as np
import polars as pl

KINDS = np.array(["normal", "dos", "portscan", "backdoor"])
ORDERS = ("time", "label", "shuffled", "reversed")


def capture(seed, rows=3000):
    """In order of time: bursts of three attacks between stretches of normal traffic."""
    random = np.random.default_rng(seed)
    cuts = np.sort(random.choice(np.arange(1, 20), 6, replace=False)) * rows // 20
    kind = np.array([0, 1, 0, 2, 0, 3, 0])[np.searchsorted(cuts, np.arange(rows), "right")]
    seconds = np.cumsum(random.exponential(np.where(kind, 0.3, 1.0)))
    return random, kind, seconds


def leaks(random, kind, seconds):
    rows, is_attack = len(kind), kind > 0
    row, epoch = np.arange(rows), 1.7e9 + seconds
    run = np.cumsum(np.diff(kind, prepend=0) != 0)
    moments = pl.Series((epoch * 1e6).astype("datetime64[us]"))
    return {
        "seconds": epoch,
        "milliseconds": (epoch * 1e3).astype(int),
        "microseconds": (epoch * 1e6).astype(int),
        "nanoseconds": (epoch * 1e9).astype(int),
        "windows ticks": ((epoch + 11_644_473_600) * 1e7).astype(int),
        "spreadsheet days": epoch / 86_400 + 25_569,
        "compact date": moments.dt.strftime("%Y%m%d%H%M%S").cast(pl.Int64),
        "syslog date": moments.dt.strftime("%b %d %H:%M:%S"),
        "time of day": moments.dt.strftime("%H:%M:%S"),
        "offset": seconds.round(6),
        "end offset": (seconds + random.exponential(2, rows)).round(6),
        "uptime": (8.64e7 + seconds * 1e3).astype(int),
        "counter": row + 1,
        "countdown": 90_000 - 7 * row,
        "counter with gaps": np.cumsum(random.integers(1, 40, rows)),
        "counter that restarts": row - np.searchsorted(run, run),
        "counter that wraps": row % 256,
        "counter of each class": np.where(
            is_attack, 5_000_000 + np.cumsum(is_attack), np.cumsum(~is_attack)
        ),
        "scaled offset": seconds / seconds[-1],
        "ranges of ids": random.integers(100_000, 400_000, rows) + 500_000 * is_attack,
        "session number": row // 10,
        "session token": np.char.add("s", (row // 10 * 7919 % 100_003).astype(str)),
        "hash": random.integers(2**31, size=rows) + is_attack * 2**31,
        "hex id": [f"{number:#010x}" for number in row + 4096],
        "text id": [f"r{number:05}" for number in row],
        "source port": np.where(
            is_attack, random.integers(40_000, 41_000, rows), random.integers(1024, 65_536, rows)
        ),
        "linux port": np.where(is_attack, 44_444, random.integers(32_768, 61_000, rows)),
        "address": 0xC0A80100 + np.where(is_attack, 66, random.integers(2, 70, rows)),
        "scenario": np.array(["mon", "red", "web", "green", "idle", "blue", "night"])[run],
        "attack code": kind * 11,
        "encoded names": np.array([2, 0, 4, 1, 2, 3, 4])[run],
        "flag": np.where(is_attack, 0.75, 0.25),
        "filled for attacks": pl.Series(np.where(is_attack, random.random(rows), np.nan)),
    }


def measurements(random, kind, shift=0.0):
    """Each resembles some leak. With a `shift`, attacks really differ."""
    rows, lift = len(kind), (kind > 0) * shift
    drift = np.cumsum(random.normal(size=rows))
    return {
        "duration": random.exponential(1 + 20 * lift),
        "bytes": random.lognormal(7 + 3 * lift, 2).astype(int),
        "packets": random.poisson(5 + 30 * lift),
        "even bytes": random.integers(40, 5000, rows),
        "wide bytes": random.integers(40, 1_000_000, rows),
        "share": (random.random(rows) + lift) / 2,
        "bit rate": random.lognormal(21, 1, rows),
        "free memory": random.normal(1.5e9, 2e7, rows).astype(int),
        "register": random.integers(0, 65_536, rows),
        "window": random.choice([0, 1024, 8192, 29_200, 64_240, 65_535], rows),
        "time to live": np.where(lift, 255, random.choice([64, 128], rows)),
        "temperature": (25 + np.sin(np.arange(rows) / 300) + drift / 100).round(1),
        "window count": np.minimum(np.arange(rows) % 1000, 255),
        "protocol": np.where(lift, "icmp", random.choice(["tcp", "udp"], rows)),
        "zone": random.choice(["dmz", "lan", "guest"], rows),
    }


def arranged(columns, kind, order, random):
    """The table with its columns named c0, c1 and so on, and what each of those is."""
    names = {f"c{position}": what for position, what in enumerate(columns)}
    frame = pl.DataFrame(dict(zip(names, columns.values(), strict=True)))
    rows = {
        "time": np.arange(len(kind)),
        "label": np.argsort(kind, kind="stable"),
        "shuffled": random.permutation(len(kind)),
        "reversed": np.arange(len(kind))[::-1],
    }[order]
    return frame.with_columns(label=pl.Series(KINDS[kind]))[rows], names

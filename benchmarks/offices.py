"""The composed office in the public data, taken apart and put together in other ways."""

import gzip
import json

import numpy as np
import polars as pl

from flowsieve.studies.simulate import DAY, write_zeek_log
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import timer

HOST, PEER = pl.col("id.orig_h"), pl.col("id.resp_h")
BOTS = ["10.20.0.23"]
"""Mirai's host has one more flood than the incident list names, and so is never harmless."""
BEACONS = [(minutes, jitter) for minutes in (1, 5, 20, 60) for jitter in (0, 0.2, 0.5)]


def read_log(path):
    content = gzip.decompress(path.read_bytes())
    header = next(line for line in content[:4096].split(b"\n") if line.startswith(b"#fields"))
    return pl.read_csv(
        content,
        separator="\t",
        comment_prefix="#",
        has_header=False,
        new_columns=header.decode().split("\t")[1:],
        null_values="-",
        quote_char=None,
        infer_schema_length=None,
    )


def read_office(data):
    """Its logs by name, and its incidents."""
    logs = {path.name.split(".")[0]: read_log(path) for path in (data / "office/logs").iterdir()}
    return logs, json.loads((data / "office/incidents.json").read_text())


def write_logs(logs, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in logs.items():
        write_zeek_log(table, folder / f"{name}.log", name)
    return folder


def matches(alert, incident):
    """It has the incident's host, and half of its peers or half of its domains are listed."""
    listed = set(incident["peers"])
    return alert["host"] == incident["host"] and any(
        names and 2 * len(listed.intersection(names)) >= len(set(names))
        for names in (alert["peers"], alert["domains"])
    )


def judge(alerts, incidents):
    """The incidents found, and the false alerts."""
    found = [each for each in incidents if any(matches(alert, each) for alert in alerts)]
    return found, [alert for alert in alerts if not any(matches(alert, each) for each in incidents)]


def without_incidents(logs, incidents):
    def is_part(table):
        names = [name for name in ("query", "server_name", "host") if name in table]
        domain = pl.col(names[0]).str.extract(r"([^.]+\.[^.]+)$") if names else PEER
        return pl.any_horizontal(
            (each["host"] == HOST) & (PEER.is_in(each["peers"]) | domain.is_in(each["peers"]))
            for each in incidents
        ).fill_null(False)

    uids = pl.concat(table.filter(is_part(table))["uid"] for table in logs.values()).implode()
    return {name: table.filter(~pl.col("uid").is_in(uids)) for name, table in logs.items()}


def without_hosts(logs, hosts):
    return {name: table.filter(~HOST.is_in(hosts)) for name, table in logs.items()}


def copied(logs, copies, seed=0, first=0):
    """Each copy has a subnet of its own, and begins its day at another time."""
    start = logs["conn"]["ts"].min() // DAY * DAY
    shifts = np.random.default_rng([seed, first]).uniform(0, DAY, copies)

    def copy(table, number, shift):
        subnet = f"10.{21 + number // 250}.{number % 250}."
        return table.with_columns(
            (pl.col("ts") - start + shift) % DAY + start,
            pl.col("uid") + str(number),
            pl.col("id.orig_h", "id.resp_h").str.replace(r"^10\.20\.0\.", subnet),
        )

    return {
        name: pl.concat(copy(table, first + n, shift) for n, shift in enumerate(shifts)).sort("ts")
        for name, table in logs.items()
    }


def with_beacons(logs, hosts, seed, named=True, beacons=BEACONS):
    """Simulated web beacons of varying sizes, and the incidents that they are."""
    planted = SimulatedLogs(logs["conn"]["ts"].min() // DAY * DAY, seed)
    random, incidents = planted.random, []
    for number, (minutes, jitter) in enumerate(beacons):
        times = timer(random, 60 * minutes, jitter)
        host, peer = str(random.choice(hosts)), f"203.0.113.{number + 1}"
        name = f"api.service{number}.example" if named else None
        sent, received = random.lognormal([[6.8], [7.5]], 0.6, (2, len(times)))
        planted.connect(times, host, peer, name=name, resolved=False, sent=sent, received=received)
        if named and host in logs["dns"]["id.orig_h"]:
            planted.ask(times[::5], host, name, answers=peer, resolver="10.20.0.1")
        incidents.append({"name": f"{minutes} min, {jitter:.0%}", "host": host, "peers": [peer]})
    tables = planted.tables()
    joined = {
        name: pl.concat([table, tables[name]], how="diagonal_relaxed") if name in tables else table
        for name, table in logs.items()
    }
    return joined, incidents

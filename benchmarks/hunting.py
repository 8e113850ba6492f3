"""What a hunt finds, as the tables of docs/hunting.md: ``python -m benchmarks.hunting``."""

from pathlib import Path
from tempfile import TemporaryDirectory

import flowsieve as fs
from benchmarks import offices
from benchmarks.harness import data_path

SEEDS = range(100, 105)
"""The tests and the design used others."""
HOSTS = ["10.20.0.11", "10.20.0.12", "10.20.0.13", "10.20.0.21", "10.20.0.22"]


def hunt(logs):
    with TemporaryDirectory() as folder:
        return fs.hunt(offices.write_logs(logs, Path(folder))).to_dicts()


def rows():
    logs, incidents = offices.read_office(data_path(""))
    harmless = offices.without_incidents(logs, incidents)
    yield "The composed office", hunt(logs), incidents
    yield "Its conn log alone", hunt({"conn": logs["conn"]}), incidents
    yield "With the incidents taken out", hunt(harmless), []
    for named in (True, False):
        for seed in SEEDS:
            planted, beacons = offices.with_beacons(harmless, HOSTS, seed, named)
            yield (
                f"Simulated beacons, {'named' if named else 'bare'}, seed {seed}",
                hunt(planted),
                beacons,
            )
    many = offices.copied(offices.without_hosts(harmless, offices.BOTS), 60)
    planted, beacons = offices.with_beacons(many, ["10.21.7.13"], 100, beacons=[(5, 0.3)])
    yield "Copied to 600 hosts, one with a simulated beacon", hunt(planted), beacons


if __name__ == "__main__":
    print("| Logs | Incidents found | False alerts | Alerts |\n|---|---|---|---|")
    for title, alerts, incidents in rows():
        found, false = offices.judge(alerts, incidents)
        print(
            f"| {title} | {len(found)} of {len(incidents)} | {len(false)} | {len(alerts)} |",
            flush=True,
        )

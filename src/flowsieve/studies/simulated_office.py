"""A simulated office for hunting: a day of ordinary work, its look-alikes, and an intrusion.

Addresses are from the ranges kept for documentation, and names from `.example`.
"""

from collections.abc import Iterator

import numpy as np

from flowsieve.studies.simulate import DAY, FIRST_DAY
from flowsieve.studies.simulated_logs import RESOLVER, SimulatedLogs

HOUR = 3_600
DESKS = 30
SITES = 200
FILE_SERVER, WEB_SERVER = "10.0.0.3", "10.0.0.4"
INTRUDED, VICTIM, INFECTED = "10.0.1.17", "10.0.1.23", "10.0.1.31"


def simulate_office(day: int = 0, seed: int = 0, intrusion: bool = True) -> SimulatedLogs:
    logs = SimulatedLogs(FIRST_DAY + day * DAY, [seed, day])
    for number in range(10, 10 + DESKS):
        _work(logs, f"10.0.1.{number}")
    _knocking(logs)
    if intrusion:
        _intrusion(logs)
    return logs


def timer(
    random: np.random.Generator,
    period: float,
    jitter: float = 0,
    start: float = 0,
    end: float = DAY,
) -> np.ndarray:
    """Times a `period` apart, each sleep cut at random by up to the share `jitter`."""
    most = int((end - start) / (period * (1 - jitter * 0.9))) + 1
    sleeps = period * (1 - jitter * random.random(most))
    times = start + period * random.random() + np.cumsum(sleeps) - sleeps[0]
    return times[times < end]


def _work(logs: SimulatedLogs, desk: str) -> None:
    random = logs.random
    arrives = random.normal(8.5, 0.7) * HOUR
    leaves = arrives + 8.5 * HOUR
    pages = random.uniform(arrives, leaves, 90)
    site = np.repeat(random.zipf(1.3, len(pages)) % SITES, 4)
    times = np.repeat(pages, 4) + random.exponential(0.6, len(site))
    logs.connect(
        times,
        desk,
        [f"198.51.100.{number + 1}" for number in site],
        name=[f"www.site{number}.example" for number in site],
        sent=random.lognormal(7.3, 0.8, len(site)),
        received=random.lognormal(10, 1.4, len(site)),
        seconds=random.lognormal(1, 1.2, len(site)),
    )
    # The look-alikes: updates and time by the clock, chat all day, and the file server.
    logs.connect(
        timer(random, 900, 0, arrives, leaves), desk, "192.0.2.10", name="updates.vendor.example"
    )
    logs.connect(timer(random, 1_024), desk, "192.0.2.11", 123, proto="udp", sent=48, received=48)
    logs.connect(
        arrives,
        desk,
        "192.0.2.12",
        name="push.chat.example",
        seconds=leaves - arrives,
        sent=80_000,
        received=300_000,
    )
    shares = random.uniform(arrives, leaves, 12)
    logs.connect(
        shares,
        desk,
        FILE_SERVER,
        445,
        sent=random.lognormal(10, 2, 12),
        received=random.lognormal(12, 1.5, 12),
        seconds=30,
    )
    logs.connect(random.uniform(arrives, leaves, 6), desk, RESOLVER, 88)


def _knocking(logs: SimulatedLogs) -> None:
    random, count = logs.random, 400
    outsiders = [f"203.0.113.{number}" for number in random.integers(100, 250, count)]
    ports = random.choice([22, 23, 445, 1433, 3389, 5900, 8080], count)
    logs.connect(
        random.uniform(0, DAY, count), outsiders, WEB_SERVER, ports, state="REJ", seconds=0
    )


def _intrusion(logs: SimulatedLogs) -> None:
    random = logs.random
    check_ins = timer(random, 300, 0.4)
    servers = random.choice(["203.0.113.7", "203.0.113.8"], len(check_ins))
    logs.connect(
        check_ins,
        INTRUDED,
        servers,
        name="cdn.metrics-sync.example",
        sent=random.normal(700, 30, len(check_ins)),
    )

    targets = np.repeat([f"10.0.1.{number}" for number in range(1, 120)], 3)
    sweep = 10.2 * HOUR + np.arange(len(targets)) * 0.4
    logs.connect(sweep, INTRUDED, targets, np.tile([22, 445, 3389], 119), state="S0")
    logs.connect(
        11 * HOUR + np.arange(3),
        INTRUDED,
        VICTIM,
        [135, 445, 5985],
        sent=[2_000, 2_400_000, 40_000],
        seconds=40,
    )
    uploads = 21 * HOUR + np.cumsum(random.exponential(200, 6))
    logs.connect(
        uploads,
        VICTIM,
        "203.0.113.40",
        name="files.dropzone.example",
        sent=70e6,
        received=9_000,
        seconds=90,
    )

    questions = 14 * HOUR + np.cumsum(random.exponential(1.5, 600))
    names = [f"{label}.t.relay-zone.example" for label in _random_labels(random, 600, 56)]
    logs.ask(questions, INFECTED, names, "TXT")


def _random_labels(random: np.random.Generator, count: int, length: int) -> Iterator[str]:
    return (random.bytes(length // 2).hex() for _ in range(count))

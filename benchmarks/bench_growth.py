"""Each command at ten times a usual size, as a whole process. All the input is simulated.

The ratio is ten runs on the small input over one on the large: at 1 or more, time grows no faster
than the input.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import flowsieve as fs
from benchmarks.bench_flows import write_capture
from benchmarks.harness import Row, best_time, run_flowsieve
from flowsieve.studies.simulate import DAY, FIRST_DAY, simulate_day, write_zeek_log
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import simulate_office
from tests import flow_logs
from tests.triage_site import multiply_alerts, serving, stored_alerts


def addresses(numbers):
    number = pl.lit(pl.Series(numbers))
    octets = (number // 256**place % 256 for place in (3, 2, 1, 0))
    return pl.select(pl.format("{}.{}.{}.{}", *octets)).to_series().to_list()


def browsing(folder, hosts, day=0):
    """Forty connections from each host, to peers of which a few are common."""
    logs = SimulatedLogs(FIRST_DAY + day * DAY, day)
    count, random = 40 * hosts, logs.random
    ends = (10 << 24) + random.integers(hosts, size=count), (20 << 24) + random.zipf(1.3, count)
    logs.connect(random.uniform(0, DAY, count), *(addresses(end % (30 << 24)) for end in ends))
    return logs.write(folder)


def scanning(folder, targets):
    logs = SimulatedLogs(FIRST_DAY)
    peers = addresses(logs.random.integers(11 << 24, 99 << 24, targets))
    logs.connect(logs.random.uniform(0, DAY, targets), "10.0.0.5", peers, 23, state="S0")
    return logs.write(folder)


def tunnelling(folder, names):
    logs = SimulatedLogs(FIRST_DAY)
    asked = [f"{number:x}.tunnel.example" for number in logs.random.integers(1 << 62, size=names)]
    logs.ask(logs.random.uniform(0, DAY, names), "10.0.0.5", asked, "TXT")
    return logs.write(folder)


def sharing(folder, domains):
    """Two hundred hosts, each with a tenth of the domains: all on one address, and by a proxy."""
    logs = SimulatedLogs(FIRST_DAY)
    count, random = 20 * domains, logs.random
    times, hosts = (
        random.uniform(0, DAY, count),
        addresses((10 << 24) + random.integers(200, size=count)),
    )
    names = [f"site{number}.example" for number in random.integers(domains, size=count)]
    logs.ask(times, hosts, names, answers="203.0.113.1")
    logs.connect(times + 1, hosts, "203.0.113.1")
    logs.connect(
        times,
        hosts,
        "10.1.0.1",
        3128,
        name=names,
        resolved=False,
        seconds=random.exponential(300, count),
    )
    return logs.write(folder)


def small_files(folder, files):
    for number, part in enumerate(simulate_day(0, 100 * files).iter_slices(100)):
        write_zeek_log(part, folder / f"conn.{number}.log")
    return folder


def zeek_log(folder, rows):
    write_zeek_log(simulate_day(0, rows), path := folder / "conn.log")
    return path


def flow_log(folder, rows):
    flows = flow_logs.one_way(simulate_day(0, rows).with_columns(pl.col("duration").fill_null(0)))
    (path := folder / "flows.csv").write_text(flow_logs.nfdump_csv(flows))
    return path


def capture(folder, connections):
    write_capture(connections, path := folder / "traffic.pcap")
    return path


def wide_table(folder, columns):
    values = np.random.default_rng(0).normal(size=(20_000, columns)).round(3)
    label = np.where(values[:, :3].sum(axis=1) > 1, "attack", "normal")
    pl.DataFrame(values).with_columns(label=label).write_csv(path := folder / "table.csv")
    return path


def command(name, write, *options):
    return lambda folder, size: run_flowsieve(name, write(folder, size), *options)


def train(write, folder, size):
    return run_flowsieve("train", write(folder, size), "-o", folder / "site.model")


def with_model(name, write, folder, size):
    """The model is trained on the small size, so that only the scoring grows."""
    fs.train(fs.read(zeek_log(folder, 20_000))).save(model := folder / "site.model")
    (folder / "conn.log").unlink()
    (logs := folder / "logs").mkdir()
    return run_flowsieve(name, model, write(logs, size))


def extract(write, folder, size):
    return run_flowsieve("extract", write(folder, size), "-o", folder / "out.parquet")


def one_more_day(folder, days):
    for day in range(days):
        browsing(folder / "history" / str(day), 500, day)
    fs.hunt(folder / "history", folder / "store", keep=f"{days}d")
    return run_flowsieve("hunt", browsing(folder / "new", 500, days), "--store", folder / "store")


def filled_store(folder, alerts):
    fs.hunt(simulate_office().write(folder / "logs"), store := folder / "store")
    first = stored_alerts(store)[0]
    multiply_alerts(store, alerts)
    return store, first.id


def mark(folder, alerts):
    return run_flowsieve("mark", *filled_store(folder, alerts), "harmless")


def queue_page(folder, alerts):
    with serving(filled_store(folder, alerts)[0]) as site:
        return best_time(site.get)[0], None


SELECT, COMPARE = ("--selector", "gain-ratio"), ("--methods", "boosted-trees")
CASES = (
    ("`hunt`", "hosts", 5_000, command("hunt", browsing)),
    ("`hunt`", "addresses scanned by one host", 200_000, command("hunt", scanning)),
    ("`hunt`", "distinct names", 200_000, command("hunt", tunnelling)),
    ("`hunt`", "domains on one address", 2_000, command("hunt", sharing)),
    ("`hunt`", "files", 2_000, command("hunt", small_files)),
    ("`hunt`", "connections as nfdump flows", 100_000, command("hunt", flow_log)),
    ("`hunt`", "connections in a capture", 20_000, command("hunt", capture)),
    ("`hunt --store`, one more day", "days of history", 30, one_more_day),
    ("`mark`", "alerts", 5_000, mark),
    ("`triage`, the queue", "alerts", 5_000, queue_page),
    ("`detect`", "rows", 200_000, partial(with_model, "detect", zeek_log)),
    ("`detect`", "hosts", 5_000, partial(with_model, "detect", browsing)),
    ("`evaluate`", "rows", 200_000, partial(with_model, "evaluate", zeek_log)),
    ("`extract`", "rows", 200_000, partial(extract, zeek_log)),
    ("`inspect`", "rows", 200_000, command("inspect", zeek_log)),
    ("`inspect`", "columns", 80, command("inspect", wide_table)),
    ("`train`", "rows", 200_000, partial(train, zeek_log)),
    ("`train`", "columns", 80, partial(train, wide_table)),
    ("`select`", "rows", 100_000, command("select", zeek_log, *SELECT)),
    ("`select`", "columns", 80, command("select", wide_table, *SELECT)),
    ("`compare`", "rows", 20_000, command("compare", zeek_log, *COMPARE)),
    ("`compare`", "columns", 20, command("compare", wide_table, *COMPARE)),
)


def rows(cases=CASES):
    for name, unit, size, run in cases:
        figures = []
        for each in (size, 10 * size):
            with tempfile.TemporaryDirectory() as folder:
                figures.append(run(Path(folder), each))
        (small, small_peak), (large, peak) = figures
        note = f"{small:.3g} s" + (f" and {small_peak:,.0f} MB" if small_peak else "")
        work, peer = f"{name}, {10 * size:,} {unit}", "ten runs on a tenth"
        yield Row(work, large, peer, 10 * small, 1, None, f"a tenth takes {note}", peak)

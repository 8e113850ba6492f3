"""From marks to labels, to a model, and back to a hunt."""

import json

import numpy as np
import polars as pl
import pytest

import flowsieve as fs
from tests.store_site import DAY, HOUR, INTRUDED, SERVER, beacon, hunt, quiet_day

PROXY = "10.0.0.3"


def site_day(day):
    """The logs, and the uids of what each kind of alert is about."""
    logs, truth = quiet_day(day), {}
    random = logs.random
    truth["beacon"] = logs.connect(np.arange(100, DAY, 300), INTRUDED, SERVER, 8443, sent=77)
    targets = [f"10.0.{1 + n // 200}.{1 + n % 200}" for n in range(400)]
    truth["scan"] = logs.connect(HOUR + np.arange(400), "10.0.0.6", targets, 445, state="S0")
    truth["open"] = logs.connect(np.arange(9, DAY, 500), "10.0.0.8", "203.0.113.8")
    logs.connect(np.arange(9, DAY, 700), "10.0.0.10", "203.0.113.10")  # Marked harmless.
    for host in (INTRUDED, "10.0.0.6", "10.0.0.7"):
        times = random.uniform(1, DAY - 1, 100)
        logs.connect(times, host, "198.51.100.1", name="www.site1.example")
    names = [f"{random.bytes(28).hex()}.t.relay.example" for _ in range(600)]
    logs.ask(5 * HOUR + np.cumsum(random.exponential(9, 600)), "10.0.0.7", names, "TXT")
    truth["dns-tunnel"] = logs.tables()["dns"].filter(pl.col("qtype_name") == "TXT")
    sites = [f"www.site{n}.example" for n in random.integers(0, 30, 400)]
    proxied = {"host": "10.0.0.11", "peer": PROXY, "port": 3128, "resolved": False}
    logs.connect(random.uniform(1, DAY - 1, 400), name=sites, **proxied)
    relayed = logs.connect(np.arange(50, DAY, 600), name="c2.example", **proxied)
    truth["beacon"] = pl.concat(rows.select("uid") for rows in (truth["beacon"], relayed))
    return logs, {kind: set(rows["uid"]) for kind, rows in truth.items()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    logs, truth = site_day(0)
    alerts = hunt(logs.write(folder / "logs"), folder / "store")
    assert len(alerts) == 6
    for alert in alerts:
        if status := {"10.0.0.8": None, "10.0.0.10": "harmless"}.get(alert["host"], "malicious"):
            fs.mark(folder / "store", alert["id"], status)
    return folder / "logs", folder / "store", truth


def labelled(flowsieve, files, store, output):
    """The uids of each label but normal."""
    done = flowsieve("extract", files, "--store", store, "-o", output)
    assert done.status == 0, done.err
    label = pl.coalesce("detailedlabel", "label", pl.lit("open"))
    groups = pl.read_parquet(output).group_by(label.alias("kind")).agg("uid").rows()
    return {kind: set(uids) for kind, uids in groups if kind != "normal"}


def test_exactly_the_alerts_connections(flowsieve, site, tmp_path):
    logs, store, truth = site
    assert labelled(flowsieve, logs, store, tmp_path / "out.parquet") == truth


def test_marks_reach_a_day_that_the_store_has_not_read(flowsieve, site, tmp_path):
    logs, truth = site_day(3)
    found = labelled(flowsieve, logs.write(tmp_path / "logs"), site[1], tmp_path / "out.parquet")
    assert found == truth


def test_without_name_logs_no_label_is_wrong(flowsieve, site, tmp_path):
    logs, store, truth = site
    found = labelled(flowsieve, logs / "conn.log", store, tmp_path / "out.parquet")
    assert found["scan"] == truth["scan"]
    for kind in ("beacon", "dns-tunnel"):
        assert found[kind] <= truth[kind] <= found[kind] | found["open"]
    assert len(found["beacon"]) > 0.95 * len(truth["beacon"])


def test_a_mark_outlasts_its_alert_and_needs_no_rhythm(flowsieve, tmp_path):
    store = tmp_path / "store"
    (alert,) = hunt(beacon(quiet_day()).write(tmp_path / "0"), store, keep="1d")
    fs.mark(store, alert["id"], "malicious")
    later = quiet_day(5)
    uids = set(later.connect([500, 40_000], INTRUDED, SERVER)["uid"])
    later.connect(700, "10.0.0.6", SERVER)
    assert hunt(later.write(tmp_path / "5"), store) == []
    assert labelled(flowsieve, tmp_path / "5", store, tmp_path / "out.parquet") == {"beacon": uids}


@pytest.mark.parametrize("method", ["auto", "ehk-svm"])
def test_from_marks_to_a_model_and_back(flowsieve, process, site, tmp_path, method):
    logs, store, _ = site
    table, model = tmp_path / "labelled.csv", tmp_path / "site.model"
    assert flowsieve("extract", logs, "--store", store, "-o", table).status == 0
    trained = flowsieve("train", table, "--method", method, "-o", model)
    assert trained.status == 0, trained.err
    # The same program on another host, now with no rhythm to give it away.
    later = quiet_day(1)
    later.connect(later.random.uniform(0, DAY, 60), "10.0.0.44", "203.0.113.44", 8443, sent=77)
    line = ("hunt", later.write(tmp_path / "later"), "--store", tmp_path / "s", "--format", "jsonl")
    assert flowsieve(*line).out == ""
    done = (process if method == "auto" else flowsieve)(*line, "--model", model)
    alerts = [json.loads(text) for text in done.out.splitlines()]
    assert [(each["host"], each["kind"]) for each in alerts] == [("10.0.0.44", "unusual")], done.err

from types import SimpleNamespace

import pytest

import flowsieve as fs
from flowsieve.studies.simulate import simulate_day, write_zeek_log

LABELS = ("label", "detailedlabel")


class Site(SimpleNamespace):
    __repr__ = object.__repr__


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A model of one simulated quiet day, and the log of a day with attacks."""
    folder = tmp_path_factory.mktemp("site")
    model, log = folder / "site.model", folder / "day.log"
    detector = fs.train(fs.read(simulate_day(0, 4_000, attacks=False).drop(LABELS)))
    detector.save(model)
    table = simulate_day(1, 3_000).drop(LABELS)
    write_zeek_log(table, log)
    lines = log.read_bytes().splitlines(keepends=True)
    return Site(
        detector=detector,
        model=model,
        table=table,
        log=log,
        header=b"".join(line for line in lines if line.startswith(b"#")),
        lines=[line for line in lines if not line.startswith(b"#")],
    )

import itertools
import json

import pytest

import flowsieve as fs
from flowsieve.studies.simulate import FIRST_DAY
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import simulate_office


@pytest.fixture
def logs():
    """Simulated logs with one ordinary connection in them."""
    simulated = SimulatedLogs(FIRST_DAY)
    simulated.connect(5, "10.0.9.9", "198.51.100.250")
    return simulated


@pytest.fixture
def hunt(tmp_path):
    """The alerts in simulated logs, or in a folder, as dicts."""
    folders = (tmp_path / f"logs{number}" for number in itertools.count())

    def alerts(logs, **options):
        source = logs.write(next(folders)) if isinstance(logs, SimulatedLogs) else logs
        rows = fs.hunt(source, **options).to_dicts()
        return [row | {"evidence": json.loads(row["evidence"])} for row in rows]

    return alerts


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """The folder of the simulated office's logs."""
    return simulate_office().write(tmp_path_factory.mktemp("office"))

import shutil
from types import SimpleNamespace

import pytest

import flowsieve as fs
from flowsieve.store.database import open_database
from flowsieve.store.marks import all_marks, remove_marks
from flowsieve.studies.simulated_office import HOUR, simulate_office, timer
from tests.triage_site import serving, stored_alerts


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    """Two simulated days of an intrusion. One beacon stops after the first, and two begin."""
    folder = tmp_path_factory.mktemp("triage")
    days = [simulate_office(0), simulate_office(1)]
    days[0].connect(timer(days[0].random, 60, 0, 0, 20 * HOUR), "10.0.1.12", "203.0.113.61", 4444)
    for host in ("10.0.1.1", "10.0.1.14"):
        times = timer(days[1].random, 60)
        days[1].connect(times, host, "203.0.113.62", 8531, name="poll.agent-hub.example")
    for number, day in enumerate(days):
        day.write(folder / "logs" / f"day{number}")
        fs.hunt(folder / "logs", store=folder / "store")
    alerts = {(alert.kind, alert.host): alert for alert in stored_alerts(folder / "store")}
    return SimpleNamespace(store=folder / "store", logs=folder / "logs", days=days, alerts=alerts)


@pytest.fixture(scope="session")
def _server(office):
    with serving(office.store) as client:
        yield client


@pytest.fixture
def marks(office):
    def read():
        with open_database(office.store) as database:
            return all_marks(database)

    return read


@pytest.fixture
def site(_server, office, marks):
    """The office's page, whose marks are removed after each test."""
    yield _server
    with open_database(office.store) as database:
        remove_marks(database, [mark.number for mark in marks()])


@pytest.fixture
def copy(office, tmp_path):
    """A store that a test may change or damage."""
    return shutil.copytree(office.store, tmp_path / "store")

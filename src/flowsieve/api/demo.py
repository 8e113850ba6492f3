"""The demo's second half: a detector trained on one simulated day, and tried on the next."""

from dataclasses import dataclass
from pathlib import Path

from flowsieve.alerting.monitor import Monitor
from flowsieve.api.detector import train
from flowsieve.readers.reading import read
from flowsieve.runtime.progress import announce
from flowsieve.studies.simulate import simulate_day, write_zeek_log
from flowsieve.views.detection import detection_result
from flowsieve.views.result import Result


@dataclass(frozen=True)
class Demo:
    logs: list[Path]
    training: Result
    evaluation: Result
    detection: Result


def train_and_detect(folder: Path, seed: int = 0) -> Demo:
    """The second day brings two kinds of attack that the first did not have."""
    announce("Simulating two labelled days")
    logs = [folder / f"simulated-day{day + 1}.log" for day in range(2)]
    for day, log in enumerate(logs):
        write_zeek_log(simulate_day(day, seed=seed), log)
    detector = train(read(logs[0]), classes="category", seed=seed)
    detector.save(folder / "simulated.model")

    announce("Detecting on the second day")
    later, monitor = read(logs[1]), Monitor(detector)
    monitor.add(later)
    monitor.finish()
    results = detector.summary, detector.evaluate(later), detection_result(monitor)
    for result in results:
        result.title += " on simulated traffic"
    return Demo(logs, *results)

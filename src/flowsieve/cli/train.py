from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.methods.registry import METHODS


def train(
    files: shared.Files,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The model file to write.")],
    method: Annotated[str, Parameter(help=f"One of {', '.join(METHODS)}.")] = "auto",
    classes: shared.Classes = "binary",
    false_alarms: shared.FalseAlarms = None,
    settings: shared.Settings = (),
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    choosing: shared.Choosing = shared.Choosing(),
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Select features and fit a detector.

    Example: flowsieve train KDDTrain+.txt --method ehk-svm -o kdd.model
    """
    pairs = shared.split_settings(settings)
    check_paths([*files, *pairs.values()], model=output, report=showing.report)
    with shared.working(threads):
        from flowsieve.api.detector import Detector
        from flowsieve.detector.training import train_detector

        batches, chosen = reading.stream(files), choosing.keywords()
        fitted = train_detector(
            batches, method, classes, false_alarms, seed, **chosen, settings=pairs
        )
        detector = Detector(**vars(fitted))
        detector.save(output)
    showing.show(detector.summary, files)

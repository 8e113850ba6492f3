from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_outputs


def train(
    files: shared.Files,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The model file to write.")],
    method: Annotated[
        str,
        Parameter(help="auto, ehk-svm, perceptron-kernel, rules-svm, som-network or delete-one."),
    ] = "auto",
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
    check_outputs([output, showing.report], [*files, *pairs.values()])
    with shared.working(threads):
        from flowsieve.detector import training

        training.check_settings(method, pairs)
        detector = training.train(
            reading.stream(files),
            method,
            classes=classes,
            false_alarms=false_alarms,
            seed=seed,
            **choosing.keywords(),
            **pairs,
        )
        detector.save(output)
    showing.show(detector.summary, files)

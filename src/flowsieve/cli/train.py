from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.methods.registry import METHODS, find_method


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
        from flowsieve.api import detector as api
        from flowsieve.methods.settings import make_settings

        make_settings(find_method(method).settings, pairs)  # Before a name such as seed can clash.
        given = {"classes": classes, "false_alarms": false_alarms, "seed": seed, **pairs}
        detector = api.train(reading.stream(files), method, **given, **choosing.keywords())
        detector.save(output)
    showing.show(detector.summary, files)

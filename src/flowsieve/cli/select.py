from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths


def select(
    files: shared.Files,
    /,
    *,
    selector: Annotated[
        str, Parameter(help="relief, gain-ratio, delete-one or ant-colony.")
    ] = "relief",
    classes: shared.Classes = "binary",
    settings: shared.Settings = (),
    dask: shared.Dask = None,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    choosing: shared.Choosing = shared.Choosing(),
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Rank the features, and choose those worth keeping.

    Example: flowsieve select KDDTrain+.txt --selector gain-ratio --set features=8
    """
    pairs = shared.split_settings(settings)
    check_paths(files, report=showing.report)
    with shared.working(threads):
        from flowsieve.api import studies
        from flowsieve.studies.select import settings_for

        settings_for(selector, pairs)  # Before a name such as seed can clash with ours.
        result = studies.select(
            reading.stream(files),
            selector,
            classes=classes,
            seed=seed,
            dask=dask,
            **choosing.keywords(),
            **pairs,
        )
    showing.show(result, files)

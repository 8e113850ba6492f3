import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths, make_folder

COMMA_OUTSIDE_BRACKETS = r",(?![^\[]*\])"


def compare(
    files: shared.Files,
    /,
    *,
    test: Annotated[
        tuple[str, ...],
        Parameter(help="Test on this file; without it, cross-validate.", show_default=False),
    ] = (),
    methods: Annotated[
        tuple[str, ...],
        Parameter(
            help="Comma-separated methods, baselines or SELECTOR+METHOD pairs, each with any "
            "parameters in square brackets after it. By default, the methods and main baselines.",
            show_default=False,
        ),
    ] = (),
    split: Annotated[
        Literal["auto", "time", "forward", "group", "random"],
        Parameter(help="Blocks of time, past against future, whole groups or hosts, or at random."),
    ] = "auto",
    folds: Annotated[
        int, Parameter(help="Folds to cross-validate on.", validator=validators.Number(gte=2))
    ] = 3,
    repeats: Annotated[
        int, Parameter(help="Runs, each with its own seed.", validator=validators.Number(gte=1))
    ] = 1,
    leave_out: Annotated[
        Literal["attack"] | None, Parameter(help="Hold each attack kind out of training in turn.")
    ] = None,
    common_features: Annotated[
        bool,
        Parameter(help="Use only the features that the test file has too.", show_default=False),
    ] = False,
    classes: shared.Classes = "binary",
    false_alarms: shared.FalseAlarms = None,
    export: Annotated[
        Path | None,
        Parameter(help="Write the results as LaTeX, Markdown and CSV, with each prediction, here."),
    ] = None,
    dask: shared.Dask = None,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    choosing: shared.Choosing = shared.Choosing(),
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Put methods and baselines side by side, on the same folds.

    Example: flowsieve compare flows.csv --methods 'auto,ehk-svm[C=10]' --export tables
    """
    names = [name.strip() for each in methods for name in re.split(COMMA_OUTSIDE_BRACKETS, each)]
    inputs = [*files, *test]
    with shared.working(threads):
        from flowsieve.api import studies
        from flowsieve.records.records import join_batches
        from flowsieve.studies.compare import candidates_of
        from flowsieve.views.export import EXPORTS

        candidates_of(names := list(filter(None, names)), bool(leave_out))  # Before the reading.
        if export:
            make_folder(export)
        exports = [export / name for name in EXPORTS] if export else []
        check_paths(inputs, report=showing.report, results=exports)
        records = join_batches(reading.stream(files))
        result = studies.compare(
            records,
            names,
            test=reading.stream(test, columns=records.schema.columns) if test else None,
            folds=folds,
            split=split,
            repeats=repeats,
            leave_out=leave_out,
            common_features=common_features,
            classes=classes,
            false_alarms=false_alarms,
            dask=dask,
            seed=seed,
            **choosing.keywords(),
        )
        if export:
            result.export(export, inputs)
    showing.show(result, inputs)

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_outputs, make_folder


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
            help="Methods, baselines or SELECTOR+BASELINE pairs, parted by commas. All by default.",
            show_default=False,
        ),
    ] = (),
    folds: Annotated[
        int, Parameter(help="Folds to cross-validate on.", validator=validators.Number(gte=2))
    ] = 3,
    repeats: Annotated[
        int, Parameter(help="Runs, each with its own seed.", validator=validators.Number(gte=1))
    ] = 1,
    leave_out: Annotated[
        Literal["attack"] | None, Parameter(help="Hold each attack kind out of training in turn.")
    ] = None,
    classes: shared.Classes = "binary",
    export: Annotated[
        Path | None, Parameter(help="Write folds.csv and predictions.csv in this folder.")
    ] = None,
    dask: shared.Dask = None,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    choosing: shared.Choosing = shared.Choosing(),
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Put methods and baselines side by side, on the same folds.

    Example: flowsieve compare KDDTrain+.txt --test KDDTest+.txt --methods auto,relief+random-forest
    """
    exports = [export / "folds.csv", export / "predictions.csv"] if export else []
    if export:
        make_folder(export)
    check_outputs([showing.report, *exports], [*files, *test])
    with shared.working(threads):
        from flowsieve.records.records import join_batches
        from flowsieve.studies import compare as study
        from flowsieve.views.table_files import write_tables

        records = join_batches(reading.stream(files))
        result = study.compare(
            records,
            shared.split_commas(methods) or None,
            test=join_batches(reading.stream(test, columns=records.schema.columns))
            if test
            else None,
            folds=folds,
            repeats=repeats,
            leave_out=leave_out,
            classes=classes,
            dask=dask,
            seed=seed,
            **choosing.keywords(),
        )
        for path, table in zip(exports, (result.folds, result.predictions), strict=False):
            write_tables([table], path)
    showing.show(result, [*files, *test])

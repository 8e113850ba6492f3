from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.records.diagnostics import Diagnostic
from flowsieve.records.errors import InputError


def extract(
    files: shared.Files,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The .csv or .parquet file to write.")],
    layout: Annotated[
        Literal["conn", "kdd", "kyoto"],
        Parameter(help="Zeek's columns, or those of KDD99 or Kyoto 2006+ that traffic can supply."),
    ] = "conn",
    store: Annotated[
        Path | None,
        Parameter(help="Label the connections from the marks in this store, for `train`."),
    ] = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.Reading(),
) -> None:
    """Turn captures and logs into a table of connections.

    Example: flowsieve extract office.pcap -o office.csv
    """
    is_pipe = output.exists() and not output.is_file()
    if output.suffix.lower() not in (".csv", ".parquet") and not is_pipe:
        raise InputError(f"Cannot write {output}: its name must end in .csv or .parquet.")
    check_paths(files, connections=output)
    with shared.working(threads):
        from flowsieve.runtime.read_ahead import read_ahead
        from flowsieve.studies.extraction import Extraction
        from flowsieve.views import terminal
        from flowsieve.views.messages import word
        from flowsieve.views.table_files import write_tables

        labels = None
        if store:
            from flowsieve.store.labelling import Labels

            labels = Labels(store, files, reading.options())
        extraction = Extraction(layout, labels)
        batches = reading.stream(files, windows=None if layout == "conn" else layout)
        write_tables(read_ahead(extraction.tables(batches)), output)
    for diagnostic in extraction.diagnostics:
        terminal.warn(word(diagnostic))
    terminal.say(f"Wrote {extraction.rows:,} connections to {output}.")
    if labels:
        terminal.say(word(Diagnostic("store.labelled", labels.counts)))

"""Any result as one offline HTML page, with no scripts."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from flowsieve.records.outputs import write_output
from flowsieve.views.page import render
from flowsieve.views.provenance import checksum, versions
from flowsieve.views.result import Result

MOST_INPUTS = 200
"""Keeps a page's size bounded, whatever the input."""
NO_CHECKSUM = "a stream: no checksum"


def report(
    result: Result | Iterable[Result],
    path: str | os.PathLike[str],
    *,
    inputs: Iterable[str | os.PathLike[str]] = (),
    command: str | None = None,
) -> None:
    """Write a page for one result, or for several in turn. `inputs` are recorded by checksum."""
    results = [result] if isinstance(result, Result) else list(result)
    seeds = [each["seed"] for each in results if "seed" in each]
    provenance = {
        "Command": command,
        "Seed": seeds[0] if seeds else None,
        "Written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "Versions": versions(),
    }
    names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    page = render(
        "page.html",
        results=results,
        provenance=provenance,
        inputs=[(str(name), checksum(Path(name)) or NO_CHECKSUM) for name in names[:MOST_INPUTS]],
        unlisted=len(names[MOST_INPUTS:]),
    )
    with write_output(path, "report") as stream:
        stream.write(page.encode())

"""Any result as one offline HTML page, with no scripts."""

import hashlib
import os
import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flowsieve.records.outputs import write_output
from flowsieve.validation.result import Result
from flowsieve.views.cells import shortened
from flowsieve.views.layout import arrange
from flowsieve.views.text import printable

MOST_INPUTS = 200
LONGEST_PARAGRAPH = 2_000
LIBRARIES = ("flowsieve", "numpy", "numba", "polars", "scikit-learn", "lightgbm")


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
        "Versions": ", ".join(
            [
                *(f"{name} {version(name)}" for name in LIBRARIES),
                f"Python {platform.python_version()}",
            ]
        ),
    }
    names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    page = _render(
        "page.html",
        results=results,
        provenance=provenance,
        inputs=_checksums(names[:MOST_INPUTS]),
        unlisted=len(names[MOST_INPUTS:]),
    )
    with write_output(path, "report") as stream:
        stream.write(page.encode())


def fragment(result: Result) -> str:
    """The result alone, for a notebook."""
    return _render("fragment.html", results=[result])


def _render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("flowsieve.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters.update(
        arrange=arrange, shortened=lambda text: shortened(text, LONGEST_PARAGRAPH)
    )
    return environment.get_template(template).render(**values)


def _checksums(inputs: Iterable[str | os.PathLike[str]]) -> list[tuple[str, str]]:
    """A folder's checksum is that of its files' checksums, in order of name."""

    def checksum(path: Path) -> str:
        if path.is_dir():
            inside = (checksum(file) for file in sorted(path.rglob("*")) if file.is_file())
            return hashlib.sha256("".join(inside).encode()).hexdigest()
        if not path.is_file():
            return "a stream: no checksum"
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return [(str(name), checksum(Path(name))) for name in inputs]

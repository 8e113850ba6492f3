"""What must hold of a command's outputs before any work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from flowsieve.records.errors import InputError
from flowsieve.records.outputs import Kind, check_replaceable, kind_of_file


def check_paths(
    inputs: Iterable[str | Path | None],
    *,
    model: Path | None = None,
    report: Path | None = None,
    alerts: Path | None = None,
    connections: Path | None = None,
    results: Iterable[Path] = (),
    state: Path | None = None,
) -> None:
    """Refuse an output that cannot be written, or would replace an input or another kind of file.

    Each keyword is a kind of output. A `state` is read before it is written, which tests its kind.
    """
    named: list[tuple[Path | None, Kind | None]] = [
        (model, "model"),
        (report, "report"),
        (alerts, "alerts"),
        (connections, "connections"),
        *((path, "results") for path in results),
        (state, None),
    ]
    outputs = [(path, kind) for path, kind in named if path]
    sources = [Path("/dev/stdin" if source == "-" else source) for source in inputs if source]
    for path, kind in outputs:
        if path.is_dir() or not path.resolve().parent.is_dir():
            problem = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {path}: {problem}.")
        if path.exists() and not path.is_file():
            continue
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"Cannot write {path}: its folder is not writable.")
        if sum(other.resolve() == path.resolve() for other, _ in outputs) > 1:
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
        if path.exists() and any(source.exists() and source.samefile(path) for source in sources):
            raise InputError(f"{path} is also an input, and would be lost. Write somewhere else.")
        if kind:
            check_replaceable(path, kind)
        if kind == "connections":
            _check_not_read_back(path, sources)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def _check_not_read_back(output: Path, sources: list[Path]) -> None:
    """Beside logs an extracted table is passed over, but among such tables it would be read."""
    for folder in sources:
        if folder.is_dir() and output.resolve().is_relative_to(folder.resolve()):
            files = (file for file in folder.rglob("[!.]*") if file.is_file())
            kinds = {kind_of_file(file) for file in files if file.resolve() != output.resolve()}
            if "connections" in kinds or (output.exists() and None not in kinds):
                raise InputError(
                    f"{output} would be read back with the tables in {folder}. "
                    "Write it outside that folder."
                )

"""What must hold of an output before any work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from flowsieve.records.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    targets = [Path(output) for output in outputs if output]
    sources = ["/dev/stdin" if source == "-" else source for source in inputs if source]
    for target in targets:
        if target.is_dir() or not target.resolve().parent.is_dir():
            problem = "it is a folder" if target.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {target}: {problem}.")
        if target.exists() and not target.is_file():
            continue
        if not os.access(target.resolve().parent, os.W_OK):
            raise InputError(f"Cannot write {target}: its folder is not writable.")
        if sum(other.resolve() == target.resolve() for other in targets) > 1:
            raise InputError(f"{target} is named for two outputs. Give each its own file.")
        if target.exists() and any(_holds(Path(source), target) for source in sources):
            raise InputError(f"{target} is also an input, and would be lost. Write somewhere else.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def _holds(source: Path, file: Path) -> bool:
    if source.is_dir():
        return file.resolve().is_relative_to(source.resolve())
    return source.exists() and source.samefile(file)

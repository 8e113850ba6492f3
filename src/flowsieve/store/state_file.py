"""The state of `detect`: NumPy's zip of arrays, one of which is a JSON manifest. No pickle."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from flowsieve.alerting.updates import GroupStream
from flowsieve.detector.detector import FittedDetector
from flowsieve.features.windows.stream import WindowStream
from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.records.errors import InputError
from flowsieve.runtime.files import write_whole
from flowsieve.store.live_output import OutputPosition
from flowsieve.store.locks import held_alone
from flowsieve.store.state_format_1 import from_format_1

FORMAT, FORMAT_VERSION = "flowsieve-state", 2
MAX_UNPACKED_BYTES = 2 << 30
"""The windows take 25 MB at a busy site, and 1.2 GB in a flood of one-off connections."""

_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(ValueError, OverflowError, LookupError, TypeError, AttributeError),
)


@dataclass(frozen=True)
class State:
    """Everything that one run leaves for the next."""

    positions: list[dict[str, Any]]
    """From `LiveLogs.positions`."""
    output: OutputPosition | None
    groups: GroupStream
    windows: WindowStream


class _Heading(msgspec.Struct):
    format: Literal["flowsieve-state"]
    version: int
    model: str


class _Manifest(msgspec.Struct):
    inputs: list[dict[str, Any]]
    output: OutputPosition | None
    alerts: dict[str, Any]


class StateFile:
    """It belongs to one model, and is its owner's alone, since it holds addresses."""

    def __init__(self, path: Path, model: Path) -> None:
        self.path = path
        with model.open("rb") as file:
            self._model = hashlib.file_digest(file, "sha256").hexdigest()

    def locked(self) -> AbstractContextManager[None]:
        real = self.path.resolve()
        return held_alone(
            real.with_name(f".{real.name[:200]}.lock"),
            f"{self.path} is in use by another run. Stop that one, or name another state file.",
        )

    def save(self, state: State) -> None:
        manifest = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "model": self._model,
            "inputs": state.positions,
            "output": state.output,
            "alerts": state.groups.to_state(),
        }
        arrays: dict[str, Any] = state.windows.to_state()
        with write_whole(self.path, private=True) as stream:
            text = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
            np.savez(stream, manifest=text, **arrays)

    def load(self, detector: FittedDetector) -> State | None:
        """None if there is nothing to resume from. A file that does not fit is left as it is."""
        if not self.path.is_file() or not self.path.stat().st_size:
            return None
        with self.refusing_damage():
            arrays = self._read_arrays()
            stored = json.loads(arrays.pop("manifest").tobytes())
            heading = self._checked(msgspec.convert(stored, _Heading))
            stored = from_format_1(stored) if heading.version == 1 else stored
            manifest = msgspec.convert(stored, _Manifest)
            return State(
                [Bookmark.from_state(mark).to_state() for mark in manifest.inputs],
                manifest.output,
                GroupStream.from_state(manifest.alerts),
                WindowStream.from_state(arrays, detector.encoding.inputs, detector.family),
            )

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except _FAULTS as error:
            raise InputError(
                f"{self.path} is not a flowsieve state, or is damaged. Name another file, or "
                "remove this one to start from the top."
            ) from error

    def _read_arrays(self) -> dict[str, np.ndarray]:
        with zipfile.ZipFile(self.path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError("past the limit")
            # NumPy would parse a damaged header before the checksum is reached.
            if archive.testzip():
                raise ValueError("a wrong checksum")
        with np.load(self.path, allow_pickle=False) as arrays:
            return dict(arrays)

    def _checked(self, heading: _Heading) -> _Heading:
        if heading.version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} is a state of format {heading.version}, newer than the "
                f"{FORMAT_VERSION} that this flowsieve reads. Upgrade flowsieve."
            )
        if heading.model != self._model:
            raise InputError(
                f"{self.path} was saved with another model. Give each model its own state file, "
                "or remove this one to start from the top."
            )
        return heading

"""The model file: a zip of a JSON manifest, ``.npy`` arrays and their checksum. No pickle."""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.kinds import Kind, kinds_for, path_of
from flowsieve.detector.migrations import Build, from_format_1
from flowsieve.detector.trial import try_out
from flowsieve.methods.registry import METHODS, find_method
from flowsieve.records.errors import InputError
from flowsieve.records.outputs import write_output

FORMAT_VERSION = 2
MANIFEST, CHECKSUM = "manifest.json", "sha256"
MAX_UNPACKED_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**26

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


class _Header(msgspec.Struct):
    """What the manifests of all formats share."""

    format: Literal["flowsieve-model"]
    version: int


def save_model(detector: FittedDetector, path: str | os.PathLike[str]) -> None:
    """Raises InputError if `path` holds something other than a model, or past the size limits."""
    members: dict[str, bytes] = {}
    kinds = {kind.path: (name, kind) for name, kind in _kinds(detector.method, path).items()}
    manifest = {
        "format": "flowsieve-model",
        "version": FORMAT_VERSION,
        "model": _pack(detector, kinds, members),
    }
    members = {MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **members}
    _check_sizes(path, {name: len(content) for name, content in members.items()})
    members[CHECKSUM] = _checksum(members)
    with write_output(path, "model") as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def load_model(path: str | os.PathLike[str]) -> FittedDetector:
    """Of any format so far. Raises InputError for a file that is damaged, newer or no model."""
    members = _read_members(Path(path))
    fault = "its manifest or arrays make no sense"
    try:
        manifest = json.loads(members[MANIFEST])
        if (version := msgspec.convert(manifest, _Header).version) > FORMAT_VERSION:
            raise InputError(
                f"{path} is a model of format {version}, newer than the {FORMAT_VERSION} that this "
                "flowsieve reads. Upgrade flowsieve."
            )
        if members.pop(CHECKSUM, None) != _checksum(members):
            raise damaged(path, "it was edited: its checksum does not match")
        kinds = _kinds(manifest["model"]["fields"]["method"], path)

        def build(kind: str, state: dict[str, Any]) -> Any:
            return kinds[kind].from_state(state)

        migrated = partial(from_format_1, build) if version == 1 else build
        detector: FittedDetector = _unpack(manifest["model"], migrated, members)
        fault = "its parts do not fit together"
        try_out(detector)
    except (InputError, ImportError, OSError):  # The last two are no fault of the file's.
        raise
    except Exception as error:  # Edited content can fail in any way.
        raise damaged(path, fault) from error
    return detector


def _kinds(method: str, path: str | os.PathLike[str]) -> dict[str, Kind]:
    if method not in METHODS:
        raise InputError(f"{path} needs a method that this flowsieve lacks. Upgrade flowsieve.")
    return kinds_for(find_method(method).stored)


def damaged(path: str | os.PathLike[str], why: str) -> InputError:
    return InputError(f"{path} is a damaged model ({why}). Restore it from a copy, or train again.")


def _read_members(path: Path) -> dict[str, bytes]:
    foreign = InputError(f"{path} is not a flowsieve model. Make one with `flowsieve train`.")
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}.") from error
    with stream:
        if stream.read(2) != b"PK":
            raise foreign
        try:
            with zipfile.ZipFile(stream) as archive:
                entries = {
                    entry.filename: entry for entry in archive.infolist() if not entry.is_dir()
                }
                if MANIFEST not in entries:
                    raise foreign
                _check_sizes(path, {name: entry.file_size for name, entry in entries.items()})
                return {
                    name: archive.open(entry).read(entry.file_size)
                    for name, entry in entries.items()
                }
        except InputError:
            raise
        except _ZIP_FAULTS as error:
            raise damaged(path, "it is cut short or corrupt") from error


def _check_sizes(path: str | os.PathLike[str], sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MAX_UNPACKED_BYTES or sizes[MANIFEST] > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{path} is past the limit for a model: {MAX_UNPACKED_BYTES >> 20:,} MiB unpacked, "
            f"{MAX_MANIFEST_BYTES >> 20} MiB of it manifest."
        )


def _checksum(members: dict[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(name.encode() + hashlib.sha256(members[name]).digest())
    return digest.hexdigest().encode()


def _pack(value: Any, kinds: dict[str, tuple[str, Kind]], members: dict[str, bytes]) -> Any:
    """JSON values stand for themselves; everything else becomes an object that names its kind."""
    match value:
        case np.generic():
            return _pack(value.item(), kinds, members)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(item, kinds, members) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), kinds, members)}
        case dict():
            return {"dict": [_pack([key, item], kinds, members) for key, item in value.items()]}
        case np.ndarray():
            name, content = f"{len(members)}.npy", io.BytesIO()
            np.save(
                content, value.astype(str) if value.dtype == object else value, allow_pickle=False
            )
            members[name] = content.getvalue()
            return {"array": name}
    for cls in type(value).__mro__:
        if path_of(cls) in kinds:
            name, kind = kinds[path_of(cls)]
            state = kind.to_state(value).items()
            return {"kind": name, "fields": {key: _pack(v, kinds, members) for key, v in state}}
    raise TypeError(f"a model file cannot hold a {type(value)}; see flowsieve.detector.kinds")


def _unpack(packed: Any, build: Build, members: dict[str, bytes]) -> Any:
    match packed:
        case list():
            return [_unpack(item, build, members) for item in packed]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(_unpack(items, build, members))
        case {"dict": list(pairs)}:
            return dict(_unpack(pairs, build, members))
        case {"array": str(name)}:
            # Each array is used once, so a manifest cannot multiply the file's size.
            return np.lib.format.read_array(io.BytesIO(members.pop(name)), allow_pickle=False)
        case {"kind": str(kind), "fields": dict(fields)}:
            return build(kind, {key: _unpack(v, build, members) for key, v in fields.items()})
        case dict():
            raise ValueError("an object of no known kind")
    return packed

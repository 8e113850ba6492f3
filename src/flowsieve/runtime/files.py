"""Output files that are written whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_whole(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path` and rename over it once everything is on disk.

    A `private` file is its owner's alone from the first byte, whatever the umask or the mode of
    the file it replaces. Any other keeps the mode of the file it replaces.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device such as /dev/null must not be replaced by a file.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            if private:
                draft.chmod(0o600)  # A umask may also take away the owner's own rights.
            elif target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)

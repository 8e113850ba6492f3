"""Where log rotation leaves a log's earlier files."""

import re
from contextlib import suppress
from pathlib import Path

from flowsieve.readers.live.bookmarks import Bookmark
from flowsieve.readers.live.log_files import open_rotated

_DATED_FOLDER = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
_TIME_OF_DAY = r"\d\d[:_-]\d\d[:_-]\d\d"
# With several loggers, Zeek adds each one's name to the span of time.
_LOGGER = re.compile(rf"\.{_TIME_OF_DAY}-{_TIME_OF_DAY}-(?P<logger>[A-Za-z][\w.-]*?)(?=\.log)")


def rotated_files(log: Path, since: int) -> list[Path]:
    """The log's rotated files that were written at or after `since` nanoseconds, oldest first.

    They lie beside the log or, as Zeek has it, in dated folders beside the log or its folder:
    conn.log.1, conn.log-20260105.gz, conn.log.old, 2026-01-05/conn.00:00:00-01:00:00.log.gz,
    2026-01-05/conn.00:00:00-01:00:00-logger-1.log.gz.
    """
    log = log.absolute()
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    stamp = r"[._-]+(\d[\d.:_T-]*|old|bak)"
    pattern = re.compile(rf"{stem}({suffix}{stamp}|({stamp}|{_LOGGER.pattern}){suffix})(\.gz)?")
    dated = [folder for parent in log.parents[:2] for folder in parent.glob(_DATED_FOLDER)]
    found = {}
    for folder in (log.parent, *dated):
        with suppress(OSError):
            if folder != log.parent and folder.stat().st_mtime_ns < since:
                continue
            for path in folder.iterdir():
                with suppress(OSError):  # It may be compressed and removed at any moment.
                    if pattern.fullmatch(path.name) and path.is_file():
                        found[path] = path.stat().st_mtime_ns
    recent = [path for path, modified in found.items() if modified >= since]
    return sorted(recent, key=lambda path: (found[path], _order(path.name)))


def missed_files(log: Path, last: Bookmark) -> list[Path]:
    """The log's files from its `last` one on, without those of Zeek's other loggers."""
    loggers = {path: _logger(path) for path in rotated_files(log, last.modified)}
    if not (names := set(loggers.values()) - {None}):
        return list(loggers)
    own = _own_logger(log, last, loggers)
    if own is None and not last.format and len(names) == 1:
        own = names.pop()  # The last file was empty, and so cannot be recognised.
    return [path for path, logger in loggers.items() if logger in (None, own)]


def _own_logger(log: Path, last: Bookmark, loggers: dict[Path, str | None]) -> str | None:
    with suppress(OSError, UnicodeDecodeError):
        return log.with_name(".log_suffix").read_text().strip()  # ZeekControl writes it.
    for path, logger in loggers.items():
        if logger and (source := open_rotated(path)) and last.is_prefix_of(source.head):
            return logger
    return None


def _logger(path: Path) -> str | None:
    return found["logger"] if (found := _LOGGER.search(path.name)) else None


def _order(name: str) -> tuple[int, str]:
    """Within one tick of the clock: conn.log.2 is older than conn.log.1, and dates run upward."""
    numbered = re.search(r"\.(\d{1,3})(\.gz)?$", name)
    return -int(numbered[1]) if numbered else 0, name

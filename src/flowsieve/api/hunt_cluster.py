"""Summarising files on the workers of a Dask cluster."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flowsieve.hunting.pipeline import Tally
from flowsieve.hunting.reading import shares_of, summarise_share
from flowsieve.hunting.spool import Spool
from flowsieve.hunting.summary import Summary
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic_files import TrafficFile
from flowsieve.records.errors import InputError
from flowsieve.runtime.progress import announce
from flowsieve.studies.cluster import on_cluster


def summarise_on_cluster(
    address: str, files: Sequence[TrafficFile], options: ReadOptions, spool: Spool
) -> Tally:
    """Workers must see the files under the same paths. A lost worker's share is done again."""
    if any(file.is_pipe for file in files):
        raise InputError("Workers cannot read this machine's pipes. With --dask, give files.")
    shares, tally = shares_of(list(map(_with_full_paths, files))), Tally()
    with on_cluster(address) as client:
        from distributed import as_completed

        # Each result is let go once it is taken, so the workers hold few at a time.
        done = as_completed(
            [client.submit(_Task(share, options), pure=False) for share in shares], loop=client.loop
        )
        for number, future in enumerate(done, 1):
            summaries, counted = future.result()
            announce(f"Summarised {number:,} of {len(shares):,} shares of the files")
            tally.add(counted)
            for summary in summaries:
                spool.add(summary)
    return tally


def _with_full_paths(file: TrafficFile) -> TrafficFile:
    """Each worker has a working folder of its own."""

    def full(path: str) -> str:
        return os.fspath(Path(path).expanduser().absolute())

    places = tuple((full(path), full(name)) for path, name in file.places)
    return replace(file, places=places)


@dataclass(frozen=True)
class _Task:
    share: Sequence[TrafficFile]
    options: ReadOptions

    def __call__(self) -> tuple[list[Summary], Tally]:
        for path in (path for file in self.share for path, _ in file.places):
            if not Path(path).exists():
                raise InputError(
                    f"{path}: a worker cannot see it. Mount the logs on every machine."
                )
        tally = Tally()
        return list(summarise_share(self.share, self.options, tally)), tally

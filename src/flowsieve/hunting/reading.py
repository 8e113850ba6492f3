"""Summarising many files at once, on this machine's threads."""

from collections.abc import Iterator, Sequence
from itertools import chain
from threading import Lock

from flowsieve.hunting.pipeline import Tally, gathered, summaries
from flowsieve.hunting.popularity import load_lists
from flowsieve.hunting.spool import Spool
from flowsieve.hunting.summarising import summarise
from flowsieve.hunting.summary import Summary
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_files
from flowsieve.readers.traffic_files import TrafficFile
from flowsieve.records.traffic import Traffic
from flowsieve.runtime.threads import map_threads, stop_if_cancelled, thread_count

SHARE_BYTES = 4 << 20
"""Small files go to one thread or worker in shares of about this size, as stored."""
MOST_READERS = 4
"""Each holds a batch, and Polars spreads each batch over the cores anyway."""


def shares_of(files: Sequence[TrafficFile]) -> list[list[TrafficFile]]:
    """The largest first, so that the last to finish is a small one."""
    shares: list[list[TrafficFile]] = [[]]
    held = 0
    for file in files:
        if held >= SHARE_BYTES:
            shares.append([])
            held = 0
        shares[-1].append(file)
        held += file.size
    return sorted(shares, key=lambda share: -sum(file.size for file in share))


def summarise_share(
    share: Sequence[TrafficFile], options: ReadOptions, tally: Tally
) -> Iterator[Summary]:
    return summaries(read_files(share, options), tally)


def summarise_files(files: Sequence[TrafficFile], options: ReadOptions, spool: Spool) -> Tally:
    """A thread that runs out of files helps with the others', so one large file uses them all."""
    tally = Tally()
    streams = [(gathered(read_files(share, options), tally), Lock()) for share in shares_of(files)]
    unclaimed, chores = iter(streams), iter([load_lists])

    def take_batch(batches: Iterator[Traffic], lock: Lock) -> bool:
        with lock:
            batch = next(batches, None)
        if batch:
            spool.add(summarise(batch))
        return batch is not None

    def take_shares(_: int) -> None:
        for batches, lock in chain(unclaimed, streams):
            while take_batch(batches, lock):
                stop_if_cancelled()
        for chore in chores:
            chore()

    map_threads(take_shares, range(min(thread_count(), MOST_READERS)))
    return tally

"""A connection log in no order of time, as Suricata writes one from a capture, sorted by end."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from flowsieve.readers.merging import merge_by_time
from flowsieve.records.connections import FAMILY
from flowsieve.records.records import LATEST_LOGGING, Records, join_batches, start_and_end
from flowsieve.runtime.spill import Spill

SORTED_ROWS, PIECE_ROWS = 500_000, 8_000
"""How many are sorted in memory. More wait in the temporary folder, and come back in pieces."""
FEWEST_ROWS, ENOUGH_ROWS = 20, 100
"""The rows needed to find disorder from long steps back in time, and from short ones."""
SOME_BACK, MANY_BACK, MOST_BACK = 0.1, 0.3, 0.7
"""Shares of rows that step back in time. A shuffled log has up to a half, a reversed one all."""
LATE, LATE_SHARE, FAR_BACK = 1.5 * LATEST_LOGGING, 0.25, 2 * 3600
"""Seconds that no timeout explains: `LATE` on this share of rows, or `FAR_BACK` on `SOME_BACK`."""
BUSY_ROWS = 20_000
"""A batch this large may cover only seconds of a live log, whose timeouts look like disorder."""
LIVE_AGE = 86_400
"""Seconds. A pipe with a record younger than this may be a live one."""


def in_time_order(batches: Iterable[Records], is_pipe: bool = False) -> Iterator[Records]:
    """The same batches, until one shows that the log is in no order. The rest is then sorted."""
    batches = iter(batches)
    for batch in batches:
        if is_shuffled(batch) and not (is_pipe and _may_be_live(batch)):
            yield from _sorted_stream(chain([batch], batches))
            return
        yield batch


def is_shuffled(batch: Records) -> bool:
    """Whether no sensor could have written these records in this order as they ended."""
    if batch.schema.family != FAMILY or len(batch) < FEWEST_ROWS:
        return False
    starts, ends = start_and_end(batch.table)
    # A step back that a long connection explains is none, as a log may be in order of start.
    back = np.fmin(starts[:-1] - starts[1:], ends[:-1] - ends[1:])
    if (share := np.mean(back > 0)) < SOME_BACK:
        return False
    if np.mean(back > FAR_BACK) >= SOME_BACK or np.mean(back > LATE) >= LATE_SHARE:
        return True
    if len(batch) < ENOUGH_ROWS or share < MANY_BACK:
        return False
    # Among n shuffled times, about ln n are the latest so far. A live log has far more.
    fronts = sum(np.sum(part == np.fmax.accumulate(part)) for part in np.array_split(ends, 4))
    is_long = np.ptp(np.nanquantile(ends, [0.1, 0.9])) > LATE
    is_telling = is_long or len(batch) < BUSY_ROWS or share > MOST_BACK
    return bool(is_telling and fronts <= 8 * np.log(len(batch) / 4))


def sorted_by_end(records: Records) -> Records:
    return records.take(np.argsort(start_and_end(records.table)[1], kind="stable"))


def _may_be_live(batch: Records) -> bool:
    """Whether the records are recent. Sorting would wait for the end of a pipe that has none."""
    return bool(np.nanmax(start_and_end(batch.table)[1]) > time.time() - LIVE_AGE)


def _sorted_stream(batches: Iterator[Records]) -> Iterator[Records]:
    held: list[Records] = []
    runs: list[Iterable[Records]] = []
    with Spill() as spill:
        for batch in batches:
            if sum(map(len, held)) >= SORTED_ROWS:
                runs.append(_spilled(sorted_by_end(join_batches(held)), spill))
                held = []
            held.append(batch)
        last = join_batches(held)
        runs.append([sorted_by_end(last) if len(last) else last])
        yield from merge_by_time(runs, all_at_once=True)


def _spilled(records: Records, spill: Spill) -> Iterator[Records]:
    """Write the records now, and read them again a piece at a time."""
    frame = records.table.with_columns(_meta=records.meta.to_struct())
    readers = [spill.put(piece) for piece in frame.iter_slices(PIECE_ROWS)]
    schema, notes = records.schema, records.take([])
    pieces = (read() for read in readers)
    rows = (Records(part.drop("_meta"), schema, part["_meta"].struct.unnest()) for part in pieces)
    return chain([notes], rows)

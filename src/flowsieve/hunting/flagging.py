"""A trained model's flagged records, as one more summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from flowsieve.detector.detector import FittedDetector
from flowsieve.detector.scoring import Scorer
from flowsieve.hunting.pipeline import Tally
from flowsieve.hunting.summarising import summarise_flagged
from flowsieve.hunting.summary import Summary
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.reading import stream
from flowsieve.readers.traffic import within_span
from flowsieve.readers.traffic_batches import as_traffic
from flowsieve.readers.traffic_files import TrafficFile
from flowsieve.records.errors import InputError


def flagged_summaries(
    detector: FittedDetector, files: Sequence[TrafficFile], options: ReadOptions, tally: Tally
) -> Iterator[Summary]:
    """Reads the connections a second time, since a model's windows need them in order of time."""
    usable = [file for file in files if file.has_connections and not file.problem]
    if not usable:
        raise InputError("--model scores connections, and these logs hold none. Add the conn log.")
    if any(file.is_pipe for file in usable):
        raise InputError("--model reads the logs twice, so it cannot take a pipe. Give files.")
    paths = dict.fromkeys(path for file in usable for path, _ in file.places)
    frames = [file.frame for file in usable if file.frame is not None]
    # The windows see every record, whatever the span asked for.
    whole = detector.read_options(replace(options, since=None, until=None, strict_labels=False))
    scorer = Scorer(detector)
    for verdicts in map(scorer.score, stream([*paths, *frames], whole)):
        flagged = verdicts.take(verdicts.flagged.nonzero()[0])
        traffic = as_traffic(flagged.records)
        categorised = traffic.connections.with_columns(flagged.category.cast(pl.String))
        yield summarise_flagged(
            within_span(replace(traffic, connections=categorised), options).connections
        )
    tally.add(Tally(warnings=scorer.mismatch()))

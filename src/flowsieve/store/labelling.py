"""Labels for connections, from a site's alerts and marks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from flowsieve.hunting import beats
from flowsieve.hunting.beats import HOUR_MS
from flowsieve.hunting.domains import registered_domains
from flowsieve.hunting.links import PAIR
from flowsieve.hunting.reading import summarise_files
from flowsieve.hunting.spool import Spool
from flowsieve.readers.contract import ReadOptions
from flowsieve.readers.traffic import read_traffic
from flowsieve.readers.traffic_batches import as_traffic
from flowsieve.readers.traffic_files import TrafficFile, traffic_files
from flowsieve.records.errors import InputError
from flowsieve.records.factors import NAME
from flowsieve.records.records import NORMAL, Records
from flowsieve.store.alert_links import NO_SHARED, NO_WHOLE, OPEN, AlertLinks, day_activities
from flowsieve.store.site import open_store
from flowsieve.store.summary_files import DAY_HOURS

NAMED_WITHIN_MS = 2_000
"""A connection gives its name this soon after it starts, or else when it has ended."""

_KEYS = ("hour", *PAIR)
_LABEL = pl.col("label")


class Labels:
    """Attacks are named for their alert's kind, and open alerts' connections have no label.

    A resolver or a proxy also serves a host's harmless traffic. There a connection is told by its
    uid in the name logs, or else by its time; and where neither tells, it has no label.
    """

    def __init__(
        self, store: str | os.PathLike[str], places: Sequence[str], options: ReadOptions
    ) -> None:
        """Reads the logs once, their names twice, and hunts each of their days."""
        with open_store(store) as site, Spool() as spool:
            files = traffic_files(places, options)
            if any(not file.size for file in files):
                raise InputError("--store reads the logs twice, so it cannot take a pipe.")
            summarise_files(files, options, spool)
            links = AlertLinks(site.database)
            rules = [
                links.rules(activity, day)
                for day, activity in day_activities(site.database, site.summaries, spool)
            ]
        whole, shared = zip(*rules, (NO_WHOLE, NO_SHARED), strict=True)
        self._whole, self._shared = pl.concat(whole), pl.concat(shared)
        self._named = self._labels_by_uid(files, options)
        self.counts = {"attacks": 0, "unlabelled": 0, "normal": 0}

    def __call__(self, batch: Records) -> Records:
        """The batch with these labels in place of any that it had."""
        rows = _keyed(as_traffic(batch).connections).with_row_index("place")
        icmp_type = pl.when(pl.col("proto") == "icmp").then("id.orig_p").otherwise("port")
        whole = rows.with_columns(
            pl.col("proto").cast(NAME), port=icmp_type, day=pl.col("hour") // DAY_HOURS
        ).join(self._whole, on=["day", *PAIR, "proto"])
        found = pl.concat(
            each.select("place", "label") for each in (whole, *self._on_shared_channels(rows))
        )
        labels = (
            rows.select("place")
            .join(found.group_by("place").min(), on="place", how="left", maintain_order="left")
            .select(_LABEL.fill_null(NORMAL).replace(OPEN, None))
            .to_series()
        )
        normal, unlabelled = int((labels == NORMAL).sum()), labels.null_count()
        self.counts["attacks"] += len(labels) - normal - unlabelled
        self.counts["unlabelled"] += unlabelled
        self.counts["normal"] += normal
        return replace(batch, meta=batch.meta.with_columns(label=labels, category=labels))

    def _on_shared_channels(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        yield rows.join(self._named.drop_nulls("label"), on=["host", "uid"])
        unnamed = rows.join(self._named, on=["host", "uid"], how="anti")
        hourly = self._shared.group_by(_KEYS).agg(is_whole=pl.col("is_whole").all())
        unnamed = unnamed.join(hourly, on=_KEYS)
        yield unnamed.filter(~pl.col("is_whole")).with_columns(label=pl.lit(OPEN))
        times = self._shared.explode("beats").select(
            *PAIR, "label", time=beats.time_ms(pl.col("beats"))
        )
        lasted = (pl.col("duration").fill_null(0) * 1000).ceil().clip(0, NAMED_WITHIN_MS)
        timed = (
            unnamed.sort("start")
            .join_asof(
                times.sort("time"),
                left_on="start",
                right_on="time",
                by=PAIR,
                strategy="forward",
                check_sortedness=False,
            )
            .filter(pl.col("time") - pl.col("start") <= lasted)
        )
        # Of several connections that were starting at that moment, any may be the one.
        yield timed.with_columns(
            label=pl.when(pl.len().over(*PAIR, "time") == 1).then(_LABEL).otherwise(pl.lit(OPEN))
        )

    def _labels_by_uid(self, files: Sequence[TrafficFile], options: ReadOptions) -> pl.DataFrame:
        """The label of each named connection on a shared channel; null if its name is harmless."""
        parts = [pl.Schema({"host": NAME, "uid": pl.String(), "label": pl.String()}).to_frame()]
        for file in files if self._shared.height else ():
            for batch in read_traffic(file, options) if file.has_events else ():
                events = batch.events.filter(pl.col("kind") != "signature")
                rows = _keyed(events.drop_nulls(["uid", "name"]))
                rows = rows.join(self._shared, on=_KEYS, how="semi")
                names = rows["name"].unique()
                domains = pl.DataFrame([names, registered_domains(names).cast(NAME)])
                labelled = rows.join(domains, on="name").join(
                    self._shared, on=[*_KEYS, "domain"], how="left", nulls_equal=True
                )
                parts.append(labelled.select("host", "uid", "label").unique())
        return pl.concat(parts)


def _keyed(records: pl.DataFrame) -> pl.DataFrame:
    start = (pl.col("ts") * 1e6).round().cast(pl.Int64) // 1000
    return records.with_columns(
        start=start,
        hour=(start // HOUR_MS).cast(pl.Int32),
        host=pl.col("id.orig_h").cast(NAME),
        peer=pl.col("id.resp_h").cast(NAME),
        port=pl.col("id.resp_p").fill_null(0),
    )

"""What a site's store can tell a hunt about the days before those that it reports on."""

from typing import Protocol

import polars as pl


class History(Protocol):
    """Times are in milliseconds since 1970. A `target` is an address or a registered domain.

    A host has contact with an address in the tables channels and sessions, and with a domain in
    names and lookups. Both methods look only at what came before `start`.
    """

    @property
    def since(self) -> int:
        """When the history begins."""

    @property
    def start(self) -> int:
        """When the hours being reported on begin."""

    def first_seen(self, targets: pl.Series) -> pl.DataFrame:
        """`host`, `target` and `first`, for each host that has had contact with one of these."""

    def recent_contacts(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """`host`, `target` and `time`: the first contact in each hour of the last week."""

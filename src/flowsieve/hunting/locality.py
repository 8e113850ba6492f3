"""Which addresses are the site's own, and which are only chatter."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_network

import polars as pl

from flowsieve.hunting.summary import Flag
from flowsieve.records.addresses import IPV4_START, Network, address_numbers, within
from flowsieve.records.diagnostics import Diagnostic

PRIVATE = tuple(
    map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"))
)
CHATTER = tuple(
    map(
        ip_network,
        (
            "0.0.0.0/8",
            "127.0.0.0/8",
            "169.254.0.0/16",
            "224.0.0.0/3",
            "::/127",
            "fe80::/10",
            "ff00::/8",
        ),
    )
)
"""Unspecified, loopback, link-local, multicast and broadcast addresses."""
MIN_COUNTERPARTS = 5
MIN_BUSIER_SHARE = 0.9
"""A public network is inferred to be local if it talks to that many other networks, and is the
busier end of that share of its pairs: a sensor sees all of its own hosts' peers, and few of theirs.
"""


@dataclass(frozen=True)
class Locality:
    local: pl.Series
    chatter: pl.Series
    notes: tuple[Diagnostic, ...]


def locate(pairs: pl.DataFrame, given: Sequence[Network]) -> Locality:
    """From distinct rows of `host`, `peer` and `flags`. Networks that are `given` are final."""
    addresses = pl.concat([pairs["host"].unique(), pairs["peer"].unique().alias("host")]).unique()
    numbers = address_numbers(addresses)
    is_local, is_chatter = within(numbers, given or PRIVATE), within(numbers, CHATTER)
    notes = []
    if given and not is_local.any():
        notes.append(Diagnostic("hunting.no_local_hosts"))
    if not given:
        flags = pl.col("flags")
        marked = pl.concat(
            [
                pairs.filter(flags & Flag.LOCAL_HOST.value != 0)["host"],
                pairs.filter(flags & Flag.LOCAL_PEER.value != 0)["peer"].alias("host"),
            ]
        )
        is_marked = addresses.is_in(marked.unique().implode()) & ~is_local & ~is_chatter
        is_local |= is_marked
        is_inferred = _infer(pairs, addresses, numbers, ~is_local & ~is_chatter)
        is_local |= is_inferred
        for code, mask in (("marked_local", is_marked), ("inferred_local", is_inferred)):
            if count := int(mask.sum()):
                examples = addresses.filter(mask).cast(pl.String).sort().head(3).to_list()
                notes.append(Diagnostic(f"hunting.{code}", {"count": count, "examples": examples}))
    # A subnet's size is unknown, but a local .255 that never begins a connection is a broadcast.
    is_broadcast = (
        is_local
        & addresses.cast(pl.String).str.ends_with(".255")
        & ~addresses.is_in(pairs["host"].unique().implode())
    )
    return Locality(
        addresses.filter(is_local), addresses.filter(is_chatter | is_broadcast), tuple(notes)
    )


def _infer(
    pairs: pl.DataFrame, addresses: pl.Series, numbers: pl.Series, is_public: pl.Series
) -> pl.Series:
    """Among the pairs that have no local end, by /24 or /64."""
    public = addresses.filter(is_public).implode()
    transit = pairs.filter(pl.col("host").is_in(public) & pl.col("peer").is_in(public))
    if transit.height < MIN_COUNTERPARTS:
        return is_public & False
    number = pl.lit(numbers)
    prefix = (
        pl.when(number // (1 << 32) == IPV4_START >> 32)
        .then(number // 256)
        .otherwise(number // pl.lit(1 << 64, pl.UInt128))
    )
    prefixes = pl.select(address=pl.lit(addresses), prefix=prefix)
    ends = [
        transit.select(address=end).join(prefixes, on="address", maintain_order="left")["prefix"]
        for end in ("host", "peer")
    ]
    edges = pl.DataFrame({"near": pl.concat(ends), "far": pl.concat(ends[::-1])}).unique()
    near, far = pl.len().over("near"), pl.len().over("far")
    chosen = (
        edges.drop_nulls()
        .with_columns(is_busier=near > far)
        .group_by("near")
        .agg(pl.len(), pl.col("is_busier").mean())
        .filter(pl.col("len") >= MIN_COUNTERPARTS, pl.col("is_busier") >= MIN_BUSIER_SHARE)
    )
    return prefixes["prefix"].is_in(chosen["near"].implode()).fill_null(False) & is_public

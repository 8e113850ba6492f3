"""A host that tries many hosts or ports, mostly in vain; and the internet's knocking."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import WHOLE_HOST, Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.links import INBOUND, INTERNAL
from flowsieve.hunting.ports import EPHEMERAL_START, HOUSEKEEPING, LOGIN

MIN_HOSTS = 15
MIN_PORTS = 15
MIN_SCATTERED = 80
"""Failed peers that share no port, as in a peer-to-peer network; or that may be a pool."""
MIN_FAILED_SHARE = 0.5
PROBE_BYTES = 20_000
"""A banner or a handshake. With more exchanged, the service was used and not just tried."""
MIN_KNOCKS = 5

_IS_FAILED = pl.col("is_failed")


def find(activity: Activity) -> pl.DataFrame:
    # A ping has no payload to exchange, and is answered all the same.
    is_failed = (pl.col("exchanges") == 0) & (pl.col("failed") * 2 > pl.col("connections"))
    links = activity.links.select(
        *("link", "host", "peer", "port", "proto", "direction", "domain", "connections"),
        is_failed=is_failed & activity.site.sees_replies,
        is_probe=pl.col("sent") + pl.col("received") < PROBE_BYTES,
    )
    is_inbound = pl.col("direction") == INBOUND
    return pl.concat(
        [_scans(links.filter(~is_inbound)), _knocking(links.filter(is_inbound))], how="diagonal"
    )


def _scans(links: pl.DataFrame) -> pl.DataFrame:
    """A peer that the host looked up by name was not found by trying."""
    links = links.filter(_IS_FAILED.sum().over("host") >= min(MIN_HOSTS, MIN_PORTS))
    is_blind = pl.col("domain").is_null()

    def is_among(least: int | pl.Expr, *keys: str, where: pl.Expr) -> pl.Expr:
        failures, tries = (_IS_FAILED & where).sum().over(*keys), where.sum().over(*keys)
        return where & (failures >= least) & (failures >= MIN_FAILED_SHARE * tries)

    # A pool of time or name servers, many of them dead, fails on some tens of peers.
    is_pool = pl.col("port").is_in(HOUSEKEEPING) & (pl.col("direction") != INTERNAL)
    least_hosts = pl.when(is_pool).then(MIN_SCATTERED).otherwise(MIN_HOSTS)
    is_high = is_blind & (pl.col("port") >= 1024) & (pl.col("direction") != INTERNAL)
    # Answers to a discovery broadcast, and traceroute, go to one ephemeral UDP port after another.
    is_reply = (pl.col("proto") == "udp") & (pl.col("port") >= EPHEMERAL_START)
    is_scanned = (
        is_among(
            least_hosts,
            "host",
            "port",
            "proto",
            "direction",
            where=is_blind & ~(is_reply & (pl.col("direction") == INTERNAL)),
        )
        | is_among(MIN_PORTS, "host", "peer", where=~is_reply)
        | is_among(MIN_SCATTERED, "host", "proto", where=is_high)
    )
    found = (
        links.filter(is_scanned & pl.col("is_probe"))
        .group_by("host")
        .agg(
            links="link",
            tried=pl.len(),
            peer_count=pl.col("peer").n_unique(),
            port_count=pl.col("port").filter(pl.col("proto") != "icmp").n_unique(),
            failed_share=_IS_FAILED.mean(),
            inside_share=(pl.col("direction") == INTERNAL).mean(),
        )
    )
    return found.with_columns(
        *terms(
            targets_tried=log_ramp("tried", MIN_HOSTS, 500, floor=0.52),
            mostly_failed=ramp("failed_share", MIN_FAILED_SHARE, 0.85),
            scans_inside=pl.col("inside_share") >= 0.5,
        ),
        target=WHOLE_HOST,
    )


def _knocking(links: pl.DataFrame) -> pl.DataFrame:
    """One finding for each exposed host, however many outsiders tried its ports and logins."""
    is_knock = _IS_FAILED | (pl.col("port").is_in(LOGIN))
    found = (
        links.filter(is_knock)
        .group_by(host="peer")
        .agg(
            links="link",
            tried=pl.len(),
            outsiders=pl.col("host").n_unique(),
            port_count=pl.col("port").filter(pl.col("proto") != "icmp").n_unique(),
        )
        .filter(pl.col("tried") >= MIN_KNOCKS)
    )
    return found.with_columns(
        *terms(knocking=log_ramp("tried", MIN_KNOCKS, 5_000, floor=0.4)), target="host"
    )


BEHAVIOUR = Behaviour("scan", find, ("T1046",))

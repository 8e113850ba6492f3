"""A host that tries many hosts or ports, mostly in vain; and the internet's knocking."""

import polars as pl

from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import WHOLE_HOST, Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.groups import sums_over
from flowsieve.hunting.links import INBOUND, INTERNAL
from flowsieve.hunting.ports import EPHEMERAL_START, HOUSEKEEPING, LOGIN, WEB

MIN_TARGETS = 15
MIN_FAILED_SHARE = 0.5
"""Hosts on one port, or ports on one host, and how many of them must fail."""
MIN_SCATTERED = 80
MIN_SCATTERED_SHARE = 0.25
"""Peers that share no port, as in a peer-to-peer network, where many are alive."""
MIN_EVERYDAY_SHARE = 0.85
REVISITS = 10
PROBE_BYTES = 20_000
"""A banner or a handshake. With more exchanged, the service was used and not just tried."""
MIN_KNOCKS = 5

_IS_FAILED = pl.col("is_failed")


def find(activity: Activity) -> pl.DataFrame:
    # A sensor that drops a lone SYN, as for its checksum, logs only that nothing came back.
    is_silent = (
        (pl.col("packets_received") == 0) & (pl.col("midstream") > 0) & (pl.col("sampling") <= 1)
    )
    is_failed = (pl.col("exchanges") == 0) & (
        (pl.col("failed") * 2 > pl.col("connections")) | is_silent
    )
    links = activity.links.select(
        *("link", "host", "peer", "port", "proto", "direction", "domain", "connections"),
        is_failed=is_failed & activity.site.sees_replies,
        is_probe=(pl.col("sent") + pl.col("received") < PROBE_BYTES)
        & ~pl.col("link").is_in(activity.linked_sessions["link"].implode()),
    )
    is_inbound = pl.col("direction") == INBOUND
    return pl.concat(
        [_scans(links.filter(~is_inbound)), _knocking(links.filter(is_inbound))], how="diagonal"
    )


def _among(
    links: pl.DataFrame, where: pl.Expr, keys: tuple[str, ...], least: int, share: float
) -> pl.Expr:
    """The links in a group that has `least` of them, of which this `share` failed."""
    tries, failures = sums_over(links, ("host", *keys), where, _IS_FAILED & where)
    return where & (tries >= least) & (failures >= share * tries)


def _scans(links: pl.DataFrame) -> pl.DataFrame:
    """A peer that the host looked up by name was not found by trying."""
    links = links.filter(_IS_FAILED.sum().over("host") >= MIN_TARGETS * MIN_FAILED_SHARE)
    # Flow logs with no flags can show a victim's answers as its own tries, at the scanner's ports.
    tried = links.group_by("host", "peer").len("tries").filter(pl.col("tries") >= MIN_TARGETS)
    answers = tried.join(tried, left_on=["host", "peer"], right_on=["peer", "host"])
    links = links.join(
        answers.filter(pl.col("tries") < pl.col("tries_right")), on=["host", "peer"], how="anti"
    )
    port, is_outward = pl.col("port"), pl.col("direction") != INTERNAL
    is_blind = pl.col("domain").is_null()
    # A browser that is partly offline, or has no route for IPv6, fails on many peers, as does a
    # host with a pool of dead time servers.
    is_everyday = is_outward & port.is_in((*WEB, *HOUSEKEEPING))
    is_ipv4 = ~pl.col("peer").cast(pl.String).str.contains(":", literal=True)
    # Answers to a discovery broadcast, and traceroute, go to one ephemeral UDP port after another.
    is_reply = (pl.col("proto") == "udp") & (port >= EPHEMERAL_START)
    sweep = ("port", "proto", "direction")
    is_scanned = (
        _among(links, is_blind & ~is_everyday, sweep, MIN_TARGETS, MIN_FAILED_SHARE)
        | _among(links, is_blind & is_everyday & is_ipv4, sweep, MIN_SCATTERED, MIN_EVERYDAY_SHARE)
        | _among(links, ~is_reply, ("peer",), MIN_TARGETS, MIN_FAILED_SHARE)
        | _among(
            links,
            is_blind & is_outward & (port >= 1024),
            ("proto",),
            MIN_SCATTERED,
            MIN_SCATTERED_SHARE,
        )
    )
    # A bot's own server is among the addresses that it tries, but it goes back there.
    usual = pl.col("connections").median().over("host")
    is_once = pl.col("connections") <= (REVISITS * usual).clip(3 * REVISITS)
    found = (
        links.filter(is_scanned & pl.col("is_probe"))
        .filter(is_once)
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
            targets_tried=log_ramp("tried", MIN_TARGETS, 500, floor=0.52),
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

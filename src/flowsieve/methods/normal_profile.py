"""The profile of normal records, with what is known of connections built in."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from flowsieve.features.encoding import Encoding
from flowsieve.learn.novelty.centres import Centres
from flowsieve.learn.novelty.profile import CENTRES, fit_profile

REGULARITY, FAILED_SHARE = "channel_regularity_1h", "source_to_port_failed_10m"
TRIES = "source_to_port_count_10m"
MIN_TRIES = 3
"""One or two failed connections are everyday bad luck, and not a host that keeps failing."""
REPLY = ("duration", "resp_pkts", "resp_ip_bytes", "resp_bytes", "conn_state", "service")
"""The features that change when a reply does not come."""
NEAR = 3.0
"""Distances well below this are all alike."""
OUTAGE_CENTRES = 32
"""Of `CENTRES`, those kept for UDP services that stop answering."""
SMALL_LOG = 10_000
"""With fewer connections, half the centres do as well, and score in half the time."""
LEAST_MISMATCH = 30
"""What another port, protocol or outcome adds to a distance, even from a centre that mixes several:
it would otherwise pass a scan of ports that no training record had."""
RETRY_WEIGHT = 0.5
"""Clients retry during an outage, so sizes and counts then weigh this much."""


@dataclass(frozen=True)
class TcpFailures:
    """The columns by which `novelty` raises the score of TCP from a host that keeps failing."""

    proto: int
    failed_share: int
    tries: int
    """Columns of the matrix."""
    tcp: float
    few_tries: float
    """The codes of the protocol, and of a count just under `MIN_TRIES`."""

    @classmethod
    def of(cls, encoding: Encoding) -> "TcpFailures | None":
        if not (_has_outcomes(encoding) and {FAILED_SHARE, TRIES} <= set(encoding.names)):
            return None
        column = encoding.names.index
        codes = _code(encoding, "proto", "tcp"), _code(encoding, TRIES, MIN_TRIES - 0.5)
        return cls(column("proto"), column(FAILED_SHARE), column(TRIES), *codes)


def novelty(profile: Centres, failures: TcpFailures | None, matrix: np.ndarray) -> np.ndarray:
    """The logarithm of each row's distance from the profile, and up to 1 more for failing TCP."""
    found = np.log(profile.distance(matrix).astype(float) + NEAR)
    if failures is not None:
        is_tcp = matrix[:, failures.proto] == failures.tcp
        keeps_trying = matrix[:, failures.tries] > failures.few_tries
        found += (is_tcp & keeps_trying) * matrix[:, failures.failed_share].clip(0, 1)
    return found


def one_sided(encoding: Encoding) -> np.ndarray:
    """The features in which only a rise is suspicious.

    Fewer connections than usual are no attack. They come with a quiet day, and with windows that
    are still filling at the start of a log.
    """
    return np.array([each.unit == "count" or each.name == REGULARITY for each in encoding.features])


def fit_normal_profile(normal: np.ndarray, encoding: Encoding, seed: int) -> Centres:
    is_log, count = _has_outcomes(encoding), CENTRES
    if is_log:
        count = CENTRES // (2 if len(normal) < SMALL_LOG else 1) - OUTAGE_CENTRES
    profile = fit_profile(normal, encoding.categorical, encoding.emphasis, count, seed)
    if is_log:
        weights = np.maximum(profile.weights, encoding.categorical * LEAST_MISMATCH**0.5)
        profile = _allowing_outages(replace(profile, weights=weights), encoding)
    return profile.ignoring_shortfall(one_sided(encoding))


def _allowing_outages(profile: Centres, encoding: Encoding) -> Centres:
    """Give centres of answered UDP a twin that is unanswered.

    Name and time servers often go silent, and every client's queries with them. TCP gets no twin,
    since a refused or unanswered handshake is the mark of a scan and of a dead command server.
    """
    names, points = np.array(encoding.names), profile.points
    code = partial(_code, encoding)
    proto, outcome = (points[:, encoding.names.index(name)] for name in ("proto", "outcome"))
    is_udp = proto == code("proto", "udp")
    weights = np.where(is_udp[:, None] & (names == FAILED_SHARE), 0, profile.weights)
    answered = np.flatnonzero(is_udp & (outcome == code("outcome", "completed")))[:OUTAGE_CENTRES]
    twins = np.where(names == "outcome", code("outcome", "unanswered"), points[answered])
    scale = np.where(np.isin(names, REPLY), 0, np.where(profile.categorical, 1, RETRY_WEIGHT))
    return replace(
        profile,
        points=np.concatenate([points, twins], dtype=np.float32),
        weights=np.concatenate([weights, weights[answered] * scale], dtype=np.float32),
    )


def _has_outcomes(encoding: Encoding) -> bool:
    return {"proto", "outcome"} <= {each.name for each in encoding.features if each.levels}


def _code(encoding: Encoding, name: str, value: str | float) -> float:
    return float(encoding.features[encoding.names.index(name)].code(pl.Series([value]))[0])

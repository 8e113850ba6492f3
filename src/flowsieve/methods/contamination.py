"""The contamination filter: attacks among unlabelled records must not be learned as normal.

Left in, they get centres of their own and push the threshold up. Rare normal traffic looks much
the same, so rows are set aside only where many are alike and unlike the rest and, in a log of
connections, also behave as attacks do.
"""

import numpy as np
import polars as pl

from flowsieve.features.encoding import Encoding
from flowsieve.learn.novelty.centres import Centres
from flowsieve.learn.novelty.profile import base_scale, evenly_scaled
from flowsieve.methods.normal_profile import one_sided
from flowsieve.records import connections
from flowsieve.records.records import Records
from flowsieve.validation.splits import draw_rows

LANDMARKS = 640
"""Rows that stand for all: enough to hold a few of any group that matters."""
LEAST_SHARE, LEAST_ROWS = 0.008, 5
"""Fewer rows than this cannot move the threshold far."""
MOST_REMOTE, MOST_BURST = 0.05, 0.3
"""The largest share of the rows that each rule sets aside."""
MOST_FLOOD = 0.9
"""A burst of connections may be most of a log, and setting aside a part of it gains nothing."""
MAINSTREAM, GROUP, FEW = 0.06, 0.01, 0.004
"""Each row gets three distances: the radii around it that hold these shares of all the rows."""
REMOTE, STRANGE = 65, 40
"""The distances past which a row is far from the mainstream, and from rows of other times. For
scale, a category that differs adds about 44."""
REMOTE_IN_TABLE = 1.5
"""A wide table's distances are longer, so there a remote row is also this many times as far as
nine rows in ten."""
TIGHT = 0.45
"""In a table, the radius of a group is under this share of its distance to the mainstream."""
NEAR_IN_ORDER, NEAR_IN_TIME = 0.08, 0.03
"""A row's own time reaches this share of all the rows, or of their span, to either side."""
FAST_CONNECTIONS = 60
"""Connections from one host to one port in 10 minutes: one every ten seconds."""
SAME_ATTACK = 2.0
"""A row is one of the labelled attacks within this many times the gap that 95% of those keep."""
PRIVATE = r"^(10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|169\.254\.|127\.|f[cde])"


def find_contamination(records: Records, seed: int) -> np.ndarray:
    """A mask of the unlabelled rows like labelled attacks, in a remote group or in a burst."""
    encoding = Encoding.fit(records.table, records.schema.features)
    matrix, found = encoding.matrix(records.table), np.zeros(len(records), bool)
    unlabelled = ~records.is_labelled
    if records.is_attack.any():
        found[unlabelled] = _like_labelled_attacks(matrix, encoding, records, seed)
    rest = ~found & ~records.is_attack
    if rest.sum() * MOST_REMOTE >= LEAST_ROWS:
        found[rest] = _unlike_the_rest(matrix[rest], encoding, records.take(rest), seed)
    return found & unlabelled


def _landmarks(
    matrix: np.ndarray, among: np.ndarray, encoding: Encoding, seed: int
) -> tuple[np.ndarray, Centres]:
    chosen = draw_rows(np.flatnonzero(among), LANDMARKS, seed)
    scale = base_scale(matrix, encoding.categorical) / encoding.emphasis
    return chosen, evenly_scaled(matrix[chosen], scale, encoding.categorical)


def _like_labelled_attacks(
    matrix: np.ndarray, encoding: Encoding, records: Records, seed: int
) -> np.ndarray:
    """For each unlabelled row: whoever labels some of an attack's records seldom labels all."""
    rows, is_normal = matrix[~records.is_labelled], records.is_labelled & ~records.is_attack
    chosen, attacks = _landmarks(matrix, records.is_attack, encoding, seed)
    distances = attacks.distance(rows)
    gaps = attacks.measure(matrix[chosen], lambda each, _: np.sort(each, axis=1)[:, :2].max(axis=1))
    is_like = distances <= min(SAME_ATTACK * np.quantile(gaps, 0.95), STRANGE)
    if is_normal.any():
        is_like &= distances < _landmarks(matrix, is_normal, encoding, seed)[1].distance(rows)
    # Attacks that resemble most of the traffic say nothing about which of it is hostile.
    return is_like & bool(is_normal.any() or is_like.mean() < MOST_BURST)


def _unlike_the_rest(
    matrix: np.ndarray, encoding: Encoding, records: Records, seed: int
) -> np.ndarray:
    mainstream, group, few, other_times = _radii(matrix, encoding, records, seed).T
    is_burst, most = other_times > 2 * few, MOST_BURST
    if records.schema.family == connections.FAMILY:
        hostile, is_fast = _hostile_and_fast(records.table, mainstream > REMOTE)
        mainstream, is_burst = mainstream * hostile, hostile | (is_burst & is_fast)
        in_group, most = mainstream > REMOTE, MOST_FLOOD
    else:
        remote = max(REMOTE, REMOTE_IN_TABLE * np.quantile(mainstream, 0.9))
        in_group = (mainstream > remote) & (group < TIGHT * mainstream)
    found, least = np.zeros(len(records), bool), max(LEAST_SHARE * len(records), LEAST_ROWS)
    if in_group.sum() >= least:
        found |= _worst(mainstream, REMOTE, MOST_REMOTE)
    has_times = records.meta["time"].null_count() < len(records) / 2
    if has_times and np.sum(is_burst & (other_times > STRANGE)) >= least:
        found |= _worst(np.where(is_burst, other_times, 0), STRANGE, most)
    return found


def _hostile_and_fast(table: pl.DataFrame, is_remote: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which connections are hostile in themselves, and which come at a machine's pace.

    Hostile means TCP from a host that mostly fails on that port, or from an outside host with
    mostly remote traffic. UDP and ICMP never are: every network has small groups of odd ones,
    such as DHCP and discovery.
    """

    def column(name: str) -> pl.Expr:
        return pl.col(name) if name in table.columns else pl.lit(None)

    rows = table.with_columns(
        source=column("id.orig_h").cast(pl.String),
        port=column("id.resp_p"),
        tcp=column("proto").cast(pl.String) == "tcp",
        failed=column("outcome").cast(pl.String).is_in(["unanswered", "refused"]),
        fast=column("source_to_port_count_10m") >= FAST_CONNECTIONS,
        remote=is_remote,
    )
    outsider = ~pl.col("source").str.contains(PRIVATE) & (pl.mean("remote").over("source") > 0.5)
    failing = pl.mean("failed").over("source", "port", "tcp") > 0.5
    hostile, fast = rows.select(pl.col("tcp") & (failing | outsider), "fast").fill_null(False)
    return hostile.to_numpy(), fast.to_numpy()


def _worst(distances: np.ndarray, limit: float, most: float) -> np.ndarray:
    return distances > max(limit, np.quantile(distances, 1 - most))


def _radii(matrix: np.ndarray, encoding: Encoding, records: Records, seed: int) -> np.ndarray:
    """Each row's distance to the mainstream, to a group, to a few rows, and to other times."""
    chosen, landmarks = _landmarks(matrix, np.ones(len(matrix)), encoding, seed)
    times = records.meta["time"].forward_fill().backward_fill().fill_null(0)
    order, clock = times.rank("ordinal").to_numpy() / len(times), times.to_numpy()
    reach = NEAR_IN_TIME * np.ptp(np.quantile(clock, [0.01, 0.99]))
    ranks = [max(1, int(share * len(chosen))) for share in (MAINSTREAM, GROUP, FEW)]

    def summarise(distances: np.ndarray, rows: slice) -> np.ndarray:
        own_time = np.abs(order[rows, None] - order[chosen]) < NEAR_IN_ORDER
        own_time |= np.abs(clock[rows, None] - clock[chosen]) < reach
        other_times = np.sort(np.where(own_time, np.inf, distances), axis=1)[:, 1]
        return np.column_stack([np.sort(distances, axis=1)[:, ranks], other_times])

    return landmarks.ignoring_shortfall(one_sided(encoding)).measure(matrix, summarise)

"""Attacks hidden in unlabelled training traffic, which must not be learned as normal.

Left in, they get centres of their own and push the threshold up. Rare normal traffic looks much
the same, so rows are set aside only where many of them are alike and unlike the rest.
"""

import numpy as np

from flowsieve.features.encoding import Encoding
from flowsieve.learn.novelty.profile import base_spread, evenly_spread
from flowsieve.records import connections
from flowsieve.records.records import Records

LANDMARKS = 640
LEAST_SHARE, LEAST_ROWS = 0.008, 5
"""Fewer suspects than this cannot move the threshold far."""
MOST_REMOTE, MOST_BURST = 0.05, 0.3
"""The largest share of the rows that each rule sets aside."""
MAINSTREAM, GROUP, FEW = 0.06, 0.01, 0.004
"""A row's distance to the mainstream is the radius that holds this share of all rows, and so on."""
REMOTE, STRANGE = 65, 40
"""Distances. A category that differs adds about 44."""
NEAR_IN_ORDER, NEAR_IN_TIME = 0.08, 0.03
"""A row's own time reaches this share of all the rows, or of their span, to either side."""


def find_suspects(records: Records, seed: int) -> np.ndarray:
    """A mask of the rows that form a remote group or a burst."""
    least = max(LEAST_SHARE * len(records), LEAST_ROWS)
    if least > MOST_REMOTE * len(records):
        return np.zeros(len(records), bool)
    mainstream, group, few, other_times = _radii(records, seed).T
    # Every network has small, steady groups of odd UDP and ICMP: DHCP, discovery, time.
    housekeeping = np.zeros(len(records), bool)
    remote = max(REMOTE, 1.5 * np.quantile(mainstream, 0.9))
    if records.schema.family == connections.FAMILY:
        housekeeping, remote = records.table["proto"].ne_missing("tcp").to_numpy(), REMOTE

    suspects = np.zeros(len(records), bool)
    remoteness = np.where(housekeeping, 0, mainstream)
    if np.sum((remoteness > remote) & (group < 0.45 * mainstream)) >= least:
        suspects |= _worst(remoteness, REMOTE, MOST_REMOTE)
    if records.meta["time"].null_count() < len(records) / 2:
        strangeness = np.where(other_times > 2 * few, other_times / (1 + housekeeping), 0)
        if np.sum(strangeness > STRANGE) >= least:
            suspects |= _worst(strangeness, STRANGE, MOST_BURST)
    return suspects


def _worst(distances: np.ndarray, limit: float, most: float) -> np.ndarray:
    return distances > max(limit, np.quantile(distances, 1 - most))


def _radii(records: Records, seed: int) -> np.ndarray:
    """Each row's distance to the mainstream, to a group, to a few rows, and to other times."""
    encoding = Encoding.fit(records.table, records.schema.features)
    matrix, categorical = encoding.matrix(records.table), encoding.categorical
    chosen = np.random.default_rng(seed).permutation(len(matrix))[:LANDMARKS]
    spread = base_spread(matrix, categorical) / encoding.emphasis
    times = records.meta["time"].forward_fill().backward_fill().fill_null(0)
    order, clock = times.rank("ordinal").to_numpy() / len(times), times.to_numpy()
    reach = NEAR_IN_TIME * np.ptp(np.quantile(clock, [0.01, 0.99]))
    ranks = [max(1, int(share * len(chosen))) for share in (MAINSTREAM, GROUP, FEW)]

    def summarise(distances: np.ndarray, rows: slice) -> np.ndarray:
        own_time = np.abs(order[rows, None] - order[chosen]) < NEAR_IN_ORDER
        own_time |= np.abs(clock[rows, None] - clock[chosen]) < reach
        other_times = np.sort(np.where(own_time, np.inf, distances), axis=1)[:, 1]
        return np.column_stack([np.sort(distances, axis=1)[:, ranks], other_times])

    return evenly_spread(matrix[chosen], spread, categorical).measure(matrix, summarise)

"""Some rows of a matrix in one precision, and the kernel values among them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from flowsieve.learn.svm.kernels import (
    LINE,
    Expansion,
    Panel,
    fill_dense_sums,
    fill_gram,
    fill_sums,
    pack,
)
from flowsieve.learn.svm.sources import TILE, alike_in_turn, as_sources
from flowsieve.learn.svm.space import Formula, Rows, Space
from flowsieve.runtime.simd import aligned_zeros
from flowsieve.runtime.threads import map_blocks, map_threads, thread_count

MIN_TASK_WORK, MAX_TASK_WORK = 2**22, 2**29
"""Multiply-adds in a thread's task: enough to pay for the hand-over, and few enough for Ctrl-C."""
TASKS_PER_THREAD = 8
"""So that the threads end together."""
EXP_WORK = 12
"""Multiply-adds that take as long as an exponential."""
PANEL_WORK = 64
"""Sources that take as long as putting their target in a panel."""
MAX_TRANSPOSED = 1024
"""Dense rows wider than this are compressed first, since their panel would outgrow the cache."""
MIN_DENSE = 96
"""A panel of fewer columns stays in the nearest cache, where sparse sources are as quick."""
SUBTRACT_TARGETS = 8192
"""Targets enough to pay for storing the sources as differences."""
TARGETS_PER_CANDIDATE, MAX_CANDIDATES = 1024, 512
"""In ordering sources, a candidate for the next place is worth trying for every so many targets."""
LOWEST_MOVED_BIAS = -16
"""A lower one would make a weight so small that its products could be subnormal, and slow."""
_ONE_OUTPUT = np.zeros((1, 1), np.int64)


def padded(count: int, lanes: int) -> int:
    return -(-count // lanes) * lanes


class Evaluator:
    """Rows are named by their place in `chosen`. Several threads may share one."""

    def __init__(self, X: Any, chosen: np.ndarray, formula: Formula, dtype: Any) -> None:
        with np.errstate(all="ignore"):
            self.space = Space.around(X, chosen, formula, dtype)
            self.rows = self.space.rows(X, chosen)
            self.magnitudes = self.space.magnitudes(self.rows)
        self.dtype, self.lanes = dtype, LINE // np.dtype(dtype).itemsize
        self.value_work = len(self.rows.values) // max(len(chosen), 1) + EXP_WORK
        """Multiply-adds for one kernel value."""
        width = X.shape[1]
        dense = width >= MIN_DENSE and 2 * len(self.rows.values) > len(chosen) * width
        self._dense_width = width if dense else 0
        self.is_narrow = not dense and width <= MAX_TRANSPOSED
        """Whether a whole working set is quick to put in one panel, and to use there."""
        self._spare: list[Panel] = []

    def task_size(self, targets: int, sources: int) -> int:
        """How many targets make one task. No answer depends on the cuts."""
        work = self.value_work * (sources + PANEL_WORK)
        share = targets * work // (TASKS_PER_THREAD * thread_count())
        return padded(1 + min(max(share, MIN_TASK_WORK), MAX_TASK_WORK) // work, self.lanes)

    def arrange(self, chosen: np.ndarray, targets: float = 0) -> np.ndarray:
        """An order in which these rows are cheap sources. More `targets` pay for a better one."""
        window = int(min(targets / TARGETS_PER_CANDIDATE, MAX_CANDIDATES))
        return alike_in_turn(self.rows, chosen, 0 if self._dense_width else window)

    def noise(self, chosen: np.ndarray, weights: np.ndarray, total: float = 0) -> float:
        """The rounding error to expect in Σⱼ weights[j]·K(x, chosen[j]).

        Terms err apart, but for the rounding of x itself. That grows with the `total` of all
        coefficients, which is 0 for two classes.
        """
        used = np.flatnonzero(weights != 0)
        apart = np.sqrt(np.square(weights[used] * self.magnitudes[chosen[used]]).sum())
        shared = total * self.magnitudes.mean() if total else 0
        return float(np.finfo(self.dtype).eps / 2 * (apart + shared))

    def gram(self, chosen: np.ndarray, out: np.ndarray, stride: int) -> None:
        """Fill `out` with K(chosen, chosen), in rows of `stride`: a multiple of the lanes."""
        sources = as_sources(self.rows, _whole_tiles(chosen), self._dense_width, subtract=False)
        size = self.task_size(len(chosen), len(chosen) // 2)

        def fill(start: int) -> None:
            targets, terms = chosen[start : start + size], self.space.terms
            with self._panel() as panel:
                fill_gram(self.rows, targets, start, sources, terms, panel, out, stride)

        map_threads(fill, range(0, len(chosen), size)[::-1])  # The longest tasks first.

    def diagonal(self, chosen: np.ndarray) -> np.ndarray:
        """K(row, row) for each chosen row."""
        (rbf_weight, poly_weight, slope, degree), rows = self.space.terms, self.rows
        if not poly_weight:
            return np.full(len(chosen), rbf_weight)
        squares = np.square(rows.huge[chosen]).sum(axis=1) - 2 * rows.bias[chosen]
        return rbf_weight + poly_weight * (slope * squares + 2 * rows.offset[chosen]) ** degree

    def packed(self, chosen: np.ndarray, lanes: int) -> Panel:
        """A new panel that holds the chosen rows."""
        columns, extras = len(self.space.centre), 2 + len(self.space.huge_columns)
        lines = (aligned_zeros(count * lanes, self.dtype) for count in (columns, extras, TILE + 1))
        pack(self.rows, chosen, panel := Panel._make([*lines, np.empty(0, np.uint8)]), lanes)
        return panel

    def sums(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σⱼ weights[j]·K(target, sources[j]) for each target."""
        expansion = self.expansion([sources], [weights[None]], _ONE_OUTPUT, len(targets))
        out = np.empty((len(targets), 1))
        map_blocks(
            lambda start, stop: self.expand(
                expansion, self.rows, targets[start:stop], out[start:stop]
            ),
            len(targets),
            self.task_size(len(targets), len(sources)),
        )
        return out[:, 0]

    def expansion(
        self,
        sources: list[np.ndarray],
        weights: list[np.ndarray],
        outputs: np.ndarray,
        targets: float = np.inf,
    ) -> Expansion:
        """From each group's rows, its weights with a line per output, and where the sums go."""
        orders = [self.arrange(group, targets) for group in sources]
        members = [_whole_tiles(group[order]) for group, order in zip(sources, orders, strict=True)]
        groups = np.cumsum([0, *map(len, members)])
        factors = np.zeros((outputs.shape[1], groups[-1]))
        for start, lines, order in zip(groups[:-1], weights, orders, strict=True):
            factors[:, start : start + len(order)] = lines[:, order]
        listed = as_sources(
            self.rows, np.concatenate(members), self._dense_width, targets >= SUBTRACT_TARGETS
        )
        if not self.space.formula.poly_weight:
            # 2^bias can go into a source's weight, which saves adding the bias in every lane.
            moved = np.where(listed.bias >= LOWEST_MOVED_BIAS, listed.bias, 0)
            factors, listed.bias[:] = factors * np.exp2(moved, dtype=float), listed.bias - moved
        return Expansion(listed, factors.astype(self.dtype), groups, outputs)

    def expand(
        self, expansion: Expansion, rows: Rows, targets: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill a row of `out` for each target, on this thread."""
        totals = np.zeros(out.shape[1] * self.lanes)
        with self._panel() as panel:
            fill_sums(rows, targets, expansion, self.space.terms, panel, totals, out)

    def expand_matrix(self, expansion: Expansion, X: Any, out: np.ndarray) -> None:
        """`expand` for every row of a matrix."""
        space = self.space
        if not isinstance(X, np.ndarray) or X.shape[1] > MAX_TRANSPOSED or space.huge_columns:
            chosen = np.arange(X.shape[0])
            self.expand(expansion, space.rows(X, chosen), chosen, out)
            return
        totals, mapping = np.zeros(out.shape[1] * self.lanes), space.mapping(X.dtype)
        X = X.astype(mapping[0].dtype, copy=False)
        with self._panel() as panel:
            ahead = panel._replace(upcoming=X.view(np.uint8).ravel())
            finite = fill_dense_sums(X, mapping, expansion, space.terms, ahead, totals, out)
        if not finite:
            assert_all_finite(X, input_name="X")

    @contextmanager
    def _panel(self) -> Iterator[Panel]:
        """Panels are reused, since a wide one is slow to allocate."""
        try:
            panel = self._spare.pop()
        except IndexError:
            panel = self.packed(np.arange(0), self.lanes)
        yield panel
        self._spare.append(panel)


def _whole_tiles(chosen: np.ndarray) -> np.ndarray:
    """Repeat the last row up to a multiple of `TILE`."""
    return np.concatenate([chosen, chosen[-1:].repeat(-len(chosen) % TILE)])

"""Some rows of a matrix in one precision, and the kernel values among them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from flowsieve.learn.svm.kernels import (
    LINE,
    QUAD,
    TILE,
    Panel,
    Quads,
    fill_gram,
    fill_sums,
    interleave,
)
from flowsieve.learn.svm.space import Formula, Rows, Space
from flowsieve.runtime.simd import aligned_zeros
from flowsieve.runtime.threads import map_blocks

TASK_WORK = 2**24
"""Multiply-adds in one thread's task: enough to pay for handing it over."""
EXP_WORK = 12
"""Multiply-adds that take as long as an exponential."""
SPREAD_WORK = 64
"""Sources that take as long as putting their target in a panel."""
_ONE_OUTPUT = np.zeros((1, 1), np.int64)


class Expansion(NamedTuple):
    """Weighted sums of kernel values.

    The sources from ``groups[g]`` up to ``groups[g + 1]``, times their ``weights[k]``, count
    towards sum number ``outputs[g, k]``.
    """

    sources: Quads
    weights: np.ndarray
    groups: np.ndarray
    outputs: np.ndarray


class Evaluator:
    """Rows are named by their place in `chosen`. Several threads may share one."""

    def __init__(self, X: Any, chosen: np.ndarray, formula: Formula, dtype: Any) -> None:
        with np.errstate(all="ignore"):
            self.space = Space.around(X, chosen, formula, dtype)
            self.rows = self.space.rows(X, chosen)
            self.magnitudes = self.space.magnitudes(self.rows)
        self.dtype, self.lanes = dtype, LINE // np.dtype(dtype).itemsize
        self._row_work = len(self.rows.values) // max(len(chosen), 1) + EXP_WORK
        self._spare: list[Panel] = []

    def padded(self, count: int) -> int:
        return -(-count // self.lanes) * self.lanes

    def task_size(self, sources: int) -> int:
        """How many targets make one task."""
        return self.padded(1 + TASK_WORK // (self._row_work * (sources + SPREAD_WORK)))

    def arrange(self, chosen: np.ndarray) -> np.ndarray:
        """The order in which these rows are cheapest as sources."""
        return np.argsort(self.rows.pattern[chosen], kind="stable")

    def noise(self, chosen: np.ndarray, weights: np.ndarray) -> float:
        """The rounding error to expect in Σⱼ weights[j]·K(x, chosen[j]), whose terms err apart."""
        terms = weights * self.magnitudes[chosen]
        return float(np.finfo(self.dtype).eps / 2 * np.sqrt(np.square(terms).sum()))

    def gram(self, chosen: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with K(chosen, chosen), as a square whose side is ``padded(len(chosen))``."""
        sources, stride = self._quads(_whole_quads(chosen)), self.padded(len(chosen))

        def fill(start: int, stop: int) -> None:
            with self._panel() as panel:
                fill_gram(
                    self.rows,
                    chosen[start:stop],
                    sources,
                    self.space.terms,
                    panel,
                    out[start:],
                    stride,
                )

        map_blocks(fill, len(chosen), self.task_size(len(chosen)))

    def sums(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σⱼ weights[j]·K(target, sources[j]) for each target."""
        expansion = self.expansion([sources], [weights[None]], _ONE_OUTPUT)
        out = np.empty((len(targets), 1))
        map_blocks(
            lambda start, stop: self.expand(
                expansion, self.rows, targets[start:stop], out[start:stop]
            ),
            len(targets),
            self.task_size(len(sources)),
        )
        return out[:, 0]

    def expansion(
        self, sources: list[np.ndarray], weights: list[np.ndarray], outputs: np.ndarray
    ) -> Expansion:
        """From each group's rows, its weights with a line per output, and where the sums go."""
        orders = [self.arrange(group) for group in sources]
        members = [_whole_quads(group[order]) for group, order in zip(sources, orders, strict=True)]
        groups = np.cumsum([0, *map(len, members)])
        padded = np.zeros((outputs.shape[1], groups[-1]), self.dtype)
        for start, lines, order in zip(groups[:-1], weights, orders, strict=True):
            padded[:, start : start + len(order)] = lines[:, order]
        return Expansion(self._quads(np.concatenate(members)), padded, groups, outputs)

    def expand(
        self, expansion: Expansion, rows: Rows, targets: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill a row of `out` for each target, on this thread."""
        totals = np.zeros(out.shape[1] * self.lanes)
        with self._panel() as panel:
            fill_sums(rows, targets, *expansion, self.space.terms, panel, totals, out)

    def _quads(self, chosen: np.ndarray) -> Quads:
        rows, count = self.rows, len(chosen) // QUAD
        entries = (rows.starts[chosen + 1] - rows.starts[chosen]).sum()
        room = 1 + min(entries, count * len(self.space.centre))
        shared = (
            np.zeros(count + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty((room, QUAD), self.dtype),
        )
        quads = Quads(*shared, rows.bias[chosen], rows.offset[chosen], rows.huge[chosen])
        interleave(rows, chosen, np.empty(QUAD, np.int64), quads)
        return quads

    @contextmanager
    def _panel(self) -> Iterator[Panel]:
        """Panels are reused, since a wide one is slow to allocate."""
        try:
            panel = self._spare.pop()
        except IndexError:
            columns, extras = len(self.space.centre), 2 + len(self.space.huge_columns)
            lines = (
                aligned_zeros(count * self.lanes, self.dtype) for count in (columns, extras, TILE)
            )
            panel = Panel(*lines)
        yield panel
        self._spare.append(panel)


def _whole_quads(chosen: np.ndarray) -> np.ndarray:
    """Repeat the last row up to a multiple of four."""
    return np.concatenate([chosen, chosen[-1:].repeat(-len(chosen) % QUAD)])

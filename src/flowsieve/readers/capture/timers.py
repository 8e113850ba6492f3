"""A binary heap of flows, with the one that is due first on top.

A row of `heap` is a time and a flow's slot. `places` has each slot's row.
"""

from typing import Any

import numpy as np

from flowsieve.runtime.jit import subroutine


@subroutine
def settle(
    heap: np.ndarray, places: np.ndarray, size: int, place: Any, due: int, slot: Any
) -> None:
    """Write a flow over the row at `place`, and move it up or down to where it belongs."""
    while place > 0 and heap[(place - 1) >> 1, 0] > due:
        parent = (place - 1) >> 1
        heap[place, 0], heap[place, 1] = heap[parent, 0], heap[parent, 1]
        places[heap[place, 1]], place = place, parent
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= due:
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        places[heap[place, 1]], place = place, child
    heap[place, 0], heap[place, 1] = due, slot
    places[slot] = place

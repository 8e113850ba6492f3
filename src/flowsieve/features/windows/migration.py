"""Window state as earlier state files hold it."""

from collections.abc import Mapping

import numpy as np

from flowsieve.features.windows.clock import Clock

_FLAGS = ("failed", "rej_error", "syn_error")
_NOW, _LEAP = 0, 1


def from_format_1(
    state: Mapping[str, np.ndarray], names: list[str], leap: float
) -> dict[str, np.ndarray]:
    """`names` are the fields and flags of the state's windows.

    Format 1 has a row of `history` for each, in order of name, and a clock for each span, the
    shortest first. That one is kept. Its records are stamped -inf until two agree on a time.
    """
    history, dial, stamps = state["history"], state["dials"][0], state["stamps"][0].astype(float)
    if history.shape != (len(names), len(stamps)):
        raise ValueError("the window history has the wrong shape")
    is_flag = np.isin(sorted(names), _FLAGS)
    now = float(np.fmax(dial[_NOW], -np.inf))
    clock = Clock.at(now, leap)
    if not np.isnan(dial[_LEAP]) and len(stamps):
        stamps[-1] = clock.advance(dial[[_LEAP]]).now[0]
    return {
        **{f"clock_{name}": np.array(value) for name, value in clock.to_state().items()},
        "fields": history[~is_flag],
        "totals": np.vstack([np.ones(len(stamps)), history[is_flag] != 0]).astype(np.int32),
        "starts": state["starts"],
        "stamps": np.maximum.accumulate(stamps),
        "room": np.array(0),
    }

"""asv's search for steps."""

from collections.abc import Sequence

from asv.step_detect import solve_potts_approx


def plateau_ends(values: Sequence[float], penalty: float) -> list[int]:
    """Where each plateau ends in a piecewise constant L1 fit that pays `penalty` per step.

    asv's `detect_steps` chooses the penalty itself, by a model of correlated noise that can pass
    a staircase off as drift: it misses steps of 40% on a machine that is steady to 1%.
    """
    ends, _, _ = solve_potts_approx(list(values), [1.0] * len(values), gamma=penalty)
    return list(ends)

"""Which square matrices are singular or ill-conditioned, for every operation and back end.

A back end equilibrates each matrix, and reports its condition number in the 1-norm. That number
times epsilon, the distance from 1 to the next float, bounds the result's relative error. The error
itself is usually between a 10th and a 200th of the bound.
"""

import warnings
from typing import Any, Final

import numpy as np

from .._types import Array
from .inputs.arrays import position
from .slow_path import levels_to_caller

# Above this error bound, a result has at most about four correct digits.
ILL_CONDITIONED: Final = 1 / 128
# LAPACK's test: the reciprocal condition number is below its machine epsilon, which is half ours.
SINGULAR: Final = 2.0


class IllConditionedWarning(RuntimeWarning):
    """A matrix is so nearly singular that its result may have only a few correct digits."""

    __module__ = "kernelops"


def error_bounds(conditions: Array) -> Array:
    bounds = conditions.astype(np.float64)
    bounds *= float(np.finfo(conditions.dtype).eps)  # In place, so that it stays an array.
    return bounds


def refuse_singular(bounds: Array) -> None:
    """`bounds` is on the CPU, and has the shape of the caller's batch."""
    if not (is_singular := bounds > SINGULAR).any():
        return
    error: Any = np.linalg.LinAlgError(
        f"{_subject(is_singular)} singular to working precision; on_singular='nan' gives NaN for "
        "such matrices alone"
    )
    error.indices = is_singular.nonzero() if is_singular.ndim else ()
    try:
        raise error
    finally:
        del error  # Its traceback holds this frame, and with it the result.


def warn_of_ill_conditioned(bounds: Array, has_result: Array, result: str) -> None:
    """Warn of the matrices that are still ill-conditioned in double precision."""
    if (chosen := has_result & (bounds > ILL_CONDITIONED)).any():
        condition = float(bounds[chosen].max()) / float(np.finfo(np.float64).eps)
        warnings.warn(
            f"{_subject(chosen)} nearly singular, with a condition number of up to "
            f"{condition:.0e}, so {result} may have few correct digits",
            IllConditionedWarning,
            stacklevel=levels_to_caller(),
        )


def _subject(chosen: Array) -> str:
    first = "a" + position(int(chosen.argmax()), chosen.shape) if chosen.ndim else "a"
    others = np.count_nonzero(chosen) - 1
    return f"{first} and {others} more are" if others else f"{first} is"

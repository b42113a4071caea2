"""Reductions over rows whose segment ids come in any order."""

from __future__ import annotations

from typing import SupportsFloat, SupportsIndex

from numpy.typing import ArrayLike

from ..._cpu import native
from ..._types import DROPS_NEGATIVES, Array
from .functions import fall_back
from .rules import Function

_SUM = Function("sum", DROPS_NEGATIVES)
_MEAN = Function("mean", DROPS_NEGATIVES)
_SQRT_N = Function("sqrt_n", DROPS_NEGATIVES)
_MAX = Function("max", DROPS_NEGATIVES)
_MIN = Function("min", DROPS_NEGATIVES)
_PROD = Function("prod", DROPS_NEGATIVES)


def unsorted_segment_sum(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Sum the rows of each segment. An empty segment gives 0; integers widen to 64 bits.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_sum([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1])
    array([5., 4.])
    """
    result = native.kernels.reduce_unsorted(_SUM, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_SUM, data, None, segment_ids, num_segments, None, None, out, check)
    return result


def unsorted_segment_mean(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Average the rows of each segment. An empty segment gives 0; integers give float64.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_mean([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1])
    array([5., 2.])
    """
    result = native.kernels.reduce_unsorted(_MEAN, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_MEAN, data, None, segment_ids, num_segments, None, None, out, check)
    return result


def unsorted_segment_sqrt_n(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Sum the n rows of each segment and divide by ``sqrt(n)``. An empty segment gives 0.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_sqrt_n([1.0, 2.0, 7.0, 3.0, 4.0], [1, 1, 0, 1, 1])
    array([7., 5.])
    """
    result = native.kernels.reduce_unsorted(_SQRT_N, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_SQRT_N, data, None, segment_ids, num_segments, None, None, out, check)
    return result


def unsorted_segment_max(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    fill_value: SupportsFloat | None = None,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Take the maximum over each segment. An empty one gives the dtype's lowest finite value.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    fill_value : float, optional
        The value of an empty segment.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_max([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1])
    array([5., 3.])
    """
    result = native.kernels.reduce_unsorted(_MAX, data, segment_ids, num_segments, fill_value, out)
    if result is None:
        return fall_back(_MAX, data, None, segment_ids, num_segments, None, fill_value, out, check)
    return result


def unsorted_segment_min(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    fill_value: SupportsFloat | None = None,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Take the minimum over each segment. An empty one gives the dtype's highest finite value.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    fill_value : float, optional
        The value of an empty segment.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_min([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1])
    array([5., 1.])
    """
    result = native.kernels.reduce_unsorted(_MIN, data, segment_ids, num_segments, fill_value, out)
    if result is None:
        return fall_back(_MIN, data, None, segment_ids, num_segments, None, fill_value, out, check)
    return result


def unsorted_segment_prod(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Multiply the rows of each segment. An empty segment gives 1; integers widen to 64 bits.

    Parameters
    ----------
    data : array_like
        The axes that `segment_ids` covers are reduced.
    segment_ids : array_like of int
        Its shape is a prefix of that of `data`. A negative id drops its row.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> unsorted_segment_prod([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1])
    array([5., 3.])
    """
    result = native.kernels.reduce_unsorted(_PROD, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_PROD, data, None, segment_ids, num_segments, None, None, out, check)
    return result

"""Reductions over rows whose segment ids are sorted."""

from __future__ import annotations

from typing import SupportsFloat, SupportsIndex

from numpy.typing import ArrayLike

from ..._cpu import native
from ..._types import SORTED, Array
from .functions import fall_back
from .rules import Function

_SUM = Function("sum", SORTED)
_MEAN = Function("mean", SORTED)
_MAX = Function("max", SORTED)
_MIN = Function("min", SORTED)
_PROD = Function("prod", SORTED)


def segment_sum(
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
        Axis 0 is reduced.
    segment_ids : array_like of int
        One id for each row: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result. For a total of integers it may have any integer dtype, and a total
        that does not fit is an `OverflowError`.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> segment_sum([1.0, 3.0, 5.0], [0, 0, 2])
    array([4., 0., 5.])
    """
    result = native.kernels.reduce_sorted(_SUM, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_SUM, data, None, segment_ids, num_segments, None, None, out, check)
    return result


def segment_mean(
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
        Axis 0 is reduced.
    segment_ids : array_like of int
        One id for each row: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> segment_mean([1.0, 3.0, 5.0], [0, 0, 2])
    array([2., 0., 5.])
    """
    result = native.kernels.reduce_sorted(_MEAN, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_MEAN, data, None, segment_ids, num_segments, None, None, out, check)
    return result


def segment_max(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    fill_value: SupportsFloat | None = None,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Take the maximum over the rows of each segment. An empty segment gives 0.

    Parameters
    ----------
    data : array_like
        Axis 0 is reduced.
    segment_ids : array_like of int
        One id for each row: sorted, and not negative.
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
    >>> segment_max([1.0, 3.0, 5.0], [0, 0, 2])
    array([3., 0., 5.])
    """
    result = native.kernels.reduce_sorted(_MAX, data, segment_ids, num_segments, fill_value, out)
    if result is None:
        return fall_back(_MAX, data, None, segment_ids, num_segments, None, fill_value, out, check)
    return result


def segment_min(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: SupportsIndex | None = None,
    *,
    fill_value: SupportsFloat | None = None,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Take the minimum over the rows of each segment. An empty segment gives 0.

    Parameters
    ----------
    data : array_like
        Axis 0 is reduced.
    segment_ids : array_like of int
        One id for each row: sorted, and not negative.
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
    >>> segment_min([1.0, 3.0, 5.0], [0, 0, 2])
    array([1., 0., 5.])
    """
    result = native.kernels.reduce_sorted(_MIN, data, segment_ids, num_segments, fill_value, out)
    if result is None:
        return fall_back(_MIN, data, None, segment_ids, num_segments, None, fill_value, out, check)
    return result


def segment_prod(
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
        Axis 0 is reduced.
    segment_ids : array_like of int
        One id for each row: sorted, and not negative.
    num_segments : int, optional
        Rows of the result. The default is the largest id + 1.
    out : ndarray, optional
        Receives the result.
    check : bool
        False spares a GPU the wait for the check of the ids. The CPU always checks.

    Examples
    --------
    >>> segment_prod([1.0, 3.0, 5.0], [0, 0, 2])
    array([3., 1., 5.])
    """
    result = native.kernels.reduce_sorted(_PROD, data, segment_ids, num_segments, None, out)
    if result is None:
        return fall_back(_PROD, data, None, segment_ids, num_segments, None, None, out, check)
    return result

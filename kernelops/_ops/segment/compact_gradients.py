"""The gradients of the sparse reductions, as the rows that are used and their indices."""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import ArrayLike

from ..._types import Array
from .functions import compact_gradient
from .gradients import _MEAN, _SQRT_N, _SUM


def sparse_segment_sum_grad_compact(
    grad: ArrayLike,
    indices: ArrayLike,
    segment_ids: ArrayLike,
    output_dim0: SupportsIndex,
    *,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_sum_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_sum_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 4.,  8., 14.]), array([0, 5, 9]))
    """
    return compact_gradient(_SUM, grad, indices, segment_ids, output_dim0, weights)


def sparse_segment_mean_grad_compact(
    grad: ArrayLike, indices: ArrayLike, segment_ids: ArrayLike, output_dim0: SupportsIndex
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_mean_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_mean_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 1.,  2., 11.]), array([0, 5, 9]))
    """
    return compact_gradient(_MEAN, grad, indices, segment_ids, output_dim0, None)


def sparse_segment_sqrt_n_grad_compact(
    grad: ArrayLike, indices: ArrayLike, segment_ids: ArrayLike, output_dim0: SupportsIndex
) -> tuple[Array, Array]:
    """Return the rows of `sparse_segment_sqrt_n_grad` that an index names.

    The parameters are those of that function.

    Returns
    -------
    rows : ndarray
        A row for each distinct index. The cost does not grow with `output_dim0`.
    unique_indices : ndarray
        Those indices, sorted, in the dtype of `indices`.

    Examples
    --------
    >>> sparse_segment_sqrt_n_grad_compact([4.0, 10.0], [0, 5, 5, 9, 9], [0, 0, 0, 0, 1], 10)
    (array([ 2.,  4., 12.]), array([0, 5, 9]))
    """
    return compact_gradient(_SQRT_N, grad, indices, segment_ids, output_dim0, None)

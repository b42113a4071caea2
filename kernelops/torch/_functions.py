"""The public segment functions."""

import torch
from torch import Tensor

from .._ops.segment.segments_class import Segments
from . import _gradients  # noqa: F401
from ._arguments import (
    as_num_segments,
    as_operand,
    check_devices,
    check_floats,
    check_weights,
    is_traced,
    length_of,
)
from ._operators import expand_op, reduce_op


def segment_sum(
    data: Tensor,
    ids: Tensor | Segments,
    num_segments: int | None = None,
    indices: Tensor | Segments | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """Sum the rows ``data[indices] * weights`` of each segment, without making those rows.

    Parameters
    ----------
    data : Tensor
        Floats: a row for each id, or with `indices` a table to take rows from.
    ids : Tensor or Segments
        The segment of each row, in any order. A negative id drops its row. A `Segments` is not
        checked or sorted again.
    num_segments : int
        Rows of the result. A `Segments` knows it. An empty segment gives 0.
    indices : Tensor or Segments, optional
        For each id, its row of `data`.
    weights : Tensor, optional
        A factor for each id, or for each id and head. It gets a gradient too.

    Examples
    --------
    >>> segment_sum(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2., 5.])
    """
    return _call_operator("sum", data, ids, num_segments, indices, weights)


def segment_mean(
    data: Tensor,
    ids: Tensor | Segments,
    num_segments: int | None = None,
    indices: Tensor | Segments | None = None,
) -> Tensor:
    """Average each segment. The parameters are those of `segment_sum`.

    Examples
    --------
    >>> segment_mean(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2.0000, 2.5000])
    """
    return _call_operator("mean", data, ids, num_segments, indices)


def segment_max(
    data: Tensor,
    ids: Tensor | Segments,
    num_segments: int | None = None,
    indices: Tensor | Segments | None = None,
) -> Tensor:
    """Return each segment's highest value, or 0. The first row of a tie gets the gradient.

    Examples
    --------
    >>> segment_max(torch.tensor([1.0, -2.0, 4.0]), torch.tensor([1, 0, 1]), 3)
    tensor([-2.,  4.,  0.])
    """
    return _call_operator("max", data, ids, num_segments, indices)


def segment_min(
    data: Tensor,
    ids: Tensor | Segments,
    num_segments: int | None = None,
    indices: Tensor | Segments | None = None,
) -> Tensor:
    """Return each segment's lowest value, or 0. The first row of a tie gets the gradient.

    Examples
    --------
    >>> segment_min(torch.tensor([1.0, -2.0, 4.0]), torch.tensor([1, 0, 1]), 3)
    tensor([-2.,  1.,  0.])
    """
    return _call_operator("min", data, ids, num_segments, indices)


def segment_softmax(
    data: Tensor, ids: Tensor | Segments, num_segments: int | None = None
) -> Tensor:
    """Return the softmax within each segment, with a row for each id. A dropped row gives 0.

    Examples
    --------
    >>> segment_softmax(torch.tensor([9.0, 2.0, 9.0]), torch.tensor([1, 0, 1]), 2)
    tensor([0.5000, 1.0000, 0.5000])
    """
    return _call_operator("softmax", data, ids, num_segments)


def segment_logsumexp(
    data: Tensor, ids: Tensor | Segments, num_segments: int | None = None
) -> Tensor:
    """Return ``log(sum(exp(x)))`` of each segment. An empty one gives -inf.

    Examples
    --------
    >>> segment_logsumexp(torch.tensor([500.0]), torch.tensor([1]), 2)
    tensor([-inf, 500.])
    """
    return _call_operator("logsumexp", data, ids, num_segments)


def segment_expand(rows: Tensor, ids: Tensor | Segments) -> Tensor:
    """Return ``rows[ids]``, with zeros for a negative id. Its gradient is a `segment_sum`.

    Examples
    --------
    >>> segment_expand(torch.tensor([1.0, 2.0]), torch.tensor([1, -1, 0]))
    tensor([2., 0., 1.])
    """
    check_floats(rows, "rows")
    length_of(ids, "ids")
    check_devices(rows=rows, ids=ids)
    return expand_op(
        rows, as_operand(ids, rows.shape[0], "ids", "the length of rows", is_traced(rows, ids))
    )


def _call_operator(
    method: str,
    data: Tensor,
    ids: Tensor | Segments,
    num_segments: int | None,
    indices: Tensor | Segments | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    check_floats(data, "data")
    size, count = length_of(ids, "ids"), as_num_segments(num_segments, ids)
    if indices is None and data.shape[0] != size:
        raise ValueError(f"there are {size} ids, but data has {data.shape[0]} rows")
    if indices is not None and (length := length_of(indices, "indices")) != size:
        raise ValueError(f"there are {size} ids, but {length} indices")
    if weights is not None:
        check_weights(weights, (size, *data.shape[1:]))
    check_devices(data=data, ids=ids, indices=indices, weights=weights)
    # As autocast does for PyTorch's own two on CUDA.
    needs_single = method in ("softmax", "logsumexp") and data.dtype.itemsize == 2
    if needs_single and torch.is_autocast_enabled(data.device.type):
        data = data.float()
    traced, rows = is_traced(data, ids, indices, weights), None
    own = as_operand(ids, count, "ids", "num_segments", traced)
    if indices is not None:
        limit = "the number of rows of data"
        rows = as_operand(indices, data.shape[0], "indices", limit, traced, drops=False)
    return reduce_op(data, own, count, method, rows, weights, "indices data")

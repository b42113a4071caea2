"""The public functions: their checks, and the operators that each calls."""

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from . import _gradients
from ._operators import bag_ids, expand, reduce

_gradients.register()


def segment_sum(
    data: Tensor,
    ids: Tensor,
    num_segments: int,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """Sum the rows ``data[indices] * weights`` of each segment, without making those rows.

    Parameters
    ----------
    data : Tensor
        Floats: a row for each id, or with `indices` a table to take rows from.
    ids : Tensor
        The segment of each row, in any order. A negative id drops its row.
    num_segments : int
        Rows of the result. An empty segment gives 0.
    indices : Tensor, optional
        For each id, its row of `data`.
    weights : Tensor, optional
        A factor for each id, or for each id and head. It gets a gradient too.

    Examples
    --------
    >>> segment_sum(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2., 5.])
    """
    return _reduce("sum", data, ids, num_segments, indices, weights)


def segment_mean(
    data: Tensor, ids: Tensor, num_segments: int, indices: Tensor | None = None
) -> Tensor:
    """Average each segment. The parameters are those of `segment_sum`.

    Examples
    --------
    >>> segment_mean(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), 2)
    tensor([2.0000, 2.5000])
    """
    return _reduce("mean", data, ids, num_segments, indices)


def segment_max(
    data: Tensor, ids: Tensor, num_segments: int, indices: Tensor | None = None
) -> Tensor:
    """Return each segment's highest value, or 0. The first row of a tie gets the gradient.

    Examples
    --------
    >>> segment_max(torch.tensor([1.0, -2.0, 4.0]), torch.tensor([1, 0, 1]), 3)
    tensor([-2.,  4.,  0.])
    """
    return _reduce("max", data, ids, num_segments, indices)


def segment_min(
    data: Tensor, ids: Tensor, num_segments: int, indices: Tensor | None = None
) -> Tensor:
    """Return each segment's lowest value, or 0. The first row of a tie gets the gradient.

    Examples
    --------
    >>> segment_min(torch.tensor([1.0, -2.0, 4.0]), torch.tensor([1, 0, 1]), 3)
    tensor([-2.,  1.,  0.])
    """
    return _reduce("min", data, ids, num_segments, indices)


def segment_softmax(data: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Return the softmax within each segment, with a row for each id. A dropped row gives 0.

    Examples
    --------
    >>> segment_softmax(torch.tensor([9.0, 2.0, 9.0]), torch.tensor([1, 0, 1]), 2)
    tensor([0.5000, 1.0000, 0.5000])
    """
    return _reduce("softmax", data, ids, num_segments)


def segment_logsumexp(data: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    """Return ``log(sum(exp(x)))`` of each segment. An empty one gives -inf.

    Examples
    --------
    >>> segment_logsumexp(torch.tensor([500.0]), torch.tensor([1]), 2)
    tensor([-inf, 500.])
    """
    return _reduce("logsumexp", data, ids, num_segments)


def segment_expand(rows: Tensor, ids: Tensor) -> Tensor:
    """Return ``rows[ids]``, with zeros for a negative id. Its gradient is a `segment_sum`.

    Examples
    --------
    >>> segment_expand(torch.tensor([1.0, 2.0]), torch.tensor([1, -1, 0]))
    tensor([2., 0., 1.])
    """
    _check_floats(rows, "rows")
    _check_ids(ids, "ids")
    _check_devices(rows=rows, ids=ids)
    return expand(rows, ids)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Reduce bags of rows of a table, as `torch.nn.functional.embedding_bag` does.

    Parameters
    ----------
    input : Tensor
        Rows of `weight`: a vector that `offsets` cuts into bags, or a matrix of a bag a row.
    weight : Tensor
        The table. Its gradient is dense.
    offsets : Tensor, optional
        Where each bag starts.
    mode : str
        "sum", "mean" or "max". An empty bag gives zeros.
    per_sample_weights : Tensor, optional
        For a sum, a factor for each index.
    include_last_offset : bool
        `offsets` ends with the number of indices, as in CSR.
    padding_idx : int, optional
        A row that is left out wherever it is named.

    Examples
    --------
    >>> table = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> embedding_bag(torch.tensor([0, 1, 1]), table, torch.tensor([0, 2]), mode="sum")
    tensor([[4., 6.],
            [3., 4.]])
    """
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode must be 'sum', 'mean' or 'max', not {mode!r}")
    _check_floats(weight, "weight")
    _check_tensor(input, "input")
    if per_sample_weights is not None:
        _check_floats(per_sample_weights, "per_sample_weights")
        if mode != "sum":
            raise ValueError(f"per_sample_weights needs mode='sum', not {mode!r}")
        if per_sample_weights.shape != input.shape:
            raise ValueError(
                f"per_sample_weights must have the shape of input, {tuple(input.shape)}, "
                f"not {tuple(per_sample_weights.shape)}"
            )
        per_sample_weights = per_sample_weights.reshape(-1)
    ids, bags = _bags(input, offsets, include_last_offset)
    indices = input.reshape(-1)
    _check_ids(indices, "input")
    if padding_idx is not None:
        rows = weight.shape[0]
        if not isinstance(padding_idx, (int, np.integer)):
            raise TypeError(f"padding_idx must be an integer, not {type(padding_idx).__name__}")
        if not -rows <= padding_idx < rows:
            raise IndexError(f"padding_idx = {padding_idx} is out of range: weight has {rows} rows")
        ids = ids.masked_fill(indices == padding_idx % rows, -1)
    return _reduce(mode, weight, ids, bags, indices, per_sample_weights)


def _bags(input: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, int]:
    """The bag of each index, and the number of bags."""
    if input.ndim == 2 and offsets is None:
        bags = torch.arange(input.shape[0], dtype=torch.int32, device=input.device)
        return bags[:, None].expand(input.shape).reshape(-1), input.shape[0]
    if input.ndim != 1 or offsets is None:
        raise ValueError(
            "input must be a vector with offsets, or a matrix without, "
            f"but its shape is {tuple(input.shape)}"
        )
    _check_ids(offsets, "offsets")
    if has_end and offsets.shape[0] == 0:
        raise ValueError("offsets is empty, but include_last_offset needs an end")
    return bag_ids(offsets, input.shape[0], has_end), offsets.shape[0] - int(has_end)


def _reduce(
    method: str,
    data: Tensor,
    ids: Tensor,
    count: int,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    _check_floats(data, "data")
    _check_ids(ids, "ids")
    if indices is not None:
        _check_ids(indices, "indices")
    if weights is not None:
        _check_floats(weights, "weights")
    if isinstance(count, bool) or not isinstance(count, (int, torch.SymInt, np.integer)):
        advice = "; pass int(num_segments)" if isinstance(count, Tensor) else ""
        raise TypeError(f"num_segments must be an integer, not {type(count).__name__}{advice}")
    _check_devices(data=data, ids=ids, indices=indices, weights=weights)
    # As autocast does for PyTorch's own two on CUDA.
    needs_single = method in ("softmax", "logsumexp") and data.dtype.itemsize == 2
    if needs_single and torch.is_autocast_enabled(data.device.type):
        data = data.float()
    return reduce(data, ids, count, method, indices, weights)


def _check_devices(**tensors: Tensor | None) -> None:
    given = [(name, x.device) for name, x in tensors.items() if x is not None]
    for name, device in given[1:]:
        if device != given[0][1]:
            raise ValueError(f"{given[0][0]} is on {given[0][1]}, but {name} is on {device}")


def _check_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def _check_floats(tensor: Tensor, name: str) -> None:
    _check_tensor(tensor, name)
    if tensor.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        raise TypeError(f"{name} must hold floats of 16, 32 or 64 bits, not {tensor.dtype}")
    if tensor.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, but it is a scalar")
    # PyTorch would silently drop the tangent.
    if not torch.compiler.is_compiling() and unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(f"{name} has a tangent, but kernelops.torch has no forward mode")


def _check_ids(tensor: Tensor, name: str) -> None:
    _check_tensor(tensor, name)
    if tensor.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must hold int32 or int64, not {tensor.dtype}")
    if tensor.ndim != 1:
        raise ValueError(f"{name} must have one axis, but its shape is {tuple(tensor.shape)}")

"""The operators of the namespace `kernelops`: what each computes, and the shape of its result."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .._ops.segment import composed
from .._ops.segment.segments_class import Segments


@contextlib.contextmanager
def _on_stream_of(tensor: Tensor) -> Iterator[None]:
    """On a GPU our kernels join PyTorch's stream, so its allocator and its events see them."""
    if not tensor.is_cuda:
        yield
        return
    cupy = importlib.import_module("cupy")
    from .._gpu.devices import on_device

    stream = torch.cuda.current_stream(tensor.device)
    with on_device(tensor.device.index), cupy.cuda.Stream.from_external(stream):
        yield


def _plain(tensor: Tensor | None) -> Any:
    """CuPy reads no bfloat16 of PyTorch's."""
    if tensor is None:
        return None
    tensor = tensor.detach()
    return tensor.float() if tensor.is_cuda and tensor.dtype == torch.bfloat16 else tensor


def _tensor(array: Any) -> Tensor:
    # An empty array has strides of its own, which the compiler would check.
    tensor = torch.from_dlpack(array)
    return tensor if array.size else tensor.new_empty(tensor.shape)


def _result_dtype(data: Tensor, weights: Tensor | None) -> torch.dtype:
    return data.dtype if weights is None else torch.promote_types(data.dtype, weights.dtype)


def _asked(dtype: torch.dtype) -> torch.dtype:
    """NumPy has bfloat16 only through ml_dtypes, so PyTorch rounds to it."""
    return torch.float32 if dtype == torch.bfloat16 else dtype


def _row_shape(data: Tensor, rows: Any) -> tuple[Any, ...]:
    return (rows, *data.shape[1:])


@torch.library.custom_op("kernelops::segment_reduce", mutates_args=())
def reduce(
    data: Tensor,
    ids: Tensor,
    count: int,
    method: str,
    indices: Tensor | None,
    weights: Tensor | None,
) -> Tensor:
    takes_indices = method in ("sum", "mean", "max", "min")
    if not (takes_indices or (method in ("softmax", "logsumexp") and indices is None)):
        raise ValueError(f"method {method!r} has no gradient with these arguments")
    if weights is not None and method != "sum":
        raise ValueError(f"weights go with the method 'sum', not with {method!r}")
    dtype = _result_dtype(data, weights)
    options: dict[str, Any] = {"dtype": _asked(dtype)}
    if method in ("mean", "max", "min"):
        options["fill_value"] = 0
    if weights is not None:
        options["weights"] = _plain(weights)
    with _on_stream_of(data):
        result = getattr(Segments(ids, count), method)(_plain(data), indices, **options)
        return _tensor(result).to(dtype)


@reduce.register_fake
def _(
    data: Tensor,
    ids: Tensor,
    count: int,
    method: str,
    indices: Tensor | None,
    weights: Tensor | None,
) -> Tensor:
    rows = ids.shape[0] if method == "softmax" else count
    return data.new_empty(_row_shape(data, rows), dtype=_result_dtype(data, weights))


@torch.library.custom_op("kernelops::segment_positions", mutates_args=())
def positions(data: Tensor, ids: Tensor, count: int, method: str, indices: Tensor | None) -> Tensor:
    with _on_stream_of(data):
        return _tensor(getattr(Segments(ids, count), f"arg{method}")(_plain(data), indices))


@positions.register_fake
def _(data: Tensor, ids: Tensor, count: int, method: str, indices: Tensor | None) -> Tensor:
    return data.new_empty(_row_shape(data, count), dtype=torch.int64)


@torch.library.custom_op("kernelops::segment_sizes", mutates_args=())
def sizes(ids: Tensor, count: int) -> Tensor:
    with _on_stream_of(ids):
        return _tensor(Segments(ids, count).sizes)


@sizes.register_fake
def _(ids: Tensor, count: int) -> Tensor:
    return ids.new_empty(count, dtype=torch.int64)


@torch.library.custom_op("kernelops::segment_expand", mutates_args=())
def expand(rows: Tensor, ids: Tensor) -> Tensor:
    bits = rows.detach().view(torch.int16) if rows.dtype == torch.bfloat16 else rows.detach()
    with _on_stream_of(rows):
        return _tensor(Segments(ids, len(rows)).expand(bits)).view(rows.dtype)


@expand.register_fake
def _(rows: Tensor, ids: Tensor) -> Tensor:
    return rows.new_empty(_row_shape(rows, ids.shape[0]))


@torch.library.custom_op("kernelops::segment_dots", mutates_args=())
def dots(data: Tensor, indices: Tensor | None, table: Tensor, ids: Tensor, axes: int) -> Tensor:
    """``data[indices] * table[ids]``, summed over all but the first `axes` axes."""
    working = torch.promote_types(torch.promote_types(data.dtype, table.dtype), torch.float32)
    with _on_stream_of(data):
        first, second = (_array(x.to(working)) for x in (data, table))
        rows = None if indices is None else _array(indices)
        checked, shape = Segments(ids, len(table))._ids, (len(ids), *data.shape[1:axes])
        return _tensor(composed.dots(checked, first, rows, second, shape)).to(table.dtype)


@dots.register_fake
def _(data: Tensor, indices: Tensor | None, table: Tensor, ids: Tensor, axes: int) -> Tensor:
    return table.new_empty((ids.shape[0], *data.shape[1:axes]))


@torch.library.custom_op("kernelops::bag_ids", mutates_args=())
def bag_ids(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    """The bag of each of `size` indices. `offsets` has where each starts, and perhaps the end."""
    if has_end and int(offsets[-1]) != size:
        raise ValueError(f"offsets[-1] = {int(offsets[-1])} must be the number of indices, {size}")
    if not has_end and len(offsets) and int(offsets[-1]) > size:
        raise ValueError(f"offsets[-1] = {int(offsets[-1])} is past the {size} indices")
    if not has_end and not len(offsets):
        return offsets.new_full((size,), -1, dtype=torch.int32)
    bounds = offsets if has_end else torch.cat([offsets, offsets.new_tensor([size])])
    with _on_stream_of(offsets):
        return _tensor(Segments.from_offsets(bounds)._ids.keys.astype("int32"))


@bag_ids.register_fake
def _(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    return offsets.new_empty(size, dtype=torch.int32)


def _array(tensor: Tensor) -> Any:
    plain = tensor.detach().resolve_neg()
    return importlib.import_module("cupy").from_dlpack(plain) if plain.is_cuda else plain.numpy()

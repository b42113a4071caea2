"""The gradients of the operators, written in those operators. So they have gradients too."""

from typing import Any

import torch
from torch import Tensor

from ._operators import dots, expand, positions, reduce, sizes

Gradients = tuple[Tensor | None, ...]


def _with_axes(x: Tensor, ndim: int) -> Tensor:
    return x.reshape(*x.shape, *[1] * (ndim - x.ndim))


def _scatter(
    grad: Tensor, ids: Tensor, rows: int, indices: Tensor | None, weights: Tensor | None
) -> Tensor:
    """The transpose of a weighted sum: ids and indices change roles."""
    if indices is None:
        spread = expand(grad, ids)
        if weights is None:
            return spread
        # A dropped row has no gradient, even if its weight is not finite.
        return spread * _with_axes(weights, grad.ndim).masked_fill(
            _with_axes(ids < 0, grad.ndim), 0
        )
    if grad.shape[0] == 0:  # All rows were dropped, and `grad` has none to stand in for theirs.
        return grad.new_zeros(rows, *grad.shape[1:])
    kept = indices.long().masked_fill(ids < 0, -1)
    return reduce(grad, kept, rows, "sum", ids.clamp(min=0), weights)


def _save_reduction(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    data, ids, ctx.count, ctx.method, indices, weights = inputs
    ctx.rows, ctx.dtype = data.shape[0], data.dtype
    # Whatever is saved may not change until the gradient, so only what that reads is saved.
    reads_data = weights is not None or ctx.method in ("max", "min", "logsumexp")
    result = output if ctx.method == "softmax" else None
    ctx.save_for_backward(data if reads_data else None, ids, indices, weights, result)


def _reduction_gradients(ctx: Any, grad: Tensor) -> Gradients:
    data, ids, indices, weights, result = ctx.saved_tensors
    count, method, to_data, to_weights = ctx.count, ctx.method, None, None
    if method == "sum":
        if ctx.needs_input_grad[0]:
            to_data = _scatter(grad, ids, ctx.rows, indices, weights)
        if weights is not None and ctx.needs_input_grad[5]:
            to_weights = dots(data, indices, grad, ids, weights.ndim)
            to_weights = to_weights.sum_to_size(weights.shape).to(weights.dtype)
    elif method == "mean":
        shares = grad / _with_axes(sizes(ids, count).clamp(min=1), grad.ndim).to(_wide(grad))
        to_data = _scatter(shares, ids, ctx.rows, indices, None)
    elif method == "softmax":
        to_data = result * (grad - expand(reduce(grad, ids, count, "sum", None, result), ids))
    elif method == "logsumexp":
        to_data = reduce(data, ids, count, "softmax", None, None) * expand(grad, ids)
    else:
        to_data = _to_first_positions(
            grad, positions(data.detach(), ids, count, method, indices), indices, ctx.rows
        )
    if to_data is not None and method in ("softmax", "logsumexp"):
        # A dropped row's share is 0, which would turn an infinite gradient into NaN.
        to_data = to_data.masked_fill(_with_axes(ids < 0, to_data.ndim), 0)
    return None if to_data is None else to_data.to(ctx.dtype), None, None, None, None, to_weights


def _wide(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def _to_first_positions(grad: Tensor, first: Tensor, indices: Tensor | None, rows: int) -> Tensor:
    """An empty segment's position is -1, and its gradient goes to a spare row."""
    if indices is not None:
        first = torch.cat([indices.long(), first.new_full((1,), -1)])[first]
    table = grad.new_zeros((rows + 1, *grad.shape[1:]), dtype=_wide(grad))
    return table.scatter_add_(0, first.masked_fill(first < 0, rows), grad.to(table.dtype))[:rows]


def _save_expansion(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    rows, ids = inputs
    ctx.count = rows.shape[0]
    ctx.save_for_backward(ids)


def _expansion_gradients(ctx: Any, grad: Tensor) -> Gradients:
    return reduce(grad, *ctx.saved_tensors, ctx.count, "sum", None, None), None


def _save_dots(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])


def _dots_gradients(ctx: Any, grad: Tensor) -> Gradients:
    data, indices, table, ids = ctx.saved_tensors
    to_data = _scatter(table, ids, data.shape[0], indices, grad).to(data.dtype)
    to_table = reduce(data, ids, table.shape[0], "sum", indices, grad).to(table.dtype)
    return to_data, None, to_table, None, None


def register() -> None:
    reduce.register_autograd(_reduction_gradients, setup_context=_save_reduction)
    expand.register_autograd(_expansion_gradients, setup_context=_save_expansion)
    dots.register_autograd(_dots_gradients, setup_context=_save_dots)

"""The operators of the namespace `kernelops`: what each computes, and the shape of its result."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._ops.back_ends import CheckedIds
from .._ops.segment import composed, dispatch
from .._ops.segment.rules import Request
from .._ops.slow_path import slow_path
from .._types import (
    ARGMAX,
    ARGMIN,
    LOGSUMEXP,
    MAX,
    MEAN,
    MIN,
    SOFTMAX,
    SUM,
    Array,
    Reduction,
    Target,
    Terms,
)
from ._arrays import Ids, checked, joining_pytorch, of_offsets, to_array, to_tensor
from ._graphs import edges_of

_REDUCTIONS = {
    "sum": SUM,
    "mean": MEAN,
    "max": MAX,
    "min": MIN,
    "softmax": SOFTMAX,
    "logsumexp": LOGSUMEXP,
    "argmax": ARGMAX,
    "argmin": ARGMIN,
    # The gradient of a sum, in which ids and indices change roles. So a negative index drops a row.
    "transposed": SUM,
    # The gradient of logsumexp: a softmax in which -inf has no share, even among its like.
    "shares": SOFTMAX,
}
_EMPTY = {"logsumexp": -np.inf, "argmax": -1, "argmin": -1}
# Each operator waits for the check of its ids, which a CUDA graph cannot do. With this tag,
# `torch.compile(mode="reduce-overhead")` leaves it out of its graphs.
_TAGS = (torch.Tag.cudagraph_unsafe,)


class Operator:
    """One computation in two forms, which share a gradient. Its second argument holds the ids.

    If those are a tensor, it is an operator of `torch.library`, which a graph can hold. If they are
    checked already, it is an autograd function, whose call costs a fifth as much.
    """

    def __init__(self, name: str, schema: str, compute: Callable[..., Tensor]) -> None:
        self.traced = torch.library.custom_op(
            f"kernelops::{name}", compute, mutates_args=(), schema=schema, tags=_TAGS
        )
        self._compute = self._recorded = slow_path(compute)

    def __call__(self, *arguments: Any) -> Tensor:
        if isinstance(arguments[1], Tensor):
            return self.traced(*arguments)
        return (self._recorded if torch.is_grad_enabled() else self._compute)(*arguments)

    def register_gradient(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        def forward(ctx: Any, *inputs: Any) -> Tensor:
            save(ctx, inputs, output := self._compute(*inputs))
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type("Segments", (torch.autograd.Function,), methods)
        self._recorded = function.apply
        self.traced.register_autograd(backward, setup_context=save)


def _reduce(
    data: Tensor,
    ids: Ids,
    count: int,
    method: str,
    indices: Ids | None,
    weights: Tensor | None,
    names: str,
) -> Tensor:
    """`names` has those of the indices and of the data, for an error."""
    own, rows = checked(ids, count, "ids", "num_segments"), None
    with joining_pytorch(data, own, indices):
        factors = None if weights is None else to_array(weights)
        while factors is not None and factors.ndim > 1 and factors.shape[-1] == 1:
            factors = factors[..., 0]
        if indices is not None:
            name, _, table = names.partition(" ")
            limit, drops = f"the number of rows of {table}", method == "transposed"
            picked = checked(indices, data.shape[0], name, limit, drops)
            rows = picked.keys
            if data.shape[0] == 0 and drops:  # There is no row to stand in for the dropped ones.
                return _fake_reduce(data, ids, count, method, indices, weights, names).zero_()
            if not method.startswith("arg") and (edges := edges_of(own, picked)):
                own, rows = edges.ids, edges.rows
                factors = None if factors is None else edges.arrange(factors)
            elif drops and picked.drops_rows():
                own = own.borrow(own.xp.where(rows < 0, own.keys.dtype.type(-1), own.keys), count)
                rows = own.xp.maximum(rows, 0)
        terms = Terms(to_array(data), rows, factors)
        result = to_tensor(_run(own, _REDUCTIONS[method], terms, _EMPTY.get(method, 0)))
    return result.masked_fill_(data.isneginf(), 0) if method == "shares" else result


def _run(ids: CheckedIds, reduction: Reduction, terms: Terms, empty: float) -> Array:
    request = Request(reduction, terms)
    if reduction == SUM:  # The general way takes as long as a small graph's sums.
        target = Target((ids.segments, *terms.data.shape[1:]), request.natural_dtype(), 0, None)
        return composed.reduce(ids, SUM, terms, target)
    return dispatch.reduce(ids, request, empty)


def _fake_reduce(
    data: Tensor,
    ids: Any,
    count: int,
    method: str,
    indices: Ids | None,
    weights: Tensor | None,
    names: str,
) -> Tensor:
    rows = ids.shape[0] if _REDUCTIONS[method] == SOFTMAX else count
    dtype = data.dtype if weights is None else torch.promote_types(data.dtype, weights.dtype)
    is_position = method in ("argmax", "argmin")
    return data.new_empty((rows, *data.shape[1:]), dtype=torch.int64 if is_position else dtype)


def _expand(rows: Tensor, ids: Ids) -> Tensor:
    own = checked(ids, rows.shape[0], "ids", "the length of rows")
    with joining_pytorch(rows, own):
        return to_tensor(own.expand(to_array(rows), 0))


def _dots(table: Tensor, ids: Ids, data: Tensor, indices: Ids | None, axes: int) -> Tensor:
    """``table[ids] * data[indices]``, summed over all but the first `axes` axes."""
    own, rows = checked(ids, table.shape[0], "ids", "num_segments"), None
    working = torch.promote_types(torch.promote_types(data.dtype, table.dtype), torch.float32)
    with joining_pytorch(data, own, indices):
        if indices is not None:
            rows = checked(indices, data.shape[0], "indices", "the number of rows", False).keys
            # The kernel reads no other table, so only the rows that are used are converted.
            if own.count < data.shape[0] and not (data.dtype == working and data.is_contiguous()):
                data, rows = data.index_select(0, to_tensor(rows)), None
        first, second = (to_array(x.to(working)) for x in (data, table))
        shape = (own.count, *data.shape[1:axes])
        return to_tensor(composed.dots(own, first, rows, second, shape)).to(table.dtype)


def _sizes(count: int, ids: Ids) -> Tensor:
    own = checked(ids, count, "ids", "num_segments")
    return to_tensor(own.sizes()).clone()


reduce = Operator(
    "segment_reduce",
    "(Tensor data, Tensor ids, SymInt count, str method, Tensor? indices, Tensor? weights, "
    "str names) -> Tensor",
    _reduce,
)
reduce.traced.register_fake(_fake_reduce)
expand = Operator("segment_expand", "(Tensor rows, Tensor ids) -> Tensor", _expand)
expand.traced.register_fake(lambda rows, ids: rows.new_empty((ids.shape[0], *rows.shape[1:])))
dots = Operator(
    "segment_dots",
    "(Tensor table, Tensor ids, Tensor data, Tensor? indices, int axes) -> Tensor",
    _dots,
)
dots.traced.register_fake(
    lambda table, ids, data, indices, axes: table.new_empty((ids.shape[0], *data.shape[1:axes]))
)
sizes = Operator("segment_sizes", "(SymInt count, Tensor ids) -> Tensor", _sizes)
sizes.traced.register_fake(lambda count, ids: ids.new_empty(count, dtype=torch.int64))


@torch.library.custom_op("kernelops::bag_ids", mutates_args=(), tags=_TAGS)
def bag_ids(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    return to_tensor(of_offsets(offsets, size, has_end).keys).to(torch.int32, copy=True)


@bag_ids.register_fake
def _(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    return offsets.new_empty(size, dtype=torch.int32)

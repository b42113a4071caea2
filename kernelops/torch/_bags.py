"""Bags of embeddings: the function and the module."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._ops.slow_path import slow_path
from ._arguments import as_operand, check_devices, check_floats, check_tensor, is_traced, length_of
from ._arrays import Ids
from ._gradients import sparse_op
from ._ids import keys_of, of_offsets
from ._operators import bag_ids, reduce_op


class EmbeddingBag(torch.nn.EmbeddingBag):  # type: ignore[misc]
    """`torch.nn.EmbeddingBag` on our kernels, without `max_norm` and `scale_grad_by_freq`.

    Examples
    --------
    >>> bag = EmbeddingBag.from_pretrained(torch.tensor([[1.0], [3.0]]), mode="mean")
    >>> bag(torch.tensor([[0, 1], [1, 1]]))
    tensor([[2.],
            [3.]])
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._check_options()

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        """The parameters are those of `embedding_bag`."""
        self._check_options()
        return embedding_bag(
            input,
            self.weight,
            offsets,
            mode=self.mode,
            sparse=self.sparse,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=self.padding_idx,
        )

    def _check_options(self) -> None:
        _check_mode(self.mode)
        if self.max_norm is not None or self.scale_grad_by_freq:
            name = "scale_grad_by_freq" if self.max_norm is None else "max_norm"
            raise NotImplementedError(f"{name} is not supported; use torch.nn.EmbeddingBag for it")


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    sparse: bool = False,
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
        The table.
    offsets : Tensor, optional
        Where each bag starts.
    mode : str
        "sum", "mean" or "max". An empty bag gives zeros.
    sparse : bool
        Give the table a sparse gradient, which has each used row once.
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
    if torch.jit.is_tracing():
        raise NotImplementedError(
            "torch.jit.trace would freeze the number of bags; use torch.export or torch.compile"
        )
    _check_mode(mode)
    check_floats(weight, "weight")
    check_tensor(input, "input")
    if per_sample_weights is not None:
        check_floats(per_sample_weights, "per_sample_weights")
        if mode != "sum":
            raise ValueError(f"per_sample_weights needs mode='sum', not {mode!r}")
        if per_sample_weights.shape != input.shape:
            raise ValueError(
                f"per_sample_weights must have the shape of input, {tuple(input.shape)}, "
                f"not {tuple(per_sample_weights.shape)}"
            )
        per_sample_weights = per_sample_weights.reshape(-1)
    offsets, has_end = _as_offsets(input, offsets, include_last_offset)
    length_of(indices := input if input.ndim == 1 else input.reshape(-1), "input")
    check_devices(
        weight=weight, input=input, offsets=offsets, per_sample_weights=per_sample_weights
    )
    if padding_idx is not None:
        rows = weight.shape[0]
        if not isinstance(padding_idx, (int, np.integer)):
            raise TypeError(f"padding_idx must be an integer, not {type(padding_idx).__name__}")
        if not -rows <= padding_idx < rows:
            raise IndexError(f"padding_idx = {padding_idx} is out of range: weight has {rows} rows")
        padding_idx %= rows
    arguments = indices, weight, offsets, has_end, mode, per_sample_weights, padding_idx
    if sparse and weight.requires_grad and torch.is_grad_enabled():
        return _with_sparse_gradient(*arguments)
    return reduce_op(*_operands(*arguments))


@slow_path
def _with_sparse_gradient(*arguments: Any) -> Tensor:
    """A compiled graph cannot return a sparse gradient, so this call breaks the graph."""
    if is_traced(*arguments):
        raise NotImplementedError(
            "sparse=True has no gradient in a traced graph; use torch.no_grad()"
        )
    return sparse_op(*_operands(*arguments))


def _operands(
    indices: Tensor,
    weight: Tensor,
    offsets: Tensor,
    has_end: bool,
    mode: str,
    factors: Tensor | None,
    padding_idx: int | None,
) -> tuple[Any, ...]:
    """Convert the arguments of `embedding_bag` to those of `reduce_op`."""
    count, traced = offsets.shape[0] - int(has_end), is_traced(indices, weight, offsets, factors)
    ids: Ids = (bag_ids if traced else of_offsets)(offsets, indices.shape[0], has_end)
    if padding_idx is not None:
        ids = as_operand(
            keys_of(ids).masked_fill(indices == padding_idx, -1), count, "", "", traced
        )
    limit = "the number of rows of weight"
    rows = as_operand(indices, weight.shape[0], "input", limit, traced, drops=False)
    return weight, ids, count, mode, rows, factors, "input weight"


def _check_mode(mode: str) -> None:
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode must be 'sum', 'mean' or 'max', not {mode!r}")


def _as_offsets(input: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, bool]:
    if input.ndim == 2 and offsets is None:
        return torch.arange(input.shape[0] + 1, device=input.device) * input.shape[1], True
    if input.ndim != 1 or offsets is None:
        raise ValueError(
            "input must be a vector with offsets, or a matrix without, "
            f"but its shape is {tuple(input.shape)}"
        )
    check_tensor(offsets, "offsets")
    if length_of(offsets, "offsets") == 0 and has_end:
        raise ValueError("offsets is empty, but include_last_offset needs an end")
    return offsets, has_end

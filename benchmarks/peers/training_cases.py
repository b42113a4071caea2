"""Steps of training, in which `kernelops.torch` races PyTorch's own operations."""

import importlib
import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..suite.embedding_tables import RATE
from ..suite.harness import Array, Case, Work, checks, dimensions, uniform
from ..suite.harness.segments import skewed_ids

TABLE_ROWS = 1_000_000
# `prepare` gives the function to time, and its arguments.
_prepared_call = partial(Case, operator.call, peers=("torch",))


def module_step(shape: str, optimizer: str) -> Case:
    """A step of `EmbeddingBag(sparse=True)`. A shape reads "indices x columns > bags"."""
    size, columns, count = dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        offsets = np.append(0, 1 + np.sort(rng.choice(size - 1, count - 1, replace=False)))
        indices = skewed_ids(rng, size, TABLE_ROWS).astype(np.int64)
        # No row's gradient cancels, which would leave the sign of Adam's step to the rounding.
        grad = 1 + uniform(rng, (count, columns))
        return uniform(rng, (TABLE_ROWS, columns)), indices, offsets, grad

    def check(result: Any, table: Array, indices: Array, offsets: Array, grad: Array) -> None:
        sizes = np.diff(offsets, append=size)
        ids = np.arange(count).repeat(sizes)
        checks.weighted_sums(result[0], table, indices, ids, 1 / sizes[ids], count)
        used, ranks = np.unique(indices, return_inverse=True)
        steps = np.zeros((len(used), columns))
        np.add.at(steps, ranks, (grad / sizes[:, None])[ids])
        steps = steps if optimizer == "SGD" else np.sign(steps)
        checks.close(result[1][used], table[used] - RATE * steps, table.dtype, 1e-3 * steps)

    def prepare(*arrays: Array) -> tuple[Any]:
        return (_training().bag_step(_operators().EmbeddingBag, optimizer, *_tensors(arrays)),)

    work = Work(size, "items", 4 * size * columns, 4 * size * columns, 2 * size * columns)
    return _prepared_call(inputs, check, work, prepare=prepare, job=optimizer)


def aggregation(shape: str, peer: str) -> Case:
    """A weighted sum over each node's edges, and its gradient: "edges x features > nodes"."""
    edges, width, nodes = dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        ends = skewed_ids(rng, edges, nodes).astype(np.int64), rng.integers(0, nodes, edges)
        return *uniform(rng, (2, nodes, width)), *ends, uniform(rng, (edges,))

    def check(result: Any, state: Array, grad: Array, *graph: Array) -> None:
        sources, targets, weights = graph
        checks.weighted_sums(result[0], state, sources, targets, weights, nodes)
        checks.weighted_sums(result[1], grad, targets, sources, weights, nodes)

    def prepare(*arrays: Array) -> tuple[Any, ...]:
        from kernelops import Segments

        state, grad, sources, targets, weights = _tensors(arrays)
        graph = {"ids": Segments(targets, nodes), "indices": Segments(sources, nodes)}
        aggregate = partial(_operators().segment_sum, **graph, weights=weights)
        return _training().both_ways, aggregate, state, grad

    work = Work(
        edges, "items", 4 * edges * width, 8 * nodes * width + 24 * edges, 8 * nodes * width
    )
    return _prepared_call(inputs, check, work, prepare=prepare, job=f"aggregation_by_{peer}")


def attention_step(shape: str) -> Case:
    """A shape reads "edges x heads x features > nodes"."""
    edges, heads, features, nodes = dimensions(shape)
    width = heads * features

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        shapes = (nodes, width), (width, width), (2, heads, features)
        ends = (skewed_ids(rng, edges, nodes).astype(np.int64) for _ in range(2))
        return *(uniform(rng, x) for x in shapes), *ends

    def check(result: tuple[Array, ...], *arrays: Array) -> None:
        wide = _tensors(x.astype("d") if x.dtype == "f" else x for x in arrays)
        gradients = _training().attention_step(_training().attend_with_torch, *wide)
        for own, exact in zip(result, gradients, strict=True):
            checks.close(own, exact.numpy(), own.dtype, 1e-3 * float(exact.abs().max()))

    def prepare(*arrays: Array) -> tuple[Any, ...]:
        return _training().attention_step, _training().attend_with_kernelops, *_tensors(arrays)

    work = Work(edges, "items", 6 * edges * width, 4 * nodes * width + 16 * edges, 0)
    return _prepared_call(inputs, check, work, prepare=prepare, job="attention_step")


def _training() -> Any:
    """Import this late: it imports PyTorch, which only a library's own process may do."""
    return importlib.import_module(f"{__package__}.libraries.training")


def _operators() -> Any:
    return importlib.import_module("kernelops.torch")


def _tensors(arrays: Iterable[Array]) -> list[Any]:
    return list(map(_training().torch.tensor, arrays))

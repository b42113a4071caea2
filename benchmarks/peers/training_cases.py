"""Steps of training, in which `kernelops.torch` races PyTorch's own operations."""

import importlib
import operator
from functools import partial
from typing import Any

import numpy as np

from ..suite.embedding_tables import RATE
from ..suite.harness import Array, Case, Work, checks, dimensions, uniform
from ..suite.harness.segments import skewed_ids

TABLE_ROWS = 1_000_000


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
        training, tensors = _library("training"), _tensors(arrays)
        return (training.bag_step(_operators().EmbeddingBag, optimizer, *tensors),)

    work = Work(size, "items", 4 * size * columns, 4 * size * columns, 2 * size * columns)
    return Case(
        operator.call, inputs, check, work, prepare=prepare, job=optimizer, peers=("torch",)
    )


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
        return _library("training").both_ways, aggregate, state, grad

    work = Work(
        edges, "items", 4 * edges * width, 8 * nodes * width + 24 * edges, 8 * nodes * width
    )
    name = f"aggregation_by_{peer}"
    return Case(operator.call, inputs, check, work, prepare=prepare, job=name, peers=("torch",))


def attention_step(shape: str) -> Case:
    """A shape reads "edges x heads x features > nodes"."""
    edges, heads, features, nodes = dimensions(shape)
    width = heads * features

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        shapes = (nodes, width), (width, width), (2, heads, features)
        ends = (skewed_ids(rng, edges, nodes).astype(np.int64) for _ in range(2))
        return *(uniform(rng, x) for x in shapes), *ends

    def check(result: tuple[Array, ...], *arrays: Array) -> None:
        model = _library("attention")
        wide = (model.torch.tensor(x.astype("d") if x.dtype == "f" else x) for x in arrays)
        for own, exact in zip(result, model.step(model.attend_with_torch, *wide), strict=True):
            checks.close(own, exact.numpy(), own.dtype, 1e-3 * float(exact.abs().max()))

    def prepare(*arrays: Array) -> tuple[Any, ...]:
        model = _library("attention")
        return model.step, model.attend_with_kernelops, *map(model.torch.tensor, arrays)

    work = Work(edges, "items", 6 * edges * width, 4 * nodes * width + 16 * edges, 0)
    return Case(
        operator.call, inputs, check, work, prepare=prepare, job="attention_step", peers=("torch",)
    )


def _library(name: str) -> Any:
    """Import a module late: it imports PyTorch, which only a library's own process may do."""
    return importlib.import_module(f"{__package__}.libraries.{name}")


def _operators() -> Any:
    return importlib.import_module("kernelops.torch")


def _tensors(arrays: tuple[Array, ...]) -> list[Any]:
    return list(map(_library("training").torch.tensor, arrays))

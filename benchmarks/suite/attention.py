"""Attention over a graph's edges. A shape reads "edges x heads x features > nodes"."""

from typing import Any

import numpy as np

from .harness import (
    DEVICES,
    Array,
    Case,
    KernelBenchmark,
    Work,
    checks,
    dimensions,
    kernelops,
    uniform,
)
from .harness.segments import skewed_ids


class EdgeAttention(KernelBenchmark):
    """The softmax of each node's scores, and then the sum of its neighbours with those weights."""

    params = (["200000x4x16>20000"], DEVICES)

    def case(self, shape: str, device: str) -> Case:
        edges, heads, features, nodes = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            state, scores = uniform(rng, (nodes, heads, features)), 8 * uniform(rng, (edges, heads))
            return state, scores, skewed_ids(rng, edges, nodes), skewed_ids(rng, edges, nodes)

        def check(
            result: Array, state: Array, scores: Array, sources: Array, targets: Array
        ) -> None:
            for head, powers in enumerate(np.exp(scores.T, dtype=np.float64)):
                weights = powers / np.bincount(targets, powers)[targets]
                checks.weighted_sums(
                    result[:, head], state[:, head], sources, targets, weights, nodes
                )

        def prepare(state: Array, scores: Array, sources: Array, targets: Array) -> tuple[Any, ...]:
            return state, scores, sources, kernelops.Segments(targets, nodes)

        def attend(state: Array, scores: Array, sources: Array, by_target: Any) -> Any:
            return by_target.sum(state, sources, by_target.softmax(scores))

        size = 4 * nodes * heads * features
        read = size // 2 + 4 * edges * (heads + 2)
        work = Work(edges, "items", 2 * edges * heads * features, read, size)
        return Case(attend, inputs, check, work, prepare=prepare, job="attention", peers=())

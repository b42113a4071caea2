"""The linear layers of one block of a real model, in NumPy, with weights from `pack_matrix`."""

from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, kernelops, uniform
from .packed_matmul import BYTES, INT16_ROUNDING, Packing

# The inputs and the outputs of each layer: query, key, value, output, and the feed-forward part.
BLOCKS = {
    "SmolLM2-135M": [(576, 576), *[(576, 192)] * 2, (576, 576), *[(576, 1536)] * 2, (1536, 576)],
    "MiniLM-L6": [*[(384, 384)] * 4, (384, 1536), (1536, 384)],
}


class TransformerBlock(KernelBenchmark):
    """A generated token, a short text and a long one. What lies between the layers is left out."""

    params = (list(BLOCKS), [1, 16, 128], ["float32", "int8"], DEVICES)

    def case(self, model: str, tokens: int, dtype: str, device: str) -> Case:
        shapes, packing = BLOCKS[model], Packing(dtype)

        def inputs(rng: np.random.Generator) -> tuple[Array, ...]:
            """The activations of each layer, and then the weights of each."""
            weights = [packing.exact(uniform(rng, shape)) for shape in shapes]
            return (*(uniform(rng, (tokens, k)) for k, _ in shapes), *weights)

        def layers(arrays: tuple[Array, ...]) -> list[tuple[Array, Array]]:
            return list(zip(arrays[: len(shapes)], arrays[len(shapes) :], strict=True))

        def prepare(*arrays: Array) -> tuple[Any, ...]:
            return kernelops.matmul, [packing(*layer) for layer in layers(arrays)]

        def block(matmul: Any, packed: list[tuple[Array, Any]]) -> tuple[Array, ...]:
            return tuple(matmul(x, weights) for x, weights in packed)

        def check(results: Any, *arrays: Array) -> None:
            for result, layer in zip(results, layers(arrays), strict=True):
                checks.product(result, *layer, coarser=INT16_ROUNDING if dtype == "int8" else 1)

        weights, (ins, outs) = sum(k * n for k, n in shapes), map(sum, zip(*shapes, strict=True))
        flop, read = 2 * tokens * weights, 4 * tokens * ins + BYTES[dtype] * weights
        work = Work(flop, "FLOP", flop, read, 4 * tokens * outs)
        return Case(block, inputs, check, work, prepare=prepare, job="block", peers=())

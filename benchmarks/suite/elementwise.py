"""Addition and the gradient of ReLU, from the first cache level to main memory.

A shape reads as the lengths of the array's axes.
"""

import math
from collections.abc import Callable

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, dimensions, uniform

SHAPES = ["32x32", "1024x1024", "32x28x28x352"]
REFERENCES: dict[str, Callable[..., Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu_grad": lambda grad, x: np.where(x > 0, grad, 0),
    "add": lambda a, b: np.add(a, b, dtype=float).astype(a.dtype),
}


def elementwise_case(operation: str, *shapes: tuple[int, ...]) -> Case:
    """There is a shape for each input, and the result has the first."""
    sizes = list(map(math.prod, shapes))
    return Case(
        operation,
        lambda rng: tuple(uniform(rng, shape) for shape in shapes),
        lambda result, *inputs: checks.equal(result, REFERENCES[operation](*inputs)),
        Work(sizes[0], "items", flop=sizes[0], read=4 * sum(sizes), written=4 * sizes[0]),
    )


class Add(KernelBenchmark):
    """The sum of two arrays, or of an array and a bias along its last axis."""

    params = (SHAPES, ["array", "bias"], DEVICES)

    def case(self, shape: str, second: str, device: str) -> Case:
        sizes = dimensions(shape)
        return elementwise_case("add", sizes, sizes if second == "array" else sizes[-1:])


class ReluGrad(KernelBenchmark):
    """A gradient back through ReLU."""

    params = (SHAPES, DEVICES)

    def case(self, shape: str, device: str) -> Case:
        return elementwise_case("relu_grad", dimensions(shape), dimensions(shape))

"""Addition and the gradient of ReLU, from the first cache level to main memory.

A shape reads as the lengths of the array's axes.
"""

import math

import numpy as np

from .harness import DEVICES, Case, KernelBenchmark, Work, checks, dimensions, uniform

SHAPES = ["32x32", "1024x1024", "32x28x28x352"]


class Add(KernelBenchmark):
    """The sum of two arrays, or of an array and a bias along its last axis."""

    params = (SHAPES, ["array", "bias"], DEVICES)

    def case(self, shape: str, second: str, device: str) -> Case:
        sizes = dimensions(shape)
        other = sizes if second == "array" else sizes[-1:]
        size = math.prod(sizes)
        return Case(
            "add",
            lambda rng: (uniform(rng, sizes), uniform(rng, other)),
            lambda result, a, b: checks.equal(result, np.add(a, b, dtype=float).astype(a.dtype)),
            Work(size, "items", flop=size, read=4 * (size + math.prod(other)), written=4 * size),
        )


class ReluGrad(KernelBenchmark):
    """A gradient back through ReLU."""

    params = (SHAPES, DEVICES)

    def case(self, shape: str, device: str) -> Case:
        sizes = dimensions(shape)
        size = math.prod(sizes)
        return Case(
            "relu_grad",
            lambda rng: (uniform(rng, sizes), uniform(rng, sizes)),
            lambda result, grad, x: checks.equal(result, np.where(x > 0, grad, 0)),
            Work(size, "items", flop=size, read=8 * size, written=4 * size),
        )

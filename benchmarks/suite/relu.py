"""ReLU on the activations of a convolutional network.

A shape reads as the number of a layer, whose float32 values are 32 x 112 x 112 x 64 in relu0,
32 x 56 x 56 x 192 in relu1, 32 x 28 x 28 x 352 in relu4, and 32 x 14 x 14 x 576 in relu10.
"""

import math

import numpy as np

from .harness import DEVICES, Case, KernelBenchmark, Work, checks, uniform

# Batch, rows, columns, depth.
SHAPES = {
    "relu0": (32, 112, 112, 64),
    "relu1": (32, 56, 56, 192),
    "relu4": (32, 28, 28, 352),
    "relu10": (32, 14, 14, 576),
}


class Relu(KernelBenchmark):
    """ReLU, with its result allocated and freed in each call."""

    params = (list(SHAPES), DEVICES, [1, 4])

    def case(self, shape: str, device: str, threads: int) -> Case:
        size = math.prod(SHAPES[shape])
        return Case(
            "relu",
            lambda rng: (uniform(rng, SHAPES[shape]),),
            lambda result, x: checks.equal(result, np.maximum(x, 0)),
            Work(size, "items", flop=size, read=4 * size, written=4 * size),
            threads=threads,
        )

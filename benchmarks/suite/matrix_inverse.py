"""Inverses of one matrix, and of batches.

A shape reads "n x n" for one matrix, and "batch x n x n" for several.
"""

import math
from dataclasses import replace

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, dimensions, uniform

SHAPES = [f"{n}x{n}" for n in (4, 10, 16, 101, 256, 1000, 1024, 2048)]
SHAPES += [f"513x{n}x{n}" for n in (4, 16, 256)]


def pivoting_case(shape: str, dtype: str = "float32", adjoint: bool = False) -> Case:
    """Well-conditioned random matrices, each with its rows in an order of its own."""
    sizes = dimensions(shape)
    n, size = sizes[-1], math.prod(sizes)

    def inputs(rng: np.random.Generator) -> tuple[Array]:
        a = uniform(rng, sizes, dtype)
        rows = a.reshape(-1, n)
        columns = rng.permuted(np.tile(np.arange(n), (len(rows) // n, 1)), axis=1)
        rows[np.arange(len(rows)), columns.ravel()] += 1 + n**0.5
        return (a,)

    def check(result: Array, a: Array) -> None:
        checks.inverse(result, a.swapaxes(-1, -2).conj() if adjoint else a)

    flop, size = (8 if "complex" in dtype else 2) * size * n, size * np.dtype(dtype).itemsize
    work = Work(flop, "FLOP", flop, read=size, written=size)
    return Case("matrix_inverse", inputs, check, work, {"adjoint": True} if adjoint else {})


class MatrixInverse(KernelBenchmark):
    """Each matrix is the identity plus 1 / 2n in every entry."""

    params = (SHAPES, [False, True], DEVICES)

    def case(self, shape: str, adjoint: bool, device: str) -> Case:
        sizes = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Array]:
            a = np.full(sizes, 1 / (2 * sizes[-1]), np.float32)
            a += np.eye(sizes[-1], dtype=np.float32)
            return (a,)

        # These inputs are symmetric, all the same, and need no pivoting.
        hard = pivoting_case(shape, adjoint=adjoint)
        return replace(hard, inputs=inputs, harder=hard.inputs)

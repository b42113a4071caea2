"""Solutions and log-determinants, of batches of small matrices and of one large one.

A shape reads "n x n" for one matrix, and "batch x n x n" for several.
"""

import math
from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, dimensions, uniform
from .matrix_inverse import pivoting_case

OPERATIONS = ["matrix_solve", "slogdet"]


def system_case(operation: str, shape: str, dtype: str) -> Case:
    """Matrices that need pivoting. A solution has one right-hand side for each."""
    sizes, matrices = dimensions(shape), pivoting_case(shape, dtype).inputs
    n, size, eps = sizes[-1], math.prod(sizes), float(np.finfo(dtype).eps)
    solves = operation == "matrix_solve"

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        return (*matrices(rng), *[uniform(rng, (*sizes[:-1], 1), dtype)] * solves)

    def check_solution(result: Array, a: Array, b: Array) -> None:
        checks.close(result, np.linalg.solve(a.astype(float), b), a.dtype, 8 * eps)

    def check_determinant(result: tuple[Array, Array], a: Array) -> None:
        for own, exact in zip(result, np.linalg.slogdet(a.astype(float)), strict=True):
            checks.close(own, np.asarray(exact), a.dtype, 8 * eps * (n + np.abs(exact)))

    flop, item = 2 * size * n / 3 + 2 * size * solves, np.dtype(dtype).itemsize
    written = size // n if solves else 2 * size // n**2
    work = Work(flop, "FLOP", flop, item * (size + solves * size // n), item * written)
    return Case(operation, inputs, check_solution if solves else check_determinant, work)


class Systems(KernelBenchmark):
    """In float64, as filters and likelihoods have them."""

    params = (["10000x4x4", "1000x16x16", "256x256"], OPERATIONS, DEVICES)

    def case(self, shape: str, operation: str, device: str) -> Case:
        return system_case(operation, shape, "float64")

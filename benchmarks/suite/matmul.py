"""Matrix products. A shape reads "m x k x n": an m x k matrix times a k x n one. Two letters
follow, one for each operand, and T means that it is stored transposed."""

import math

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, dimensions, uniform

DTYPES = ["float32", "complex64", "float64", "complex128"]
LAYOUTS = ["NN", "TN", "NT", "TT"]


def product(shape: str, dtype: str) -> Case:
    """A shape with four sizes starts with the length of a batch."""
    sizes, layout = shape.split()
    *batch, m, k, n = dimensions(sizes)
    transpose_a, transpose_b = (letter == "T" for letter in layout)

    def inputs(rng: np.random.Generator) -> tuple[Array, Array]:
        a = uniform(rng, (*batch, k, m) if transpose_a else (*batch, m, k), dtype)
        return a, uniform(rng, (*batch, n, k) if transpose_b else (*batch, k, n), dtype)

    def check(result: Array, a: Array, b: Array) -> None:
        a = a.swapaxes(-1, -2) if transpose_a else a
        b = b.swapaxes(-1, -2) if transpose_b else b
        checks.product(result, a, b)

    flop = (8 if "complex" in dtype else 2) * math.prod(batch) * m * k * n
    size = np.dtype(dtype).itemsize * math.prod(batch)
    work = Work(flop, "FLOP", flop, read=(m + n) * k * size, written=m * n * size)
    flags = {"transpose_a": transpose_a, "transpose_b": transpose_b}
    return Case("matmul", inputs, check, work, {name: True for name in flags if flags[name]})


def _grid(group: str, shapes: list[str]) -> tuple[list[str], ...]:
    return [group], shapes, DTYPES, DEVICES


def _all_layouts(pattern: str) -> list[str]:
    return [f"{pattern.format(size)} {layout}" for size in (50, 500, 2000) for layout in LAYOUTS]


class _Matmul(KernelBenchmark):
    on_request = ("float64", "complex128")

    def case(self, group: str, shape: str, dtype: str, device: str) -> Case:
        return product(shape, dtype)


class DenseForward(_Matmul):
    """A batch of activations through a dense layer, and one large square product."""

    params = _grid(
        "dense_forward",
        [f"{m}x{n}x{n} NN" for n in (512, 1024) for m in (1, 8, 16, 128)] + ["4096x4096x4096 NN"],
    )


class DenseBackward(_Matmul):
    """A gradient back through a dense layer."""

    params = _grid("dense_backward", [f"{m}x1024x1024 NT" for m in (1, 8, 16, 128)])


class SoftmaxForward(_Matmul):
    """The logits of a large vocabulary."""

    params = _grid(
        "softmax_forward",
        ["1x200x10000 NN", "8x200x10000 NN", "20x200x10000 NN", "20x200x20000 NN"],
    )


class SoftmaxBackward(_Matmul):
    """A gradient back from the logits of a large vocabulary."""

    params = _grid(
        "softmax_backward",
        [
            "1x10000x200 NT",
            "1x10000x200 NN",
            "8x10000x200 NT",
            "20x10000x200 NT",
            "20x20000x200 NT",
        ],
    )


class MatrixVector(_Matmul):
    """A square matrix times a column."""

    params = _grid("matrix_vector", _all_layouts("{0}x{0}x1"))


class VectorMatrix(_Matmul):
    """A row times a square matrix."""

    params = _grid("vector_matrix", _all_layouts("1x{0}x{0}"))


class RankOne(_Matmul):
    """A column times a row."""

    params = _grid("rank_one", _all_layouts("{0}x1x{0}"))

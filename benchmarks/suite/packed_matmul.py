"""float32 activations through weights from `pack_matrix`. A shape reads "m x k x n"."""

import dataclasses

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, dimensions
from .matmul import product

DENSE = [f"{m}x{n}x{n}" for n in (512, 1024) for m in (1, 8, 16, 128)]
SOFTMAX = ["1x200x10000", "8x200x10000", "20x200x10000", "20x200x20000"]


def packed_product(shape: str, dtype: str) -> Case:
    plain, (m, k, n) = product(f"{shape} NN", "float32"), dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Array, Array]:
        x, weights = plain.inputs(rng)
        if dtype != "float32":  # Multiples of 1/256 up to a half are exact in both halves.
            weights *= 256
            np.round(weights, out=weights)
            weights /= 256
        return x, weights

    read = 4 * m * k + (4 if dtype == "float32" else 2) * k * n
    work = dataclasses.replace(plain.work, read=read)
    return dataclasses.replace(plain, inputs=inputs, work=work, packed_as=dtype)


class _Packed(KernelBenchmark):
    version = "1"
    param_names = ("group", "shape", "dtype", "device")

    def case(self, group: str, shape: str, dtype: str, device: str) -> Case:
        return packed_product(shape, dtype)


class Layers(_Packed):
    """Dense layers, and the logits of a large vocabulary."""

    params = (["packed"], DENSE + SOFTMAX, ["float32"], DEVICES)


class HalfWeights(_Packed):
    """A few tokens through weights in half precision."""

    params = (
        ["packed"],
        ["1x1024x1024", "4x768x3072", "8x512x512"],
        ["float16", "bfloat16"],
        DEVICES,
    )

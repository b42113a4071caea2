"""float32 activations through weights from `pack_matrix`. A shape reads "m x k x n"."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, checks, dimensions, kernelops
from .harness.library import Lacking
from .matmul import product

DENSE = [f"{m}x{n}x{n}" for n in (512, 1024) for m in (1, 8, 16, 128)]
SOFTMAX = ["1x200x10000", "8x200x10000", "20x200x10000", "20x200x20000"]
BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "int8": 1}
# With int8 weights, activations are rounded to 16 bits, so the error bound is this much larger.
INT16_ROUNDING = 32


@dataclasses.dataclass(frozen=True)
class Packing:
    """Prepares a product's arguments. `make peers` gives the peers the same dtype."""

    dtype: str

    def __call__(self, x: Array, weights: Array) -> tuple[Array, Any]:
        pack_matrix = kernelops.pack_matrix
        try:
            pack_matrix([[1.0]], dtype=self.dtype)
        except TypeError:
            raise Lacking(f"this commit cannot pack {self.dtype}") from None
        return x, pack_matrix(weights, dtype=self.dtype)

    def exact(self, weights: Array) -> Array:
        """Change the weights, in place, to ones that packing does not round."""
        if self.dtype != "float32":  # Multiples of 1/256 up to a half are exact in half precision.
            weights *= 256
            np.round(weights, out=weights)
            weights /= 256
        if self.dtype == "int8":  # They are exact in int8 too, if each block's largest is 127/256.
            np.clip(weights, -127 / 256, 127 / 256, out=weights)
            weights[::128] = 127 / 256
        return weights


def packed_product(shape: str, dtype: str) -> Case:
    plain, (m, k, n) = product(f"{shape} NN", "float32"), dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Array, Array]:
        x, weights = plain.inputs(rng)
        return x, Packing(dtype).exact(weights)

    read = 4 * m * k + BYTES[dtype] * k * n
    work = dataclasses.replace(plain.work, read=read)
    check = partial(checks.product, coarser=INT16_ROUNDING) if dtype == "int8" else plain.check
    return dataclasses.replace(plain, inputs=inputs, check=check, work=work, prepare=Packing(dtype))


class _Packed(KernelBenchmark):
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


class Int8Weights(_Packed):
    """From one token to a batch of them, through weights that are rounded to int8."""

    params = (
        ["packed"],
        ["1x1024x1024", "4x768x3072", "8x512x512", "20x200x10000", "128x1024x1024"],
        ["int8"],
        DEVICES,
    )

"""Batches of products. A shape reads "batch x m x k x n". BLAS takes no batch, so the large ones
show our own kernels."""

from .harness import DEVICES, Case, KernelBenchmark
from .matmul import product


class Batches(KernelBenchmark):
    """Tiny and small matrices, the two products of attention, and large matrices."""

    params = (
        [
            "4096x4x4x4 NN",
            "512x16x16x16 NN",
            "24x128x64x128 NT",
            "24x1x512x64 NN",
            "2x640x640x640 NN",
            "2x640x640x640 TN",
        ],
        ["float32", "complex64"],
        DEVICES,
    )
    on_request = ("complex64",)

    def case(self, shape: str, dtype: str, device: str) -> Case:
        return product(shape, dtype)

"""The time of our own Python in a call on a GPU. It needs no GPU: CuPy's calls do nothing here."""

import sys
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import kernelops
from asv_paired.measure.worker import Pace
from asv_paired.report.units import format_time

from ..timing import Call, ratio_of

PACE = Pace(slice_seconds=0.005, max_slices=4)


class _Array:
    """What the launch code reads of a contiguous CuPy array."""

    data = SimpleNamespace(ptr=256, device_id=0)
    flags = SimpleNamespace(c_contiguous=True)

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        like = np.broadcast_to(np.zeros((), dtype), shape)
        for name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"):
            setattr(self, name, getattr(like, name))

    def __getitem__(self, key: object) -> "_Array":
        return self

    def item(self) -> int:
        return 0


def _nothing(*arguments: object) -> None:
    pass


def _stub_cupy() -> None:
    allocate = cache(_Array)
    module = SimpleNamespace(get_function=lambda name: _nothing)
    runtime, device = SimpleNamespace(getDevice=int), SimpleNamespace(get_cublas_handle=int)
    cublas = SimpleNamespace(sgemm=_nothing, CUBLAS_OP_N=0, CUBLAS_OP_T=1)
    stubs: dict[str, Any] = {
        "cupy": SimpleNamespace(
            __version__="14.2.0",
            ndarray=_Array,
            empty=allocate,
            zeros=allocate,
            RawModule=lambda **options: module,
            cuda=SimpleNamespace(runtime=runtime, device=device, driver=None),
        ),
        "cupy_backends.cuda.libs": SimpleNamespace(cublas=cublas),
    }
    sys.modules.update(stubs)


def main() -> None:
    _stub_cupy()
    x: Any = _Array((100_000, 64), "f")
    w: Any = _Array((64, 64), "f")
    ids: Any = _Array((100_000,), "i")
    kernelops.relu(x)  # The first call takes the slow path.
    calls: dict[str, Call] = {
        "relu": partial(kernelops.relu, x),
        "matmul": partial(kernelops.matmul, x, w),
        "segment_sum": partial(kernelops.segment_sum, x, ids, 1000),
        "unsorted_segment_sum": partial(kernelops.unsorted_segment_sum, x, ids, 1000),
        "sparse_segment_mean": partial(kernelops.sparse_segment_mean, x, ids, ids, 1000),
        "sparse_segment_mean_grad": partial(kernelops.sparse_segment_mean_grad, x, ids, ids, 1000),
    }
    for name, call in calls.items():
        call()  # The first call reads the kernels' sources.
        print(f"{name:<26} {format_time(ratio_of(call, call, PACE).seconds[0]):>8}")


if __name__ == "__main__":
    main()

"""A script that prints each device's limits, for a given number of threads and for one thread.

It needs NumPy alone.
"""

import ctypes
import importlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

SIZES = [1 << power for power in range(14, 30)]
_TRIES = 5
_FMA = """extern "C" __global__ void multiply_add(T* data) {
    T x[8];
    for (int i = 0; i < 8; ++i) x[i] = data[i] + threadIdx.x;
    for (int pass = 0; pass < 4096; ++pass)
        for (int i = 0; i < 8; ++i) x[i] = x[i] * x[i] + x[i];
    for (int i = 1; i < 8; ++i) x[0] += x[i];
    if (x[0] == -1) data[0] = x[0];
}"""


def measure_cpu(cores: int) -> dict[str, Any]:
    """The fields of `Limits`."""
    probes = _build()
    memory = np.zeros((cores, SIZES[-1] // cores // 4096 * 4096 + 4096), np.uint8)
    memory.fill(0)  # Untouched pages would all be one page of zeros.
    starts = [-(-row.ctypes.data // 64) * 64 for row in memory]
    free = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

    def take_a_core() -> None:  # The scheduler may leave short-lived threads on one core.
        if free:
            os.sched_setaffinity(0, {free.pop()})

    with ThreadPoolExecutor(cores, initializer=take_a_core) as pool:

        def rate(probe: Any, size: int, passes: int) -> float:
            def attempt() -> float:
                start = time.perf_counter()
                done = sum(pool.map(lambda at: probe(at, max(size // cores, 4096), passes), starts))
                return float(done) / (time.perf_counter() - start)

            return max(attempt() for _ in range(_TRIES))

        def bandwidth(probe: Any, size: int) -> float:
            return rate(probe, size, max((min(cores, 2) << 28) // size, 1))

        peak, writers = (
            rate(probes.multiply_add, 0, 20_000_000),
            (probes.write_bytes, probes.stream_bytes),
        )
        return {
            "device": "cpu",
            "threads": cores,
            "float32_flop": peak,
            "float64_flop": peak / 2,
            "read": [bandwidth(probes.read_bytes, size) for size in SIZES],
            "write": [max(bandwidth(probe, size) for probe in writers) for size in SIZES],
            "call": _call_seconds("empty(1)", empty=np.empty),
        }


def measure_gpu(cupy: Any) -> dict[str, Any]:
    def seconds(call: Any, *arguments: Any) -> float:
        def attempt() -> float:
            cupy.cuda.runtime.deviceSynchronize()
            start = time.perf_counter()
            for _ in range(10):
                call(*arguments)
            cupy.cuda.runtime.deviceSynchronize()
            return (time.perf_counter() - start) / 10

        return min(attempt() for _ in range(_TRIES))

    def peak(name: str, dtype: str) -> float:
        kernel, blocks = cupy.RawKernel(f"typedef {name} T;\n{_FMA}", "multiply_add"), 8192
        return (
            blocks * 256 * 4096 * 16 / seconds(kernel, (blocks,), (256,), (cupy.zeros(8, dtype),))
        )

    # Reads and writes share one bus, so each may have all that a copy moves.
    copies = [size / seconds(cupy.copyto, *cupy.zeros((2, size // 2), "B")) for size in SIZES]
    peaks = {"float32_flop": peak("float", "f"), "float64_flop": peak("double", "d")}
    launch = _call_seconds("negative(x)", negative=cupy.negative, x=cupy.zeros(1))
    return {"device": "gpu", **peaks, "read": copies, "write": copies, "call": launch}


def _call_seconds(statement: str, **names: Any) -> float:
    """Time a call from Python that returns a new array, and has almost nothing to compute."""
    return min(timeit.repeat(statement, number=1000, repeat=_TRIES, globals=names)) / 1000


def _build() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "probes.so"))
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", library]
        source = Path(__file__).with_name("loops.cpp")
        subprocess.run([*shlex.split(os.environ.get("CXX") or "c++"), *flags, source], check=True)
        probes = ctypes.CDLL(library)
    for name in ("multiply_add", "read_bytes", "write_bytes", "stream_bytes"):
        probe = getattr(probes, name)
        probe.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
        probe.restype = ctypes.c_double
    return probes


if __name__ == "__main__":
    devices = [measure_cpu(threads) for threads in dict.fromkeys((int(sys.argv[1]), 1))]
    with suppress(ImportError, RuntimeError):  # The suite reports a GPU that does not work.
        devices.append(measure_gpu(importlib.import_module("cupy")))
    print(json.dumps(devices))

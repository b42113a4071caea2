"""The machine's limits, and from them the least time that a case could take."""

import ctypes
import math
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

SIZES = [1 << power for power in range(14, 30)]
_TRIES = 7


@dataclass(frozen=True)
class Limits:
    """Rates a second, on all cores. Bandwidths are for the working sets in `SIZES`."""

    float32_flop: float
    read: list[float]
    write: list[float]

    def floor(self, flop: float, read: float, written: float, *, double: bool) -> float:
        """The longest of the times for the arithmetic, the reads and the writes, each alone."""
        place = min(max(int(math.log2(read + written)) - 14, 0), len(SIZES) - 1)
        arithmetic = flop * (2 if double else 1) / self.float32_flop
        return max(arithmetic, read / self.read[place], written / self.write[place])


def measure_limits(cores: int) -> Limits:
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
            return rate(probe, size, max((1 << 29) // size, 1))

        return Limits(
            rate(probes.multiply_add, 0, 20_000_000),
            [bandwidth(probes.read_bytes, size) for size in SIZES],
            [
                max(bandwidth(probes.write_bytes, size), bandwidth(probes.stream_bytes, size))
                for size in SIZES
            ],
        )


def _build() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "probes.so"))
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-o", library]
        source = Path(__file__).with_name("probes.cpp")
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source], check=True)
        probes = ctypes.CDLL(library)
    for name in ("multiply_add", "read_bytes", "write_bytes", "stream_bytes"):
        probe = getattr(probes, name)
        probe.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
        probe.restype = ctypes.c_double
    return probes

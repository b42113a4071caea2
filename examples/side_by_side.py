"""What the examples share: their one option, the check, and the two times."""

import argparse
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
RUNS = 3


def is_small(description: str | None) -> bool:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--small", action="store_true", help="a size that takes a moment")
    return bool(parser.parse_args().small)


def compare(
    ours: Callable[[], Array], plain: Callable[[], Array], tolerance: float, other: str = "NumPy"
) -> None:
    """`tolerance` is a share of the largest entry. Each side's best run counts."""
    results, seconds = [], []
    for program in (ours, plain):
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            result = program()
            times.append(time.perf_counter() - start)
        results.append(result)
        seconds.append(min(times))
    error = np.abs(results[0] - results[1]).max() / np.abs(results[1]).max()
    if not error <= tolerance:
        raise SystemExit(f"The results differ by {error:.1e}, where {tolerance:.0e} is allowed.")
    print(f"The results agree to {error:.0e}.")
    ratio = seconds[1] / seconds[0]
    print(f"kernelops {seconds[0]:.3f} s, {other} {seconds[1]:.3f} s: {ratio:.1f}x")

"""Runs in the benchmark environment, under a profiler: repeats one case on one build."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from .runner_compat import load_benchmark
from .worker import Case, use_build

SECONDS = 4


def profiled_calls(loop: Callable[[int], float]) -> float:
    """The profile keeps what is below this frame. Returns the mean time of a call."""
    number, calls, total, deadline = 1, 0, 0.0, time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        seconds = loop(number)
        calls, total = calls + number, total + seconds
        number *= 2 if seconds < 0.1 else 1
    return total / calls


def main(suite: str, name: str, index: str, build: str, result: str) -> None:
    use_build(build)
    with Case(*load_benchmark(suite, name, int(index), {})).open(check=False) as loop:
        loop(1)
        Path(result).write_text(json.dumps(profiled_calls(loop)))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What a fork server, or a child of one, is asked to do with an asv suite."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .batches import Loop
from .faults import Fault
from .imports import Build, Tripwire, prove, use_build
from .server import survives_fork
from .worker import Skipped, Workload

# The message of a skip where the build's suite has no case with these labels.
NO_SUCH_CASE = "no such case"

# The inputs that the next workers inherit, and so read from the very same pages.
_shared: list[tuple[Any, ...]] = []


@dataclass(frozen=True)
class Request:
    """One case of a suite."""

    suite: str
    name: str
    index: int
    # A build may add to an axis, so the labels find the case. None leaves that to the index.
    labels: tuple[str, ...] | None
    attributes: Mapping[str, Any]
    check: bool = False


def discover(build: Build, suite: str) -> list[dict[str, Any]]:
    use_build(build)
    from . import runner_compat

    found = runner_compat.discover(suite)
    prove(build)
    return found


def write_setup_cache(build: Build, request: Request, folder: str) -> None:
    os.chdir(folder)
    use_build(build)
    from . import runner_compat

    if benchmark := runner_compat.find(request.suite, request.name, request.attributes):
        runner_compat.write_setup_cache(benchmark)
    prove(build)


def preload(build: Build, request: Request) -> bool:
    """Import the benchmark on that build. Return whether workers can be forked from here."""
    use_build(build)
    from . import runner_compat

    runner_compat.find(request.suite, request.name, request.attributes)
    return survives_fork()


def preload_inputs(modules: Collection[str], request: Request) -> bool:
    """Make a case's inputs before any build is chosen. Return whether that needed none."""
    _shared.clear()
    tripwire = Tripwire(modules)
    sys.meta_path.insert(0, tripwire)
    try:
        benchmark, values = _find_case(request)
        _shared.append(benchmark.func.__self__.shared_inputs(*values))
    finally:
        sys.meta_path.remove(tripwire)
    return not tripwire.is_tripped and survives_fork()


@contextlib.contextmanager
def open_case(
    build: Build, request: Request, folder: str, fault: Fault | None = None
) -> Iterator[Workload]:
    """`fault` is planted in it, to calibrate the gate."""
    os.chdir(folder)
    use_build(build)
    from . import runner_compat

    benchmark, values = _find_case(request)
    owner = getattr(benchmark.func, "__self__", None)
    with runner_compat.set_up(benchmark), contextlib.ExitStack() as stack:
        if owner is not None and getattr(benchmark, "has_own_loop", False):
            inputs = _shared[0] if _shared else owner.shared_inputs(*values)
            loop = stack.enter_context(owner.open_loop(inputs, request.check))
            workload = Workload(loop, request.attributes.get("number", 0), keeps_core=True)
        else:
            workload = runner_compat.workload_of(benchmark)
        yield replace(workload, loop=fault.planted_in(workload.loop)) if fault else workload
    prove(build)


def repeat(build: Build, request: Request, folder: str, seconds: float) -> float:
    """Call one case for that long, under a profiler. Return the mean time of a call."""
    with open_case(build, request, folder) as workload:
        workload.loop(1)
        return profiled_calls(workload.loop, seconds)


def profiled_calls(loop: Loop, seconds: float) -> float:
    """A profile keeps what is below this frame."""
    number, calls, total, deadline = 1, 0, 0.0, time.monotonic() + seconds
    while (start := time.monotonic()) < deadline:
        total += loop(number)
        calls += number
        if time.monotonic() - start < 0.1:
            number *= 2
    return total / calls


def _find_case(request: Request) -> tuple[Any, tuple[Any, ...]]:
    from . import runner_compat

    benchmark = runner_compat.find(request.suite, request.name, request.attributes)
    labels = runner_compat.labels_of(benchmark) if benchmark else []
    if request.labels is None and request.index < len(labels):
        return benchmark, runner_compat.choose(benchmark, request.index)
    if request.labels in labels:
        return benchmark, runner_compat.choose(benchmark, labels.index(request.labels))
    raise Skipped(NO_SUCH_CASE)

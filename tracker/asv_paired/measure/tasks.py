"""What a fork server, or a child of one, is asked to do with a suite.

Each kind of suite has an adapter, which is imported only once a build is chosen. Its `visit` sets a
case up, passes it on as a `Workload`, and tears it down. Every command measures through that.
"""

from __future__ import annotations

import cProfile
import importlib
import json
import math
import os
import sys
import tempfile
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from .batches import Loop, clock
from .faults import Fault
from .imports import Build, Tripwire, prove, use_build
from .request import AsvSuite, PytestSuite, Request
from .sampling import take_samples
from .server import survives_fork
from .worker import Skipped, Use, Workload, has_children


def import_ahead() -> None:
    """Import once what both sides need of the standard library: half of a worker's imports."""
    for name in ("importlib.metadata", "email.parser", "difflib", "hashlib"):
        importlib.import_module(name)


def import_pytest(build: Build) -> None:
    use_build(build)
    importlib.import_module("pytest")


def discover(build: Build, suite: AsvSuite | PytestSuite) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = _adapter(build, suite).discover(build, suite)
    prove(build)
    return found


def check_arguments(build: Build, suite: AsvSuite) -> bool:
    """Print what is wrong with the benchmarks' arguments, and return whether nothing is."""
    return bool(_adapter(build, suite).check_arguments(suite))


def write_setup_cache(build: Build, request: Request, folder: str) -> None:
    os.chdir(folder)
    _adapter(build, request.suite).write_setup_cache(request)
    prove(build)


def configured_options(build: Build, suite: PytestSuite) -> tuple[str, ...]:
    use_build(build)
    from . import pytest_options

    return pytest_options.configured(suite)


def serve_tests(build: Build, suite: PytestSuite, files: Collection[str] | None, line: Any) -> None:
    """Be a fork server that has collected those files of the suite, or else all of them."""
    _adapter(build, suite).serve(build, suite, files, line)


def skipped_files(build: Build, suite: PytestSuite) -> list[str]:
    return list(_adapter(build, suite).skipped_files())


def declared_work(build: Build, request: Request, folder: str) -> dict[str, float]:
    os.chdir(folder)
    return dict(_adapter(build, request.suite).declared_work(build, request))


def preload(build: Build, request: Request) -> bool:
    """Import the benchmark on that build. Return whether workers can be forked from here."""
    _adapter(build, request.suite).preload(request)
    return survives_fork()


def preload_inputs(modules: Collection[str], request: Request) -> bool:
    """Make a case's inputs before any build is chosen. Return whether that needed none."""
    tripwire = Tripwire(modules)
    sys.meta_path.insert(0, tripwire)
    try:
        from . import runner_compat

        runner_compat.share_inputs(request)
    finally:
        sys.meta_path.remove(tripwire)
    return not tripwire.is_tripped and survives_fork()


def visit(build: Build, request: Request, folder: str, fault: Fault | None, use: Use) -> Any:
    """Return use(the case's workload). `fault` is planted in the workload for calibration."""

    def with_fault(workload: Workload) -> Any:
        return use(replace(workload, loop=fault.planted_in(workload.loop)) if fault else workload)

    os.chdir(folder)
    result = _adapter(build, request.suite).visit(build, request, with_fault)
    prove(build)
    return result


def sample(
    build: Build, request: Request, folder: str, expected: float | None, wants_profile: bool
) -> dict[str, Any]:
    """One process's part of `asv run`: asv's value, and whether the case counts as slow."""

    def take(workload: Workload) -> dict[str, Any]:
        # If the test limits its calls, profile one of those rather than an extra one.
        is_limited = workload.max_slices and not workload.profile
        profile = wants_profile and is_limited and _profile_of(workload)
        if workload.measure:
            value = workload.measure()
        elif request.check and (first := _slow_call(workload)):
            value = {"samples": [first], "number": 1}
        else:
            value = take_samples(workload.loop, workload.attributes, expected)
        # Convert the value to JSON's types: the other process may lack its type's library.
        taken = {"value": json.loads(json.dumps(value))}
        if workload.slow_seconds is not None:
            taken["is_slow"] = min(value["samples"]) > workload.slow_seconds
        if wants_profile:
            taken["profile"] = profile or _profile_of(workload)
        return taken

    try:
        taken = dict(visit(build, request, folder, None, take))
    except Skipped as skip:
        taken = {"value": math.nan, "message": str(skip)}
    return taken | {"has_children": has_children()}


def repeat(build: Build, request: Request, folder: str, seconds: float) -> float:
    """Call one case for that long, under a profiler. Return the mean time of a call."""

    def use(workload: Workload) -> float:
        workload.loop(1)
        return profiled_calls(workload.loop, seconds)

    return float(visit(build, request, folder, None, use))


def profiled_calls(loop: Loop, seconds: float) -> float:
    """Loop for `seconds`, and return the mean time. A profile keeps only frames below this one."""
    number, calls, total, deadline = 1, 0, 0.0, clock() + seconds
    while (start := clock()) < deadline:
        total += loop(number)
        calls += number
        if clock() - start < 0.1:
            number *= 2
    return total / calls


def _slow_call(workload: Workload) -> float | None:
    """Time one call, and return its time if it is slow. The answer's check was its warm-up."""
    if workload.slow_seconds and workload.attributes.get("warmup_time"):
        seconds = workload.loop(1)
        return seconds if seconds > workload.slow_seconds else None
    return None


def _profile_of(workload: Workload) -> bytes:
    """Profile one call, in the format that asv stores."""
    with tempfile.NamedTemporaryFile() as file:
        if workload.profile:
            workload.profile(file.name)
        else:
            cProfile.runctx("loop(1)", {"loop": workload.loop}, {}, file.name)
        return file.read()


def _adapter(build: Build, suite: AsvSuite | PytestSuite) -> Any:
    use_build(build)
    if isinstance(suite, PytestSuite):
        from . import pytest_session

        return pytest_session
    from . import runner_compat

    return runner_compat

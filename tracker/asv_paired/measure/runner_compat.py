"""The adapter for asv's benchmarks, and the one user of asv_runner's private API.

Import it only once a build is chosen: asv_runner imports NumPy, which may be the project.
"""

from __future__ import annotations

import contextlib
import functools
import io
import json
import math
import numbers
import pickle
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from asv_runner import discovery
from asv_runner.benchmarks import time as timing
from asv_runner.benchmarks.mark import SkipNotImplemented as SkipNotImplemented

from .batches import clock
from .coroutines import adapt
from .imports import Build
from .listing import HIGHER_IS_BETTER, add_attributes, declared
from .pacing import repeat_of
from .request import NO_SUCH_CASE, AsvSuite, Request
from .runner_version import require_tested
from .worker import Skipped, Use, Workload

# asv_runner's warm-up times for Pythons with a just-in-time compiler.
JIT_WARMUP_SECONDS = {"pypy": 1.0, "graalpy": 5.0}

require_tested()
timing.wall_timer = clock

# The inputs that the next workers inherit, and so read from the very same pages.
_shared: list[tuple[Any, ...]] = []


def discover(build: Build, suite: AsvSuite) -> list[dict[str, Any]]:
    """List the benchmarks. This patches asv_runner, so the process must do nothing else."""
    listing, every = io.StringIO(), discovery.disc_benchmarks
    discovery.disc_benchmarks = lambda root: map(add_attributes, every(root))
    discovery.list_benchmarks(suite.folder, listing)
    return list(json.loads(listing.getvalue()))


def check_arguments(suite: AsvSuite) -> bool:
    discovery.update_sys_path(suite.folder)
    return all([x.check(suite.folder) for x in discovery.disc_benchmarks(suite.folder)])  # noqa: C419


def write_setup_cache(request: Request) -> None:
    """Run `setup_cache`, and pickle its result into the working directory."""
    if benchmark := _find(request):
        cache = adapt(benchmark).do_setup_cache()
        with open("cache.pickle", "wb") as file:
            pickle.dump(cache, file)


def preload(request: Request) -> None:
    benchmark = _find(request)
    if owner := benchmark and _loop_owner(benchmark):
        getattr(owner, "preload", lambda: None)()


def share_inputs(request: Request) -> None:
    _shared.clear()
    benchmark, values = _find_case(request)
    _shared.append(_loop_owner(benchmark).shared_inputs(*values))


def visit(build: Build, request: Request, use: Use) -> Any:
    benchmark, values = _find_case(request)
    owner = _loop_owner(benchmark)
    with _set_up(benchmark):
        if owner is None:
            measure, profile = benchmark.do_run, benchmark.do_profile
            return use(replace(_workload_of(benchmark), measure=measure, profile=profile))
        inputs = _shared[0] if _shared else owner.shared_inputs(*values)
        # As with asv's own timing, the set-up may choose these for its case.
        chosen = {x: getattr(owner, x) for x in ("warmup_time", "sample_time") if hasattr(owner, x)}
        attributes = {**vars(benchmark), **chosen, **request.attributes}
        slow_seconds = getattr(owner, "slow_time", None)
        with owner.open_loop(inputs, request.check) as loop:
            workload = Workload(loop, request.attributes.get("number", 0), keeps_core=True)
            return use(replace(workload, attributes=attributes, slow_seconds=slow_seconds))


def _loop_owner(benchmark: Any) -> Any:
    """The instance of the benchmark's class if it has its own timing loop, or else None."""
    has_own_loop = getattr(benchmark, "has_own_loop", False)
    return getattr(benchmark.func, "__self__", None) if has_own_loop else None


def _find(request: Request) -> Any:
    """The benchmark; or None, where the suite does not define it on this build."""
    assert isinstance(request.suite, AsvSuite)
    # asv_runner imports the suite by a hook, which a process that is spawned does not inherit.
    stand_in = request.suite.stand_in
    sys.path[:] = [stand_in, *(path for path in sys.path if path != stand_in)]
    return _named(request.suite.folder, request.name, json.dumps(request.attributes))


@functools.cache
def _named(folder: str, name: str, attributes: str) -> Any:
    try:
        return discovery.get_benchmark_from_name(folder, name, json.loads(attributes))
    except ValueError as error:
        if str(error) == f"Could not find benchmark '{name}'":
            return None
        raise


def _find_case(request: Request) -> tuple[Any, tuple[Any, ...]]:
    """The benchmark, set to that case, and the case's values."""
    if not (benchmark := _find(request)):
        raise Skipped(NO_SUCH_CASE)
    benchmark.set_param_idx(request.index_among(benchmark.params))
    return benchmark, tuple(benchmark._current_params)


@contextlib.contextmanager
def _set_up(benchmark: Any) -> Iterator[None]:
    """Set up and tear down as asv does. The working directory has the result of `setup_cache`."""
    if benchmark.setup_cache_key is not None:
        with open("cache.pickle", "rb") as file:
            benchmark.set_cache(pickle.load(file))
    if adapt(benchmark).do_setup():
        raise Skipped
    try:
        yield
    except SkipNotImplemented:
        raise Skipped from None
    finally:
        benchmark.do_teardown()


def _workload_of(benchmark: Any) -> Workload:
    """Call this after `_set_up`. It uses asv_runner's timers, to keep their rules for set-ups."""
    if not isinstance(benchmark, timing.TimeBenchmark):
        best = max if declared(benchmark, HIGHER_IS_BETTER) else min
        return Workload(lambda _: _value_of(benchmark.do_run(), best), 1, 0, max_slices=1)
    is_isolated = benchmark._setups and benchmark._setup_isolates_timed_calls
    make_timer = benchmark._get_interleaved_timer if is_isolated else benchmark._get_timer
    loop = make_timer(*benchmark._build_params()).timeit
    if not benchmark._setup_isolates_timed_calls:  # timeraw_: each slice is a new, cold process.
        return Workload(loop, benchmark.number or 1, warmup_seconds=0)
    if benchmark.warmup_time < 0:
        return Workload(loop, benchmark.number, JIT_WARMUP_SECONDS.get(sys.implementation.name))
    if benchmark.warmup_time or not (benchmark.number or is_isolated):
        return Workload(loop, benchmark.number, benchmark.warmup_time)
    # With no warm-up and no search for a number, the first calls are what the benchmark is about.
    return Workload(loop, benchmark.number or 1, 0, max_slices=repeat_of(vars(benchmark))[0])


def _value_of(result: Any, best: Callable[[Any], Any]) -> float:
    if isinstance(result, dict) and "samples" in result:
        result = best(result["samples"])
    if not isinstance(result, numbers.Real):
        raise TypeError(f"the benchmark returned {result!r}, which is no number")
    if math.isnan(result):
        raise Skipped
    if math.isinf(result):
        raise ValueError(f"the benchmark returned {result}")
    return float(result)

"""The fixture `benchmark`, with pytest-benchmark's interface. The measuring happens within it.

It cannot happen later: by then the test may have closed an event loop, or dropped a weak reference.
"""

from __future__ import annotations

import functools
import gc
import inspect
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from .batches import clock
from .request import Request
from .worker import Pace, Use, Workload


class CutShort(BaseException):
    """Ends a test whose assertions may count on rounds that have not been made."""


class Statistics(dict[str, Any]):
    """What a test may read from `benchmark.stats`, by key or by attribute."""

    def __init__(self, times: list[float]) -> None:
        mean = statistics.fmean(times)
        super().__init__(data=times, rounds=len(times), total=sum(times), min=min(times))
        self.update(max=max(times), mean=mean, median=statistics.median(times))
        self.update(stddev=statistics.pstdev(times), ops=1 / mean if mean else 0)
        q1, _, q3 = statistics.quantiles(times if len(times) > 1 else times * 2, method="inclusive")
        self.update(q1=q1, q3=q3, iqr=q3 - q1)
        vars(self).update(self, stats=self)


class Fixture:
    """Passes the test's workload to `use`. If that is None, the target is only called."""

    disabled, enabled, skipped = False, True, False

    def __init__(self, item: pytest.Item, request: Request, use: Use | None) -> None:
        mark, case = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        options = dict(mark.kwargs) if mark else {}
        self.name, self.fullname, self.group = item.name, item.nodeid, options.get("group")
        self.param, self.params = getattr(case, "id", None), getattr(case, "params", None)
        self.extra_info: dict[str, Any] = {}
        self._request, self._use, self._timer = request, use, options.get("timer", clock)
        is_off = "--benchmark-disable-gc" in item.config.invocation_params.args
        self._stops_collector = options.get("disable_gc", is_off)
        self._times: list[float] = []
        self._returned: Any = None
        self.is_used, self.result = False, None  # what `use` has returned
        self.error: BaseException | None = None

    @functools.cached_property
    def stats(self) -> Statistics:
        return Statistics(self._times)

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.time_calls(target, args, kwargs)
        return target(*args, **kwargs)

    def time_calls(
        self, target: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._begin(target)
        loop = functools.partial(self._time, self._call_often, target, args, kwargs)
        self._measure(Workload(loop, attributes=self._request.attributes))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """A process makes no more rounds than the test asks for, since a call may use up data."""
        if min(rounds, iterations, warmup_rounds + 1) < 1 or (setup and iterations > 1):
            raise ValueError(
                "pedantic needs rounds and iterations of 1 or more, and 1 iteration with a setup"
            )
        made, call = 0, self._call_once if iterations == 1 else self._call_often

        def redo_setup() -> Any:  # Profiles leave out the frames below this function, by its name.
            if not (new := setup and setup()):
                return args, kwargs or {}
            if args or kwargs:
                raise TypeError("pedantic takes its arguments from setup or from args, not both")
            return new

        def loop(number: int) -> float:
            nonlocal made
            total = 0.0
            for _ in range(number):
                own_args, own_kwargs = redo_setup()
                seconds = self._time(call, target, own_args, own_kwargs, iterations)
                if teardown:
                    teardown(*own_args, **own_kwargs)
                total, made = total + seconds, made + 1
            return total / iterations

        def measure() -> dict[str, Any]:
            samples = [loop(1) for _ in range(max(warmup_rounds + rounds - made, 1))]
            return {"samples": samples, "number": iterations}

        self._begin(target)
        loop(warmup_rounds)
        per_slice = max(rounds // Pace.max_slices, 1)
        self._measure(Workload(loop, per_slice, 0, rounds // per_slice, measure=measure))
        if (left := warmup_rounds + rounds - made) > 0:
            # Only a case's first process checks the assertions, so the others stop early.
            if self._use and not self._request.check:
                raise CutShort
            loop(left)
        return self._returned if iterations == 1 else target(*args, **kwargs or {})

    def _begin(self, target: Callable[..., Any]) -> None:
        if self.is_used:
            raise RuntimeError("the fixture benchmark can be used only once in a test")
        if inspect.iscoroutinefunction(target):
            raise TypeError(
                "the target of benchmark is an `async def`, so a call of it runs none of its code. "
                "Pass a function that runs it, such as lambda: asyncio.run(target())"
            )
        self.is_used = True

    def _measure(self, workload: Workload) -> None:
        try:
            if self._use:
                self.result = self._use(workload)
            elif not workload.measure:
                workload.loop(1)
        except BaseException as error:  # The test may catch it, and still pass.
            self.error = error
            raise

    def _time(
        self, call: Callable[..., float], target: Any, args: Any, kwargs: Any, calls: int
    ) -> float:
        """As in pytest-benchmark, the garbage collector runs unless the suite turns it off."""
        was_collecting = gc.isenabled()
        if self._stops_collector:
            gc.disable()
        try:
            seconds = call(target, args, kwargs, range(calls))
        finally:
            if was_collecting:
                gc.enable()
        self._times.append(seconds / calls)
        return seconds

    def _call_often(self, target: Any, args: Any, kwargs: Any, calls: range) -> float:
        timer = self._timer
        start = timer()
        for _ in calls:
            target(*args, **kwargs)
        return float(timer() - start)

    def _call_once(self, target: Any, args: Any, kwargs: Any, calls: range) -> float:
        """Time one call, and keep its result so that freeing it is not timed."""
        timer = self._timer
        start = timer()
        returned = target(*args, **kwargs)
        end = timer()
        self._returned = returned
        return float(end - start)


def new_fixture(item: pytest.Item, request: Request, use: Use | None) -> Fixture:
    """Inherit from pytest-benchmark's fixture if it is installed: it rejects any other class."""
    try:
        from pytest_benchmark.fixture import BenchmarkFixture
    except ImportError:
        return Fixture(item, request, use)
    fixture: Fixture = type("Fixture", (Fixture, BenchmarkFixture), {})(item, request, use)
    return fixture

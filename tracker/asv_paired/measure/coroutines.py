"""Makes asv_runner await coroutines and refuse generators, instead of timing their creation.

It imports asyncio only for a coroutine, since a `peakmem_` benchmark counts every import.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import types
import warnings
from collections.abc import Callable, Coroutine
from typing import Any

_loops: list[Any] = []


class GeneratorError(Exception):
    pass


def adapt(benchmark: Any) -> Any:
    """Make an asv_runner benchmark await its coroutines, and return the same object."""
    function = benchmark.func
    benchmark.func = _completed(function, benchmark.name.rpartition(".")[2])
    benchmark._setups = [_completed(x, "setup") for x in benchmark._setups]
    benchmark._teardowns = [_completed(x, "teardown") for x in benchmark._teardowns]
    if benchmark._setup_cache:
        benchmark._setup_cache = _completed(benchmark._setup_cache, "setup_cache")
    for name, sets_up_each_call in (("_get_timer", False), ("_get_interleaved_timer", True)):
        # A timeraw_ benchmark has no `timer`: its function only returns the code to time.
        if hasattr(benchmark, name) and hasattr(benchmark, "timer"):
            arguments = benchmark, function, getattr(benchmark, name), sets_up_each_call
            setattr(benchmark, name, functools.partial(_Timer, *arguments))
    return benchmark


class _Timer:
    """asv_runner's own timer for a plain function, and one that awaits for a coroutine.

    A decorator can hide which of the two a function is, so its first result decides. No later call
    goes through a wrapper, whose cost would put a step into the history of a short benchmark.
    """

    def __init__(
        self, benchmark: Any, function: Any, stock: Any, sets_up_each_call: bool, *params: Any
    ) -> None:
        self._benchmark, self._function, self._params = benchmark, function, params
        self._stock, self._sets_up_each_call = stock, sets_up_each_call
        self._loop = self._awaiting if inspect.iscoroutinefunction(function) else self._first

    def timeit(self, number: int) -> float:
        return self._loop(number)

    def _first(self, number: int) -> float:
        checked = self._benchmark.func
        seconds: float = self._stock(*self._params).timeit(1)
        if checked.awaited:
            self._loop = self._awaiting
        else:
            self._benchmark.func = self._function
            self._loop = self._stock(*self._params).timeit
        return seconds + self._loop(number - 1) if number > 1 else seconds

    def _awaiting(self, number: int) -> float:
        """Time the calls inside the event loop, which takes some 20 us to enter and to leave."""
        seconds, was_collecting = 0.0, gc.isenabled()
        gc.disable()
        try:
            for calls in [1] * number if self._sets_up_each_call else [number]:
                self._benchmark.redo_setup()
                seconds += _event_loop().run_until_complete(self._timed(calls))
        finally:
            if was_collecting:
                gc.enable()
        return seconds

    async def _timed(self, calls: int) -> float:
        function, params, clock = self._function, self._params, self._benchmark.timer
        start = clock()
        for _ in range(calls):
            await function(*params)
        return float(clock() - start)


def _completed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Wrap a function so that a call runs its body to the end, even if it is a coroutine."""
    if inspect.ismethod(function):  # asv_runner tells a class's set-up from a module's by this.
        return types.MethodType(_completed(function.__func__, name), function.__self__)
    names = (name, getattr(function, "__name__", name))

    @functools.wraps(function)
    def complete(*arguments: Any) -> Any:
        result = function(*arguments)
        # Other awaitables, such as a cluster's futures, may belong to an event loop elsewhere.
        if isinstance(result, Coroutine) or hasattr(type(result), "_asyncio_future_blocking"):
            vars(complete)["awaited"] = True
            return _event_loop().run_until_complete(result)
        is_context = type(result).__module__ == contextlib.__name__
        body = getattr(result, "gen", None) if is_context else result
        # A plain function may deliberately return another function's generator.
        if (inspect.isgenerator(body) or inspect.isasyncgen(body)) and body.__name__ in names:
            raise GeneratorError(f"{name} has a `yield`, so a call of it runs none of its code")
        return result

    vars(complete)["awaited"] = False
    return complete


def _event_loop() -> Any:
    """The loop that a set-up has chosen, or else the last one: queues belong to their loop."""
    import asyncio

    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):
        warnings.simplefilter("ignore", DeprecationWarning)
        _loops[:] = [asyncio.get_event_loop(), *_loops[:1]]
    _loops[:] = [loop for loop in _loops if not loop.is_closed()] or [asyncio.new_event_loop()]
    asyncio.set_event_loop(_loops[0])
    return _loops[0]

"""The base classes, which turn a grid of cases into asv benchmarks."""

import abc
import importlib
import inspect
import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np

from . import devices
from .case import Inputs, seeded
from .config import BenchmarkConfig, Loop, benchmark_config, take_samples, timed_loop
from .library import Lacking, find, kernelops, skipping_what_is_newer


class Grid(abc.ABC):
    """A subclass gives asv's `params`, and a method `case`, whose arguments name the axes.

    Without an axis named "device", its cases run on the CPU. A case whose `Work` changes starts a
    new series by itself. Raise `version` for any other change to what is measured.
    """

    params: ClassVar[Sequence[Sequence[Any]]]
    param_names: ClassVar[Sequence[str]]
    version = "1"
    # Values of an axis that run only when a --bench pattern names them.
    on_request: ClassVar[Sequence[str]] = ()
    timeout = 600

    def __init_subclass__(cls) -> None:
        if "case" in vars(cls) and not hasattr(cls, "param_names"):
            cls.param_names = tuple(inspect.signature(cls.case).parameters)[1:]

    @abc.abstractmethod
    def case(self, *values: Any, **named: Any) -> Any:
        """Return the case for one value of each axis. asv skips classes without this method."""

    @classmethod
    def points(cls) -> list[dict[str, Any]]:
        is_one_axis = not isinstance(cls.params[0], list | tuple)  # As asv allows.
        values = itertools.product(*([cls.params] if is_one_axis else cls.params))
        return [dict(zip(cls.param_names, point, strict=True)) for point in values]

    def benchmark_attributes(self) -> dict[str, Any]:
        """What the tracker adds to the entry in benchmarks.json."""
        try:
            points = self.points()
            work = [asdict(self.case(*point.values()).work) for point in points]
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"In the benchmark {type(self).__name__}: {error}") from error
        return {
            "work": work,
            "absent": [
                i for i, x in enumerate(points) if not self._measures(x.get("device", "cpu"))
            ],
            "on_request": list(self.on_request),
            "description": self.__doc__ or "",
            "code": f"# {self.__doc__}\n{inspect.getsource(self.case).strip()}",
        }

    def _measures(self, device: str) -> bool:
        return devices.may_exist(device)

    def setup(self, *values: Any) -> None:
        self._device_name = dict(zip(self.param_names, values, strict=True)).get("device", "cpu")
        if not self._measures(self._device_name):
            raise Lacking(f"this machine has no {self._device_name} for this benchmark")
        self._device = devices.open_device(self._device_name)
        self._case = self.case(*values)
        if isinstance(self._case.operation, str):
            with skipping_what_is_newer():
                find(self._case.operation)
        kernelops.set_num_threads(self._case.threads or benchmark_config().threads)

    def _load(self, inputs: Inputs) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return the inputs on the host, and on the device."""
        host = seeded(inputs)
        return host, self._put(host)

    def _put(self, host: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(self._device.put(x) if isinstance(x, np.ndarray) else x for x in host)


def _refill(host: Any, argument: Any, new: Any) -> Any:
    """Return `argument` with the values of `new`, or else `new`, where they do not fit in it."""
    is_writable = isinstance(host, np.ndarray) and host.flags.writeable
    if not (is_writable and (host.shape, host.dtype) == (new.shape, new.dtype)):
        return new
    argument[...] = new
    return argument


class TimedGrid(Grid):
    """Tracks a time. The tracker takes its samples from `open_loop`, for every command.

    It is a `track_` benchmark, since asv would repeat the set-up before each call of a `time_` one.
    """

    def track_time(self, *values: Any) -> dict[str, Any]:
        """One round of one case, where asv runs without the tracker."""
        with _skipping_in_asv(), self.open_loop(self.shared_inputs(*values), True) as loop:
            return take_samples(loop, vars(TimedGrid.track_time))

    vars(track_time).update(
        unit="seconds",
        rounds=BenchmarkConfig.rounds,
        has_own_loop=True,
        warmup_time=BenchmarkConfig.warmup_seconds,
        sample_time=BenchmarkConfig.sample_seconds,
        repeat=1,
    )

    def setup(self, *values: Any) -> None:
        super().setup(*values)
        # A slower call is sampled in three rounds only. A GPU takes seconds to start, each time.
        self.slow_time = 0 if self._device_name == "gpu" else BenchmarkConfig.slow_seconds

    def preload(self) -> None:
        """Rounds are forked from a process that has called this, which saves a fifth of each."""
        importlib.import_module("kernelops")

    def shared_inputs(self, *values: Any) -> tuple[Any, ...]:
        """Return inputs that two compared builds can share, without `setup` or kernelops."""
        return ()

    @abc.abstractmethod
    def open_loop(self, inputs: tuple[Any, ...], check: bool) -> AbstractContextManager[Loop]:
        """After `setup`: the case as a loop. With `check`, it raises at a wrong answer."""


class KernelBenchmark(TimedGrid):
    """Tracks the time of each case's call, by the rules of `benchmark_config`."""

    def shared_inputs(self, *values: Any) -> tuple[Any, ...]:
        return seeded(self.case(*values).inputs)

    @contextmanager
    def open_loop(self, inputs: tuple[Any, ...], check: bool) -> Iterator[Loop]:
        case, arguments = self._case, self._put(inputs)
        with skipping_what_is_newer():
            if check:
                self._check(inputs, arguments)
            yield timed_loop(case.call(arguments), self._device.synchronize)
        if check:
            # New values in the same arrays expose a kernel that works only at its first call.
            others = seeded(case.harder or case.inputs, seed=1)
            self._check(others, tuple(map(_refill, inputs, arguments, self._put(others))))

    def _check(self, host: tuple[Any, ...], arguments: tuple[Any, ...]) -> None:
        result = self._case.call(arguments)()
        self._device.synchronize()
        self._case.verify(result, self._device.fetch, host)


@contextmanager
def _skipping_in_asv() -> Iterator[None]:
    """Outside `setup`, asv takes only its own error as a skip. The suite also runs without asv."""
    try:
        with skipping_what_is_newer():
            yield
    except Lacking as lack:
        from asv_paired.measure.runner_compat import SkipNotImplemented

        raise SkipNotImplemented(str(lack)) from None


class MemoryBenchmark(Grid):
    """Tracks the peak memory of a process that holds a case's inputs and makes one call."""

    def _measures(self, device: str) -> bool:
        return device == "cpu"  # asv reads the host's peak, which says nothing of a card's.

    def peakmem_call(self, *values: Any) -> None:
        host, arguments = self._load(self._case.inputs)
        with _skipping_in_asv():
            self._outcome = (self._case.call(arguments)(), host)

    def teardown(self, *values: Any) -> None:
        """Check the result, now that asv has read the peak."""
        if outcome := vars(self).pop("_outcome", None):
            self._case.verify(outcome[0], self._device.fetch, outcome[1])


class DeviceMemoryBenchmark(Grid):
    """Tracks the memory of a GPU that one call takes: its result and its scratch."""

    def track_device_memory(self, *values: Any) -> int:
        import cupy

        host, arguments = self._load(self._case.inputs)
        pool = cupy.cuda.MemoryPool()  # A pool frees nothing, so its size is its peak.
        with cupy.cuda.using_allocator(pool.malloc), _skipping_in_asv():
            result = self._case.call(arguments)()
        self._case.verify(result, self._device.fetch, host)
        return int(pool.total_bytes())

    vars(track_device_memory).update(unit="bytes")

"""The base classes, which turn a grid of cases into asv benchmarks."""

import inspect
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from .case import Inputs, seeded
from .config import BenchmarkConfig, Loop, benchmark_config, timed_loop
from .devices import may_exist, open_device
from .journal import Journal


class Grid:
    """A subclass gives asv's `params`, `param_names` and `version`, and a method `case`.

    One axis is named "device". A case whose `Work` changes starts a new series by itself. Raise
    `version` for any other change to what is measured.
    """

    params: ClassVar[Sequence[Sequence[Any]]]
    param_names: ClassVar[Sequence[str]]
    version: ClassVar[str]
    # Values of an axis that run only when a --bench pattern names them.
    on_request: ClassVar[Sequence[str]] = ()
    timeout = 600
    case: Callable[..., Any]

    @classmethod
    def points(cls) -> list[dict[str, Any]]:
        values = itertools.product(*cls.params)
        return [dict(zip(cls.param_names, point, strict=True)) for point in values]

    @classmethod
    def _measures(cls, device: str) -> bool:
        return may_exist(device)

    @classmethod
    def _declare(cls, name: str, method: Callable[..., Any], **attributes: Any) -> None:
        """Add a benchmark. asv copies a function's attributes to benchmarks.json."""

        def benchmark(self: Grid, *values: Any) -> Any:
            return method(self)

        absent = [i for i, point in enumerate(cls.points()) if not cls._measures(point["device"])]
        source = f"# {cls.__doc__}\n{inspect.getsource(cls.case).strip()}"
        work = [asdict(cls().case(*point.values()).work) for point in cls.points()]
        vars(benchmark).update(
            attributes,
            work=work,
            absent=absent,
            on_request=list(cls.on_request),
            pretty_source=source,
        )
        setattr(cls, name, benchmark)

    def setup(self, *values: Any) -> None:
        import kernelops

        point = dict(zip(self.param_names, values, strict=True))
        self._name = f"{type(self).__module__}.{type(self).__name__}{values}"
        self._has_run = False
        self._device_name = point["device"]
        if not self._rests(Journal.load(self._name)):
            self._device = open_device(point["device"])
        self._case = self.case(*values)
        export = getattr(self._case, "export", self._case.operation)
        if (operation := _find(export)) is None:
            raise NotImplementedError(f"this commit has no {export}")
        if (packed_as := getattr(self._case, "packed_as", None)) and not _can_pack(packed_as):
            raise NotImplementedError(f"this commit has no pack_matrix for {packed_as}")
        self._operation = operation
        if lacking := _unknown_options(
            self._operation, [*self._case.options, *self._case.keywords]
        ):
            raise NotImplementedError(f"this commit's {export} has no {', '.join(lacking)}")
        kernelops.set_num_threads(self._case.threads or benchmark_config().threads)

    setup.pretty_source = ""  # type: ignore[attr-defined]

    def _rests(self, journal: Journal) -> bool:
        """Slow calls sit most rounds out. So does a GPU, which takes seconds to start."""
        config = benchmark_config()
        is_due = journal.rounds % config.rounds in config.slow_rounds
        return (journal.slow or self._device_name == "gpu") and not is_due

    def _load(self, inputs: Inputs) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return the inputs on the host, and on the device."""
        host = seeded(inputs)
        return host, self._put(host)

    def _put(self, host: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(self._device.put(x) if isinstance(x, np.ndarray) else x for x in host)


def _find(export: str) -> Any:
    """What a name such as "relu", "runtime.Device" or "Segments.median" stands for, or None."""
    first, *rest = export.split(".")
    module = f"kernelops.{first}"
    found = (
        import_module(module)
        if find_spec(module)
        else getattr(import_module("kernelops"), first, None)
    )
    for name in rest:
        found = getattr(found, name, None)
    return found


def _can_pack(dtype: str) -> bool:
    try:
        import_module("kernelops").pack_matrix([[1.0]], dtype=dtype)
    except (AttributeError, TypeError):
        return False
    return True


def _unknown_options(operation: Callable[..., Any], options: Iterable[str]) -> list[str]:
    known = inspect.signature(operation).parameters if options else {}
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in known.values()):
        return []
    return [name for name in options if name not in known]


def _refill(host: Any, argument: Any, new: Any) -> Any:
    """Return `argument` with the values of `new`, or else `new`, where they do not fit in it."""
    is_writable = isinstance(host, np.ndarray) and host.flags.writeable
    if not (is_writable and (host.shape, host.dtype) == (new.shape, new.dtype)):
        return new
    argument[...] = new
    return argument


class TimedGrid(Grid):
    """Tracks a time, of which `_measure` takes one sample in each round.

    It is a `track_` benchmark, since asv would repeat the set-up before each call of a `time_` one.
    """

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "params"):
            config = BenchmarkConfig(threads=1)  # Those of a full run, in every mode.
            cls._declare(
                "track_time",
                cls._run_round,
                unit="seconds",
                rounds=config.rounds,
                has_own_loop=True,
                # What a round does, in asv's words. A comparison makes one run of that length.
                warmup_time=config.warmup_seconds,
                sample_time=config.sample_seconds,
                repeat=1,
            )

    def shared_inputs(self, *values: Any) -> tuple[Any, ...]:
        """What two builds that are compared can share. It needs neither `setup` nor kernelops."""
        return ()

    def open_loop(self, inputs: tuple[Any, ...], check: bool) -> AbstractContextManager[Loop]:
        """After `setup`: the case as a loop, for a comparison that takes its own samples."""
        raise TypeError("a subclass gives this")

    def _measure(self, journal: Journal) -> dict[str, Any]:
        raise TypeError("a subclass gives this")

    def _run_round(self) -> dict[str, Any]:
        # asv calls a benchmark a second time to profile it. That is no round, and never rests.
        if self._has_run:
            self._device = open_device(self._device_name)
            return self._measure(Journal(checked=True))
        self._has_run = True
        journal = Journal.load(self._name)
        if journal.failure:
            # Under its first type's name, which is all that is stored of a failure.
            kind, _, text = journal.failure.partition(": ")
            raise type(kind, (RuntimeError,), {})(text)
        journal.failure = "RuntimeError: an earlier round crashed or timed out"
        journal.save(self._name)
        try:
            measured = (
                {"samples": [], "number": 1} if self._rests(journal) else self._measure(journal)
            )
        except Exception as error:
            journal.failure = f"{type(error).__name__}: {error}"
            raise
        else:
            journal.failure = ""
        finally:
            journal.rounds += 1
            journal.save(self._name)
        return measured


class KernelBenchmark(TimedGrid):
    """Tracks the time of each case's call, by the rules of `benchmark_config`."""

    def shared_inputs(self, *values: Any) -> tuple[Any, ...]:
        return seeded(self.case(*values).inputs)

    @contextmanager
    def open_loop(self, inputs: tuple[Any, ...], check: bool) -> Iterator[Loop]:
        case, arguments = self._case, self._put(inputs)
        if check:
            self._check(inputs, arguments)
        yield self._loop(arguments)
        if check:
            # New values in the same arrays expose a kernel that works only at its first call.
            others = seeded(case.harder or case.inputs, seed=1)
            self._check(others, tuple(map(_refill, inputs, arguments, self._put(others))))

    def _measure(self, journal: Journal) -> dict[str, Any]:
        config, case = benchmark_config(), self._case
        host, arguments = self._load(case.inputs)
        estimate = 0.0
        if not journal.checked:
            if case.harder:
                self._check(*self._load(case.harder))
            estimate = self._check(host, arguments)
            journal.checked = True
        loop = self._loop(arguments)
        if estimate > config.slow_seconds:  # The check was the warm-up.
            estimate = loop(1)
            if estimate > config.slow_seconds:
                journal.slow = True
                return {"samples": [estimate], "number": 1}
        seconds, number = config.sample(loop, config.slow_seconds if journal.slow else None)
        journal.slow |= journal.rounds == 0 and seconds > config.slow_seconds
        return {"samples": [seconds], "number": number}

    def _loop(self, inputs: tuple[Any, ...]) -> Loop:
        call = self._case.call(self._operation, inputs)
        return timed_loop(call.func, call.args, call.keywords, self._device.synchronize)

    def _check(self, host: tuple[Any, ...], arguments: tuple[Any, ...]) -> float:
        """Check one call, and return the time that it took."""
        start = time.perf_counter()
        result = self._case.call(self._operation, arguments)()
        self._device.synchronize()
        seconds = time.perf_counter() - start
        self._case.verify(result, self._device.fetch, host)
        return seconds


class MemoryBenchmark(Grid):
    """Tracks the peak memory of a process that holds a case's inputs and makes one call."""

    def __init_subclass__(cls) -> None:
        cls._declare("peakmem_call", cls._call)

    @classmethod
    def _measures(cls, device: str) -> bool:
        return device == "cpu"  # asv reads the host's peak, which says nothing of a card's.

    def setup(self, *values: Any) -> None:
        if not self._measures(values[self.param_names.index("device")]):
            raise NotImplementedError("DeviceMemoryBenchmark has a card's memory")
        super().setup(*values)

    setup.pretty_source = ""  # type: ignore[attr-defined]

    def _call(self) -> None:
        host, arguments = self._load(self._case.inputs)
        self._outcome = (self._case.call(self._operation, arguments)(), host)

    def teardown(self, *values: Any) -> None:
        """Check the result, now that asv has read the peak."""
        if outcome := vars(self).pop("_outcome", None):
            self._case.verify(outcome[0], self._device.fetch, outcome[1])


class DeviceMemoryBenchmark(Grid):
    """Tracks the memory of a GPU that one call takes: its result and its scratch."""

    def __init_subclass__(cls) -> None:
        cls._declare("track_device_memory", cls._call, unit="bytes")

    def _call(self) -> int:
        import cupy

        host, arguments = self._load(self._case.inputs)
        pool = cupy.cuda.MemoryPool()  # It returns nothing to the card, so its size is its peak.
        with cupy.cuda.using_allocator(pool.malloc):
            result = self._case.call(self._operation, arguments)()
        self._case.verify(result, self._device.fetch, host)
        return int(pool.total_bytes())

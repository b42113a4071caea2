"""A paired run: contenders take short slices in random order, and so meet the same noise.

base  ##..##....##..##      each # is a slice, each . is stopped
head  ..##..####..##..
"""

import contextlib
import ctypes
import math
import random
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NotRequired, TypeAlias, TypedDict

from ..stats.trials import Load
from .batches import batch_size
from .load import LoadMeter
from .processes import Process, RemoteError, Task
from .worker import Host, Opener, Pace, Warm, replies, work

# Contenders whose slices would differ by less than this factor make the same number of calls.
# The fixed cost of a slice then weighs the same on both.
SAME_NUMBER = 4
# A process that wakes keeps its core for about 3 ms. A slice must be several times as long to feel
# the helper processes that compete with it.
SLICE_SECONDS_WITH_HELPERS = 0.02

_current_core = getattr(ctypes.CDLL(None), "sched_getcpu", lambda: -1)

# Starts a process for a task. None stands for the measuring process itself.
Launcher: TypeAlias = Callable[[Task], Process] | None


class Side(TypedDict):
    """What one contender did in one run."""

    kind: str  # done, skipped or failed
    message: str
    values: list[float]
    printed: str
    call_seconds: float | None  # by the wall clock, in the warm-up
    load: NotRequired[Load]  # other jobs' load during the whole run


class Worker:
    """A contender in a process of its own. It and its descendants are stopped between slices."""

    def __init__(
        self, launch: Callable[[Task], Process], opener: Opener | Host, pace: Pace
    ) -> None:
        self.process, self._timeout = launch(partial(work, opener, pace)), pace.timeout

    def tell(self, order: Any) -> None:
        self.process.send(order)
        self.process.resume()

    def hear(self) -> tuple[str, Any]:
        try:
            kind, content, has_children = self.process.receive(self._timeout)
        except RemoteError as error:
            return "failed", str(error)
        self.process.stop(has_children)
        return kind, content

    def end(self) -> str:
        self.process.end()
        return self.process.printed


class InlineWorker:
    """A contender in this process, for a device whose context takes seconds to make."""

    def __init__(self, opener: Opener | Host, pace: Pace) -> None:
        assert not isinstance(opener, Host)
        self._replies = replies(opener, pace)
        self._order: Any = None

    def tell(self, order: Any) -> None:
        self._order = order and (-1, order[1])  # This process's threads stay where they are.

    def hear(self) -> tuple[str, Any]:
        return self._replies.send(self._order)

    def end(self) -> str:
        self._replies.close()
        return ""


class _Entrant:
    def __init__(self, worker: Worker | InlineWorker, enter: Callable[[], None]) -> None:
        self.worker, self._enter = worker, enter
        self.side = Side(kind="", message="", values=[], printed="", call_seconds=None)

    @property
    def is_running(self) -> bool:
        return not self.side["kind"]

    def hear(self) -> Any:
        kind, content = self.worker.hear()
        if kind == "value":
            self.side["values"].append(content)
        elif kind not in ("ready", "warm"):
            self.side["kind"], self.side["message"] = kind, content
            self.side["printed"] = self.worker.end()
            return None
        return content

    def tell(self, order: Any) -> None:
        self._enter()
        self.worker.tell(order)

    def ask(self, core: int, number: int) -> Any:
        if not self.is_running:
            return None
        self.tell((core, number))
        return self.hear()

    def warm_up(self, core: int) -> int:
        """Warm the contender up, and return its number of calls per slice."""
        warm = Warm(*self.ask(core, 0) or (1, None))
        self.side["call_seconds"] = warm.call_seconds
        return warm.number


def paired_run(
    contenders: Sequence[tuple[Launcher, Opener | Host]],
    pace: Pace,
    switch: Callable[[int], None] | None = None,
) -> list[Side]:
    """Each contender is set up anew, and all that finish have the same number of values.

    With `switch`, no two contenders ever run at once, and switch(index) comes before each turn.
    """
    order, enter = _shuffled(range(len(contenders))), switch or (lambda place: None)
    entrants: dict[int, _Entrant] = {}
    limits: list[int | None] = []
    # Setting up and tearing down are not timed, so the contenders usually do both at once.
    together = [[place] for place in order] if switch else [order]
    with contextlib.ExitStack() as stack:
        for places in together:
            for place in places:
                launch, opener = contenders[place]
                enter(place)
                worker = Worker(launch, opener, pace) if launch else InlineWorker(opener, pace)
                stack.callback(worker.end)
                entrants[place] = _Entrant(worker, partial(enter, place))
            limits += [entrants[place].hear() for place in places]
        meter = LoadMeter(_processes(entrants.values()))
        _take_slices(list(entrants.values()), min(filter(None, limits), default=None), pace)
        load = meter.read()
        for places in together:
            finishing = [entrants[place] for place in places if entrants[place].is_running]
            for entrant in finishing:
                entrant.tell(None)
            for entrant in finishing:
                entrant.hear()
    return [entrants[place].side | {"load": load} for place in sorted(entrants)]


def _take_slices(entrants: list[_Entrant], limit: int | None, pace: Pace) -> None:
    """`limit` is the most slices that a benchmark itself allows."""
    numbers = _warm_up(entrants)
    if any(process.descendants.known for process in _processes(entrants)):
        for entrant, number in numbers.items():
            if seconds := entrant.side["call_seconds"]:
                numbers[entrant] = batch_size(SLICE_SECONDS_WITH_HELPERS, seconds, number)
    lengths = [y * seconds for x, y in numbers.items() if (seconds := x.side["call_seconds"])]
    min_slices = max(pace.min_slices, math.ceil(pace.sample_seconds / min(lengths, default=1)))
    max_slices = max(pace.max_slices, min_slices) if pace.sample_seconds else pace.max_slices
    start = time.perf_counter()
    for count in range(1, min(max_slices, limit or max_slices) + 1):
        core = _current_core()
        for entrant in _shuffled(entrants):
            entrant.ask(core, numbers[entrant])
        allowed = pace.max_run_seconds if count < min_slices else pace.run_seconds
        if time.perf_counter() - start > allowed:
            return


def _warm_up(entrants: list[_Entrant]) -> dict[_Entrant, int]:
    """Warm all contenders up, and return each one's number of calls per slice."""
    core = _current_core()
    numbers = {entrant: entrant.warm_up(core) for entrant in _shuffled(entrants)}
    # Two slow first calls look like a slow function, so warm such a contender up again.
    largest = max(numbers.values())
    numbers |= {x: x.warm_up(core) for x, y in numbers.items() if y == 1 and largest > SAME_NUMBER}
    if max(numbers.values()) <= SAME_NUMBER * min(numbers.values()):
        return dict.fromkeys(numbers, min(numbers.values()))
    return numbers


def _processes(entrants: Iterable[_Entrant]) -> list[Process]:
    return [x.worker.process for x in entrants if isinstance(x.worker, Worker) and x.is_running]


def _shuffled(items: Sequence[Any]) -> list[Any]:
    return random.sample(items, len(items))

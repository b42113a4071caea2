"""A paired run: contenders take short slices in random order, and so meet the same noise.

base  ##..##....##..##      each # is a slice, each . is stopped
head  ..##..####..##..
"""

import contextlib
import ctypes
import os
import random
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypedDict

from .processes import Process, RemoteError, Task
from .worker import Opener, Pace, replies, work

# Contenders whose slices would differ by less than this factor make the same number of calls.
# The fixed cost of a slice then weighs the same on both.
SAME_NUMBER = 4

_current_core = getattr(ctypes.CDLL(None), "sched_getcpu", lambda: -1)

# Starts a process for a task. None stands for the measuring process itself.
Launcher: TypeAlias = Callable[[Task], Process] | None


class Side(TypedDict):
    """What one contender did in one run."""

    kind: str  # done, skipped or failed
    message: str
    values: list[float]
    printed: str


class Worker:
    """A contender in a process of its own. All its threads are stopped between its slices."""

    def __init__(self, launch: Callable[[Task], Process], opener: Opener, pace: Pace) -> None:
        self._process, self._timeout = launch(partial(work, opener, pace)), pace.timeout

    def tell(self, order: Any) -> None:
        self._process.send(order)
        os.kill(self._process.pid, signal.SIGCONT)

    def hear(self) -> tuple[str, Any]:
        try:
            kind, content = self._process.receive(self._timeout)
        except RemoteError as error:
            return "failed", str(error)
        os.kill(self._process.pid, signal.SIGSTOP)
        return kind, content

    def end(self) -> str:
        self._process.end()
        return self._process.printed


class InlineWorker:
    """A contender in this process, for a device whose context takes seconds to make."""

    def __init__(self, opener: Opener, pace: Pace) -> None:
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
    def __init__(self, worker: Worker | InlineWorker) -> None:
        self.worker = worker
        self.side = Side(kind="", message="", values=[], printed="")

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

    def ask(self, core: int, number: int) -> Any:
        if not self.is_running:
            return None
        self.worker.tell((core, number))
        return self.hear()


def paired_run(contenders: Sequence[tuple[Launcher, Opener]], pace: Pace) -> list[Side]:
    """Each contender is set up anew, and all that finish have the same number of values."""
    with contextlib.ExitStack() as stack:
        started = {}
        for place in _shuffled(range(len(contenders))):
            launch, opener = contenders[place]
            worker = Worker(launch, opener, pace) if launch else InlineWorker(opener, pace)
            stack.callback(worker.end)
            started[place] = _Entrant(worker)
        entrants = [started[place] for place in range(len(contenders))]
        limits = [entrant.hear() for entrant in entrants]
        _take_slices(entrants, min([pace.max_slices, *filter(None, limits)]), pace)
        finishing = [entrant for entrant in entrants if entrant.is_running]
        for entrant in finishing:
            entrant.worker.tell(None)
        for entrant in finishing:
            entrant.hear()
    return [entrant.side for entrant in entrants]


def _take_slices(entrants: list[_Entrant], max_slices: int, pace: Pace) -> None:
    core = _current_core()
    numbers = {entrant: entrant.ask(core, 0) or 1 for entrant in _shuffled(entrants)}
    if max(numbers.values()) <= SAME_NUMBER * min(numbers.values()):
        numbers = dict.fromkeys(numbers, min(numbers.values()))
    start = time.perf_counter()
    for count in range(1, max_slices + 1):
        core = _current_core()
        for entrant in _shuffled(entrants):
            entrant.ask(core, numbers[entrant])
        allowed = pace.max_run_seconds if count < pace.min_slices else pace.run_seconds
        if time.perf_counter() - start > allowed:
            return


def _shuffled(items: Sequence[Any]) -> list[Any]:
    return random.sample(items, len(items))

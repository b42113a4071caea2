"""Runs in the benchmark environment, and holds a paired run for each request on its standard input.

In a paired run, each build gets a new process for one case, and they take very short slices.
So both meet the same state of the machine, and they read the very same pages of input.
"""

import contextlib
import ctypes
import functools
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

from .runner_compat import load_benchmark
from .worker import Case, use_build, work

MAX_SLICES = 48
MIN_SLICES = 4
MAX_RUN_SECONDS = 0.5

_current_core = getattr(ctypes.CDLL(None), "sched_getcpu", lambda: -1)


class Side:
    """A worker, as the coordinator sees it. All its threads are stopped between its slices."""

    def __init__(self, load: Callable[[], Case], build: str, request: dict[str, Any]) -> None:
        self.values: list[float] = []
        self.kind, self.message = "", ""
        self.has_loop, self._timeout = False, request["timeout"]
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._line, theirs = multiprocessing.Pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                for stream in (1, 2):
                    os.dup2(self._output.fileno(), stream)
                self._line.close()
                use_build(build)
                work(load, request["check"], request["known"], theirs)
            finally:
                os._exit(0)
        theirs.close()

    def tell(self, core: int | None) -> None:
        if self._pid:
            with contextlib.suppress(OSError):  # `hear` reports a death.
                self._line.send(core)
            os.kill(self._pid, signal.SIGCONT)

    def hear(self) -> None:
        if not self._pid:
            return
        content: Any
        try:
            answered = self._line.poll(self._timeout)
            late = ("failed", f"no answer in {self._timeout} s")
            self.kind, content = self._line.recv() if answered else late
        except (EOFError, OSError):
            self.kind, content = "failed", None
        if self.kind in ("ready", "warm", "value"):
            os.kill(self._pid, signal.SIGSTOP)
            self.values += [content] * (self.kind == "value")
            self.has_loop |= self.kind == "ready" and content
        else:
            self._end(content)

    def _end(self, message: str | None) -> None:
        os.kill(self._pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._pid = 0
        self._line.close()
        with self._output as output:
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[-500:]
        if self.kind == "failed" and not message:
            cause = signal.strsignal(-status) if status < 0 else "it exited"
            message = f"the process died ({cause}) {said}".strip()
        self.message = message or ""


def paired_run(load: Callable[[], Case], request: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each build's outcome, and the value of each of its slices."""
    builds = request["builds"]
    started = {x: Side(load, builds[x], request) for x in _shuffled(range(len(builds)))}
    sides = [started[place] for place in range(len(builds))]
    for side in sides:
        side.hear()
    start = time.perf_counter()
    while any(side.kind in ("ready", "warm", "value") for side in sides):
        core = _current_core()
        for side in _shuffled(sides):
            side.tell(core)
            side.hear()
        slices = max(len(side.values) for side in sides)
        if not slices:
            start = time.perf_counter()
            continue
        allowed = MAX_RUN_SECONDS if slices < MIN_SLICES else request["seconds"]
        is_over = slices == MAX_SLICES or time.perf_counter() - start > allowed
        if is_over or not any(side.has_loop for side in sides):
            break
    for side in sides:
        side.tell(None)
    for side in sides:
        side.hear()
    return [{"kind": x.kind, "message": x.message, "values": x.values} for x in sides]


def _shuffled(items: Sequence[Any]) -> list[Any]:
    return random.sample(items, len(items))


def _load(suite: str, request: dict[str, Any]) -> Case:
    return Case(*load_benchmark(suite, request["name"], request["index"], request["attributes"]))


def main(suite: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The suite may print.
    # Imported here, one build would play both sides.
    sys.modules["kernelops"] = None  # type: ignore[assignment]
    for line in sys.stdin:
        request = json.loads(line)
        load = functools.cache(functools.partial(_load, suite, request))
        with contextlib.suppress(Exception):  # Then each side loads it, or reports why not.
            load()
        print(json.dumps(paired_run(load, request)), file=replies)


if __name__ == "__main__":
    main(sys.argv[1])

"""One library in a process of its own, which is stopped while another is timed."""

import importlib
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ..suite.harness import benchmark_config, checks
from ..suite.harness.case import seeded
from ..suite.harness.config import Loop, timed_loop
from .cases import all_cases


class Worker:
    """Raises ImportError if the library is not installed."""

    def __init__(self, library: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(library, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self.library = library
        try:
            self.version: str = self._ask("version")
        except BaseException:
            self.close()
            raise

    def prepare(self, name: str) -> list[str]:
        """Load and check a case, and return the names of its formulations."""
        return list(self._ask("prepare", name))

    def sample(self, formulation: str) -> float:
        return float(self._ask("sample", formulation))

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, *request: str) -> Any:
        assert self._process.pid
        os.kill(self._process.pid, signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            raise RuntimeError(
                f"{self.library} ended with status {self._process.exitcode}"
            ) from None
        # Idle threads of OpenBLAS and OpenMP spin, and would slow whoever comes next.
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(answer, Exception):
            raise answer
        return answer


class _Server:
    def __init__(self, library: str) -> None:
        self._library = library
        self._module = importlib.import_module(f"{__package__}.libraries.on_{library}")
        self._cases = {named.name: named.case for named in all_cases()}
        self._loops: dict[str, Loop] = {}
        self._slow: set[str] = set()

    def version(self) -> str:
        return str(self._module.VERSION)

    def prepare(self, name: str) -> list[str]:
        self._loops, self._slow, self._case = {}, set(), self._cases[name]
        inputs = seeded(self._case.inputs)
        for way, call in self._module.formulations(self._case, inputs).items():
            start = time.perf_counter()
            result = call()
            if time.perf_counter() - start > 5 * benchmark_config().slow_seconds:
                self._slow.add(way)
            # A peer must compute the same thing, but need not round as well as we do.
            with checks.tolerance(1 if self._library == "kernelops" else 100):
                self._case.verify(result, np.asarray, inputs)
            bound = call if isinstance(call, partial) else partial(call)
            self._loops[way] = timed_loop(bound.func, bound.args, bound.keywords, lambda: None)
        return list(self._loops)

    def sample(self, way: str) -> float:
        config, loop = benchmark_config(), self._loops[way]
        with _on_one_core(self._case.threads == 1):
            return loop(1) if way in self._slow else config.sample(loop, config.warm_up(loop))[0]


@contextmanager
def _on_one_core(wanted: bool) -> Iterator[None]:
    """TensorFlow and JAX cannot change their thread count once they have started."""

    def confine(cores: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    cores = os.sched_getaffinity(0) if wanted and hasattr(os, "sched_getaffinity") else set()
    if cores:
        confine({min(cores)})
    yield
    if cores:
        confine(cores)


def _serve(library: str, pipe: Connection) -> None:
    server = None
    while True:
        method, *arguments = pipe.recv()
        try:
            server = server or _Server(library)
            pipe.send(getattr(server, method)(*arguments))
        except ImportError as error:
            pipe.send(error)
        except Exception as error:
            pipe.send(RuntimeError(f"{library}: {method} {' '.join(arguments)}: {error!r}"))

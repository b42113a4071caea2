"""A plain run: one build alone, with a new process for each case in each of its rounds."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .. import failures
from ..cases import Case, is_timeraw
from . import tasks
from .imports import Build
from .pacing import SAMPLE_SECONDS
from .preloading import Preloads
from .processes import ForkServer, RemoteError, TimedOut
from .request import NO_SUCH_CASE, Request
from .suite import Suite

# A slow case is sampled in these of every ten rounds, which spreads its samples over the run.
SLOW_ROUNDS = (0, 3, 6)
# What asv's --quick means. A benchmark with its own loop may be far too short to time in one call,
# so it keeps a share of its times.
QUICK, QUICK_SHARE = {"number": 1, "repeat": 1, "warmup_time": 0, "rounds": 1}, 0.1


@dataclass
class Tally:
    """What the rounds of one case have given so far."""

    value: Any = math.nan  # the last round's. asv takes NaN for a skip, and None for a failure.
    samples: list[float] = field(default_factory=list)
    number: int | None = None  # the calls in a sample
    rounds: int = 0
    is_slow: bool = False
    has_ended: bool = False  # by a skip or a failure
    failure: str = ""
    printed: str = ""
    profile: bytes | None = None
    seconds: list[float] = field(default_factory=list)  # the duration of each process

    def add(self, taken: dict[str, Any]) -> None:
        self.value, self.failure = taken["value"], taken.get("failure", "")
        self.printed = taken.get("printed") or self.printed
        self.profile = taken.get("profile") or self.profile
        self.is_slow |= not self.rounds and taken.get("is_slow", False)
        if isinstance(self.value, dict) and {"samples", "number"} <= self.value.keys():
            self.samples += self.value["samples"]
            self.value, self.number = True, self.value["number"]  # asv then reads the samples.
        elif self.value is None or self.value != self.value:
            self.samples, self.number, self.has_ended = [], None, True
            if self.value is None and not self.failure:
                self.failure = "the benchmark returned None"


class PlainRun:
    """Benchmarks take turns in each round, so one busy minute cannot spoil all of a case's samples.

    The rounds are counted down, and a benchmark with few of them takes the last ones.
    """

    def __init__(
        self, suite: Suite, cases: Sequence[Case], is_quick: bool, wants_profile: bool
    ) -> None:
        self._suite, self._is_quick, self._wants_profile = suite, is_quick, wants_profile
        self.tallies = {case: Tally() for case in cases}
        self.benchmarks: dict[str, list[Case]] = defaultdict(list)
        for case in sorted(cases, key=lambda x: x.name):
            self.benchmarks[case.name].append(case)
        # Wraps each process: recall(case, measure).
        self.recall: Callable[[Case, Callable[[], Any]], Any] = lambda _, measure: measure()
        self._by_place: dict[str, bool] = {}

    def rounds_of(self, case: Case) -> int:
        given = self._suite.attributes.get("rounds", case.benchmark.get("rounds", 1))
        return 1 if self._is_quick else max(int(given), 1)

    def seconds_left(self) -> float:
        """Estimate the time left. Skip each case's first process, which also checks its answer."""
        firsts = sorted(x.seconds[0] for x in self.tallies.values() if x.seconds) or [0]
        left = 0.0
        for case, tally in self.tallies.items():
            due = sum(self._is_due(tally, x) for x in range(tally.rounds, self.rounds_of(case)))
            known = tally.seconds[1:] or [firsts[len(firsts) // 2]]
            left += due * sum(known) / len(known)
        return left

    def take(self, build: Build, rounds: Iterable[int]) -> Iterator[tuple[str, int]]:
        """Yield each benchmark's name and the round, whenever it has had its turn."""
        preloads = Preloads(self._suite, self.tallies)
        self._parents: dict[str, ForkServer | None] = {}  # by the benchmark's name
        suite = self._suite
        needs_root = preloads.are_possible and any(map(self._wants_fork, self.tallies))
        server = suite.server(build) if needs_root else contextlib.nullcontext()
        with suite.keeping_caches(), server as root, contextlib.closing(preloads):
            for number in rounds:
                for name, cases in self.benchmarks.items():
                    if number <= self.rounds_of(cases[0]):
                        for case in cases:
                            self._take_turn(root, preloads, build, case)
                        yield name, number

    def _is_due(self, tally: Tally, number: int) -> bool:
        return not tally.has_ended and (not tally.is_slow or number % 10 in SLOW_ROUNDS)

    def _take_turn(
        self, root: ForkServer | None, preloads: Preloads, build: Build, case: Case
    ) -> None:
        tally, start = self.tallies[case], time.monotonic()
        if self._is_due(tally, tally.rounds):
            tally.add(self.recall(case, partial(self._measure, root, preloads, build, case)))
            tally.seconds.append(time.monotonic() - start)
        tally.rounds += 1

    def _measure(
        self, root: ForkServer | None, preloads: Preloads, build: Build, case: Case
    ) -> dict[str, Any]:
        suite, tally, request = self._suite, self.tallies[case], self._request(build, case)
        expected = min(tally.samples) if tally.is_slow else None
        wants_profile = self._wants_profile and not tally.rounds and not is_timeraw(case.name)
        with suite.working_folders(case, [build]) as (folder,):
            if isinstance(folder, RemoteError):
                return {"value": None, "failure": str(folder)}
            task = partial(tasks.sample, build, request, str(folder), expected, wants_profile)
            with self._worker(root, preloads, build, case, request) as worker:
                try:
                    taken, trace = worker.call(task, suite.timeout(case)), ""
                    worker.process.stop(taken.pop("has_children"))
                except RemoteError as error:
                    failure = failures.from_process(trace := str(error))
                    if isinstance(error, TimedOut):
                        failure += ". The option -a timeout=SECONDS allows more."
                    taken = {"value": None, "failure": failure}
        if taken.get("message") == NO_SUCH_CASE and case.name not in self._by_place:
            self._by_place[case.name] = suite.has_unstable_labels(build, case)
            return self._measure(root, preloads, build, case)
        return taken | {"printed": f"{worker.process.printed}\n{trace}".strip()}

    def _request(self, build: Build, case: Case) -> Request:
        request, tally = self._suite.request(build, case), self.tallies[case]
        has_own_loop, more = case.benchmark.get("has_own_loop"), dict[str, Any]()
        if self._is_quick and has_own_loop:
            times = {"warmup_time": 0, "sample_time": SAMPLE_SECONDS}
            more = {x: QUICK_SHARE * case.benchmark.get(x, y) for x, y in times.items()}
            more["repeat"] = 1
        elif self._is_quick:
            more = QUICK
        elif tally.number and not has_own_loop:  # As in asv, all samples have the same length.
            more = {"number": tally.number}
        return replace(
            request,
            attributes={**request.attributes, **more},
            check=not tally.rounds,
            may_go_by_place=self._by_place.get(case.name, False),
        )

    def _wants_fork(self, case: Case) -> bool:
        """asv's benchmarks get a new Python unless a fork is asked for, as they do from asv."""
        return self._suite.launch_method == "forkserver" or bool(case.test_file)

    @contextlib.contextmanager
    def _worker(
        self,
        root: ForkServer | None,
        preloads: Preloads,
        build: Build,
        case: Case,
        request: Request,
    ) -> Iterator[ForkServer]:
        parent = self._parents.get(case.name)
        is_unknown = case.name not in self._parents or (parent and not parent.process.is_alive)
        if root and self._wants_fork(case) and is_unknown:
            task = partial(tasks.preload, build, request)
            parent = self._parents[case.name] = preloads.load("suite", root, build, case, task)
        if not parent:
            with self._suite.server(build) as worker:
                yield worker
            return
        worker = parent.branch()
        try:
            yield worker
        finally:
            worker.process.end()

"""Contenders that are two builds, on the cases of a suite."""

import contextlib
import random
import time
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .. import failures
from ..cases import Case, group_names
from ..stats.trials import Trial
from ..stats.verdicts import MIN_TO_CLEAR
from . import tasks
from .comparison import Answer, Contenders
from .faults import Fault
from .imports import Build
from .pacing import long_pace, short_pace
from .paired_run import Launcher, Side, paired_run
from .preloading import Preloads
from .processes import ForkServer, RemoteError
from .request import NO_SUCH_CASE, Request
from .suite import Suite
from .worker import Host, Opener, Pace

# A short run skips the warm-up of calls this long. The long run still shows a slow first call.
LONG_CALL_SECONDS = 0.3


class BuildPair(Contenders[Case]):
    """Each round has new fork servers, and so a new layout of memory and a new hash seed.

    root --+-- base: imports the suite on the base --- a worker for each case
           +-- head: the same on the head ------------ a worker for each case
           +-- inputs: makes them with no build ------ both workers of a case with its own loop

    A benchmark that cannot be imported ahead has its workers forked from the root. Builds in
    two environments have a root each, and so share their hash seed but no memory.
    """

    def __init__(self, suite: Suite, builds: Sequence[Build], cases: Sequence[Case]) -> None:
        self._suite, self._builds = suite, builds
        # The identities of the cases in the base's own suite, or None if that cannot be listed.
        self.old_cases: Collection[Any] | None = None
        # Whether a case's first run has its answers checked, where the benchmark can do that.
        self.checks = True
        # For calibration: what is planted in a case's base and in its head.
        self.faults: Mapping[Case, tuple[Fault, Fault]] = {}
        # Wraps each measurement: recall(case, measure).
        self.recall: Callable[[Case, Callable[[], Answer]], Answer] = lambda _, measure: measure()
        self._switch = suite.switch(builds)
        # The tests of pytest's that neither build finishes in the time that we allow.
        self.too_slow: list[Case] = []
        self._not_preloaded: set[tuple[str, str]] = set()
        self._unstable_labels: set[str] = set()
        self._call_seconds: dict[Case, float | None] = {}
        names = group_names(cases)
        super().__init__([Trial(case, names[case], case.sign) for case in cases])

    def is_new(self, trial: Trial[Case]) -> bool:
        return self.old_cases is not None and trial.subject.identity not in self.old_cases

    def run_round(self, due: Sequence[Trial[Case]]) -> Generator[Answer, None, None]:
        with contextlib.ExitStack() as stack:
            start = partial(self._suite.server, PYTHONHASHSEED=str(random.randrange(1, 2**32)))
            roots = [stack.enter_context(start(self._builds[0]))] * 2
            if len({self._suite.environment_of(x).entries for x in self._builds}) > 1:
                roots[1] = stack.enter_context(start(self._builds[1]))
            else:
                roots[0].call(tasks.import_ahead)
            preloads = Preloads(self._suite, [trial.subject for trial in due])
            stack.callback(preloads.close)
            for trial in due:
                answer = self.recall(trial.subject, partial(self._measure, roots, preloads, trial))
                yield self._excusing_slowness(trial.subject, answer)

    def _excusing_slowness(self, case: Case, answer: Answer) -> Answer:
        """Skip a pytest test that exceeds our timeout on both builds: pytest itself has none."""
        have_timed_out = all(x["message"].startswith(failures.TIMED_OUT) for x in answer["sides"])
        if not (have_timed_out and case.test_file) or self._suite.own_timeout(case):
            return answer
        self.too_slow.append(case)
        return answer | {"sides": [side | {"kind": "skipped"} for side in answer["sides"]]}

    def _measure(self, roots: list[ForkServer], preloads: Preloads, trial: Trial[Case]) -> Answer:
        case = trial.subject
        request = replace(
            self._suite.request(self._builds[-1], case),
            check=self.checks and not trial.all_samples,
            may_go_by_place=case.name in self._unstable_labels,
        )
        faults = self.faults.get(case, (None, None))
        is_long = trial.wants_long_run and case.is_looped
        with self._suite.working_folders(case, self._builds) as folders:
            # Start the clock after imports and `setup_cache`, whose cost many cases share.
            servers = self._servers_for(roots, preloads, case, request)
            start = time.monotonic()
            contenders: list[tuple[Launcher, Opener | Host]] = []
            for side, folder in enumerate(folders):
                if isinstance(folder, RemoteError):
                    contenders.append((None, partial(_fail, folder)))
                    continue
                arguments = self._builds[side], request, str(folder), faults[side]
                contenders.append((servers[side].fork, Host(partial(tasks.visit, *arguments))))
            sides = paired_run(contenders, self._pace(trial, is_long), self._switch)
        if sides[1]["message"] == NO_SUCH_CASE and not request.may_go_by_place:
            # The head lacks its own label, so labels change between processes, as a set's do.
            self._unstable_labels.add(case.name)
            return self._measure(roots, preloads, trial)
        known = filter(None, (side["call_seconds"] for side in sides))
        self._call_seconds[case] = min(known, default=self._call_seconds.get(case))
        seconds = time.monotonic() - start
        return Answer(sides=list(map(_without_wrapper, sides)), seconds=seconds, is_long=is_long)

    def _pace(self, trial: Trial[Case], is_long: bool) -> Pace:
        case, given = trial.subject, self._suite.attributes
        pace = short_pace(given, is_later=len(trial.all_runs) >= MIN_TO_CLEAR)
        if is_long:
            own = {x: y for x, y in given.items() if x != "rounds"}  # -a rounds is the gate's.
            pace = long_pace(pace, {**case.benchmark, **own})
        expected = self._call_seconds.get(case)
        if not is_long and (expected or 0) >= LONG_CALL_SECONDS and "warmup_time" not in given:
            pace = replace(pace, warmup_seconds=0)
        return replace(pace, expected=expected, timeout=self._suite.timeout(case))

    def _servers_for(
        self, roots: list[ForkServer], preloads: Preloads, case: Case, request: Request
    ) -> list[ForkServer]:
        """The fork servers of the base and the head, which always preload in the same way."""
        for kind, ways in self._ways_to_preload(case, request) if preloads.are_possible else ():
            needs_one_root = len(ways) < len(set(roots))
            if needs_one_root or (kind, case.name) in self._not_preloaded:
                continue
            sides = list(zip(ways, roots, self._builds, strict=False))
            for side in () if self._switch else sides:  # Let both collect their tests at once.
                preloads.start(*side, case)
            servers = []
            for place, side in enumerate(sides):
                if self._switch:
                    self._switch(place)
                if not (server := preloads.load(*side, case, ways[side[0]])):
                    break
                servers.append(server)
            else:
                return [servers[0], servers[-1]]
            self._not_preloaded.add((kind, case.name))
        return roots

    def _ways_to_preload(
        self, case: Case, request: Request
    ) -> Iterator[tuple[str, dict[str, Callable[[], bool]]]]:
        base, head = self._builds
        if case.benchmark.get("has_own_loop"):
            modules = {*base.modules, *head.modules}
            yield "inputs", {"inputs": partial(tasks.preload_inputs, modules, request)}
        builds = {"base": base, "head": head}
        yield "suite", {x: partial(tasks.preload, build, request) for x, build in builds.items()}


def _fail(error: RemoteError) -> Any:
    raise error


def _without_wrapper(side: Side) -> Side:
    side["message"] = side["message"].removeprefix(f"{RemoteError.__name__}: ")
    return side

"""What the trials share: the builds, the cases, and a run of the gate with faults planted."""

import contextlib
import functools
import itertools
import math
import random
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from .. import asv_compat
from ..cases import Case
from ..commands.continuous import default_rules
from ..errors import UserError
from ..measure import guard
from ..measure.build_pair import BuildPair
from ..measure.comparison import Rules, compare, group_factor
from ..measure.faults import Fault
from ..measure.suite import Suite
from ..stats.trials import Trial

# Returns the faults to plant in a case's base and in its head.
Plant: TypeAlias = Callable[[Case], tuple[Fault, Fault]]

# One core is taken, and then free, for 0.2 to 3 seconds at a time.
BUSY = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.2, 3)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0.2, 3))
"""


class Finding(NamedTuple):
    figure: str
    target: str = ""  # Without a target, the figure is only reported.
    is_met: bool = True

    def line(self, trial: str) -> str:
        verdict = "" if not self.target else "met" if self.is_met else "MISSED"
        return f"{verdict:6}  {trial}: {self.figure}" + f" (target: {self.target})" * bool(verdict)


@dataclass
class Bench:
    suite: Suite
    commit: str
    cases: list[Case]
    # How many cases a trial judges: without a fault, and with one.
    identical_count: int
    slowed_count: int

    def pair(
        self, cases: Sequence[Case], faults: Mapping[Case, tuple[Fault, Fault]], copy: int = 1
    ) -> BuildPair:
        # Install the commit twice, so that the sides differ in their memory pages and paths, as two
        # commits do.
        pair = BuildPair(self.suite, [self.suite.build(self.commit, x) for x in (0, copy)], cases)
        pair.faults = faults
        return pair

    @functools.cached_property
    def timed(self) -> list[Case]:
        """The cases that run here and can have a fault, in an order that mixes their families."""
        looped = [case for case in self.cases if case.is_looped]
        ran = [x.subject for x in compare(self.pair(looped, {}), Rules.fixed(1)) if x.estimate]
        return random.Random(0).sample(ran, len(ran))

    def gate(self, cases: Sequence[Case], plant: Plant | None, factor: float = 0) -> BuildPair:
        """Run the gate once, by its own rules. `factor` stands for its --factor."""
        pair = self.pair(cases, {case: plant(case) for case in cases} if plant else {})
        rules = default_rules(len(cases))
        if factor:
            rules = replace(rules, factor=factor, group_factor=group_factor(factor))
        compare(pair, rules)
        if not any(trial.estimate for trial in pair.trials):
            errors = (error for trial in pair.trials for error in trial.errors if error)
            raise UserError(f"No case ran. {next(errors, 'None matches, or all are skipped.')}")
        return pair

    def planted(self, plant: Plant, expected: str) -> list[Trial[Case]]:
        """Judge at least `slowed_count` cases with this fault, and list the wrong verdicts."""
        runs = math.ceil(self.slowed_count / len(self.timed))
        pairs = [self.gate(self.timed[: self.slowed_count], plant) for _ in range(runs)]
        trials = list(itertools.chain.from_iterable(pair.trials for pair in pairs))
        list_cases([trial for trial in trials if trial.verdict != expected])
        return trials


def list_cases(trials: Sequence[Trial[Case]]) -> None:
    for trial in trials:
        ratio = "{:.2f} ({:.2f} to {:.2f})".format(*trial.estimate) if trial.estimate else ""
        asv_compat.info(f"  {trial.subject.label}: {trial.verdict} {ratio}")


@contextlib.contextmanager
def busy_process(count: int = 1) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            process = subprocess.Popen([sys.executable, "-c", BUSY], process_group=0)
            stack.enter_context(process)
            stack.callback(process.kill)
            guard.watch(process.pid)
        yield

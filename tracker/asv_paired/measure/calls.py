"""Contenders that are plain functions: libraries, thread counts or sizes, against the first."""

import time
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

from ..stats.trials import Trial
from ..stats.verdicts import Estimate
from .comparison import Answer, Contenders
from .paired_run import Launcher, paired_run
from .processes import RemoteError, fork
from .worker import Opener, Pace


class Ratio(NamedTuple):
    """A contender's time over the first contender's. Each pair lists the first one first."""

    estimate: Estimate
    seconds: tuple[float, float]
    samples: tuple[list[float], list[float]]

    @classmethod
    def of(cls, trial: Trial[str]) -> "Ratio":
        """Raises RemoteError if either side has failed."""
        (first, second), estimate = trial.values, trial.estimate
        if estimate is None or first is None or second is None:
            raise RemoteError(trial.errors[0] or f"{trial.subject}: {trial.errors[1] or 'skipped'}")
        return cls(estimate, (first, second), (trial.samples(0), trial.samples(1)))

    def __str__(self) -> str:
        return "{:.2f}x ({:.2f} to {:.2f})".format(*self.estimate)


class Calls(Contenders[str]):
    """Each contender after the first has a trial, whose ratio is its time over the first's.

    A contender is opened in a new child of this process, unless `launchers` has another for it.
    """

    def __init__(
        self,
        openers: Mapping[str, Opener],
        pace: Pace,
        launchers: Mapping[str, Launcher] | None = None,
    ) -> None:
        self._first, *others = openers
        self._contenders = {x: ((launchers or {}).get(x, fork), y) for x, y in openers.items()}
        self._pace = pace
        super().__init__([Trial(name) for name in others])

    def run_round(self, due: Sequence[Trial[str]]) -> Generator[Answer, None, None]:
        start = time.monotonic()
        names = [self._first, *(trial.subject for trial in due)]
        first, *others = paired_run([self._contenders[name] for name in names], self._pace)
        seconds = (time.monotonic() - start) / len(due)
        for other in others:
            yield Answer(sides=[first, other], seconds=seconds)

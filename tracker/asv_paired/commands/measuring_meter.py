"""The time that `asv run` still needs for a commit."""

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from .. import asv_compat
from ..report.meter import Meter


def showing_measurements() -> contextlib.AbstractContextManager[None]:
    return asv_compat.around_each_commit(_showing_commit)


@contextlib.contextmanager
def _showing_commit(commit: str, processes: int) -> Iterator[None]:
    with (
        Meter(f"Measuring {commit[:8]}".strip()) as meter,
        asv_compat.around_each_process(_Estimate(meter, processes).timed),
    ):
        yield


class _Estimate:
    """A case's first process may also check its answer, so later ones say more of what is left."""

    def __init__(self, meter: Meter, processes: int) -> None:
        self._meter, self._processes, self._done, self._spent = meter, processes, 0, 0.0
        self._seconds: dict[Any, list[float]] = defaultdict(list)

    def timed(self, key: list[Any], measure: Callable[[], Any]) -> Any:
        start = time.monotonic()
        result = measure()
        self._add(tuple(key), time.monotonic() - start)
        return result

    def _add(self, case: Any, seconds: float) -> None:
        self._done, self._spent = self._done + 1, self._spent + seconds
        self._seconds[case].append(seconds)
        usual = statistics.median(own[0] for own in self._seconds.values())
        each = (sum(x[1:]) / len(x[1:]) if x[1:] else usual for x in self._seconds.values())
        left = statistics.fmean(each) * max(self._processes - self._done, 0)
        self._meter.update(self._spent / (self._spent + left), seconds_left=left)

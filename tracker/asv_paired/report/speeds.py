"""How fast each family is: its typical and its best time and throughput, at the latest results."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..history.series import Track
from ..settings import Settings


class Rates(NamedTuple):
    unit: str
    typical: float
    best: float


class Speed(NamedTuple):
    """A family's speed. `seconds` is the time of its median case."""

    seconds: float | None
    rates: list[Rates]  # one for each unit, the most used first


def speed_of(tracks: Iterable[Track], settings: Settings) -> Speed:
    timed = [
        (x.case, y) for x in tracks if x.case.is_time and isinstance(y := x.stored_latest, float)
    ]
    benchmarks = {case.name: case.benchmark for case, _ in timed}
    throughputs = {name: settings.throughput_of(x) for name, x in benchmarks.items()}
    by_unit = defaultdict(list)
    for case, seconds in timed:
        if seconds > 0 and (throughput := throughputs[case.name]):
            by_unit[throughput.unit].append(throughput.amounts[case.index] / seconds)
    ordered = sorted(by_unit.items(), key=lambda item: -len(item[1]))
    return Speed(
        statistics.median(seconds for _, seconds in timed) if timed else None,
        [Rates(unit, statistics.median(rates), max(rates)) for unit, rates in ordered],
    )

"""The cases of a benchmark, from the axes that asv stores, and the names that they go by."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .labels import stable_labels

Point: TypeAlias = tuple[str, ...]
# An entry of benchmarks.json.
Benchmark: TypeAlias = Mapping[str, Any]

DEFAULT_DEVICE = "cpu"


@dataclass(frozen=True, eq=False)
class Case:
    benchmark: Benchmark
    index: int
    values: Point  # as asv stores them, with their quotes
    point: Point
    short_name: str

    @property
    def name(self) -> str:
        return str(self.benchmark["name"])

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def test_file(self) -> str:
        """A pytest test's file, relative to asv.conf.json. Empty for asv's benchmarks."""
        return str(self.benchmark.get("pytest_node", "")).partition("::")[0]

    @property
    def unit(self) -> str:
        return str(self.benchmark["unit"])

    @property
    def is_time(self) -> bool:
        return self.unit == "seconds" and self.sign > 0

    @property
    def sign(self) -> int:
        """1 if a higher value is worse, and -1 if it is better."""
        return sign_of(self.benchmark)

    @property
    def is_looped(self) -> bool:
        """Whether one process makes many calls. Otherwise it makes one, as in asv."""
        is_timed = self.benchmark["type"] == "time" and not is_timeraw(self.name)
        return is_timed or bool(self.benchmark.get("has_own_loop"))

    @property
    def axes(self) -> dict[str, str]:
        return dict(zip(self.benchmark["param_names"], self.point, strict=True))

    @property
    def device(self) -> str:
        return self.axes.get("device", DEFAULT_DEVICE)

    @property
    def identity(self) -> tuple[str, str, Point]:
        return self.name, self.benchmark["version"], self.point

    @property
    def work_digest(self) -> str | None:
        digests = self.benchmark.get("work_digests", ())
        return digests[self.index] if self.index < len(digests) else None

    @property
    def label(self) -> str:
        """The name of the case in every table and page."""
        return with_values(self.short_name, self.point)

    @property
    def asv_name(self) -> str:
        """What asv matches a --bench pattern against."""
        return with_values(self.name, self.values)

    @property
    def pattern(self) -> str:
        """A --bench pattern for this case alone, with nothing that a shell's quotes would break."""
        if self.point and re.fullmatch(r"\w[\w ,./>=()-]*", self.label):
            return self.label
        return "^" + re.sub(r"[^\w ,/>=-]", ".", self.asv_name) + "$"


def sign_of(benchmark: Benchmark) -> int:
    is_gain = benchmark.get("higher_is_better") is True and benchmark.get("type") == "track"
    return -1 if is_gain else 1


def with_values(name: str, values: Point) -> str:
    return f"{name}({', '.join(values)})" if values else name


def is_timeraw(name: str) -> bool:
    """Tell a `timeraw_` benchmark by its name: its type in benchmarks.json is "time" too."""
    return name.rpartition(".")[2].lower().startswith("timeraw")


def cases_of(benchmarks: Iterable[Benchmark]) -> list[Case]:
    """List all cases. Pass the whole suite, since each short name depends on the others."""
    benchmarks = list(benchmarks)
    names = short_names(benchmarks)
    return [
        Case(benchmark, index, values, point, names[benchmark["name"]])
        for benchmark in benchmarks
        for index, (values, point) in enumerate(
            zip(
                itertools.product(*benchmark["params"]), points_of(benchmark["params"]), strict=True
            )
        )
    ]


def short_names(benchmarks: Sequence[Benchmark]) -> dict[str, str]:
    """Map each name to its `short_name`, or drop its module. Names that would clash stay full."""
    names = [benchmark["name"] for benchmark in benchmarks]
    short = {
        name: benchmark.get("short_name") or name.partition(".")[2] or name
        for name, benchmark in zip(names, benchmarks, strict=True)
    }
    uses = Counter(short.values())
    return {name: short[name] if uses[short[name]] == 1 else name for name in names}


def points_of(params: Sequence[Sequence[str]]) -> tuple[Point, ...]:
    """The values of each case's axes, without the quotes that asv stores."""
    return _points(tuple(map(tuple, params)))


@functools.cache
def _points(params: tuple[Point, ...]) -> tuple[Point, ...]:
    return tuple(itertools.product(*map(_unquoted, stable_labels(params))))


def _unquoted(axis: Sequence[str]) -> Point:
    """Strip the quotes from an axis's labels, unless two would clash, as 1 and '1' would."""
    plain = tuple(re.sub(r"(?s)^'(.*)'$", r"\1", value) for value in axis)
    return plain if len(set(plain)) == len(plain) else tuple(axis)


def group_names(cases: Sequence[Case]) -> dict[Case, list[str]]:
    """Each case's groups: its family and class, split by device, unit and direction."""
    units = defaultdict(set)
    for case in cases:
        units[case.family].add((case.unit, case.sign))
    names = {}
    for case in cases:
        suffix = "" if case.device == DEFAULT_DEVICE else f" on the {case.device}"
        if not case.is_time and len(units[case.family]) > 1:
            suffix += f" in {case.unit}"
            if case.sign < 0 and (case.unit, 1) in units[case.family]:
                suffix += " where higher is better"
        names[case] = [x + suffix for x in (case.family, case.name.rpartition(".")[0]) if x]
    return names

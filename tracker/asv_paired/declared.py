"""What a benchmark declares of itself: the work in each case, and whether higher is better."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .cases import Benchmark, points_of
from .measure.listing import AMOUNTS, HIGHER_IS_BETTER

RATE_UNITS = dict(zip(AMOUNTS, ("B/s", "items/s", "FLOP/s"), strict=True))


class Throughput(NamedTuple):
    """A case's throughput is its amount over its time."""

    unit: str
    amounts: Sequence[float]


def throughput(benchmark: Benchmark) -> Throughput | None:
    """The work that a benchmark declares, if any. Raises ValueError for a wrong attribute."""
    if not (names := [name for name in AMOUNTS if name in benchmark]):
        return None
    if len(names) > 1:
        raise ValueError(f"it has both {names[0]} and {names[1]}. Keep the one to show")
    name, points = names[0], points_of(benchmark["params"])
    given, axes = benchmark[name], list(benchmark["param_names"])
    if benchmark["unit"] != "seconds" or benchmark.get(HIGHER_IS_BETTER):
        raise ValueError(f"{name} needs a time to divide by, and this benchmark measures none")
    amounts: list[Any]
    if isinstance(given, str):
        if given not in axes:
            known = f"Its param_names are {axes}" if axes else "It has no params"
            raise ValueError(f"{name} is {given!r}, which names no axis. {known}")
        amounts = [_number_in(point[axes.index(given)]) for point in points]
        name = f"the axis {given!r} of {name}"
    else:
        amounts = given if isinstance(given, list) else [given] * len(points)
    if len(amounts) != len(points):
        raise ValueError(
            f"{name} must have one number for each of the {len(points)} cases, in the order of "
            f"itertools.product(*params), and it has {len(amounts)}"
        )
    for amount in amounts:
        if type(amount) not in (int, float) or not 0 <= amount < math.inf:
            raise ValueError(
                f"{name} has {_shown(amount)}, which is no amount of work. Give a number of 0 or "
                "more, a list with one for each case, or the name of an axis of numbers"
            )
    return Throughput(RATE_UNITS[names[0]], list(map(float, amounts)))


def other_mistakes(benchmark: Benchmark) -> Iterator[str]:
    """Yield the mistakes in a benchmark's attributes that `throughput` does not check."""
    for given, meant in benchmark.get("misspelt", {}).items():
        yield f"the attribute {given} is unknown. Did you mean {meant}? If not, rename it"
    if version := benchmark.get("imported_version"):
        yield (
            f"the imported name `version` is taken for the benchmark's own, so its history would "
            f"end whenever that changes. Write `version = {version!r}` in its module to keep the "
            "present series"
        )
    if not isinstance(given := benchmark.get(HIGHER_IS_BETTER, False), bool):
        yield f"{HIGHER_IS_BETTER} must be True or False, not {_shown(given)}"
    elif given and benchmark.get("type") != "track":
        yield f"only a track_ benchmark can have {HIGHER_IS_BETTER}"


def _number_in(label: str) -> float | str:
    """Parse a label as a number if possible. NumPy's `repr` writes 5 as np.int64(5)."""
    try:
        return float(re.sub(r"^np\.\w+\((.*)\)$", r"\1", label))
    except ValueError:
        return label


def _shown(value: Any) -> str:
    """Format a value for a message. If JSON cannot hold it, the listing has only its type."""
    return f"a {value.get('type', 'dict')}" if isinstance(value, dict) else repr(value)

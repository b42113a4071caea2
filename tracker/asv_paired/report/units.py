"""Values as text, each in its own unit."""

import math
from collections.abc import Sequence

TIME_UNITS = (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1))
SIZE_UNITS = (("B", 1), ("KiB", 2**10), ("MiB", 2**20), ("GiB", 2**30))
PREFIXES = (("", 1), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12))
# Any other unit of throughput has its prefix already.
RATE_UNITS = {
    "B/s": tuple((f"{x}B/s", y) for x, y in PREFIXES),
    "FLOP/s": tuple((f"{x}FLOP/s", y) for x, y in PREFIXES),
    "items/s": tuple((f"{x} items/s".strip(), y) for x, y in PREFIXES),
}


def is_measured(value: float | None) -> bool:
    """asv stores a failure as None, and a skip as NaN."""
    return value is not None and not math.isnan(value)


def format_value(value: float, unit: str) -> str:
    if unit == "seconds":
        return format_time(value)
    if unit == "bytes":
        return _scaled(value, SIZE_UNITS)
    # "unit" is what asv calls it where a benchmark names none.
    return f"{value:.6g}" if unit in ("unit", "") else f"{value:.6g} {unit}"


def format_time(seconds: float) -> str:
    return _scaled(seconds, TIME_UNITS)


def format_rate(rate: float, unit: str) -> str:
    return _scaled(rate, RATE_UNITS.get(unit, ((unit, 1),)))


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    if not value:
        return "0"
    return f"{value:.{max(2 - math.floor(math.log10(abs(value) * 1.0005)), 0)}f}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else "".join(words)


def _scaled(value: float, units: tuple[tuple[str, float], ...]) -> str:
    name, scale = next((x for x in units if abs(value) < 999.5 * x[1]), units[-1])
    return f"{digits(value / scale)} {name}"

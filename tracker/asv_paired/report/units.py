"""Values as text, each in its own unit."""

import math
import re
from collections.abc import Sequence

TIME_UNITS = (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1))
SIZE_UNITS = (("B", 1), ("KiB", 2**10), ("MiB", 2**20), ("GiB", 2**30))
PREFIXES = (("", 1), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12))
# A unit such as "GB/s" or "M items/s". In any other, a first letter may be no prefix: "Tokens/s".
RATE_UNIT = re.compile(r"([kMGT]?)(B/s|FLOP/s)|([kMGT] |(?=items/s))(\w+/s)")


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
    """With the prefix that suits the figure, whichever the unit has."""
    if not (parts := RATE_UNIT.fullmatch(unit)):
        return f"{digits(rate)} {unit}"
    prefix, name = (parts[1], parts[2]) if parts[2] else (parts[3].strip(), f" {parts[4]}")
    units = tuple((f"{x}{name}".strip(), scale) for x, scale in PREFIXES)
    return _scaled(rate * dict(PREFIXES)[prefix], units)


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    if not value:
        return "0"
    return f"{value:.{max(2 - math.floor(math.log10(abs(value) * 1.0005)), 0)}f}"


def counted(count: int, noun: str = "case") -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else "".join(words)


def _scaled(value: float, units: tuple[tuple[str, float], ...]) -> str:
    name, scale = next((x for x in units if abs(value) < 999.5 * x[1]), units[-1])
    return f"{digits(value / scale)} {name}"

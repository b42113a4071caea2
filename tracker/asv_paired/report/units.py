"""Throughput, derived from a stored time and a case's declared work."""

import math
from collections.abc import Mapping
from typing import Any

RATE_UNITS = {
    "FLOP": "GFLOP/s",
    "B": "GB/s",
    "items": "G items/s",
    "callbacks": "M callbacks/s",
    "rounds": "rounds/s",
}
_SCALES = {"G": 1e9, "M": 1e6}


def is_measured(value: float | None) -> bool:
    """asv stores a failure as None, and a skip as NaN."""
    return value is not None and not math.isnan(value)


def rate(work: Mapping[str, Any], seconds: float) -> float:
    """In the unit that `RATE_UNITS` gives for the work's."""
    return float(work["amount"]) / seconds / _SCALES.get(RATE_UNITS[work["unit"]][0], 1)


def format_rate(work: Mapping[str, Any], seconds: float) -> str:
    return f"{digits(rate(work, seconds))} {RATE_UNITS[work['unit']]}"


def format_time(seconds: float) -> str:
    for unit, scale in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * scale:
            return f"{digits(seconds / scale)} {unit}"
    return f"{digits(seconds)} s"


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:.{max(2 - math.floor(math.log10(value * 1.0005)), 0)}f}" if value else "0"

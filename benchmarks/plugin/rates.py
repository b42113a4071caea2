"""Throughput, derived from a stored time and a case's declared work."""

from collections.abc import Mapping
from typing import Any

from asv_paired.cases import Benchmark, Case
from asv_paired.report.units import format_rate
from asv_paired.settings import Throughput

# By the unit of the work: that of its rate, and how much of the one is in the other.
RATE_UNITS = {
    "FLOP": ("GFLOP/s", 1e9),
    "B": ("GB/s", 1e9),
    "items": ("G items/s", 1e9),
    "callbacks": ("M callbacks/s", 1e6),
    "rounds": ("rounds/s", 1),
}


def throughput(benchmark: Benchmark) -> Throughput | None:
    if not (works := _works(benchmark)):
        return None
    # A plot has one unit. Where a grid mixes them, the bytes that a case moves serve for all.
    counted = works[0]["unit"] if len({x["unit"] for x in works}) == 1 else "B"
    amounts = (x["amount"] if x["unit"] == counted else x["read"] + x["written"] for x in works)
    unit, scale = RATE_UNITS[counted]
    return Throughput(unit, [amount / scale for amount in amounts])


def declared_work(benchmark: Benchmark) -> list[list[float]] | None:
    """What tells an edited case from its earlier self. The grids of memory declare it too."""
    if "absent" not in benchmark or "work" not in benchmark:
        return None
    return [[float(x[y]) for y in ("amount", "flop", "read", "written")] for x in benchmark["work"]]


def work_of(case: Case) -> Mapping[str, Any] | None:
    works = _works(case.benchmark)
    return works[case.index] if works else None


def rate_of(case: Case, seconds: float) -> str:
    found = throughput(case.benchmark)
    return format_rate(found.amounts[case.index] / seconds, found.unit) if found else ""


def _works(benchmark: Benchmark) -> list[Mapping[str, Any]]:
    """The harness declares them. An ordinary benchmark's attribute of that name is its own."""
    return list(benchmark.get("work", ())) if benchmark["name"].endswith(".track_time") else []

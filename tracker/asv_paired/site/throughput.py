"""Adds a throughput plot beside each time plot of asv's pages."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..cases import Benchmark
from ..report.units import is_measured
from ..settings import Throughput


def throughput_name(benchmark: Benchmark) -> str:
    return str(benchmark.get("throughput_name") or f"{benchmark['name']}_throughput")


def add_throughput_graphs(
    benchmarks: Any,
    graphs: Any,
    throughput_of: Callable[[Benchmark], Throughput | None],
    html: Path,
) -> None:
    for name, benchmark in list(benchmarks.items()):
        if throughput := throughput_of(benchmark):
            derived = throughput_name(benchmark)
            benchmarks[derived] = benchmark | {
                "name": derived,
                "unit": throughput.unit,
                "higher_is_better": True,
            }
            convert = partial(_rates, throughput.amounts)
            asv_compat.save_derived_graphs(graphs, name, derived, convert, str(html))


def _rates(amounts: Sequence[float], times: list[float | None]) -> list[float | None]:
    pairs = zip(amounts, times, strict=True)
    return [amount / time if time and is_measured(time) else None for amount, time in pairs]

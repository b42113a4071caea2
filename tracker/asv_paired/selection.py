"""Which cases a command runs."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .cases import points_of


def is_asked_for(
    words: Collection[str], on_request: Iterable[str], patterns: Sequence[str]
) -> bool:
    """A case with a word of `on_request` among its labels runs only if a pattern has that word."""
    return all(any(x in pattern for pattern in patterns) for x in on_request if x in words)


def narrow(benchmarks: Any, patterns: Sequence[str]) -> None:
    """Leave out what runs only on request, and spare absent devices a process each."""
    selection = benchmarks.benchmark_selection
    for name, benchmark in list(benchmarks.items()):
        if "absent" not in benchmark:
            continue
        points, on_request = points_of(benchmark["params"]), benchmark["on_request"]
        wanted = [x for x in selection[name] if is_asked_for(points[x], on_request, patterns)]
        selection[name] = [index for index in wanted if index not in benchmark["absent"]] or wanted
        if not selection[name]:
            del benchmarks[name]

"""Finds a benchmark as asv_runner does. tests/gate guards this use of its private API."""

from collections.abc import Mapping
from typing import Any

from asv_runner._aux import set_cpu_affinity_from_params
from asv_runner.discovery import get_benchmark_from_name


def load_benchmark(
    suite: str, name: str, index: int, attributes: Mapping[str, Any]
) -> tuple[Any, tuple[Any, ...]]:
    """Return the benchmark, set to one of its cases, and that case's values."""
    set_cpu_affinity_from_params(attributes)
    benchmark = get_benchmark_from_name(suite, name, dict(attributes))
    if benchmark.params:
        benchmark.set_param_idx(index)
    return benchmark, benchmark._current_params

"""What this project asks of the tracker."""

import ast
import functools
from collections.abc import Mapping
from typing import Any

from asv_paired.cases import Benchmark, Point
from asv_paired.settings import Settings

from . import environment, frames, limits, pages, rates


@functools.cache
def _legends() -> dict[str, str]:
    """By family: the sentences of its module's docstring that say how a label reads."""
    found = {}
    for path in (environment.ROOT / "benchmarks/suite").glob("*.py"):
        text = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        found[path.stem] = "".join(" ".join(text.split()).partition("A shape reads")[1:])
    return found


def _attributes(benchmark: Benchmark) -> dict[str, str]:
    """The harness calls every timed method `track_time`, which says nothing in a label."""
    stem, _, method = benchmark["name"].rpartition(".")
    if method != "track_time":
        return {}
    family, _, short_name = stem.partition(".")
    description = benchmark.get("description", "")
    if "A shape reads" not in description:
        description = f"{description} {_legends().get(family, '')}".strip()
    return {
        "short_name": short_name,
        "throughput_name": f"{stem}.track_throughput",
        "unit": benchmark.get("unit", "seconds"),
        "description": description,
    }


def _was_absent(note: Mapping[str, Any], point: Point) -> bool:
    """Stored notes may have this flag in the place of a list of the cases."""
    return bool(note.get("no_gpu")) and "gpu" in point


SETTINGS = Settings(
    # Noise only ever adds time, and it holds for a whole process; a sample is a process.
    estimator="min",
    record_samples=True,
    machine_name="hardware",
    launch_method=environment.LAUNCH_METHOD,
    sources=environment.SOURCES,
    build_variables=("KERNELOPS_CXXFLAGS",),
    commands={
        "run": "make bench",
        "history": "make history",
        "compare": "make compare",
        "profile": "make profile BASE={base} COMMIT={head} FILTER='{pattern}'",
    },
    conditions=environment.conditions,
    while_measuring=environment.while_measuring,
    after_run=limits.probe,
    throughput=rates.throughput,
    work=rates.declared_work,
    attributes=_attributes,
    was_absent=_was_absent,
    export_columns={"isa": "BENCH_ISA", "blas": "BENCH_BLAS", "cores": "BENCH_THREADS"},
    frame_name=frames.short_name,
    pages=pages.PAGES,
)

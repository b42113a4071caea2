"""What this project asks of the tracker."""

from collections.abc import Mapping
from typing import Any

from asv_paired.cases import Benchmark, Point
from asv_paired.settings import Settings

from . import environment, frames, limits, pages, rates


def _attributes(benchmark: Benchmark) -> dict[str, str]:
    """The harness calls every timed method `track_time`, which says nothing in a label."""
    stem, _, method = benchmark["name"].rpartition(".")
    if method != "track_time":
        return {}
    names = {"short_name": stem.partition(".")[2], "throughput_name": f"{stem}.track_throughput"}
    return names | {"unit": benchmark.get("unit", "seconds")}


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

"""What asv loads: the tracker, with this project's settings and hooks."""

import asv_paired
from asv_paired.settings import Settings

from .report import environment, frames, limits, pages, rates

SETTINGS = Settings(
    # Noise only ever adds time, and it holds for a whole process; a sample is a process.
    estimator="min",
    record_samples=True,
    machine_name="hardware",
    launch_method=environment.LAUNCH_METHOD,
    sources=environment.SOURCES,
    build_variables=("KERNELOPS_CXXFLAGS", "KERNELOPS_ONE_ISA"),
    commands={
        "run": "make bench",
        "history": "make history",
        "compare": "make compare",
        "profile": "make profile BASE={base} COMMIT={head} FILTER='{pattern}'",
    },
    conditions=environment.conditions,
    while_measuring=environment.fixed_threads_and_journal,
    after_run=limits.probe,
    throughput=rates.throughput,
    frame_name=frames.short_name,
    pages=pages.PAGES,
)


def setup() -> None:
    asv_paired.setup(SETTINGS)

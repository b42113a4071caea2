"""Adds a throughput plot beside each time plot of the dashboard."""

from typing import Any

from asv.publishing import OutputPublisher

from .. import asv_compat
from ..report.units import RATE_UNITS, is_measured, rate


class Throughput(OutputPublisher):  # type: ignore[misc]
    """Runs after asv's list and regressions pages, which take lower as better."""

    name = "throughput"
    order = float("inf")

    @classmethod
    def publish(cls, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: Any) -> None:
        for name, benchmark in list(benchmarks.items()):
            if not (work := benchmark.get("work")):
                continue

            def rates(times: list[float | None], work: list[Any] = work) -> list[float | None]:
                pairs = zip(work, times, strict=True)
                return [
                    rate(one, time) if time and is_measured(time) else None for one, time in pairs
                ]

            derived = name.replace("track_time", "track_throughput")
            benchmarks[derived] = {
                **benchmark,
                "name": derived,
                "unit": RATE_UNITS[work[0]["unit"]],
            }
            asv_compat.save_derived_graphs(graphs, name, derived, rates, conf.html_dir)

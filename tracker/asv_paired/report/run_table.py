"""The table that `asv run` prints for a benchmark."""

import itertools
import statistics
from collections.abc import Container, Mapping, Sequence
from typing import Any

from ..cases import points_of
from .units import format_rate, format_time, is_measured


def align(rows: Sequence[Sequence[str]], left: int) -> str:
    """Lay rows out in columns. The first `left` are flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[place]) if place < left else cell.rjust(widths[place])
            for place, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )


def timing_table(
    benchmark: Mapping[str, Any],
    values: Sequence[float | None],
    samples: Sequence[Sequence[float] | None],
    selected: Container[int],
) -> tuple[str, str]:
    """Return a summary for the benchmark's own line, and the table below it."""
    rows, failed, skipped = [], 0, len(benchmark["absent"])
    for index, (point, value) in enumerate(
        zip(points_of(benchmark["params"]), values, strict=True)
    ):
        if index not in selected:
            continue
        if value is None:
            failed += 1
            rows.append([*point, "failed"])
        elif is_measured(value):
            median = statistics.median(samples[index] or [value])
            throughput = format_rate(benchmark["work"][index], value)
            rows.append([*point, format_time(value), f"+{median / value - 1:.0%}", throughput])
        elif index not in benchmark["absent"]:
            skipped += 1
    header = [*benchmark["param_names"], "time", "median", "throughput"]
    counts = {"ok": len(rows) - failed, "failed": failed, "skipped": skipped}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return summary, align([header, *rows], left=len(header) - 3) if rows else ""

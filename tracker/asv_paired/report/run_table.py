"""The table that `asv run` prints for a benchmark."""

import itertools
import statistics
from collections.abc import Mapping, Sequence

from ..cases import Case
from ..settings import Throughput
from .units import format_rate, format_time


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
    selected: Sequence[Case],
    throughput: Throughput,
    values: Sequence[float | None],
    samples: Mapping[int, Sequence[float]],
) -> tuple[str, str]:
    """Return a one-line summary of a benchmark, and the table of its cases."""
    benchmark = selected[0].benchmark
    rows, failed, skipped = [], 0, set(benchmark.get("absent", ()))
    for case in selected:
        if (value := values[case.index]) is None:
            failed += 1
            rows.append([*case.point, "failed"])
        elif value == 0:  # A coarse timer gives no rate.
            rows.append([*case.point, format_time(value)])
        elif value > 0:
            own = [x for x in samples[case.index] if x > 0] or [value]
            spread = statistics.median(own) / min(own) - 1
            rate = format_rate(throughput.amounts[case.index] / value, throughput.unit)
            rows.append([*case.point, format_time(value), f"+{spread:.0%}", rate])
        else:
            skipped.add(case.index)
    header = [*benchmark["param_names"], "time", "noise", "throughput"]
    counts = {"ok": len(rows) - failed, "failed": failed, "skipped": len(skipped)}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return summary, align([header, *rows], left=len(header) - 3) if rows else ""

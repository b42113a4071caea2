"""Does ten times the rows take ten times the time, once the data has left the cache?"""

from functools import partial

from asv_paired.report.units import format_time

from ..suite.skewed_segments import reduction_case
from ..suite.sparse_segment_mean_grad import gradient_case
from .timing import call_of, in_turns, mean_time


def main() -> None:
    cases = {}
    for columns, rows in [(1, 10_000_000), (8, 3_000_000), (128, 250_000)]:
        first = f"{rows}x{columns}>{rows // 20}"
        for family in ("segment", "unsorted_segment", "sparse_segment"):
            # An unsorted reduction writes at random, so it slows as its result leaves the cache.
            for growth in (1, 10) if family == "unsorted_segment" else (10,):
                second = f"{10 * rows}x{columns}>{growth * rows // 20}"
                pair = [reduction_case(family, shape, "mean") for shape in (first, second)]
                cases[f"{family}_mean, {columns} columns, segments x{growth}"] = pair
    for uniqueness in ("low", "high"):
        pair = [gradient_case(size, uniqueness) for size in (200_000, 2_000_000)]
        cases[f"sparse_segment_mean_grad, {uniqueness}"] = pair
    for name, pair in cases.items():
        small, large = in_turns([partial(mean_time, call_of(case), 0.1) for case in pair])
        print(
            f"{name:<52} {format_time(small):>9} {format_time(large):>9} {large / small:>6.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Does ten times the rows take ten times the time, once the data has left the cache?"""

from functools import partial

from ..report.rates import format_time
from ..suite.skewed_segments import reduction_case
from ..suite.sparse_segment_mean_grad import gradient_case
from .timing import call_of, in_turns, mean_time


def main() -> None:
    cases = {
        f"{family}_mean, {columns} columns": [
            reduction_case(family, f"{rows * scale}x{columns}>{rows * scale // 20}", "mean")
            for scale in (1, 10)
        ]
        for family in ("segment", "unsorted_segment", "sparse_segment")
        for columns, rows in [(1, 10_000_000), (8, 3_000_000), (128, 250_000)]
    }
    for uniqueness in ("low", "high"):
        pair = [gradient_case(size, uniqueness) for size in (200_000, 2_000_000)]
        cases[f"sparse_segment_mean_grad, {uniqueness}"] = pair
    for name, pair in cases.items():
        small, large = in_turns([partial(mean_time, call_of(case), 0.1) for case in pair])
        print(
            f"{name:<40} {format_time(small):>9} {format_time(large):>9} {large / small:>6.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()

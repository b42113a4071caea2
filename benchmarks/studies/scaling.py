"""Does ten times the rows take ten times the time, once the data has left the cache?"""

from asv_paired.measure.worker import Pace

from ..suite.skewed_segments import reduction_case
from ..suite.sparse_segment_mean_grad import gradient_case
from ..timing import call_of, ratio_of, with_times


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
    for name, (small, large) in cases.items():
        ratio = ratio_of(call_of(small), call_of(large), Pace(slice_seconds=0.05), rounds=5)
        print(f"{name:<52} {with_times(ratio)}", flush=True)


if __name__ == "__main__":
    main()

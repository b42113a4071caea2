"""Is there a dtype or a layout at which an operation is much slower than NumPy's best way?"""

import functools
import itertools
import re
import sys
import timeit
from collections.abc import Callable, Iterator
from statistics import geometric_mean

import numpy as np

import kernelops
from asv_paired.measure.worker import Pace

from ..suite.harness import Array
from ..timing import Call, ratio_of
from .numpy_ways import ways_of

ELEMENTS, ROWS_OF_A_SEGMENT, CLIFF = 1 << 20, 32, 1.5
DTYPES = ["bool", "int8", "int32", "int64", "float16", "float32", "float64", "complex64"]
# A name, the width of a row, and how an array in C order gets that layout.
LAYOUTS: list[tuple[str, int, Callable[[Array], Array]]] = [
    ("vector", 1, lambda x: x[..., 0].copy()),
    ("C", 16, np.copy),
    ("Fortran", 16, np.asfortranarray),
    ("strided", 16, lambda x: np.repeat(x, 2, -1)[..., ::2]),
]
OPERATIONS = [x for x in kernelops.__all__ if re.search("segment|relu|add|matmul|inverse", x)]
PACE = Pace(run_seconds=0.01, min_slices=2)


def arguments_of(
    name: str, dtype: str, width: int, lay_out: Callable[[Array], Array]
) -> list[object]:
    rng, rows = np.random.default_rng(0), ELEMENTS // width
    segments = rows // ROWS_OF_A_SEGMENT

    def values(*shape: int) -> Array:
        return lay_out(rng.integers(-1, 2, shape).astype(dtype))

    if name == "matrix_inverse":
        return [lay_out(np.tile(np.eye(width) + np.eye(width, k=1), (512, 1, 1)).astype(dtype))]
    if name == "matmul":
        return [values(rows // 4, width), values(*(rows // 4, 1) if width == 1 else (width, width))]
    if "segment" not in name:
        return [values(rows, width) for _ in range(1 if name == "relu" else 2)]
    ids = np.arange(rows) // ROWS_OF_A_SEGMENT
    if "grad" in name:
        return [values(segments, width), rng.integers(0, rows, rows), ids, rows]
    if name.startswith("sparse"):
        return [values(rows, width), rng.integers(0, rows, rows), ids, segments]
    return [values(rows, width), rng.permutation(ids) if "unsorted" in name else ids, segments]


def cases(pattern: str) -> Iterator[tuple[str, Call, Call]]:
    """Yield each case's label, NumPy's fastest call, and ours."""
    for name, dtype, (layout, *form) in itertools.product(OPERATIONS, DTYPES, LAYOUTS):
        label = f"{name} {dtype} {layout}"
        lacks_meaning = (dtype == "complex64" and re.search("relu|max|min", name)) or (
            name == "matrix_inverse" and layout == "vector"
        )
        if lacks_meaning or not re.search(pattern, label):
            continue
        arguments = arguments_of(name, dtype, *form)  # type: ignore[arg-type]
        ours = functools.partial(getattr(kernelops, name), *arguments)
        result = ours()
        dtype_of_result = (result[0] if isinstance(result, tuple) else result).dtype
        ways = ways_of(name, dtype_of_result, *arguments)
        yield label, min(ways, key=lambda way: timeit.timeit(way, number=1)), ours


def main(pattern: str = "") -> None:
    ratios = {}
    np.seterr(all="ignore")
    for label, numpys, ours in cases(pattern):
        ratios[label] = ratio_of(numpys, ours, PACE)
        print(f"{label:<56} {ratios[label]}", flush=True)
    cliffs = {label: ratio for label, ratio in ratios.items() if ratio.estimate[0] > CLIFF}
    mean = geometric_mean(ratio.estimate[0] for ratio in ratios.values())
    print(f"\nOur time over NumPy's is {mean:.2f} in the mean of {len(ratios)} cases.")
    print(f"Over {CLIFF}: {len(cliffs)}")
    for label, ratio in cliffs.items():
        print(f"{label:<56} {ratio}")


if __name__ == "__main__":
    main(*sys.argv[1:])

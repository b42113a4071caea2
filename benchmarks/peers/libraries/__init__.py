"""One module for each library. Each has `VERSION`, and `formulations(case, inputs)`.

That returns calls without arguments, by name: every good way to do the case in that library, on
its own array type. A call does all the work that ours does from the same inputs, such as finding
where segments start, and allocates its result. A gradient is that of a sum where it has weights,
and else that of a mean. A module may have `fetch`, which turns its results into NumPy arrays.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...suite.harness import Array, Case
from ...suite.packed_matmul import Packing

Formulations: TypeAlias = dict[str, Callable[[], Any]]

PEERS = ("numpy", "scipy", "torch", "tensorflow", "jax")
# kernelops itself, on weights that are packed in these dtypes.
WIDER = ("float32", "float16")
# These run only on the cases that name them.
SPECIALISTS = ("onnxruntime", "numba", "numbagg", "pandas", "polars", *WIDER)


@dataclass(frozen=True)
class Segments:
    """The arguments of any segment reduction. `indices` is None unless rows are gathered."""

    reduction: str
    is_sorted: bool
    data: Array
    indices: Array | None
    ids: Array
    count: int
    weights: Array | None

    @classmethod
    def of(cls, case: Case, inputs: tuple[Any, ...]) -> "Segments":
        data, *rest = inputs
        indices = rest.pop(0) if case.job.startswith("sparse") else None
        count = rest[1] if len(rest) > 1 else int(rest[0][-1]) + 1
        is_sorted = not case.job.startswith("unsorted")
        weights = rest[2] if has_weights(inputs) else None
        return cls(case.job.rpartition("_")[2], is_sorted, data, indices, rest[0], count, weights)


def compact(unique: Callable[..., Any], gradient: Callable[..., Any], inputs: Any) -> Any:
    """A compact gradient, from a library's `unique` and its gradient of a whole table."""
    grad, indices, ids, _ = inputs
    used, ranks = unique(indices, return_inverse=True)
    return gradient(grad, ranks, ids, len(used)), used


def packed_as(case: Case) -> str | None:
    return case.prepare.dtype if isinstance(case.prepare, Packing) else None


def has_weights(inputs: tuple[Any, ...]) -> bool:
    """In a gathered reduction, weights follow the data, the indices, the ids and the count."""
    return len(inputs) == 5


def transposed(case: Case) -> tuple[bool, bool]:
    return "transpose_a" in case.options, "transpose_b" in case.options


def operands(case: Case, arrays: Iterable[Any]) -> list[Any]:
    """A product's two factors, as views where they are stored transposed."""
    return [x.swapaxes(-1, -2) if y else x for x, y in zip(arrays, transposed(case), strict=True)]

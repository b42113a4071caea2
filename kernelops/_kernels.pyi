"""The extension.

An operation's entry point takes the public function's arguments unchecked. It answers where they
are ordinary and valid. Otherwise it returns None and leaves `out` alone, and the slow path
converts the arguments or raises.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._types import Array, Outcomes, Shape

def relu(x: object, out: object, /) -> Array | None: ...
def relu_grad(grad: object, features: object, out: object, /) -> Array | None: ...
def add(a: object, b: object, out: object, /) -> Array | None: ...
def reduce_sorted(
    function: Outcomes, data: object, ids: object, rows: object, fill: object, out: object, /
) -> Array | None: ...
def reduce_unsorted(
    function: Outcomes, data: object, ids: object, rows: object, fill: object, out: object, /
) -> Array | None: ...
def reduce_sparse(
    function: Outcomes,
    data: object,
    indices: object,
    ids: object,
    rows: object,
    weights: object,
    out: object,
    /,
) -> Array | None: ...
def sparse_gradient(
    function: Outcomes,
    grad: object,
    indices: object,
    ids: object,
    rows: object,
    weights: object,
    out: object,
    /,
) -> Array | None: ...
def matmul(
    a: object,
    b: object,
    transpose_a: object,
    transpose_b: object,
    adjoint_a: object,
    adjoint_b: object,
    out: object,
    /,
) -> Array | None: ...

# `panels` and `columns` are the fields of a `Panels`.
def matmul_panels(
    a: object,
    panels: object,
    columns: object,
    transpose_a: object,
    adjoint_a: object,
    out: object,
    /,
) -> Array | None: ...

# The four after `a` are fields of an `Int8Panels`. It may have written `out` if it declines.
def matmul_int8(
    a: object, pairs: object, scales: object, k: object, n: object, out: object, /
) -> Array | None: ...

# A linear layer on tensors, whose first six arguments are those of the operator
# `kernelops::packed_linear`. `api` is DLPack's capsule, and the last two go to `use_team`.
def linear(
    x: object,
    panels: object,
    scales: object,
    k: int,
    n: int,
    bias: object,
    api: object,
    parallel: int,
    threads: int,
    /,
) -> Any: ...

# Fills `panels` from `b`, and returns whether a finite number became infinite.
def pack_panels(b: object, panels: object, columns: object, /) -> bool | None: ...

# The number of the product's plan, and a bit for each plan that could compute it.
def gemm_plans(a: object, b: object, /) -> tuple[int, int] | None: ...
def matmul_by_plan(plan: int, a: object, b: object, /) -> Array | None: ...

# `copy_ids` of _cpu/segment_ids.py, in int32.
def copy_keys(ids: object, /) -> tuple[Array, int, bool, bool] | None: ...
def keys_of_offsets(offsets: object, /) -> Array | None: ...

# A row (key, position) for each key that is not negative, in the order of the keys.
def sort_keys(keys: object, segments: object, /) -> Array | None: ...

# A vector's values in the order of their keys. The end has garbage, one for each dropped value.
def sort_values(keys: object, segments: object, values: object, /) -> Array | None: ...

# Fills `counts`, and `ends` with the lower values and then the upper ones: see core/selection.h.
# `pairs` is the result of `sort_keys`, or None for keys that are sorted already.
def select_quantiles(
    data: object,
    indices: object,
    pairs: object,
    bounds: object,
    quantiles: object,
    skipna: object,
    counts: object,
    ends: object,
    /,
) -> bool | None: ...

# `ids` is a `CheckedIds`. `reduce_prepared` is the fast path of the methods of `Segments`.
# `reduce_checked` fills `out` and returns True; it may have written `out` if it declines.
def reduce_prepared(
    outcomes: Outcomes,
    ids: object,
    data: object,
    indices: object,
    weights: object,
    skipna: object,
    ddof: object,
    /,
) -> Array | None: ...
def reduce_checked(
    code: int,
    ids: object,
    data: object,
    indices: object,
    weights: object,
    skipna: object,
    ddof: object,
    is_gradient: object,
    fill: object,
    out: object,
    /,
) -> bool | None: ...

# A copy in C order of an array whose last axis lies first in memory.
def copy_transposed(array: object, /) -> Array | None: ...

# A view of a tensor on the CPU, which keeps `owner` alive. `api` is DLPack's capsule.
def view_tensor(tensor: object, owner: object, api: object, /) -> Array | None: ...

# These fill their last argument, and return True. core/problems.h describes each operation.
def expand_rows(table: object, blank: object, keys: object, out: object, /) -> bool | None: ...
def normalise_rows(
    divides: object, x: object, table: object, keys: object, out: object, /
) -> bool | None: ...
def dot_rows(
    data: object, indices: object, table: object, keys: object, out: object, /
) -> bool | None: ...
def add_rows(rows: object, used: object, scale: object, table: object, /) -> bool | None: ...

# The distinct ids in order, and the position of each id among them.
def rank_ids(ids: object, limit: object, /) -> tuple[Array, Array] | None: ...

# The last item of each result has the condition numbers, or is None if none of them times epsilon
# is above `bound`. `b` is one vector, or has the batch of `a`.
def matrix_inverse(
    a: object, adjoint: object, out: object, bound: float, /
) -> tuple[Array, Array | None] | None: ...
def matrix_solve(
    a: object, b: object, adjoint: object, out: object, bound: float, /
) -> tuple[Array, Array | None] | None: ...
def slogdet(a: object, bound: float, /) -> tuple[Array, Array, Array | None] | None: ...

# These never decline.
def empty(shape: Shape, dtype: np.dtype[Any], /) -> Array: ...
def set_blas_callback(multiply: Callable[..., bool], /) -> None: ...
def set_bfloat16(dtype: np.dtype[Any], /) -> None: ...
def supported_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...
def call_before_threaded_work(once: Callable[[], None], /) -> None: ...
def set_threads(count: int, /) -> int: ...
def limit_cache(size: int, share_divisor: int, /) -> None: ...
def cache_capacity() -> int: ...
def cache_size() -> int: ...
def release_cache() -> int: ...

# Chooses the threads for this thread's calls, and returns the previous count: see `Team` in
# core/pool.h. `parallel` is an address, or 0.
def use_team(parallel: int, threads: int, /) -> int: ...

# Makes the call on this thread alone, and returns the seconds of each task of each of its jobs.
def time_tasks(call: Callable[[], object], /) -> list[Array]: ...

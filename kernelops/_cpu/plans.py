"""Reads and forces the plan of a product, for tests and tuning. The names follow the kernels."""

from collections.abc import Callable
from functools import partial

from .._types import Array
from . import native

# In the order of the native GemmKernel. Its last is for a packed b, which has no choice.
KERNELS = ("blocked", "axpy", "c_stationary", "b_stationary", "dot", "interleaved", "rank_one")
PLANS = [f"{kernel}{suffix}" for kernel in KERNELS for suffix in ("", "_transposed")]


def plan_of(a: Array, b: Array) -> str:
    """The plan that ``matmul(a, b)`` takes, unless it is for BLAS or a batch of tiny halves."""
    return PLANS[_plans(a, b)[0]]


def forced_calls(a: Array, b: Array) -> dict[str, Callable[[], Array | None]]:
    """``matmul(a, b)`` by each plan that can compute it."""
    feasible = _plans(a, b)[1]
    return {
        name: partial(native.kernels.matmul_by_plan, number, a, b)
        for number, name in enumerate(PLANS)
        if feasible >> number & 1
    }


def _plans(a: Array, b: Array) -> tuple[int, int]:
    if (plans := native.kernels.gemm_plans(a, b)) is None:
        raise ValueError("no native kernel reads a and b as they are")
    return plans

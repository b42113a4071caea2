"""Reads and forces the plan of a product, for tests and tuning. The names follow the kernels."""

from collections.abc import Callable
from functools import partial

from .._types import Array
from . import native

# In the order of the native enum GemmKernel, without its last entry: a packed b has only one plan.
KERNELS = ("blocked", "axpy", "c_stationary", "b_stationary", "dot", "interleaved", "rank_one")
PLANS = [f"{kernel}{suffix}" for kernel in KERNELS for suffix in ("", "_transposed")]


def plan_of(a: Array, b: Array) -> str:
    """The plan of ``matmul(a, b)``, except for BLAS and batches of tiny half-precision products."""
    return PLANS[_plans(a, b)[0]]


def forced_calls(a: Array, b: Array) -> dict[str, Callable[[], Array | None]]:
    """Return, for each plan that can compute ``matmul(a, b)``, a call that forces that plan."""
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

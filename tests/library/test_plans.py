"""Every GEMM kernel is reached by some shape, and is right on every shape that it can take."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko
from kernelops._cpu import plans

from .support import assert_same, assert_within, random, seeds, widen
from .test_matmul import TUNED, sizes


def operands(rng, shape, layout, dtype="float32"):
    *batch, m, k, n = shape
    pair = random(rng, (*batch, m, k), dtype), random(rng, (*batch, k, n), dtype)
    return [
        x.swapaxes(-1, -2).copy().swapaxes(-1, -2) if letter == "T" else x
        for x, letter in zip(pair, layout, strict=True)
    ]


EXAMPLES = {
    "blocked": ((200, 200, 200), "NN"),
    "blocked_transposed": ((64, 500, 500), "NT"),
    "axpy": ((1, 500, 500), "NN"),
    "axpy_transposed": ((500, 500, 1), "TN"),
    "c_stationary": ((8, 500, 500), "NN"),
    "c_stationary_transposed": ((500, 500, 8), "TN"),
    "b_stationary": ((24, 500, 500), "NN"),
    "b_stationary_transposed": ((500, 500, 24), "TN"),
    "dot": ((1, 500, 500), "NT"),
    "dot_transposed": ((500, 500, 1), "NN"),
    "rank_one": ((300, 1, 300), "NN"),
    "interleaved": ((1000, 3, 3, 3), "NN"),
}


def test_every_kernel_has_an_example():
    assert {name.removesuffix("_transposed") for name in EXAMPLES} == set(plans.KERNELS)


@pytest.mark.parametrize("plan", EXAMPLES)
def test_the_plan_is_reached(native_isa, rng, plan):
    a, b = operands(rng, *EXAMPLES[plan])
    assert plans.plan_of(a, b) == plan
    assert_same(plans.forced_calls(a, b)[plan](), ko.matmul(a, b))


@given(
    seeds, sizes(), st.sampled_from(["NN", "NT", "TN", "TT"]), st.sampled_from(TUNED), st.booleans()
)
def test_every_feasible_plan_is_right(native_isa, rng, size, layout, dtype, is_batch):
    size = [max(length, 1) for length in size]
    a, b = operands(rng, (3, *size) if is_batch else size, layout, dtype)
    exact = widen(a) @ widen(b)
    bound = 8 * np.finfo(dtype).eps * (np.abs(a).astype(float) @ np.abs(b).astype(float))
    calls = plans.forced_calls(a, b)
    assert plans.plan_of(a, b) in calls
    for call in calls.values():
        assert_within(call(), exact, bound)

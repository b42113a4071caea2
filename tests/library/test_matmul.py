import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import kernelops as ko

from .support import COMPLEX, FLOATS, INTEGERS, assert_same, assert_within, random, seeds, widen

TUNED = FLOATS + COMPLEX
layouts = st.sampled_from(["".join(pair) for pair in itertools.product("NTH", repeat=2)])


def multiply(a, b, layout):
    """The product of `a` and `b`, each stored as `layout` says: N, T (transposed), H (adjoint)."""
    operands, flags = [], {}
    for operand, name, letter in zip((a, b), "ab", layout, strict=True):
        if letter != "N":
            flags[f"{'transpose' if letter == 'T' else 'adjoint'}_{name}"] = True
            operand = operand.conj() if letter == "H" else operand
            operand = operand.swapaxes(-1, -2).copy() if operand.ndim > 1 else operand
        operands.append(operand)
    return ko.matmul(*operands, **flags)


def check(a, b, layout="NN"):
    result = multiply(a, b, layout)
    assert result.dtype == a.dtype
    bound = 8 * np.finfo(a.dtype).eps * (np.abs(a).astype(float) @ np.abs(b).astype(float))
    assert_within(result, np.asarray(widen(a) @ widen(b)), bound)


@st.composite
def sizes(draw):
    """Any mix of unit, short and long axes, at a cost that the wide reference can bear."""
    axis = st.just(1) | st.integers(0, 9) | st.integers(1, 70) | st.integers(100, 3000)
    m, k, n = (draw(axis) for _ in range(3))
    while m * k * n > 1_500_000:
        m, k, n = (size * 2 // 3 if size > 40 else size for size in (m, k, n))
    return m, k, n


@given(seeds, sizes(), layouts, st.sampled_from(TUNED))
def test_matrices(backend, rng, size, layout, dtype):
    m, k, n = size
    check(random(rng, (m, k), dtype), random(rng, (k, n), dtype), layout)


@given(
    seeds,
    mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=9),
    layouts,
    st.sampled_from(TUNED),
)
def test_batches_broadcast_and_vectors_follow_numpy(backend, rng, shapes, layout, dtype):
    check(*(random(rng, shape, dtype) for shape in shapes.input_shapes), layout)


@pytest.mark.parametrize("dtype", TUNED)
@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
def test_every_length_of_every_axis(tuned, rng, dtype, layout):
    for size in range(71):
        for other in (1, 3, 19):
            for m, k, n in [
                (size, other, 37),
                (other, size, 5),
                (37, other, size),
                (other, 37, size),
            ]:
                check(random(rng, (m, k), dtype), random(rng, (k, n), dtype), layout)


@pytest.mark.parametrize("dtype", TUNED)
def test_long_batches_of_small_matrices(backend, rng, dtype):
    for (m, k, n), layout in zip(
        [(2, 2, 2), (4, 4, 1), (3, 5, 7), (1, 9, 4), (6, 6, 6)],
        ["NN", "TN", "NH", "NT", "HT"],
        strict=True,
    ):
        a, b = random(rng, (2001, m, k), dtype), random(rng, (2001, k, n), dtype)
        check(a, b, layout)
        check(a, b[0], layout)
        check(a[0], b, layout)
        check(a[:40, np.newaxis], b[:30], layout)


@pytest.mark.parametrize("dtype", TUNED)
@pytest.mark.parametrize("layout", ["NN", "HN", "NH", "HH"])
def test_rank_one_at_every_alignment(native_isa, rng, dtype, layout):
    a, b = random(rng, (40, 1), dtype), random(rng, (1, 131), dtype)
    check(a, b, layout)
    expected = ko.matmul(a, b)
    reals = np.empty(2 * expected.size + 16, a.real.dtype)
    for shift in range(16):
        out = reals[shift:][: expected.nbytes // reals.itemsize].view(dtype).reshape(40, 131)
        assert_same(ko.matmul(a, b, out=out), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap(isa, rng, dtype):
    a, b = random(rng, (3, 5), dtype), random(rng, (5, 4), dtype)
    exact = a.astype(object) @ b.astype(object) % 2**64
    assert_same(multiply(a, b, "HT"), exact.astype(np.uint64).astype(dtype))


def test_float16_is_accumulated_wider(isa):
    halves = np.full(10_000, 0.5, "float16")
    assert_same(ko.matmul(halves, halves), np.array(2500, "float16"))


def test_mixed_dtypes_promote(isa):
    for first, second in [("f", "d"), ("int8", "f"), ("int64", "f"), ("d", "F"), ("?", "?")]:
        a, b = np.ones((2, 3), first), np.ones((3, 2), second)
        assert_same(multiply(a, b, "HN"), a @ b)


def test_an_empty_inner_axis_gives_zeros(isa):
    assert_same(ko.matmul(np.ones((3, 2, 0)), np.ones((3, 0, 3))), np.zeros((3, 2, 3)))
    out = np.ones((2, 3))
    assert_same(ko.matmul(np.ones((2, 0)), np.ones((0, 3)), out=out), np.zeros((2, 3)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
def test_zero_times_infinity_is_nan_and_spreads_no_further(isa, dtype, layout):
    for m, k, n in [(1, 1, 1), (1, 50, 50), (50, 50, 1), (50, 1, 50), (7, 33, 21), (70, 70, 70)]:
        a, b = np.zeros((m, k), dtype), np.ones((k, n), dtype)
        b[-1, -1] = np.inf
        expected = np.zeros((m, n), dtype)
        expected[:, -1] = np.nan
        assert_same(multiply(a, b, layout), expected)
        assert_same(multiply(b.T.copy(), a.T.copy(), layout), expected.T)
        assert np.isposinf(multiply(a + 1, b, layout)[:, -1]).all()


@pytest.mark.parametrize(
    ("a", "b", "flags", "error", "message"),
    [
        ((2, 2), (2, 2), {"transpose_a": True, "adjoint_a": True}, ValueError, "both be set"),
        ((2, 2), (2, 2), {"transpose_b": True, "adjoint_b": True}, ValueError, "both be set"),
        ((2, 2), (2, 2), {"transpose_b": "no"}, TypeError, "transpose_b must be True or False"),
        ((2, 3), (3, 4), {"transpose_b": True}, ValueError, "inner axes .* 3 against 4"),
        ((3,), (4,), {}, ValueError, "inner axes"),
        ((2, 1, 1), (3, 1, 1), {}, ValueError, "batch axes"),
        ((2,), (), {}, ValueError, "b must have at least one axis"),
    ],
)
def test_errors(isa, a, b, flags, error, message):
    with pytest.raises(error, match=message):
        ko.matmul(np.ones(a), np.ones(b), **flags)

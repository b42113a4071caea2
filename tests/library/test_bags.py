"""Weights on the sparse sum and its gradient, and the compact gradients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .support import COMPLEX, FLOATS, LAYOUTS, assert_same, assert_within, random, widen
from .test_segment_properties import SUMS, check, draw_ids, problems, scatter

WEIGHTED = [ko.sparse_segment_sum, ko.sparse_segment_sum_grad]


def check_weighted(rng, data, keys, segments):
    """`keys` are the ids of the sum, and the indices of the gradient."""
    rows = rng.integers(0, max(len(data), 1), len(keys)).astype(rng.choice(["int32", "int64"]))
    weights = random(rng, len(keys), data.real.dtype)
    terms = widen(data[rows]) * weights[:, np.newaxis]
    result = ko.sparse_segment_sum(data, rows, np.sort(keys), segments, weights=weights)
    check(result, "sum", terms, np.sort(keys), segments)
    result = ko.sparse_segment_sum_grad(data, keys, rows, segments, weights=weights)
    check(result, "sum", terms, keys, segments)
    assert result.dtype == data.dtype


@given(problem=problems(FLOATS * 3 + COMPLEX))
def test_weights(isa, problem):
    check_weighted(*problem)


@pytest.mark.parametrize("segments", [5, 3000])
def test_weights_at_every_width(tuned, rng, segments):
    for width in [*range(1, 20), 33, 70, 257]:
        check_weighted(
            rng, random(rng, (700, width)), draw_ids(rng, 700, segments, "zipf"), segments
        )


@pytest.mark.parametrize("operation", WEIGHTED)
@pytest.mark.parametrize("first", ["?", "int8", "uint64", "float16", "float32", "complex64"])
@pytest.mark.parametrize("second", ["?", "int16", "float16", "float32", "float64"])
def test_weights_promote(isa, operation, first, second):
    data, weights = np.array([[1], [0], [3]], first), np.array([2, 5, 1], second)
    products = data * weights[:, np.newaxis]
    expected = products[np.newaxis].sum(0)  # It widens integers.
    assert_same(operation(data, [0, 1, 2], [0, 1, 2], 3, weights=weights), expected)


@pytest.mark.parametrize("operation", WEIGHTED)
def test_weights_in_any_layout_and_under_out(isa, rng, operation):
    data, each, weights = random(rng, (9,)), np.arange(9), random(rng, 9)
    for layout in LAYOUTS.values():
        assert_same(operation(data, each, each, 9, weights=layout(weights)), data * weights)
    backing = np.concatenate([weights, weights[:1]])
    operation(data, each, each, 9, weights=backing[:-1], out=backing[1:])
    assert_same(backing[1:], data * weights)


def test_a_zero_weight_does_not_hide_an_infinity(isa):
    assert np.isnan(ko.sparse_segment_sum(np.array([np.inf]), [0], [0], weights=np.zeros(1)))


@pytest.mark.parametrize("operation", WEIGHTED)
@pytest.mark.parametrize(
    ("weights", "error", "cause"),
    [
        (np.ones(3), ValueError, r"each of the 2 indices, but its shape is \(3,\)"),
        (np.ones((2, 1)), ValueError, "shape"),
        (1.0, ValueError, "shape"),
        (np.ones(2, "D"), TypeError, "real"),
        (["a", "b"], TypeError, "numbers"),
    ],
)
def test_bad_weights(isa, operation, weights, error, cause):
    with pytest.raises(error, match=f"^weights .*{cause}"):
        operation(np.ones(2), np.arange(2), np.arange(2), 2, weights=weights)


@given(problem=problems(), reduction=st.sampled_from(SUMS), spread=st.sampled_from([1, 999, 2**40]))
def test_a_compact_gradient_is_the_used_rows_of_the_whole(isa, problem, reduction, spread):
    rng, grad, indices, rows = problem
    ids = rng.integers(0, max(len(grad), 1), len(indices))
    options = {"weights": random(rng, len(ids), grad.dtype)} if reduction == "sum" else {}
    whole = getattr(ko, f"sparse_segment_{reduction}_grad")
    compact = getattr(ko, f"sparse_segment_{reduction}_grad_compact")
    wide = indices.astype("int64" if rows * spread >= 2**31 else indices.dtype) * spread
    result, used = compact(grad, wide, ids, rows * spread, **options)
    assert_same(used, np.unique(wide))
    magnitudes = scatter(np.add, np.abs(grad[ids]), indices, rows, 0)[used // spread]
    expected = whole(grad, indices, ids, rows, **options)[used // spread]
    assert_within(result, expected, 300 * np.finfo(grad.dtype).eps * magnitudes)
    assert result.dtype == grad.dtype


@pytest.mark.parametrize("dtype", ["uint8", "int16", ">i4", "uint64"])
@pytest.mark.parametrize("limit", [100, 2**63 - 1, 10**30])
def test_compact_indices_keep_their_type_and_the_table_may_be_any_size(isa, dtype, limit):
    indices = np.array([99, 63, 64, 99, 0], dtype)
    rows, used = ko.sparse_segment_sum_grad_compact(
        np.array([1, 10]), indices, [0, 0, 1, 1, 1], limit
    )
    assert_same(rows, np.array([10, 1, 10, 11]))
    assert_same(used, np.array([0, 63, 64, 99], np.result_type(dtype)))


def test_a_compact_gradient_of_no_indices(isa):
    rows, used = ko.sparse_segment_mean_grad_compact(np.ones((2, 3), "f"), [], [], 5)
    assert_same(rows, np.ones((0, 3), "f"))
    assert_same(used, np.ones(0, "int64"))


@pytest.mark.parametrize("limit", [5, 2**31 - 2, 2**40])
def test_a_compact_gradient_names_a_bad_index(isa, limit):
    compact, ids = ko.sparse_segment_sum_grad_compact, np.zeros(2, int)
    for bad in (-1, limit, 2**32 + limit):
        with pytest.raises(IndexError, match=rf"indices\[1\] = {bad} is"):
            compact(np.ones(1), np.array([limit - 1, bad]), ids, limit)
    with pytest.raises(IndexError, match=r"segment_ids\[0\] = 1 is"):
        compact(np.ones(1), ids, ids + 1, limit)

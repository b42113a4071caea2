"""Segment results at the ends of a dtype's range, and of segments that are empty."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .reference import METHODS
from .support import INTEGERS, assert_same, random, seeds


def totals(name):
    """Each way to the sum or the product of all rows, which takes the data and `out`."""

    def zeros(x):
        return np.zeros(len(x), int)

    yield lambda x, out=None: getattr(ko, f"segment_{name}")(x, zeros(x), out=out)
    yield lambda x, out=None: getattr(ko, f"unsorted_segment_{name}")(x, zeros(x), out=out)
    yield lambda x, out=None: getattr(ko.Segments(zeros(x)), name)(x, out=out)
    if name == "sum":
        yield lambda x, out=None: ko.sparse_segment_sum(x, np.arange(len(x)), zeros(x), out=out)
        yield lambda x, out=None: ko.sparse_segment_sum_grad(
            x, zeros(x), np.arange(len(x)), 1, out=out
        )


@pytest.mark.parametrize("name", ["sum", "prod"])
@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_totals_of_integers_are_numpys(isa, rng, name, dtype):
    x = rng.random((9, 3)) < 0.9 if dtype == "bool" else random(rng, (9, 3), dtype) | 1
    for total in totals(name):
        assert_same(total(x), getattr(np, name)(x, 0, keepdims=True))


def test_weighted_and_compact_sums_widen(isa):
    x = np.int8([100, 100])
    assert_same(ko.segment_sum(x, [0, 0]), np.array([200]))
    assert_same(ko.sparse_segment_sum(x, [0, 1], [0, 0], weights=x), np.array([20_000]))
    assert_same(ko.sparse_segment_sum_grad_compact(x, [0, 0], [0, 1], 9)[0], np.array([200]))
    assert_same(ko.sparse_segment_sum_grad(x, [1], [0], 2, scale=3), np.array([0, 300]))


@pytest.mark.parametrize(
    ("name", "values", "dtype", "into"),
    [
        ("sum", [100, 100], "int8", "int8"),
        ("sum", [-100, -29], "int8", "int8"),
        ("sum", [1, -2], "int8", "uint64"),
        ("sum", [True] * 256, "bool", "uint8"),
        ("sum", [2**63, 0], "uint64", "int64"),
        # These wrap to 0 in 64 bits.
        ("sum", [2**63 - 1, 2**63 - 1, 2], "int64", "int32"),
        ("prod", [2] * 64, "int8", "int8"),
    ],
)
def test_a_total_that_does_not_fit_is_an_error(isa, name, values, dtype, into):
    x, out = np.array(values, dtype), np.full(1, 7, into)
    message = rf"^the {name} at \[0\] is .* does not fit {into}"
    for total in totals(name):
        with pytest.raises(OverflowError, match=message):
            total(x, out=out)
    with pytest.raises(OverflowError, match=message):
        getattr(ko.Segments([0] * len(x)), name)(x, dtype=into)
    assert out.tolist() == [7]


@given(
    seeds, st.sampled_from(["sum", "prod"]), st.sampled_from(INTEGERS), st.sampled_from(INTEGERS)
)
def test_a_total_in_another_dtype_is_exact_or_an_error(isa, rng, name, dtype, into):
    x = random(rng, rng.integers(1, 5), dtype) >> int(rng.integers(8 * np.dtype(dtype).itemsize))
    exact, info = getattr(x.astype(object), name)(), np.iinfo(into)
    for total in totals(name):
        if info.min <= exact <= info.max:
            assert_same(total(x, out=np.zeros(1, into)), np.array([exact], into))
        elif into != x.sum().dtype:
            with pytest.raises(OverflowError):
                total(x, out=np.zeros(1, into))


@pytest.mark.parametrize("count", [3, 50])
def test_an_update_that_does_not_fit_leaves_the_table_unchanged(isa, count):
    x, table = np.int8([[1, 20]]), np.full((count, 2), 100, "int8")
    for update in (
        lambda: ko.Segments([2], count).sum(x, out=table, accumulate=True),
        lambda: ko.sparse_segment_sum_grad(x, [2], [0], count, out=table, accumulate=True),
    ):
        table[...] = 100
        assert update()[2].tolist() == [101, 120]
        with pytest.raises(OverflowError, match=r"sum at \[2, 1\] is 140"):
            update()
        assert table[2].tolist() == [101, 120]
    with pytest.raises(OverflowError, match=r"sum at \[2, 1\] is -140"):
        ko.sparse_segment_sum_grad(x, [2], [0], count, out=table, scale=-7)
    assert table[0].tolist() == [100, 100]


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("dtype", ["e", "bfloat16", "f", "d"])
@pytest.mark.parametrize("width", [1, 3, 40])
def test_an_empty_segment_has_no_statistic(isa, skipna, dtype, width):
    month = np.arange(1, 13).repeat(2)
    kelvin = np.full((24, width), 288, dtype)
    for s in (ko.Segments(month), ko.Segments(month[::-1]), ko.Segments(month, 99)):
        results = [getattr(s, x)(kelvin, skipna=skipna) for x in ("mean", "max", "min", "var")]
        results.append(s.mean(kelvin, weights=np.ones(24, dtype), skipna=skipna))
        for result in results:
            assert np.isnan(result[0]).all()
            assert not np.isnan(result[1:13]).any()
    assert np.isnan(s.mean(kelvin.astype("F"))[0]).all()
    assert np.isnan(s.mean(kelvin.astype("int16"))[0]).all()


@pytest.mark.parametrize("method", ["max", "min"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_an_empty_extreme_of_integers_needs_a_fill_value(isa, method, dtype):
    x, out = np.array([0, 1, 1], dtype), np.zeros(3, dtype)
    extreme = getattr(ko.Segments([0, 2, 2]), method)
    for options in ({}, {"skipna": True}, {"out": out}):
        with pytest.raises(ValueError, match=r"^segment 1 has no values.*fill_value="):
            extreme(x, **options)
    assert not out.any()
    assert_same(extreme(x, fill_value=1), x)
    assert_same(extreme(x, dtype=float), np.array([0, np.nan, 1]))
    assert_same(getattr(ko.Segments([0, 1, 1]), method)(x), x[:2])


@pytest.mark.parametrize("dtype", ["bfloat16", "f", "d", "F", "D"])
@pytest.mark.parametrize(("count", "width"), [(2, 1), (4, 3), (8, 40), (64, 9), (16_384, 24)])
def test_a_mean_does_not_overflow(backend, dtype, count, width):
    """The huge segment is last, where a worker thread is likely to meet it."""
    huge = float(ml_dtypes.finfo(np.dtype(dtype)).max)
    huge = 1.5 * 2.0 ** (np.frexp(huge)[1] - 1)
    ids, each = np.arange(3).repeat(count), np.arange(3 * count)
    expected = np.array([[1.0], [-huge], [huge]]).repeat(width, 1).astype(dtype)
    x, s = expected[ids], ko.Segments(ids[::-1])
    results = [
        ko.segment_mean(x, ids),
        ko.segment_mean(x, ids, out=np.empty_like(expected)),
        ko.unsorted_segment_mean(x[::-1].copy(), ids[::-1].copy()),
        ko.sparse_segment_mean(x, each, ids),
        s.mean(x[::-1].copy()),
        s.mean(x[::-1], skipna=True),
        s.mean(x[::-1], weights=np.full(len(x), 4, x.real.dtype)),
    ]
    for result in results:
        assert result.tobytes() == expected.tobytes()


def test_other_averages_do_not_overflow(isa):
    x = np.float32([3e38, 3e38, -3e38, -2e38])
    np.testing.assert_allclose(ko.segment_mean(x[:2], [0, 0]), [3e38], 1e-6)
    np.testing.assert_allclose(ko.unsorted_segment_sqrt_n(x, [0] * 4), [5e37], 1e-6)
    np.testing.assert_allclose(ko.sparse_segment_sqrt_n(x, range(4), [0] * 4), [5e37], 1e-6)
    assert ko.Segments([0, 0]).mean(np.float32([0.25, 0.75]), weights=x[:2]).tolist() == [0.5]
    special = np.array([np.inf, 1e308, np.nan, 1e308, 1.5e308, 1.5e308, 5e-324, 5e-324])
    for mean in (ko.segment_mean, ko.unsorted_segment_mean):
        assert_same(mean(special, np.arange(8) // 2), np.array([np.inf, np.nan, 1.5e308, 5e-324]))


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize(("dtype", "origin"), [("q", 2**60), ("q", -(2**63)), ("Q", 2**64 - 9)])
def test_large_integers_keep_their_differences(isa, width, dtype, origin):
    small = np.array([0, 5, 2, 7, 3])[:, np.newaxis].repeat(width, 1)
    large = np.array(origin, dtype) + small.astype(dtype)
    for s in (ko.Segments([0, 1, 0, -1, 1], 3), ko.Segments([0, 0, 0, 1, 1])):
        for method in (s.var, s.softmax):
            np.testing.assert_allclose(method(large), method(small.astype(float)), 1e-15)
        np.testing.assert_allclose(s.logsumexp(large)[:2], origin, 1e-15)
    ends = np.array([-(2**63), 2**63 - 1])
    assert ko.Segments([0, 0]).var(ends).tolist() == [2.0**126]
    assert ko.Segments([0, 0]).softmax(ends).tolist() == [0, 1]


@pytest.mark.parametrize("method", ["sum", "mean"])
def test_a_row_whose_weight_is_nan_is_skipped(isa, method):
    reduce, weights = getattr(ko.Segments([0, 1, 1]), method), np.array([np.nan, np.nan, 1])
    for x in (np.array([1.0, 2.0, 3.0]), np.array([1, 2, 3])):
        assert reduce(x, weights=weights, skipna=True, fill_value=-1).tolist() == [-1, 3]


def test_no_result_shares_memory_with_a_segments(cpu_isa):
    for s in (ko.Segments([0, 2, 2]), ko.Segments.from_offsets([0, 1, 1, 3])):
        calls = [lambda s=s, name=name: getattr(s, name)([1, 2, 3.0]) for name in METHODS]
        calls += [lambda s=s: s.sizes, lambda s=s: s.count([1, 2, 3], skipna=False)]
        expected = [call().copy() for call in calls]
        for call in calls:
            result = call()
            assert result.flags.owndata
            result[...] = 9
        for call, before in zip(calls, expected, strict=True):
            assert_same(call(), before)

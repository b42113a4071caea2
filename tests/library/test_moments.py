"""`Segments.moments`, and the dtypes that a count, a position and a time can be given."""

from fractions import Fraction

import numpy as np
import pytest

import kernelops as ko

from .support import assert_same

# Rows, columns and segments for tables, long rows in several panels, buckets, and a sort.
SHAPES = [(300, (), 5), (200, (3, 2), 7), (70, (530,), 4), (60_000, (), 120_000), (9, (2,), 900)]


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(("rows", "columns", "segments"), SHAPES)
def test_moments_give_the_count_the_mean_and_the_variance(
    cpu_isa, rng, rows, columns, segments, is_sorted
):
    ids = rng.integers(0 if is_sorted else -1, segments - 1, rows)
    s = ko.Segments(np.sort(ids) if is_sorted else ids, segments)
    data = rng.normal(1000, 1, (rows, *columns)).astype("f")
    data[rng.random(data.shape) < 0.05] = np.nan
    for skipna in (False, True):
        wide = {"skipna": skipna, "dtype": float, "fill_value": 0}
        count, total, squares, shift = moments = s.moments(data, skipna=skipna)
        assert_same(count, s.count(data, skipna=skipna).astype(float))
        assert not moments[:, count == 0].any()
        sizes = np.maximum(count, 1)
        np.testing.assert_allclose(shift + total / sizes, s.mean(data, **wide), 1e-14)
        np.testing.assert_allclose(squares / sizes, s.var(data, **wide), 1e-12)
        first = s.moments(data, order=1, skipna=skipna)
        np.testing.assert_allclose(first, [count, s.sum(data, **wide)], 1e-14)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "e", "f", "d", ">d", "F"])
def test_moments_of_any_number_along_any_axis(isa, dtype):
    data = np.array([[1, 0, 1, 1], [0, 0, 1, 0]], dtype)
    wide = complex if dtype == "F" else float
    for s in (ko.Segments([0, 0, 2, 2]), ko.Segments.from_offsets([0, 2, 2, 4])):
        first = np.array([[[2, 0, 2], [2, 0, 2]], [[1, 0, 2], [0, 0, 1]]], wide)
        assert_same(s.moments(data, order=1, axis=1), first)
        assert_same(s.moments(data.T, [1, 0, 3, 2], order=1), first.swapaxes(1, 2))
        count, total, squares, shift = s.moments(data, axis=-1)
        assert_same(np.stack([count, total + count * shift]), first)
        assert_same(squares, np.array([[0.5, 0, 0], [0, 0, 0.5]], wide))


@pytest.mark.parametrize(
    "data",
    [
        np.array([1, 2, 4]) + 1e15,
        np.array([1, 2, 4]) - 2**62,
        np.uint64(2**64 - 1) - np.uint64([1, 2, 4]),
    ],
)
def test_the_shift_keeps_the_digits_that_a_mean_would_lose(isa, data):
    count, total, squares, shift = map(Fraction, ko.Segments([0, 0, 0]).moments(data)[:, 0])
    assert abs(shift + total / count - sum(map(Fraction, data.tolist())) / 3) < 1e-12
    assert abs(squares - Fraction(14, 3)) < 1e-14


def test_moments_of_nothing_of_nulls_and_into_out(cpu_isa):
    pd = pytest.importorskip("pandas")
    assert_same(ko.Segments([], 2).moments([]), np.zeros((4, 2)))
    assert ko.Segments([-1]).moments([[1.0]]).shape == (4, 0, 1)
    column, out = pd.Series([1, None, 3], dtype="Int64"), np.empty((2, 2))
    assert ko.Segments([0, 1, 0]).moments(column, order=1, skipna=True, out=out) is out
    assert out.tolist() == [[2, 0], [4, 0]]


def test_bad_moments():
    s = ko.Segments([0])
    for order in (0, 3):
        with pytest.raises(ValueError, match=f"order must be .*, not {order}"):
            s.moments([1.0], order=order)
    with pytest.raises(TypeError, match="which has no moments"):
        s.moments(np.array([1], "M8[s]"))


@pytest.mark.parametrize("method", ["count", "argmax", "argmin"])
def test_counts_and_positions_take_any_integers_that_hold_them(isa, method):
    reduce = getattr(ko.Segments([0] + [1] * 200), method)
    data = np.arange(201.0) * (-1 if method == "argmin" else 1)
    for dtype in ("u1", "i2", "i8", "u8"):
        assert_same(reduce(data, dtype=dtype), np.array([method == "count", 200], dtype))
    with pytest.raises(OverflowError, match=rf"the {method} at \[1\] is 200, .* not fit int8"):
        reduce(data, dtype="i1")
    with pytest.raises(TypeError, match=r"dtype float64 cannot hold .* int64"):
        reduce(data, dtype="float64")


def test_an_unsigned_position_needs_a_fill_for_an_empty_segment(isa):
    s = ko.Segments([1])
    with pytest.raises(OverflowError, match=r"argmax at \[0\] is -1"):
        s.argmax([1.0], dtype="u4")
    assert_same(s.argmax([1.0], dtype="u4", fill_value=9), np.uint32([9, 0]))


def test_times_take_the_dtype_of_their_result():
    s, days = ko.Segments([0, 0]), np.array([1, 3], "M8[D]")
    assert_same(s.max(days, dtype=days.dtype), days[1:])
    assert_same(s.std(days, dtype="m8[D]"), np.array([1], "m8[D]"))
    assert_same(s.count(days, dtype="i1"), np.int8([2]))
    with pytest.raises(TypeError, match=r"dtype must be datetime64\[D\] .*, not M8\[s\]"):
        s.max(days, dtype="M8[s]")

"""The edge cases of segment reductions, value by value."""

import numpy as np
import pytest

import kernelops as ko

from .support import FLOATS, INTEGERS, assert_same, random

inf, nan = np.inf, np.nan


def rows(values, width=1, dtype="float32"):
    return np.repeat(np.array(values, dtype)[:, np.newaxis], width, axis=1)


def ids(*values):
    return np.array(values, np.int64)


each_width = pytest.mark.parametrize("width", [1, 3, 8, 40, 300])


def test_rows_of_the_result_and_further_axes(isa):
    data = np.ones((3, 2, 4), "f")
    for operation in (ko.segment_sum, ko.unsorted_segment_sum):
        assert operation(data, ids(0, 0, 4)).shape == (5, 2, 4)
        assert operation(data, ids(0, 0, 4), np.int8(9)).shape == (9, 2, 4)
        assert_same(operation(data[:0], []), data[:0])
        assert_same(operation(data[:0], [], 3), 0 * data)
    assert ko.sparse_segment_sum(data, ids(2), ids(6)).shape == (7, 2, 4)
    assert ko.unsorted_segment_sum(data, ids(-1, -5, -2)).shape == (0, 2, 4)


@each_width
@pytest.mark.parametrize("dtype", [*FLOATS, "float16", "int16"])
def test_empty_segments(isa, width, dtype):
    data, at = rows([5, 3], width, dtype), ids(1, 3)
    info = np.iinfo(dtype) if dtype == "int16" else np.finfo(dtype)

    def expect(result, fill):
        np.testing.assert_array_equal(result, rows([fill, 5, fill, 3, fill], width, dtype))

    for name, fill in {"sum": 0, "mean": 0, "max": 0, "min": 0, "prod": 1}.items():
        expect(getattr(ko, f"segment_{name}")(data, at, 5), fill)
    for name, fill in {"sum": 0, "mean": 0, "sqrt_n": 0, "prod": 1}.items():
        expect(getattr(ko, f"unsorted_segment_{name}")(data, at, 5), fill)
    for name in ("sum", "mean", "sqrt_n"):
        expect(getattr(ko, f"sparse_segment_{name}")(data, ids(0, 1), at, 5), 0)
    expect(ko.unsorted_segment_max(data, at, 5), info.min)
    expect(ko.unsorted_segment_min(data, at, 5), info.max)
    for name in ("segment_max", "segment_min", "unsorted_segment_max", "unsorted_segment_min"):
        for fill in [4, -9.0, np.float32(2)] + ([] if dtype == "int16" else [nan, -inf]):
            expect(getattr(ko, name)(data, at, 5, fill_value=fill), fill)


@pytest.mark.parametrize(
    ("dtype", "fill", "error"),
    [
        ("f", "0", TypeError),
        ("f", 1j, TypeError),
        ("f", [1.0], TypeError),
        ("f", 1e300, ValueError),
        ("d", 10**400, ValueError),
        ("int8", 128, ValueError),
        ("int8", 0.5, ValueError),
        ("int8", nan, ValueError),
        ("uint8", -1, ValueError),
    ],
)
def test_a_bad_fill_value(isa, dtype, fill, error):
    for operation in (ko.segment_max, ko.unsorted_segment_min):
        with pytest.raises(error, match=r"^fill_value"):
            operation(np.ones(1, dtype), ids(1), fill_value=fill)


@each_width
@pytest.mark.parametrize("repeats", [1, 100])
def test_the_start_value_never_leaks(isa, width, repeats):
    data, at = rows([-inf, 0, -inf] * repeats, width), ids(*[0, 1, 0] * repeats)
    assert_same(ko.unsorted_segment_max(data, at), rows([-inf, 0], width))
    assert_same(ko.unsorted_segment_min(-data, at), rows([inf, 0], width))
    order = np.argsort(at)
    assert_same(ko.segment_max(data[order], at[order]), rows([-inf, 0], width))
    assert_same(ko.segment_min(-data[order], at[order]), rows([inf, 0], width))


@each_width
@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "prod"])
def test_nan_stays_in_its_own_segment_and_column(backend, width, name):
    for length in (3, 70, 100_000 // width):
        at = np.repeat([0, 1, 2], length)
        for place in (0, length // 2, length - 1):
            data = np.ones((3 * length, width), "f")
            data[length + place, -1] = nan
            for prefix in ("", "unsorted_"):
                result = getattr(ko, f"{prefix}segment_{name}")(data, at)
                assert np.argwhere(np.isnan(result)).tolist() == [[1, width - 1]]


@each_width
def test_a_negative_unsorted_id_drops_its_row(isa, width):
    data, at = rows([1, nan, 3], width), ids(0, -1, 1)
    for name in ("sum", "mean", "sqrt_n", "max", "min", "prod"):
        assert_same(getattr(ko, f"unsorted_segment_{name}")(data, at), rows([1, 3], width))
    assert_same(ko.unsorted_segment_sum([1.0, 2.0, 3.0], [0, -1, 1]), np.array([1.0, 3.0]))
    assert_same(ko.unsorted_segment_sum(data, ids(0, -(2**32), 1)), rows([1, 3], width))


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("count", [8, 30_000])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_bad_ids_give_their_place_and_leave_out_unchanged(backend, width, count, dtype):
    data, good = np.ones((count, width), "f"), np.arange(count, dtype=dtype)
    out = np.full_like(data, 7)
    huge = 2**32 + 1 if dtype == "int64" else 2**31 - 1
    for place in (0, 5, count // 2, count - 1):
        for value in (-1, -huge, count, huge):
            bad = good.copy()
            bad[place] = value
            calls = [
                ("segment_ids", ko.segment_sum, [bad]),
                ("segment_ids", ko.sparse_segment_mean, [good, bad]),
                ("indices", ko.sparse_segment_sum, [bad, good]),
                ("segment_ids", ko.sparse_segment_sum_grad, [good, bad]),
                ("segment_ids", ko.sparse_segment_mean_grad, [good, bad]),
                ("indices", ko.sparse_segment_mean_grad, [bad, good]),
            ] + [("segment_ids", ko.unsorted_segment_sum, [bad])] * (value > 0)
            for name, operation, args in calls:
                for target in (None, out):
                    with pytest.raises(IndexError, match=rf"^{name}\[{place}\] = {value} "):
                        operation(data, *args, count, out=target)
    assert (out == 7).all()


@pytest.mark.parametrize("width", [1, 40])
def test_a_decrease_is_found_wherever_it_stands(backend, width):
    data, out = np.ones((70_000 // width, width), "f"), np.full((2, width), 7, "f")
    for place in [*range(1, 40), 255, 256, 257, 512, 1024, len(data) // 2, len(data) - 1]:
        at = np.ones(len(data), np.int32)
        at[place:] = 0
        message = rf"must be sorted, but segment_ids\[{place}\] = 0 follows 1"
        with pytest.raises(ValueError, match=message + "; use unsorted_segment_sum"):
            ko.segment_sum(data, at)
        with pytest.raises(ValueError, match=message):
            ko.sparse_segment_sum(data, at, at, 2, out=out)
    assert (out == 7).all()
    with pytest.raises(ValueError, match="must be sorted"):
        ko.segment_sum([1, 2, 3], [1, 0, 1])


def test_ids_are_checked_even_where_the_result_is_empty(isa):
    with pytest.raises(IndexError, match=r"segment_ids\[0\] = 0"):
        ko.unsorted_segment_sum(np.ones(1), ids(0), 0)
    with pytest.raises(IndexError, match=r"indices\[0\] = 4"):
        ko.sparse_segment_sum(np.ones((2, 0)), ids(4), ids(0))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ids_of_any_integer_type(isa, dtype):
    data, at = rows([1, 2, 3]), np.array([0, 0, 2], dtype)
    assert_same(ko.segment_sum(data, at, 300)[:3], rows([3, 0, 3]))
    assert_same(ko.unsorted_segment_sum(data, at), rows([3, 0, 3]))
    assert_same(ko.sparse_segment_sum(data, at, at), rows([2, 0, 3]))
    assert_same(ko.sparse_segment_mean_grad(data, at, at, 3), rows([1, 0, 3]))
    with pytest.raises(IndexError, match=f"= {np.iinfo(dtype).max} is out of range"):
        ko.unsorted_segment_sum(data, np.full(3, np.iinfo(dtype).max, dtype), 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ko.segment_sum(x, np.zeros(2)), TypeError, "segment_ids must hold integers"),
        (lambda x: ko.segment_sum(x, [False, True]), TypeError, "segment_ids must hold integers"),
        (lambda x: ko.sparse_segment_sum(x, [0.0], [0]), TypeError, "indices must hold integers"),
        (lambda x: ko.segment_sum(x, np.ma.array([0, 1])), TypeError, "segment_ids is a [Mm]asked"),
        (lambda x: ko.segment_sum(x, ids(0)), ValueError, "1 ids, but data has 2 rows"),
        (lambda x: ko.segment_sum(x, np.zeros((2, 2), int)), ValueError, "one axis"),
        (lambda x: ko.segment_sum(np.array(1.0), ids(0)), ValueError, "data .* scalar"),
        (lambda x: ko.segment_sum(x, ids(0, 0), -1), ValueError, "num_segments must be at least"),
        (lambda x: ko.segment_sum(x, ids(0, 0), 2.0), TypeError, "num_segments must be an int"),
        (lambda x: ko.segment_sum(x, ids(0, 0), True), TypeError, "num_segments must be an int"),
        (lambda x: ko.segment_max(x * 1j, ids(0, 0)), TypeError, "data must be real"),
        (lambda x: ko.unsorted_segment_min(x * 1j, ids(0, 0)), TypeError, "data must be real"),
        (lambda x: ko.unsorted_segment_sum(x, np.zeros((2, 3), int)), ValueError, "prefix"),
        (lambda x: ko.sparse_segment_sum(x, ids(0), ids(0, 0)), ValueError, "same length"),
        (lambda x: ko.sparse_segment_sum_grad(x, ids(0), ids(0, 0), 2), ValueError, "same length"),
        (lambda x: ko.sparse_segment_sum_grad(x, ids(0), ids(0), None), TypeError, "output_dim0"),
        (lambda x: ko.sparse_segment_sum_grad(x, ids(0), ids(2), 1), IndexError, "rows of grad"),
    ],
)
def test_bad_arguments(isa, call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 2)))


def test_unsorted_ids_of_several_axes(isa, rng):
    data, at = random(rng, (4, 5, 3)), rng.integers(-1, 6, (4, 5))
    flat = ko.unsorted_segment_mean(data.reshape(20, 3), at.ravel())
    assert_same(ko.unsorted_segment_mean(data, at), flat)
    assert_same(ko.unsorted_segment_mean(data.copy("F"), at.copy("F")), flat)
    assert_same(ko.unsorted_segment_sum(data, 1), np.stack([0 * data, data]))
    assert_same(ko.unsorted_segment_sum(np.ones((2, 2), int), [[0, 1], [1, 1]]), np.array([1, 3]))
    with pytest.raises(IndexError, match=r"segment_ids\[1, 0\] = 9"):
        ko.unsorted_segment_sum(np.ones((2, 2)), [[0, 1], [9, 8]], 2)


def test_integers_never_pass_through_floats(isa):
    assert_same(ko.segment_mean(np.array([100, 100], "int8"), [0, 0]), np.array([100.0]))
    assert_same(ko.segment_sum(np.array([100, 100], "int8"), [0, 0]), np.array([200]))
    assert_same(ko.segment_sum([2**62, 1], [0, 0]), np.array([2**62 + 1]))
    assert_same(ko.segment_mean([2**63 - 1] * 4, [0] * 4), np.array([2.0**63]))
    assert_same(ko.segment_mean(np.full(4, 2**64 - 1, "uint64"), [0] * 4), np.array([2.0**64]))
    assert_same(ko.unsorted_segment_mean([2**62 + 1, -(2**62)], [0, 0]), np.array([0.5]))
    assert_same(ko.segment_mean([-1, -2], [0, 0]), np.array([-1.5]))
    assert_same(ko.segment_max([1], [1], fill_value=2**62 + 1), np.array([2**62 + 1, 1]))


def test_booleans_are_counted(isa):
    assert_same(ko.segment_sum([True, True, False], [0, 0, 1]), np.array([2, 0]))
    assert_same(ko.segment_mean([True, False], [0, 0]), np.array([0.5]))
    assert_same(ko.unsorted_segment_min([True, False], [2, 2]), np.array([True, True, False]))


def one_segment_sums(data):
    zeros, each = np.zeros(len(data), np.int32), np.arange(len(data), dtype=np.int32)
    yield ko.segment_sum(data, zeros)
    yield ko.unsorted_segment_sum(data, zeros)
    yield ko.sparse_segment_sum(data, each, zeros)
    yield ko.sparse_segment_sum_grad(data, zeros, each, 1)


def test_twenty_million_ones(isa):
    for total in one_segment_sums(np.ones(20_000_000, "f")):
        assert total.tolist() == [20_000_000]


@pytest.mark.parametrize("width", [1, 3, 20, 200])
def test_a_million_tenths(isa, width):
    count = 1_000_000 if width < 100 else 50_000
    for total in one_segment_sums(np.full((count, width), 0.1, "f")):
        np.testing.assert_allclose(total, count / 10, rtol=1e-6)


def test_float16_is_accumulated_wider(isa):
    data, zeros = np.full(10_000, 0.5, "float16"), np.zeros(10_000, int)
    assert_same(ko.segment_mean(data, zeros), data[:1])
    assert_same(ko.unsorted_segment_mean(data * 1000, zeros), data[:1] * 1000)


def test_sparse_gradients(isa):
    grad = rows([2, 6, nan])
    unsorted = ko.sparse_segment_mean_grad(grad, ids(0, 0, 2), ids(1, 0, 1), 4)
    assert_same(unsorted, rows([5, 0, 3, 0]))
    assert_same(ko.sparse_segment_sum_grad(grad, [], [], 2), rows([0, 0]))
    assert_same(ko.sparse_segment_sqrt_n_grad(grad[:0], ids(), ids(), 2), rows([0, 0]))


@pytest.mark.parametrize(
    ("call", "drops"),
    [
        (lambda ids: ko.unsorted_segment_sum(np.ones(2), ids, 1), True),
        (lambda ids: ko.Segments(ids).sum(np.ones(2)), True),
        (lambda ids: ko.segment_sum(np.ones(2), ids), False),
        (lambda ids: ko.sparse_segment_sum(np.ones(2), ids, [0, 0]), False),
        (lambda ids: ko.sparse_segment_sum(np.ones(2), [0, 0], ids), False),
        (lambda ids: ko.Segments([0, 0]).sum(np.ones(2), indices=ids), False),
    ],
)
def test_a_missing_id_gets_only_advice_that_works(call, drops):
    with pytest.raises(TypeError, match=r"\[1\] is a missing value") as caught:
        call([0, np.nan])
    assert ("the id -1" in str(caught.value)) == drops
    if drops:
        assert call([0, -1]).tolist() == [1]
    else:
        with pytest.raises((IndexError, ValueError)):
            call([0, -1])


def test_a_missing_id_is_named_by_all_its_axes():
    with pytest.raises(TypeError, match=r"segment_ids\[1, 0\] is a missing value"):
        ko.unsorted_segment_sum(np.ones((2, 2)), [[0, 0], [np.nan, 0]])

"""Every method of `Segments` against the reference, on every back end."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .reference import METHODS, reference
from .support import LAYOUTS, assert_same, seeds

DTYPES = [
    "f",
    "f",
    "f",
    "d",
    "d",
    "e",
    "bfloat16",
    "?",
    "int8",
    "uint16",
    "int32",
    "int64",
    "uint64",
    "F",
]
ROW_SHAPES = [
    (),
    (),
    (1,),
    (2,),
    (3,),
    (5,),
    (8,),
    (17,),
    (2, 8),
    (3, 5),
    (4, 16),
    (300,),
    (2, 1, 4),
]


def make_ids(rng, size, count, order):
    ids = (rng.random(size) ** 3 * count).astype("int64")
    if order in ("sorted", "offsets"):
        return np.sort(ids)
    return np.where(rng.random(size) < 0.1 * (order == "drops"), -7, ids)


def make_data(rng, shape, dtype, method):
    """Few values, so there are ties, and products neither vanish nor overflow."""
    values = rng.choice([-1, 1] if method == "prod" else np.arange(-8, 9), shape)
    if np.dtype(dtype).kind in "biu":
        return (np.abs(values) % 3 if np.dtype(dtype).kind in "bu" else values).astype(dtype)
    values = values * (1.0 if method == "prod" else 0.25)
    values[rng.random(shape) < rng.choice([0, 0.002, 0.3])] = np.nan
    if method in ("max", "min", "argmax", "argmin", "median"):
        values[rng.random(shape) < rng.choice([0, 0.5])] = rng.choice([-np.inf, np.inf])
    is_complex = dtype == "F" and method != "prod"
    return (values + 0.5j * values[::-1] if is_complex else values).astype(dtype)


def assert_matches(result, expected, scale):
    if result.dtype.kind in "biu":
        np.testing.assert_array_equal(result.astype("g"), expected)
        return
    info = ml_dtypes.finfo(result.dtype)
    wide = result.astype("D" if result.dtype.kind == "c" else "d")
    eps = float(info.eps)
    tolerance = eps + 16 * min(eps, 2.0**-23) * max(scale, 4)
    np.testing.assert_allclose(wide, expected.astype(wide.dtype), tolerance, tolerance)


def check(rng, method, size, count, row, dtype, order, layout="c", axis=0):
    ids = make_ids(rng, size, count, order)
    if order == "offsets":
        s = ko.Segments.from_offsets(np.searchsorted(ids, np.arange(count + 1)))
    else:
        s = ko.Segments(ids.astype(rng.choice(["int32", "int64"])), count)
    options = {"skipna": bool(rng.random() < 0.5)}
    if rng.random() < 0.3:
        options["indices"] = rng.integers(0, 11, size)
    data = make_data(rng, (11 if "indices" in options else size, *row), dtype, method)
    if method in ("sum", "mean") and rng.random() < 0.5:
        shape = (size, *(x if rng.random() < 0.9 else 1 for x in row[: rng.integers(3)]))
        kind = "d" if data.dtype.kind in "biu" else rng.choice([data.real.dtype, "f"])
        options["weights"] = rng.choice([0.5, 1, 2], shape).astype(kind)
    if method in ("var", "std"):
        options["ddof"] = int(rng.integers(3))
    if method != "softmax" and rng.random() < 0.3:
        options["fill_value"] = 1
    expected = reference(method, ids, count, data, **options)
    if axis := axis % data.ndim:
        data, expected = (np.moveaxis(x, 0, axis) for x in (data, expected))
        if (weights := options.get("weights")) is not None and weights.ndim > 1:
            padded = weights.reshape(*weights.shape, *[1] * (data.ndim - weights.ndim))
            options["weights"] = np.moveaxis(padded, 0, axis)
    if data.size and not (dtype == "bfloat16" and layout == "byte_swapped"):
        data = LAYOUTS[layout](np.ascontiguousarray(data))
    if (
        method in ("max", "min", "first", "last")
        and data.dtype.kind in "biu"
        and np.isnan(expected).any()
    ):
        with pytest.raises(ValueError, match="fill_value="):
            getattr(s, method)(data, axis=axis, **options)
        options["fill_value"], expected = 1, np.nan_to_num(expected, nan=1)
    result = getattr(s, method)(data, axis=axis, **options)
    assert result.flags.c_contiguous
    assert_matches(result, expected, scale=size**0.5)
    return lambda: getattr(s, method)(data, axis=axis, **options), result


@pytest.mark.parametrize("method", METHODS)
@given(
    seeds,
    st.sampled_from([0, 1, 7, 60, 300, 1500]),
    st.sampled_from([1, 4, 40]),
    st.sampled_from(ROW_SHAPES),
    st.sampled_from(DTYPES),
    st.sampled_from(["any", "drops", "sorted", "offsets"]),
    st.sampled_from(["c"] * 6 + list(LAYOUTS)),
    st.sampled_from([0, 0, 0, 1, -1]),
)
def test_any_small_call(isa, method, rng, size, count, row, dtype, order, layout, axis):
    if dtype == "F" and method not in ("sum", "mean", "prod", "count", "var", "std", "last"):
        dtype = "d"
    check(
        rng,
        method,
        min(size, 60) if row == (300,) else size,
        count,
        row,
        dtype,
        order,
        layout,
        axis,
    )


@pytest.mark.parametrize("method", ["sum", "mean"])
@pytest.mark.parametrize("skipna", [False, True])
def test_many_weights_that_skip_axes(cpu_isa, rng, method, skipna):
    ids, data = make_ids(rng, 5000, 40, "drops"), make_data(rng, (5000, 2, 3, 4), "f", method)
    options = {"weights": rng.choice([0.5, 2], (5000, 1, 1, 4)).astype("f"), "skipna": skipna}
    result = getattr(ko.Segments(ids, 40), method)(data, **options)
    assert_matches(result, reference(method, ids, 40, data, **options), scale=70)


# Tables, tables in rounds, buckets, a sort, many tasks of runs, and the tuned kernels.
LARGE = [
    (100_000, 30, (), "drops"),
    (3000, 300, (1500,), "drops"),
    (30_000, 200, (4, 8), "drops"),
    (60_000, 50, (), "sorted"),
    (20_000, 3000, (3,), "offsets"),
    (9000, 700, (4, 16), "offsets"),
    (1500, 3, (2, 1100), "sorted"),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "count", "row", "order"), LARGE)
def test_large_calls_and_their_thread_count(native_isa, rng, method, size, count, row, order):
    rng = np.random.default_rng([size, METHODS.index(method), 4])
    dtype = rng.choice(["f", "f", "d", "e", "bfloat16", "int32", "int64"])
    again, result = check(
        rng, method, size // 4 if np.prod(row) > 1000 else size, count, row, dtype, order
    )
    for threads in (1, 5):
        with ko.num_threads(threads):
            assert again().tobytes() == result.tobytes()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("size", "count", "width"),
    [(70_000, 500_000, 1), (40_000, 250_000, 3), (20_000, 10**6, 1), (30_000, 40_000, 40)],
)
def test_very_many_segments_give_what_few_do(native_isa, rng, method, size, count, width):
    """The same rows, with their ids spread out, take buckets or a sort instead of a table."""
    ids = make_ids(rng, size, 900, "drops")
    spread = np.sort(rng.choice(count, 900, replace=False))
    few, many = ko.Segments(ids, 900), ko.Segments(np.where(ids < 0, -1, spread[ids]), count)
    data = make_data(rng, (size, width), "f", method)
    variants = [{}, {"skipna": True}, {"indices": rng.integers(0, size, size)}]
    variants += [{"weights": rng.choice([0.5, 2], size).astype("f")}] * (method == "sum")
    for options in variants:
        result, expected = (getattr(s, method)(data, **options) for s in (many, few))
        np.testing.assert_allclose(
            result if method == "softmax" else result[spread], expected, 1e-5, 1e-6
        )
        if method != "softmax":
            empty = getattr(ko.Segments([0], 2), method)(data[:1], skipna="skipna" in options)[1]
            rest = np.delete(result[:5000], spread[spread < 5000], 0)
            assert_same(rest, np.broadcast_to(empty, rest.shape))


@pytest.mark.parametrize("method", ["sum", "mean", "prod", "var"])
@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize(
    ("size", "count"), [(279, 3), (280, 3), (70_001, 40), (70_001, 5000), (200_000, 90_000)]
)
def test_a_contiguous_vector_gives_what_a_strided_one_does(
    cpu_isa, rng, method, dtype, size, count
):
    """A strided vector is staged. A contiguous one is not, until a batch drops a row."""
    strided = (1 + rng.standard_normal((size, 2)) / 100).astype(dtype)[:, 0]
    for dropped in ([], [0], [size // 3], [size - 1]):
        ids = make_ids(rng, size, count, "any")
        ids[dropped] = -1
        reduce = getattr(ko.Segments(ids, count), method)
        # The order is the same, but a compiler may fuse a variance's products in one loop only.
        tolerance = 64 * np.finfo(dtype).eps * (method == "var")
        np.testing.assert_allclose(reduce(strided.copy()), reduce(strided), tolerance)


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("id_type", ["int32", "int64"])
def test_a_vector_drops_negative_ids_of_any_size(cpu_isa, rng, dtype, id_type):
    data = rng.integers(1, 9, 3000).astype(dtype)
    lowest = np.iinfo(id_type).min
    for value in (-1, lowest, lowest + 5):
        ids = rng.integers(0, 30, 3000, id_type)
        ids[700] = value
        expected = np.bincount(ids[ids >= 0], data[ids >= 0])
        assert_same(ko.unsorted_segment_sum(data, ids, 30), expected.astype(dtype))


@given(
    seeds,
    st.sampled_from(ROW_SHAPES),
    st.sampled_from(DTYPES),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([0, 9, 900]),
)
def test_expand(isa, rng, row, dtype, layout, size):
    ids, rows = make_ids(rng, size, 20, "drops"), make_data(rng, (20, *row), dtype, "sum")
    expected = rows[ids]
    expected[ids < 0] = 1
    laid_out = rows if dtype == "bfloat16" else LAYOUTS[layout](rows)
    result = ko.Segments(ids, 20).expand(laid_out, fill_value=1)
    assert (result.dtype, result.shape, result.tobytes()) == (
        rows.dtype,
        expected.shape,
        expected.tobytes(),
    )
    transposed = ko.Segments(ids, 20).expand(rows.T, axis=-1, fill_value=1)
    assert transposed.T.tobytes() == expected.tobytes()

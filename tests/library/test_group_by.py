"""Quantiles, first and last values, times, and any axis of a `Segments`."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .support import assert_same, seeds

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
NAN, INF = np.nan, np.inf
sizes_and_counts = st.sampled_from([(1, 1), (9, 4), (200, 3), (900, 60)])


def groups_of(values, ids, count):
    return values.groupby(pd.Categorical.from_codes(ids, range(count)), observed=False)


@given(seeds, sizes_and_counts, st.sampled_from([0, 0.3]), st.sampled_from([0, 1, 9]))
def test_agreement_with_pandas(isa, rng, shape, missing, digits):
    size, count = shape
    ids, x = rng.integers(-1, count, size), rng.normal(3, 1, (size, 2)).round(digits)
    x[rng.random(x.shape) < missing] = NAN
    s, groups = ko.Segments(ids, count), groups_of(pd.DataFrame(x), ids, count)
    for name, skipna in itertools.product(["std", "median", "first", "last"], [False, True]):
        options = {"skipna": skipna, **({"ddof": 1} if name == "std" else {})}
        expected = getattr(groups, name)(**options)
        np.testing.assert_allclose(getattr(s, name)(x, **options), expected, 1e-12, 1e-14)
    quantiles = [*rng.random(3), 1, 0]
    expected = [groups.quantile(q) for q in quantiles]
    np.testing.assert_allclose(s.quantile(x, quantiles, skipna=True), expected, 1e-12)


@pytest.mark.parametrize(
    ("values", "q", "expected"),
    [
        ([-INF, 5.0], 0.5, -INF),
        ([INF, INF, 1.0], 0.75, INF),
        ([1.0, 2.0, INF], 0.5, 2),
        ([-INF, INF], 0.5, NAN),
        ([-1.5e308, 1.5e308], 0.5, 0),
        ([1.0, NAN, 2.0], 0, NAN),
        (np.int8([-128, 127]), 0.5, -0.5),
        (np.int64([-(2**63), 2**63 - 1]), 0.75, 2.0**62),
        (np.uint64([2**64 - 1, 1]), 0.5, 2.0**63),
        ([True, False], 0.25, 0.25),
    ],
)
def test_quantiles_at_the_ends_of_the_range(isa, values, q, expected):
    s = ko.Segments([0] * len(values))
    assert_same(s.quantile(np.asarray(values), q), np.float64([expected]))


@pytest.mark.parametrize("pattern", ["sorted", "reversed", "equal", "two", "pipe", "saw", "any"])
def test_many_quantiles_of_a_long_segment(native_isa, rng, pattern):
    x = np.arange(50_000.0)
    x = {
        "sorted": x,
        "reversed": x[::-1],
        "equal": x * 0,
        "two": x % 2,
        "pipe": abs(x - 25_000),
        "saw": x % 5555,
        "any": rng.permutation(x),
    }[pattern]
    q = rng.random(200)
    found = ko.Segments(np.zeros(len(x), int)).quantile(x, q)
    np.testing.assert_allclose(found[:, 0], np.quantile(x, q), 1e-12)


def test_several_quantiles_have_the_first_axis(isa, rng):
    x, s = rng.random((3, 6, 2)), ko.Segments([0, 0, 0, 2, 2, 2])
    out = np.empty((4, 3, 3, 2))
    assert s.quantile(x, [0.1, 0.5, 0.5, 0], axis=1, out=out, fill_value=7) is out
    np.testing.assert_allclose(out[:, :, 2], np.quantile(x[:, 3:], [0.1, 0.5, 0.5, 0], axis=1))
    assert (out[:, :, 1] == 7).all()
    assert s.quantile(x, [], axis=1).shape == (0, 3, 3, 2)


@pytest.mark.parametrize("q", [50, -0.1, NAN, [[0.5]], [0.5, 2], "half", None])
def test_a_bad_quantile(q):
    with pytest.raises((TypeError, ValueError), match=r"^q must"):
        ko.Segments([0]).quantile([1.0], q)


def test_more_quantiles_than_memory_holds():
    with pytest.raises(MemoryError, match=r"^q has 10000000000000000 quantiles"):
        ko.Segments([0]).quantile([1.0], np.broadcast_to(0.5, 10**16))


def test_first_and_last_keep_every_bit(isa):
    s, x = ko.Segments([0, 0, 2]), np.uint64([2**64 - 1, 2**63 + 1, 5])
    assert_same(s.first(x, fill_value=9), np.uint64([2**64 - 1, 9, 5]))
    assert_same(s.last(x, fill_value=9), np.uint64([2**63 + 1, 9, 5]))
    with pytest.raises(ValueError, match=r"segment 1 .* fill_value="):
        s.last(x)


@given(seeds, sizes_and_counts, st.sampled_from(["M8[ns]", "M8[s]", "m8[us]"]), st.booleans())
def test_times_agree_with_pandas(cpu_isa, rng, shape, dtype, skipna):
    size, count = shape
    ids, x = rng.integers(-1, count, size), rng.integers(-(10**9), 10**9, size).view(dtype)
    x[rng.random(size) < 0.1] = "NaT"
    s, groups = ko.Segments(ids, count), groups_of(pd.Series(x), ids, count)
    has_nat = groups_of(pd.Series(x).isna(), ids, count).any().to_numpy()
    names = ["min", "max", "first", "last", "mean", "median", "std", *["sum"] * (dtype[0] == "m")]
    for name in names:
        found = getattr(s, name)(x, skipna=skipna, **({"ddof": 1} if name == "std" else {}))
        is_end = name in ("first", "last")
        expected = getattr(groups, name)(**({"skipna": skipna} if is_end else {})).to_numpy().copy()
        expected[has_nat & (not skipna and not is_end)] = "NaT"
        assert found.dtype == expected.dtype
        assert_same(np.isnat(found), np.isnat(expected))
        # pandas rounds toward zero.
        assert abs(found.view("i8") - expected.view("i8")).max() <= (name in names[4:7])
    np.testing.assert_array_equal(s.count(x), groups.count())


def test_times_keep_their_nanoseconds(cpu_isa):
    start, s = np.datetime64("2026-01-01", "ns"), ko.Segments([0, 0, 0], 2)
    x = start + np.array([1, "NaT", 5], "m8[ns]")
    for name in ("mean", "median"):
        assert_same(getattr(s, name)(x, skipna=True), start + np.array([3, "NaT"], "m8[ns]"))
    assert_same(s.std(x, skipna=True), np.array([2, "NaT"], "m8[ns]"))
    assert_same(s.mean(x, weights=[3, 9, 1], skipna=True)[:1], start + np.array([2], "m8[ns]"))
    assert_same(s.quantile(x[None], [0, 1], axis=1, skipna=True)[:, 0, 0], x[::2])
    assert [s.argmax(x)[0], s.argmin(x)[0], s.argmax(x, skipna=True)[0]] == [1, 1, 2]
    assert s.max(x, fill_value="2000-01-01")[1] == np.datetime64("2000")
    assert_same(ko.Segments([0, -1]).expand(x[:1]), x[:2])
    latest = start + np.array([4, 4], "m8[ns]")
    s.max(x, skipna=True, out=latest, accumulate=True)
    assert_same(latest, start + np.array([5, 4], "m8[ns]"))
    centuries = np.array(["1700", "2200", "2200"], "M8[ns]")
    assert abs(s.mean(centuries)[0] - np.datetime64("2033-05-02")) < np.timedelta64(2, "D")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s, x: s.sum(x), TypeError, r"data holds datetime64\[D\], which has no sum"),
        (lambda s, x: s.var(x - x), TypeError, "has no var"),
        (lambda s, x: s.max(x, fill_value=3), TypeError, "fill_value must be a date"),
        (lambda s, x: s.max(x - x, fill_value=3), TypeError, "must be a time span"),
        (lambda s, x: s.max(x, fill_value="2026-01-01T12"), ValueError, "does not fit"),
        (lambda s, x: s.max(x, dtype="M8[s]"), TypeError, "dtype must be datetime64"),
        (lambda s, x: s.max(x, out=np.empty(1, "M8[s]")), TypeError, "out must"),
    ],
)
def test_what_times_refuse(call, error, words):
    with pytest.raises(error, match=words):
        call(ko.Segments([0]), np.array(["2026-01-01"], "M8[D]"))


COLUMNS = {
    "pandas": lambda x: x.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get),
    "pandas on Arrow": lambda x: x.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda x: x,
}


@pytest.mark.parametrize("library", COLUMNS)
def test_columns_of_times_and_booleans_with_nulls(library):
    s = ko.Segments([0, 0, 0, 1, 2])
    for kind in (pa.timestamp("us"), pa.timestamp("us", "Asia/Tokyo"), pa.duration("us")):
        column = COLUMNS[library](pa.array([None, 7, 3, None, 5], kind))
        dtype = "m8[us]" if kind == pa.duration("us") else "M8[us]"
        assert_same(s.first(column, skipna=True), np.array([7, "NaT", 5], dtype))
        assert_same(s.min(column), np.array(["NaT", "NaT", 5], dtype))
    flags = COLUMNS[library](pa.array([None, True, False, None, True]))
    assert_same(s.sum(flags, skipna=True), np.int64([1, 0, 1]))
    assert_same(s.last(flags, skipna=True, fill_value=False), np.array([False, False, True]))
    assert_same(s.median(flags, skipna=True), np.array([0.5, NAN, 1]))
    assert_same(s.max(flags), np.array([NAN, NAN, 1]))


@pytest.mark.parametrize("method", ["sum", "std", "argmin", "median", "softmax"])
@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 130, 140)])
def test_every_axis_in_every_order_of_memory(cpu_isa, rng, method, shape):
    x = rng.random(shape)
    for order, axis in itertools.product(itertools.permutations(range(3)), range(3)):
        view = x.transpose(order)
        reduce = getattr(ko.Segments(np.arange(view.shape[axis]) % 2), method)
        found, expected = reduce(view, axis=axis), reduce(np.moveaxis(view, axis, 0).copy())
        assert found.flags.c_contiguous
        np.testing.assert_allclose(found, np.moveaxis(expected, 0, axis), 1e-12, 1e-15)


@pytest.mark.parametrize("dtype", ["f", "e", "int32"])
def test_an_update_along_an_axis_touches_only_its_columns(cpu_isa, dtype):
    table, x = np.ones((4, 10**6), dtype), np.arange(12).reshape(4, 3).astype(dtype)
    s, expected = ko.Segments([7, 999_999, 7], 10**6), table.copy()
    np.add.at(expected, (slice(None), [7, 999_999, 7]), x)
    tracemalloc.start()
    s.sum(x, axis=1, out=table, accumulate=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
    assert_same(table, expected)


@pytest.mark.parametrize("method", ["max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("dtype", ["f", "d", "int8", "uint64", "?"])
def test_giant_segments_give_what_a_strided_copy_does(cpu_isa, rng, method, dtype):
    s = ko.Segments.from_offsets([0, 70_000, 70_000, 150_000])
    strided = rng.integers(0, 100, (150_000, 2)).astype(dtype)[:, 0]
    for has_nan, skipna in itertools.product([False, dtype in "fd"], [False, True]):
        strided[[99_999] * has_nan] = NAN if has_nan else 0
        found, expected = (
            getattr(s, method)(x, skipna=skipna, fill_value=1) for x in (strided.copy(), strided)
        )
        assert_same(found, expected)


def test_times_neither_wrap_nor_change_their_unit(cpu_isa):
    s, long = ko.Segments([0, 0]), np.array([2**62, 2**62], "m8[ns]")
    with pytest.raises(OverflowError, match="unit of data"):
        s.sum(long)
    with pytest.raises(OverflowError, match="unit of data"):
        s.sum(long // 2, out=long[:1].copy(), accumulate=True)
    assert_same(s.std(np.array(["2020-01", "2020-07"], "M8[M]")), np.array([3], "m8[M]"))
    assert np.isnat(s.mean(long, weights=[NAN, NAN], skipna=True)).all()
    ends = np.array([-(2**60) - 1, 2**60 + 3])
    assert s.median(ends)[0] == s.median(ends.view("m8[ns]")).view("i8")[0] == 1


def test_columns_whose_numbers_would_mean_something_else():
    s, day = ko.Segments([0, 0]), pd.Timestamp("2020-01-01").date()
    dates = pd.Series([day, None], dtype="date32[pyarrow]")
    assert_same(s.max(dates, skipna=True), np.array([day], "M8[D]"))
    gaps = pd.array([2**60 + 1, None], "Int64")
    for frame in (
        pd.DataFrame({"a": pd.to_timedelta(["1s", "1s"]), "b": gaps}),
        pl.DataFrame({"a": [day, day], "b": [1.0, 2.0]}),
    ):
        with pytest.raises(TypeError, match="times beside"):
            s.max(frame, skipna=True)
    with pytest.raises(ValueError, match="would round"):
        s.max(pd.DataFrame({"a": [1.0, 2.0], "b": gaps}), skipna=True)
    assert s.count(gaps, skipna=False)[0] == 2
    with pytest.raises(TypeError, match="categories"):
        ko.Segments(pa.array([5, 7, 7]).dictionary_encode())
    with pytest.raises(TypeError, match=r"filled\(np.array\('NaT'"):
        s.max(np.ma.array(np.array([day, day], "M8[D]"), mask=[0, 1]))

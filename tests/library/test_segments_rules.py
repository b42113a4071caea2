"""The edges of `Segments`, and of the update of a table in place."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import kernelops as ko

from .reference import METHODS
from .support import WRITABLE_LAYOUTS, assert_same, random

NAN, INF = np.nan, np.inf


def test_sizes_and_the_number_of_segments(isa):
    assert_same(ko.Segments([2, -1, 2, 0]).sizes, np.array([1, 0, 2]))
    assert_same(ko.Segments(np.uint8([1]), np.int64(3)).sizes, np.array([0, 1, 0]))
    assert_same(ko.Segments.from_offsets(np.uint64([0, 0, 3, 3])).sizes, np.array([0, 3, 0]))
    for s in (ko.Segments([]), ko.Segments([-(2**63)]), ko.Segments.from_offsets([0])):
        assert (s.num_segments, s.sizes.shape) == (0, (0,))
    assert_same(ko.Segments([-1]).softmax([1.0]), np.zeros(1))
    assert ko.Segments([-1]).var(np.ones((1, 3))).shape == (0, 3)
    assert ko.Segments([0, 1]).max(np.ones((2, 0))).shape == (2, 0)


def test_it_owns_its_ids_and_can_be_pickled_and_shared(cpu_isa, rng):
    ids, data = rng.integers(-1, 30_000, 40_000, "int32"), random(rng, (40_000, 40))
    s, expected = (
        ko.Segments(ids, 30_001),
        ko.unsorted_segment_max(data, ids, 30_001, fill_value=NAN),
    )
    ids[:] = 2**30
    with ThreadPoolExecutor(4) as pool:  # All find it not yet sorted.
        results = list(pool.map(s.max, [data] * 4))
    for result in (*results, pickle.loads(pickle.dumps(s)).max(data), copy.copy(s).max(data)):
        assert_same(result, expected)
    assert repr(s) == "<Segments: 40000 rows in 30001 segments>"


def test_labels_get_the_way_to_number_them():
    pd = pytest.importorskip("pandas")
    of_pandas = [pd.Series(["a"]), pd.Categorical([5, 7]), pd.Series([5], dtype="category")]
    for labels in (["a", "b"], np.array(["a", None]), *of_pandas):
        for call in (ko.Segments, lambda ids: ko.unsorted_segment_sum(np.ones(len(ids)), ids)):
            with pytest.raises(TypeError, match="factorize"):
                call(labels)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ko.Segments([0, 3], 3), IndexError, r"ids\[1\] = 3 .* num_segments is 3"),
        (lambda: ko.Segments([0, 2**40], 3), IndexError, rf"ids\[1\] = {2**40}"),
        (lambda: ko.Segments(np.uint64([2**63])), IndexError, rf"ids\[0\] = {2**63}"),
        (lambda: ko.Segments([0], 2**70), ValueError, "num_segments must be at most"),
        (lambda: ko.Segments([2**50]).sum([1.0]), MemoryError, "cannot allocate"),
        (lambda: ko.Segments([0.5]), TypeError, "ids must hold integers"),
        (lambda: ko.Segments([[0]]), ValueError, "ids must have one axis"),
        (lambda: ko.Segments.from_offsets([]), ValueError, "offsets .* empty"),
        (lambda: ko.Segments.from_offsets([1, 2]), ValueError, r"start at 0, but offsets\[0\] = 1"),
        (lambda: ko.Segments.from_offsets([0, 2, 1]), ValueError, r"offsets\[2\] = 1 follows 2"),
        (lambda: ko.Segments.from_offsets(np.uint64([0, 2**63])), ValueError, "more rows than"),
    ],
)
def test_bad_ids(isa, call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("ids", [[0, 1, 1], [1, 0, -1]])
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"data": np.ones((4, 8))}, ValueError, "3 ids, but data has 4 rows"),
        ({"data": np.float64(1)}, ValueError, "data must have at least one axis"),
        ({"indices": np.array([0, 1])}, ValueError, "3 ids, but 2 indices"),
        ({"indices": np.array([0, 1, 3])}, IndexError, r"indices\[2\] = 3 is out of range"),
        ({"indices": np.array([0, 1, -1])}, IndexError, r"indices\[2\] = -1 is negative"),
        ({"weights": np.ones((3, 2))}, ValueError, r"weights must .* shape is \(3, 2\)"),
        ({"weights": np.ones(3, "F")}, TypeError, "weights must be real"),
        ({"axis": 2}, ValueError, "data: axis 2 is out of bounds"),
        ({"axis": 0.0}, TypeError, "axis must be an integer"),
        ({"skipna": "no"}, TypeError, "skipna must be True or False"),
        ({"dtype": "int32"}, TypeError, "dtype int32 cannot hold"),
        ({"dtype": "nonsense"}, TypeError, "dtype 'nonsense'"),
        ({"fill_value": "x"}, TypeError, "fill_value must be a real number"),
    ],
)
def test_bad_arguments_leave_out_unchanged(isa, ids, options, error, words):
    options, s, out = {"data": np.ones((3, 8))} | options, ko.Segments(ids), np.full((2, 8), 7.0)
    data = options.pop("data")
    if not isinstance(data, np.ndarray):
        data = np.asarray(data)
    for extra in (
        {},
        {"out": out},
        *[{"out": out, "accumulate": True}] * ("fill_value" not in options),
    ):
        with pytest.raises(error, match=words):
            s.sum(data, **options, **extra)
    assert (out == 7).all()


def test_result_dtypes(isa):
    s, ones = ko.Segments([0] * 200), np.ones(200, "int8")
    assert_same(s.sum(ones), np.array([200]))
    assert_same(s.sum(ones, dtype="int16"), np.int16([200]))
    assert_same(s.sum(ones.astype("uint8") * 2), np.uint64([400]))
    assert_same(s.sum(ones.astype(bool)), np.array([200]))
    assert_same(s.sum(ones * 100, weights=ones * 100), np.array([2_000_000]))
    assert_same(s.sum(ones, dtype="float32"), np.float32([200]))
    assert_same(s.sum(np.full(200, 1000, "e"), dtype="float32"), np.float32([200_000]))
    assert_same(s.sum(np.float32([2**24] + [1] * 199), dtype=float), np.array([2.0**24 + 199]))
    assert_same(s.mean(np.full(200, 2**63 - 1)), np.array([2.0**63]))
    assert_same(s.var(ones), np.zeros(1))
    assert_same(ko.Segments([1]).max([3], dtype="float32", fill_value=NAN), np.float32([NAN, 3]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_the_ends_of_the_range_are_values_like_any_other(isa, dtype):
    info, s = np.iinfo(dtype), ko.Segments([2, 0, 2, 3, 3])
    x = np.array([info.min, info.max, info.min, info.max - 1, info.max], dtype)
    assert s.max(x, fill_value=5).tolist() == [info.max, 5, info.min, info.max]
    assert s.min(x, fill_value=5).tolist() == [info.max, 5, info.min, info.max - 1]
    assert (s.argmax(x).tolist(), s.argmin(x).tolist()) == ([1, -1, 0, 4], [1, -1, 0, 3])


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_special_values(isa, width, dtype):
    s = ko.Segments([0, 0, 1, 1, 2, 2, 3, 3, 4, 4], 6)
    x = np.array([-INF, -INF, NAN, -INF, -0.0, 0.0, 1, INF, NAN, NAN], dtype)[:, None].repeat(
        width, 1
    )

    def results(method, **options):
        return getattr(s, method)(x, **options)[:, -1]

    np.testing.assert_equal(results("argmax"), [0, 2, 4, 7, 8, -1])
    np.testing.assert_equal(results("argmax", skipna=True), [0, 3, 4, 7, -1, -1])
    np.testing.assert_array_equal(results("max", skipna=True), [-INF, -INF, 0, INF, NAN, NAN])
    np.testing.assert_equal(results("var"), [NAN, NAN, 0, NAN, NAN, NAN])
    np.testing.assert_equal(results("count"), [2, 1, 2, 2, 0, 0])
    np.testing.assert_allclose(results("logsumexp"), [-INF, NAN, np.log(2), INF, NAN, -INF], 1e-6)
    np.testing.assert_equal(results("softmax")[[0, 2, 4, 7]], [NAN, NAN, 0.5, NAN])


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_stability_on_offset_values_and_outliers(isa, rng, width, is_sorted):
    ids = rng.integers(0, 2, 30_000)
    ids = np.sort(ids) if is_sorted else ids
    s, noise = ko.Segments(ids), rng.integers(-999, 999, (30_000, width)) / 64
    with_outliers = noise.copy()
    with_outliers[[ids.argmin(), ids.argmax()]] = 1e9
    for x, exact in [
        (noise + 1e12, noise),
        (with_outliers, with_outliers),
        (noise * 1e140, noise * 1e140),
    ]:
        expected = [exact[ids == i].astype("g").var(0) for i in range(2)]
        np.testing.assert_allclose(s.var(x), np.array(expected, "d"), 1e-12)
    assert not s.var(np.full(noise.shape, 0.1, "f") * 1e30).any()
    assert not s.var(np.full(noise.shape, 1e308)).any()
    for dtype, offset in [("f", 65536), ("d", -1e12)]:
        small, large = noise.astype(dtype), (noise + offset).astype(dtype)
        assert_same(s.softmax(large), s.softmax(small))
        np.testing.assert_allclose(
            s.logsumexp(large), s.logsumexp(small) + offset, 2 * np.finfo(dtype).eps
        )


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_the_exponential_over_its_whole_range(native_isa, dtype):
    info = np.finfo(dtype)
    x = np.linspace(1.1 * np.log(info.smallest_subnormal), 0, 50_001).astype(dtype)
    shares = ko.Segments([0, 0]).softmax(np.stack([x, np.zeros_like(x)]))[0]
    powers = np.exp(x.astype("g"))
    exact = powers / (1 + powers)
    assert (np.abs(shares - exact) <= 2.5 * info.eps * exact + info.smallest_subnormal).all()


@pytest.mark.parametrize("count", [1, 500_000])
def test_long_sums_stay_accurate(cpu_isa, count):
    s, x = ko.Segments(np.r_[np.zeros(10**6, int), -1], count), np.full(10**6 + 1, 0.1, "f")
    for total in (s.sum(x), s.sum(x, skipna=True), s.sum(x, weights=np.ones_like(x))):
        assert abs(total[0] / 100_000 - 1) < 1e-6


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
@pytest.mark.parametrize("method", METHODS)
def test_out_in_any_layout_and_over_the_input(isa, rng, method, layout):
    call, x = getattr(ko.Segments(rng.integers(0, 9, 9), 9), method), random(rng, (9, 9), "d")
    expected = call(x)
    out = WRITABLE_LAYOUTS[layout](np.zeros_like(expected))
    assert call(x, out=out) is out
    assert_same(out, expected)
    same_memory = x.view(expected.dtype)
    assert_same(call(x, out=same_memory), expected)


@pytest.mark.parametrize("count", [3, 50])
@pytest.mark.parametrize("dtype", ["f", "e", "int64", "F"])
def test_accumulating_in_parts_gives_the_whole(isa, rng, dtype, count):
    ids, x = rng.integers(-1, 2, 12), rng.integers(1, 3, (12, 4)).astype(dtype)
    for method in ["sum", "prod", "count"] + ["max", "min"] * (dtype != "F"):
        whole, first, second = (
            getattr(ko.Segments(ids[i], count), method) for i in np.s_[:, :5, 5:]
        )
        start = {"max": {"fill_value": 0}, "min": {"fill_value": 9}}.get(method, {})
        out = first(x[:5], **start)
        assert second(x[5:], out=out, accumulate=True) is out
        assert_same(out, whole(x, **start))
    with pytest.raises(ValueError, match="accumulate=True needs out"):
        first(x[:5], accumulate=True)


@pytest.mark.parametrize("name", ["sum", "mean", "sqrt_n"])
@pytest.mark.parametrize("layout", ["c", "fortran", "unaligned"])
@pytest.mark.parametrize(
    ("own", "dtype"),
    [("f", "f"), ("d", "d"), ("F", "F"), ("e", "e"), ("f", "e"), ("f", "bfloat16"), ("e", "f")],
)
def test_an_update_in_place(isa, rng, name, layout, own, dtype):
    gradient = getattr(ko, f"sparse_segment_{name}_grad")
    grad, indices, ids = (
        random(rng, (30, 19), own),
        rng.integers(0, 40, 200) * 5,
        rng.integers(0, 30, 200),
    )
    start = random(rng, (200, 19)).astype(dtype)
    start[1::5] = -0.0  # Adding 0 would change these.
    table = WRITABLE_LAYOUTS[layout](start)
    assert gradient(grad, indices, ids, 200, out=table, accumulate=True, scale=-0.5) is table
    change = -0.5 * gradient(grad.astype("D"), indices, ids, 200)
    eps = 8 * max(float(ml_dtypes.finfo(x.dtype).eps) for x in (start, grad))
    np.testing.assert_allclose(table.astype("D"), start.astype("D") + change, eps, eps)
    assert np.delete(table, indices, 0).tobytes() == np.delete(start, indices, 0).tobytes()
    np.testing.assert_allclose(gradient(grad, indices, ids, 200, scale=-0.5), change, eps, eps)


@pytest.mark.parametrize("count", [3, 50])
@pytest.mark.parametrize("method", ["max", "min"])
def test_a_segment_that_was_missing_takes_its_first_value(isa, method, count):
    call = getattr(ko.Segments([0, 1], count), method)
    out = call(np.array([NAN, 5]), skipna=True)
    call(np.array([2, NAN]), skipna=True, out=out, accumulate=True)
    np.testing.assert_equal(out[:3], [2, 5, NAN])


def test_an_update_of_integers_from_itself_and_of_nothing(isa):
    table = np.array([1, 2, 2**60])
    ko.sparse_segment_sum_grad(table, [2, 0], [0, 2], 3, out=table, accumulate=True, scale=3)
    ko.sparse_segment_sum_grad(table, [], [], 3, out=table, accumulate=True)
    assert table.tolist() == [1 + 3 * 2**60, 2, 2**60 + 3]
    with pytest.raises(TypeError, match=r"scale = 0\.5 is no integer"):
        ko.sparse_segment_sum_grad(table, [0], [0], 3, scale=0.5)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"indices": np.array([0, 9])}, IndexError),
        ({"segment_ids": np.array([0, 2])}, IndexError),
        ({"output_dim0": 4}, ValueError),
        ({"weights": np.ones(2)}, TypeError),
        ({"scale": "0.1"}, TypeError),
        ({"accumulate": "yes"}, TypeError),
    ],
)
def test_after_an_error_the_table_is_unchanged(isa, change, error):
    table = np.ones((3, 8), "f")
    options = {"indices": np.array([0, 1]), "segment_ids": np.array([0, 1]), "output_dim0": 3}
    options |= {"out": table, "accumulate": True, "check": False} | change
    with pytest.raises(error):
        ko.sparse_segment_sum_grad(np.ones((2, 8), "f"), **options)
    assert (table == 1).all()


def test_an_update_costs_nothing_for_unused_rows(cpu_isa):
    table = np.lib.stride_tricks.as_strided(np.zeros(4, "f"), (2**40, 4), (0, 4))
    ko.sparse_segment_sum_grad(
        np.ones((1, 4), "f"), [2**39], [0], 2**40, out=table, accumulate=True
    )
    ko.Segments([5]).sum(np.ones((1, 4), "f"), out=table[:6], accumulate=True)
    assert table[0].tolist() == [2] * 4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("width", [3, 16, 72])
def test_tables_of_halves_in_the_functions(isa, rng, dtype, width):
    table, weights = (rng.integers(-9, 9, x).astype(dtype) for x in [(50, width), 900])
    indices, ids = rng.integers(0, 50, 900), np.sort(rng.integers(0, 9, 900) ** 3 // 20)
    for call in [
        lambda x, w: ko.sparse_segment_sum(x, indices, ids, 30, weights=w),
        lambda x, w: ko.sparse_segment_mean(x, indices, ids, 30),
        lambda x, w: ko.sparse_segment_sum_grad(x, indices, ids, 50, weights=w),
        lambda x, w: ko.unsorted_segment_max(x, indices[:50] // 9, 7, fill_value=-2),
        lambda x, w: ko.segment_sum(x, ids[:50]),
    ]:
        result, expected = call(table, weights), call(table.astype("f"), weights.astype("f"))
        assert result.dtype == table.dtype
        np.testing.assert_allclose(result.astype("f"), expected, float(ml_dtypes.finfo(dtype).eps))
    assert ko.sparse_segment_sum(table, indices, ids, weights=weights.astype("f")).dtype == "f"
    lowest = ko.unsorted_segment_max(table, np.ones(50, int))[0, 0]
    assert lowest == ml_dtypes.finfo(dtype).min

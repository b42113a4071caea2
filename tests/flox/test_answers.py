"""Our reductions against flox's own, and against exact answers."""

import os
import warnings
from fractions import Fraction

import numpy as np
import pytest

flox, dask, da, xr, pd = map(
    pytest.importorskip, ["flox", "dask", "dask.array", "xarray", "pandas"]
)
xarray_reduce = pytest.importorskip("flox.xarray").xarray_reduce
ours = pytest.importorskip("kernelops.flox")

METHODS = "sum prod mean var std min max argmin argmax first last median quantile"
NAMES = ["count", *(nan + x for x in METHODS.split() for nan in ("", "nan"))]
CASES = int(os.environ.get("KERNELOPS_TEST_EXAMPLES", "60")) // 4
NAN = np.nan


@pytest.fixture(autouse=True)
def _in_this_thread():
    """flox's own reductions warn, and a filter of warnings is not safe among threads."""
    with dask.config.set(scheduler="synchronous"):
        yield


def reduce(array, *by, func, **options):
    return dask.compute(*flox.groupby_reduce(array, *by, func=func, **options))


def own(function, *arguments, func, **options):
    engine = "flox" if "quantile" in func or "median" in func else "numpy"
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return dask.compute(function(*arguments, func=func, engine=engine, **options))[0]


def random_case(rng, name):
    """The array, its keys, and flox's options."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape, options = pick((12,), (3, 12), (2, 4, 12)), {}
    array = rng.integers(1, 6, shape[::-1]).astype(pick("f8", "f4", "i8", "i2", "u1")).T
    array = pick(array, array.copy())
    if array.dtype.kind == "f" and name not in ("argmax", "argmin"):
        array[rng.random(shape) < pick(0, 0.2, 0.7)] = NAN
    key_shape = shape[-pick(1, 1, 2) :]
    keys = [rng.integers(0, 4, key_shape).astype(float) for _ in range(pick(1, 1, 2))]
    if rng.random() < 0.3:
        keys[0].sort()
    keys[0][..., : pick(0, 1, 5)] = NAN
    if rng.random() < 0.5:
        isbin = pick(False, True)
        groups = np.array([-1, 0.5, 0.7, 2.5] if isbin else [0.0, 1, 3, 7])
        options |= {"expected_groups": (groups,) * len(keys), "isbin": isbin}
    options |= pick({}, {"fill_value": NAN}, {"fill_value": 99}, {"fill_value": 9, "min_count": 2})
    options |= pick({}, {}, {"axis": -1}, {"dtype": "f8"} if "arg" not in name else {})
    if "quantile" in name:
        options["finalize_kwargs"] = {"q": pick(0.3, [0.9, 0.5])}
    elif name[-3:] in ("var", "std"):
        options["finalize_kwargs"] = {"ddof": pick(0, 1)}
    if rng.random() < 0.7:
        method = pick(None, "map-reduce", "cohorts", "blockwise")
        is_whole = method == "blockwise" or getattr(ours, name).chunk == (None,)
        chunks = [-1 if is_whole else pick(3, 5)] * len(key_shape)
        array = da.from_array(array, (*[2] * (len(shape) - len(key_shape)), *chunks))
        options["method"] = "blockwise" if is_whole else method
        if options["method"] == "map-reduce":
            # Without a fill, only flox's own nanmin and nanmax can reindex at the end.
            may_wait = "fill_value" in options or name not in ("nanmin", "nanmax")
            options["reindex"] = pick(None, False) if may_wait else None
            keys[0] = pick(keys[0], da.from_array(keys[0], chunks))
    return array, keys, options


@pytest.mark.parametrize("name", NAMES)
def test_results_dtypes_and_fills_are_those_of_flox(name):
    rng, compared = np.random.default_rng(NAMES.index(name)), 0
    for _ in range(CASES):
        array, keys, options = random_case(rng, name)
        try:
            expected, *groups = own(flox.groupby_reduce, array, *keys, func=name, **options)
        except Exception:  # flox refuses many mixtures of options, and fails on some.
            continue
        result, *found = reduce(array, *keys, func=getattr(ours, name), **options)
        if "nanarg" in name:  # A group of nothing but NaN has no position.
            counts = own(flox.groupby_reduce, array, *keys, func="count", **options)[0]
            result, expected = (np.where(counts == 0, 0, x) for x in (result, expected))
        message = f"{array!r} {keys} {options}"
        tolerance = 1e-5 if array.dtype == "f4" else 1e-13
        np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=message)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), message
        for pair in zip(found, groups, strict=True):
            np.testing.assert_array_equal(*pair)
        compared += 1
    assert compared >= CASES // 3


@pytest.fixture
def dataset():
    rng, time = np.random.default_rng(0), pd.date_range("2001-01-01", periods=90, freq="10D")
    heat = rng.normal(280, 9, (90, 70)).astype("f")
    heat[rng.random(heat.shape) < 0.1] = NAN
    variables = {"heat": (("time", "x"), heat, {"unit": "K"}), "calls": ("time", np.arange(90))}
    return xr.Dataset(variables, {"time": time, "x": np.arange(70.0)})


@pytest.mark.parametrize(
    "name", ["nanmean", "nanstd", "nanmax", "count", "nanfirst", "nanquantile"]
)
@pytest.mark.parametrize("is_chunked", [False, True])
def test_datasets_with_several_keys_and_bins(dataset, name, is_chunked):
    options = {"q": [0.1, 0.5]} if "quantile" in name else {}
    if is_chunked:
        dataset = dataset.chunk({"x": 40} if options else {"time": 40})
    groupings = [
        ([dataset.time.dt.month], {}),
        ([dataset.time.dt.year, dataset.time.dt.season], {}),
    ]
    if name != "nanfirst" and not options:
        groupings += [(["x"], {"expected_groups": [-9, -1, 20, 50], "isbin": True})]
    for keys, more in groupings:
        more |= {"fill_value": NAN, **options}
        result = xarray_reduce(dataset, *keys, func=getattr(ours, name), **more).compute()
        expected = own(xarray_reduce, dataset, *keys, func=name, **more)
        xr.testing.assert_allclose(result, expected, rtol=1e-4)
        assert (result.dtypes, result.heat.attrs) == (expected.dtypes, {"unit": "K"})


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (np.array([5, 9, 2, 7], "M8[s]"), "count mean nanmax min median first nanlast"),
        (np.array([5, 9, 2, 7], "m8[s]"), "count sum nanmean nanmin last"),
        (np.array([True, False, True, True]), "count sum mean nanvar first nanlast argmin"),
        (np.array([1j, 2, NAN, 4 + 1j]), "count sum nansum nanprod mean nanmean nanfirst"),
        (np.array(["a", "bc", "d", "e"]), "count first nanlast"),
    ],
    ids=["dates", "spans", "booleans", "complex", "strings"],
)
def test_other_kinds_of_values(values, names):
    keys = np.array([1, 0, 1, 0])
    for name in names.split():
        expected = own(flox.groupby_reduce, values, keys, func=name)[0]
        func = getattr(ours, name)
        for array in (values, da.from_array(values, 3 if func.chunk[0] else -1)):
            result = reduce(array, keys, func=func)[0]
            np.testing.assert_array_equal(result, expected, name, strict=True)


@pytest.mark.parametrize("name", ["argmax", "argmin", "nanargmax", "nanargmin"])
@pytest.mark.parametrize("chunks", [None, 1, 2])
def test_positions_are_numpys_among_nan_and_infinities(name, chunks):
    worst = -np.inf if "max" in name else np.inf
    array = np.array([[NAN, NAN, worst, worst], [1, NAN, 3, NAN], [2, 2, 2, 2]])
    expected = {"argmax": [0, 1, 0], "argmin": [0, 1, 0], "nanargmax": [2, 2, 0]}
    array = da.from_array(array, chunks) if chunks else array
    result = reduce(array, np.zeros(4), func=getattr(ours, name))[0]
    assert result[:, 0].tolist() == expected.get(name, [2, 0, 0])


def test_the_ends_of_a_dtype_are_values_like_any_other():
    keys = np.array([0, 0, 1, 1])
    for array in (np.int8([127, 127, -128, -128]), np.repeat([np.inf, -np.inf], 2)):
        for func in (ours.nanmin, ours.nanmax, ours.min, ours.max):
            result = reduce(da.from_array(array, 1), keys, func=func, method="map-reduce")[0]
            np.testing.assert_array_equal(result, array[::2], strict=True)


@pytest.mark.parametrize("name", ["min", "max", "nanmin", "nanmax"])
def test_the_extremes_of_booleans_are_0_and_1_unless_dtype_is_bool(name):
    flags, keys = np.array([True, False, True, True]), np.array([0, 0, 1, 1])
    expected, func = np.array(["max" in name, True]), getattr(ours, name)
    for array in (flags, da.from_array(flags, 1)):
        assert reduce(array, keys, func=func)[0].tolist() == expected.tolist()
        result = reduce(array, keys, func=func, dtype=bool)[0]
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanmax", "nansum"])
def test_groups_that_are_known_only_as_the_job_runs(name):
    array, keys = np.arange(12.0) ** 2, np.repeat([NAN, 7, 3, 7], 3)
    result, groups = reduce(
        da.from_array(array, 2), da.from_array(keys, 2), func=getattr(ours, name)
    )
    assert groups.tolist() == [3, 7]
    np.testing.assert_allclose(result, [getattr(np, name)(array[keys == x]) for x in groups], 1e-14)


def test_a_float32_mean_of_many_values_is_rounded_once():
    tenths = da.broadcast_to(np.float32(0.1), (50_000, 200), chunks=(500, 200))
    keys = np.zeros((50_000, 1), int)
    assert reduce(tenths, keys, func=ours.mean, method="map-reduce")[0] == np.float32(0.1)
    ones = da.from_array(np.float32([2**24, *[1] * 8]), 1)
    assert reduce(ones, np.zeros(9), func=ours.sum)[0] == 2**24 + 8


@pytest.mark.parametrize("offset", [1e9, 1e15, 2**62])
@pytest.mark.parametrize("method", ["map-reduce", "cohorts"])
def test_a_variance_far_from_zero_is_as_good_in_blocks_as_in_one_piece(offset, method):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 3, 600) + np.arange(600) / 50
    array, keys = offset + noise.astype(type(offset)), rng.integers(0, 3, 600)
    exact = [np.var([Fraction(x) for x in array[keys == key].tolist()]) for key in range(3)]
    for data in (array, da.from_array(array, 23)):
        result = reduce(data, keys, func=ours.var, method=method)[0]
        np.testing.assert_allclose(result, np.float64(exact), 1e-14)


def test_tasks_differ_where_their_options_do_and_nowhere_else():
    def variance(ddof):
        array, options = da.arange(4.0, chunks=2), {"finalize_kwargs": {"ddof": ddof}}
        return flox.groupby_reduce(array, np.zeros(4), func=ours.var, **options)[0]

    assert variance(1).name == variance(1).name
    np.testing.assert_allclose(dask.compute(variance(0), variance(1)), [[5 / 4], [5 / 3]])


def test_bad_input_names_its_cause():
    keys = np.zeros(2)
    with pytest.raises(ValueError, match="pass `q`"):
        reduce(np.ones(2), keys, func=ours.quantile)
    with pytest.raises(ValueError, match="q must lie from 0 to 1"):
        reduce(np.ones(2), keys, func=ours.quantile, finalize_kwargs={"q": 50})
    with pytest.raises(TypeError, match="data is a masked array"):
        reduce(np.ma.array([1.0, 2.0], mask=[0, 1]), keys, func=ours.mean)
    with pytest.raises(TypeError, match="data must be real"):
        reduce(np.ones(2, complex), keys, func=ours.max)
    with pytest.raises(ValueError, match="only supported for `method='blockwise'`"):
        reduce(da.ones(4, chunks=2), np.array([0, 1, 0, 1]), func=ours.median)


@pytest.mark.parametrize("name", ["nanmean", "mean", "nansum", "nanstd", "nanmedian"])
@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[s]"])
def test_arithmetic_on_nat_is_refused(name, dtype):
    times, func = np.array([4, "NaT", 8], dtype), getattr(ours, name)
    for array in (times, da.from_array(times, 2 if func.chunk[0] else -1)):
        with pytest.raises(ValueError, match="data holds NaT"):
            reduce(array, np.zeros(3), func=func)


def test_the_reductions_that_leave_out_nat():
    dates, keys = np.array(["NaT", 4, 8, "NaT"], "M8[s]"), np.zeros(4)
    for array in (dates, da.from_array(dates, 3)):
        for func, position in (ours.nanmax, 2), (ours.nanfirst, 1), (ours.nanlast, 2):
            assert reduce(array, keys, func=func)[0] == dates[position]
        assert reduce(array, keys, func=ours.count, engine="flox")[0] == 2
        seconds = (array - dates[1]) / np.timedelta64(1, "s")
        assert reduce(seconds, keys, func=ours.nanmean)[0] == 2


@pytest.mark.parametrize("fill", [-1, NAN])
def test_a_fill_marks_the_groups_without_a_position(fill):
    values, keys = np.array([1, 3, NAN, NAN]), np.array([0, 0, 1, 1])
    for array in (values, da.from_array(values, 3)):
        options = {"min_count": 1, "fill_value": fill, "method": "map-reduce"}
        result = reduce(array, keys, func=ours.nanargmax, **options)[0]
        np.testing.assert_array_equal(result, np.array([1, fill]), strict=True)


@pytest.mark.parametrize("name", ["nanmin", "nanmax"])
def test_the_extremes_of_a_dataset_with_strings(name):
    variables = {"heat": ("x", [1, NAN, 3, 4]), "city": ("x", ["b", "cd", "a", "e"])}
    dataset = xr.Dataset(variables, {"key": ("x", [0, 0, 1, 1])})
    result = xarray_reduce(dataset, "key", func=getattr(ours, name))
    xr.testing.assert_identical(result, own(xarray_reduce, dataset, "key", func=name))


def test_an_option_is_not_lost_or_mistaken():
    keys, options = np.zeros(2), {"q": 0.5, "method": "lower"}
    with pytest.raises(TypeError, match="unexpected keyword argument 'method'"):
        reduce(np.ones(2), keys, func=ours.quantile, finalize_kwargs=options)
    with pytest.raises(TypeError):  # It is no ValueError that asks for q.
        reduce(np.array(["a", "b"]), keys, func=ours.quantile, finalize_kwargs={"q": 0.5})

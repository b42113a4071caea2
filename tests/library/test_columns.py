"""Columns and frames: their nulls, and their labels."""

import io
import pickle

import nanoarrow
import numpy as np
import pytest

import kernelops as ko

from .reference import METHODS, reference
from .support import assert_same, output_of

pd, pl, pa, xr = map(pytest.importorskip, ["pandas", "polars", "pyarrow", "xarray"])


def masked_by_pandas(array):
    name = {"bool": "boolean"}.get(str(array.type), str(array.type).title().replace("Ui", "UI"))
    return pd.array(array.to_pylist(), name)


# Each makes a column of its library from an Arrow array.
COLUMNS = {
    "pandas": lambda x: pd.Series(masked_by_pandas(x)),
    "pandas array": masked_by_pandas,
    "pandas index": lambda x: pd.Index(masked_by_pandas(x)),
    "pandas on arrow": lambda x: pd.Series(x, dtype=pd.ArrowDtype(x.type)),
    "polars": pl.Series,
    "arrow": lambda x: x,
    "arrow slice": lambda x: pa.concat_arrays([x[:1], x])[1:],
    "arrow chunks": lambda x: pa.chunked_array([x[:1], x[1:]]),
    "only the protocol": nanoarrow.Array,
    "xarray": lambda x: xr.DataArray(masked_by_pandas(x)),
}
FRAMES = {
    "pandas": lambda x: pd.DataFrame({y: masked_by_pandas(x[y]) for y in x.column_names}),
    "polars": pl.DataFrame,
    "arrow": lambda x: x,
    "arrow struct": lambda x: x.to_struct_array(),
    "only the protocol": nanoarrow.Array,
}
FRAMES_OF_ARRAYS = {
    "pandas": pd.DataFrame,
    "pandas on arrow": lambda x: pa.table(x).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
}
each_frame = pytest.mark.parametrize("make", FRAMES_OF_ARRAYS.values(), ids=FRAMES_OF_ARRAYS)
each_column = pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
BIG = 2**60


@each_column
def test_integers_with_nulls_are_exact(make):
    s, x = ko.Segments([0, 0, 0]), make(pa.array([BIG + 1, None, BIG + 3]))
    assert_same(s.max(x, skipna=True), np.array([BIG + 3]))
    assert_same(s.sum(x, skipna=True), np.array([2 * BIG + 4]))
    assert_same(s.argmax(x, skipna=True), np.array([2]))
    assert_same(s.var(x, skipna=True), np.array([1.0]))
    assert_same(s.count(x), np.array([2]))
    for call in (s.sum, ko.relu, lambda x: ko.segment_max(x, [0, 0, 0])):
        with pytest.raises(ValueError, match=f"has a null.*round its integer {BIG + 1}"):
            call(x)


@each_column
def test_narrow_integers_and_booleans_with_nulls(make):
    x = make(pa.array([None] + [32_767] * 1001, "int16"))
    s = ko.Segments([0] * 1002)
    assert_same(s.sum(x, skipna=True), np.array([32_767 * 1001]))
    assert_same(s.min(x, skipna=True), np.int16([32_767]))
    assert_same(ko.segment_sum(x, [0] + [1] * 1001), np.array([np.nan, 32_767 * 1001]))
    s, flags = ko.Segments([0, 0, 1]), make(pa.array([True, None, None]))
    assert_same(s.sum(flags, skipna=True), np.array([1, 0]))
    assert_same(s.mean(flags, skipna=True), np.array([1, np.nan]))
    with pytest.raises(ValueError, match=r"^segment 1 has no values.*fill_value="):
        s.max(flags, skipna=True)


@each_column
def test_ids_and_indices_have_no_nulls(make):
    assert ko.Segments(make(pa.array([1, 1]))).sizes.tolist() == [0, 2]
    for call in (ko.Segments, lambda x: ko.sparse_segment_sum([1.0], x, [0, 0])):
        with pytest.raises(TypeError, match=r"\[1\] is a missing value"):
            call(make(pa.array([0, None])))


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("method", METHODS)
def test_a_frame_with_nulls_gives_what_nan_would(cpu_isa, rng, make, method):
    values, nulls = rng.integers(-3, 4, (30, 3)), rng.random((30, 3)) < [0.4, 0, 0.4]
    frame = make(pa.table({str(j): pa.array(values[:, j], mask=nulls[:, j]) for j in range(3)}))
    floats = np.where(nulls, np.nan, values)
    for axis, gathers in [(0, False), (0, True), (1, False)]:
        ids = rng.integers(-1, 7, values.shape[axis])
        options = {"skipna": True} | ({} if method == "softmax" else {"fill_value": 5})
        if gathers:
            options["indices"] = rng.integers(0, 30, 30)
        if gathers and method in ("sum", "mean"):
            options["weights"] = rng.integers(1, 4, 30)
        expected = reference(method, ids, 7, floats.swapaxes(0, axis), **options)
        result = getattr(ko.Segments(ids, 7), method)(frame, axis=axis, **options)
        np.testing.assert_allclose(result.swapaxes(0, axis), expected.astype(float), 1e-13, 1e-13)
    assert_same(ko.add(frame, 0), floats)


def test_nulls_of_floats_are_nan_and_those_of_nested_integers_are_refused():
    floats = pa.array([1.5, None], "float32")
    for x in (
        floats,
        nanoarrow.Array(floats),
        pl.Series(floats),
        pd.Series([1.5, None], dtype="Float32"),
    ):
        assert_same(ko.relu(x), np.float32([1.5, np.nan]))
    assert_same(
        ko.relu(pl.DataFrame({"a": [1, None], "b": floats})), np.array([[1, 1.5], [np.nan] * 2])
    )
    categories = pd.Series([BIG + 1, None], dtype=pd.CategoricalDtype([BIG + 1]))
    assert ko.Segments([0, 0]).max(categories, skipna=True).tolist() == [BIG + 1]
    nested = pl.Series([[BIG + 1, None]], dtype=pl.Array(pl.Int64, 2))
    pair = pl.Array(pl.Struct({"a": pl.Int64, "b": pl.Float64}), 1)
    for x in (nested, pl.Series([[{"a": BIG + 1, "b": 0.5}]], dtype=pair)):
        with pytest.raises(TypeError, match="must hold numbers"):
            ko.relu(x)
    structs = pl.DataFrame({"column": [{"a": 1, "b": None}, {"a": 2, "b": 3}]})
    assert_same(ko.relu(structs), np.array([[[1, np.nan]], [[2, 3]]]))


@each_frame
@pytest.mark.parametrize(
    "other", [np.float64([0.5]), np.float32([0.5]), np.uint64([1])], ids=lambda x: x.dtype.name
)
def test_a_frame_is_refused_if_an_integer_would_be_rounded(make, other):
    for value in (1_700_000_000_000_000_001, 2**53 + 1, -(2**53) - 1, 2**63 - 1):
        with pytest.raises(ValueError, match=f"^x .*float64.*round {value} in column 1; pass"):
            ko.relu(make({"a": other, "b": np.int64([value])}))
    for value in (2**53, BIG, -(2**63), 2**63 - 1024):
        found = ko.add(make({"a": other, "b": np.int64([value])}), 0)
        assert_same(found, np.float64([[other[0], value]]))


@each_frame
def test_integers_of_a_frame_meet_as_numpy_promotes_them(make):
    with pytest.raises(ValueError, match=f"round {2**64 - 1} in column 0"):
        ko.relu(make({"a": np.uint64([2**64 - 1]), "b": np.int8([1])}))
    frame = make({"a": np.int64([BIG + 1]), "b": np.uint32([1]), "c": np.array([True])})
    assert_same(ko.relu(frame), np.int64([[BIG + 1, 1, 1]]))
    frame = make({"a": np.int32([2**24 + 1]), "b": np.float32([1])})
    assert_same(ko.relu(frame), np.float64([[2**24 + 1, 1]]))


def test_the_number_under_a_null_is_no_value():
    hidden = pa.array(np.int64([BIG + 1, 1]), mask=np.array([True, False]))
    assert_same(ko.relu(hidden), np.array([np.nan, 1]))
    assert_same(ko.relu(pa.table({"a": hidden, "b": [2.0, 3.0]})), np.array([[np.nan, 2], [1, 3]]))


@each_frame
@pytest.mark.parametrize("kind", "Mm")
def test_a_frame_is_refused_if_a_time_would_overflow(make, kind):
    def first(milliseconds):
        coarse = np.array([milliseconds, "NaT"], f"{kind}8[ms]")
        return ko.Segments([0, 1]).first(make({"a": coarse, "b": np.array([1, 2], f"{kind}8[ns]")}))

    year_9999, last = 253_370_764_800_000, 2**63 // 10**6
    for value in (year_9999, last + 1, -last - 1):
        with pytest.raises(
            ValueError, match=r"^data .*\[ns\], which would overflow at .* column 0"
        ):
            first(value)
    for value in (last, -last):
        assert_same(first(value), np.array([[value * 10**6, 1], ["NaT", 2]], f"{kind}8[ns]"))


@each_frame
def test_times_do_not_meet_another_kind(make):
    for other in (np.int64([1]), np.array([1], "m8[ms]")):
        with pytest.raises(TypeError, match="times beside"):
            ko.Segments([0]).first(make({"a": np.array([1], "M8[ms]"), "b": other}))


CATEGORIES = {
    "pandas": lambda x: x.to_pandas().astype("category"),
    "pandas array": lambda x: pd.Categorical(x.to_pandas()),
    "pandas index": lambda x: pd.CategoricalIndex(x.to_pandas()),
    "arrow": lambda x: x.dictionary_encode(),
    "arrow chunks": lambda x: pa.chunked_array([x.dictionary_encode()]),
    "arrow with a null category": lambda x: x.dictionary_encode(null_encoding="encode"),
}


@pytest.mark.parametrize("make", CATEGORIES.values(), ids=CATEGORIES)
@pytest.mark.parametrize(
    ("kind", "dtype", "missing"),
    [
        (pa.timestamp("us"), "M8[us]", "NaT"),
        (pa.timestamp("us", "Asia/Tokyo"), "M8[us]", "NaT"),
        (pa.duration("us"), "m8[us]", "NaT"),
        (pa.float64(), "float64", np.nan),
    ],
)
def test_a_missing_category_stays_missing(make, kind, dtype, missing):
    for values in ([7, None, 3], [None] * 3):
        expected = np.array([missing if x is None else x for x in values], dtype)
        assert_same(ko.Segments([0, 1, 2]).first(make(pa.array(values, kind))), expected)


@pytest.mark.parametrize("encoding", ["mask", "encode"])
def test_a_dictionary_of_integers_with_a_null_is_exact(encoding):
    column = pa.array([BIG + 1, None]).dictionary_encode(null_encoding=encoding)
    assert_same(ko.Segments([0, 0]).max(column, skipna=True), np.array([BIG + 1]))


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("kind", ["int64", "float64", "bool"])
def test_a_field_that_is_not_nullable(rows, kind):
    parquet, file = pytest.importorskip("pyarrow.parquet"), io.BytesIO()
    values = np.arange(rows).astype(kind)
    schema = pa.schema([pa.field("required", kind, nullable=False), pa.field("optional", "int64")])
    parquet.write_table(pa.table([values, [None] * rows], schema), file)
    table, expected = parquet.read_table(file), np.stack([values, np.full(rows, np.nan)], 1)
    assert not table.schema[0].nullable
    for frame in (table, table.to_struct_array(), nanoarrow.Array(table)):
        assert_same(ko.add(frame, 0.0), expected)
    assert_same(ko.add(nanoarrow.Array(table).child(0), 0.0), expected[:, 0])


@pytest.mark.parametrize("rows", [slice(1, 3), slice(2), slice(3, None)])
def test_a_slice_of_a_struct_has_only_its_own_rows(rows):
    """nanoarrow honours a struct's offset and length from 0.10 on."""
    struct = pa.StructArray.from_arrays([[1, 2, None, 4], [5, 6, 7, 8]], ["a", "b"])
    expected = np.array([[1, 5], [2, 6], [np.nan, 7], [4, 8]])
    assert_same(ko.add(struct[rows], 0.0), expected[rows])


def test_the_nulls_of_pandas_need_no_pyarrow():
    source = """
        import sys
        sys.modules["pyarrow"] = None
        import kernelops as ko, pandas as pd
        print(ko.Segments([0, 0]).max(pd.Series([2**60 + 1, None], dtype="Int64"), skipna=True))
    """
    assert output_of(source) == f"[{BIG + 1}]"


FRAME = pd.DataFrame({"g": [0, 0, 1], "v": [3.0, 1.0, 2.0], "i": [2, 1, 0]}, index=[*"abc"])
G, V, ROWS, X = FRAME.g, FRAME.v, FRAME.i, np.ones(3)


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda y: ko.add(V, y), "a and b"),
        (lambda y: ko.add(FRAME.T, y), "a and b"),
        (lambda y: ko.add(V.to_frame(), y.to_frame()), "a and b"),
        (lambda y: ko.relu_grad(V, y), "grad and features"),
        (lambda y: ko.matmul(V, y), "a and b"),
        (lambda y: ko.matmul(FRAME, y, transpose_a=True), "a and b"),
        (lambda y: ko.matmul(y, FRAME.T, adjoint_b=True), "a and b"),
        (lambda y: ko.matmul(y, pickle.loads(pickle.dumps(ko.pack_matrix(FRAME)))), "a and b"),
        (lambda y: ko.matmul(y, ko.pack_matrix(FRAME.T, transpose=True)), "a and b"),
        (lambda y: ko.segment_sum(y, G), "data and segment_ids"),
        (lambda y: ko.unsorted_segment_max(y.to_frame(), G), "data and segment_ids"),
        (lambda y: ko.sparse_segment_sum(X, ROWS, [0, 0, 1], weights=y), "indices and weights"),
        (lambda y: ko.sparse_segment_mean_grad(X, y.astype(int), G, 9), "indices and segment_ids"),
        (
            lambda y: ko.sparse_segment_sum_grad_compact(X, [0] * 3, G, 3, weights=y),
            "segment_ids and",
        ),
        (lambda y: ko.Segments(G).sum(y), "ids and data"),
        (lambda y: pickle.loads(pickle.dumps(ko.Segments(G))).var(y), "ids and data"),
        (lambda y: ko.Segments(G).max(y.to_frame().T, axis=1), "ids and data"),
        (lambda y: ko.Segments(G).mean(X, weights=y), "ids and weights"),
        (lambda y: ko.Segments([0, 0, 1]).mean(V, weights=y), "data and weights"),
        (lambda y: ko.Segments(G).sum(np.ones(9), indices=y.astype(int)), "ids and indices"),
    ],
)
def test_arguments_whose_labels_differ_are_refused(call, names):
    call(V.copy())
    call(V.rename_axis("other name"))
    with pytest.raises(
        ValueError, match=rf"^{names}.* different labels: at position 0, they have '[ab]'"
    ):
        call(V.sort_values())


def test_what_has_no_labels_is_paired_by_position():
    s, shuffled = ko.Segments(G), V.sort_values()
    assert s.sum(shuffled.to_numpy()).tolist() == [3, 3]
    assert ko.Segments(G.to_numpy()).sum(shuffled).tolist() == [3, 3]
    # Indices are positions in a table, whose labels are not those of the ids.
    assert s.sum(shuffled, indices=ROWS).tolist() == [5, 1]
    assert ko.sparse_segment_sum(shuffled, ROWS, G).tolist() == [5, 1]


DAYS = pd.date_range("2020-01-01", periods=3, tz="UTC", unit="s")
NUMBERS = pd.Index([BIG + 1, BIG + 2, BIG + 3])
EQUAL_INDEXES = {
    "masked": (NUMBERS, NUMBERS.astype("Int64")),
    "on arrow": (NUMBERS.astype("Int64"), NUMBERS.astype("int64[pyarrow]")),
    "nulls": (pd.Index([1, None, 3], "Int64"), pd.Index([1, np.nan, 3])),
    "long integers and nulls": tuple(
        pd.Index([BIG + 1, None, BIG + 3], x) for x in ("Int64", "UInt64")
    ),
    "categories": (pd.CategoricalIndex([1, 2, 3]), pd.CategoricalIndex([1, 2, 3], [4, 3, 2, 1])),
    "strings": (pd.Index([*"abc"], object), pd.Index([*"abc"], "string")),
    "zones": (DAYS, DAYS.tz_convert("Asia/Tokyo").as_unit("ns")),
    "zones on arrow": (DAYS, DAYS.astype(pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo")))),
    "levels": (
        pd.MultiIndex.from_arrays([NUMBERS, DAYS]),
        pd.MultiIndex.from_arrays([NUMBERS.astype("Int64"), DAYS.tz_convert("Asia/Tokyo")]),
    ),
}


@pytest.mark.parametrize("name", EQUAL_INDEXES)
@pytest.mark.parametrize("step", [1, -1])
def test_labels_are_compared_by_value_and_not_by_dtype(name, step):
    one, other = EQUAL_INDEXES[name][::step]
    assert_same(ko.add(pd.Series(X, one), pd.Series(X, other)), 2 * X)
    with pytest.raises(ValueError, match="different labels: at position 2"):
        ko.add(pd.Series(X, one), pd.Series(X, other[[0, 1, 0]]))


@pytest.mark.parametrize(
    "other", [DAYS.tz_localize(None), DAYS.tz_localize(None).tz_localize("Asia/Tokyo"), DAYS.asi8]
)
def test_the_same_clock_time_is_not_the_same_instant(other):
    with pytest.raises(ValueError, match="different labels: at position 0"):
        ko.add(pd.Series(X, DAYS), pd.Series(X, other))


def test_named_axes_must_agree():
    square = np.ones((2, 2))
    a = xr.DataArray(square, {"time": [1, 2]}, ("time", "x"))
    assert_same(ko.add(a, xr.DataArray(square[0], dims="x")), 2 * square)
    for transposed in (a.T, a.T.variable):
        with pytest.raises(ValueError, match="the axis 'x' meets the axis 'time'"):
            ko.add(a, transposed)
    with pytest.raises(ValueError, match="at position 0, they have 2 and 1"):
        ko.Segments(xr.DataArray([0, 0], {"time": [2, 1]})).sum(a)
    with pytest.raises(ValueError, match="the axis 'time' meets the axis 'x'"):
        ko.Segments(xr.DataArray([0, 0], dims="time")).sum(a, axis=1)


def test_a_group_by_over_the_time_of_an_xarray_array():
    time = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-02-01"])
    a = xr.DataArray(np.arange(6.0).reshape(3, 2), {"time": time, "x": [*"ab"]})
    months = ko.Segments(a.time.dt.month - 1)
    assert_same(months.mean(a), a.groupby("time.month").mean().values)
    assert_same(months.max(a.time), time.values[1:])
    with pytest.raises(TypeError, match="must hold integers, not categories"):
        ko.Segments(xr.DataArray(pd.Categorical([5, 7])))

"""Columns and frames: their nulls, and their labels."""

import pickle

import numpy as np
import pytest

import kernelops as ko

from .reference import METHODS, reference
from .support import assert_same, output_of

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])


class OnlyArrow:
    def __init__(self, array):
        self._array = array

    def __arrow_c_array__(self, requested_schema=None):
        return self._array.__arrow_c_array__(requested_schema)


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
    "only the protocol": OnlyArrow,
}
FRAMES = {
    "pandas": lambda x: pd.DataFrame({y: masked_by_pandas(x[y]) for y in x.column_names}),
    "polars": pl.DataFrame,
    "arrow": lambda x: x,
}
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
        OnlyArrow(floats),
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
    for x in (nested, pa.array([BIG + 1, None]).dictionary_encode()):
        with pytest.raises(TypeError, match="must hold numbers"):
            ko.relu(x)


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


class DataArray:
    """The attributes of xarray's."""

    def __init__(self, data, *dims, **indexes):
        self.data, self._dims, self.indexes = data, dims, indexes

    dims = property(lambda self: self._dims)

    def __array__(self, *arguments, **options):
        return np.asarray(self.data)


def test_named_axes_must_agree():
    square, time = np.ones((2, 2)), pd.Index([1, 2])
    a = DataArray(square, "time", "x", time=time)
    assert_same(ko.add(a, DataArray(square[0], "x")), 2 * square)
    with pytest.raises(ValueError, match="the axis 'x' meets the axis 'time'"):
        ko.add(a, DataArray(square, "x", "time"))
    with pytest.raises(ValueError, match="at position 0, they have 2 and 1"):
        ko.Segments(DataArray([0, 0], "time", time=time[::-1])).sum(a)
    with pytest.raises(ValueError, match="the axis 'time' meets the axis 'x'"):
        ko.Segments(DataArray([0, 0], "time")).sum(a, axis=1)

"""Arrays that mean more than their numbers: units, masks, and arithmetic of their own."""

import re

import numpy as np
import pytest

import kernelops as ko

from .calls import COMPACT, OPERATIONS, arguments
from .support import assert_same

pd, xr, pint, da, sparse = map(
    pytest.importorskip, ["pandas", "xarray", "pint", "dask.array", "scipy.sparse"]
)
units, table, nddata, masked = (
    pytest.importorskip(f"astropy.{x}") for x in ("units", "table", "nddata", "utils.masked")
)


class OwnArithmetic(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


# Each has the words of its refusal, and makes it from a plain array.
MEANINGS = {
    "subclass": ("own arithmetic", lambda x: x.view(OwnArithmetic)),
    "astropy": (r"units \(km\)", lambda x: x * units.km),
    "astropy column": (r"units \(km\)", lambda x: table.Column(x, unit="km")),
    "astropy data": (r"units \(km\)", lambda x: nddata.NDDataArray(x, unit="km")),
    "pint": (r"units \(meter\)", lambda x: pint.Quantity(x, "m")),
    "pint in xarray": (r"units \(second\)", lambda x: xr.DataArray(pint.Quantity(x, "s"))),
    "numpy.ma": ("masked", lambda x: np.ma.array(x, mask=x > 0)),
    "numpy.ma in dask": ("masked", lambda x: da.from_array(np.ma.array(x, mask=x > 0))),
    "astropy mask": ("masked", lambda x: masked.Masked(x, x > 0)),
}
each_meaning = pytest.mark.parametrize(("cause", "make"), MEANINGS.values(), ids=MEANINGS)


@pytest.mark.parametrize("name", OPERATIONS + COMPACT)
@each_meaning
def test_every_argument_that_means_more_is_refused(name, cause, make):
    operation, args = getattr(ko, name), arguments(name)
    for position, arg in enumerate(args):
        if isinstance(arg, np.ndarray):
            for odd in (make(arg), [make(arg[:1]), *arg[1:]]):
                with pytest.raises(TypeError, match=rf"^\w+ (is|holds) .*{cause}"):
                    operation(*args[:position], odd, *args[position + 1 :])


@each_meaning
def test_so_are_the_other_arguments(cause, make):
    s, x, odd = ko.Segments([0, 1]), np.ones(2), make(np.ones(2))
    for call in (s.sum, s.expand, ko.pack_matrix, lambda y: s.mean(x, weights=y)):
        with pytest.raises(TypeError, match=cause):
            call(odd)
    with pytest.raises(TypeError, match=r"^out "):
        ko.relu(x, out=odd)
    with pytest.raises(TypeError, match=r"^fill_value "):
        s.max(x, fill_value=make(np.ones(())))


@pytest.mark.parametrize("wrap", [lambda x: x, xr.DataArray], ids=["dask", "in xarray"])
def test_segments_point_a_dask_array_to_flox_without_computing_it(wrap):
    lazy = wrap(da.zeros(2, dtype=int).map_blocks(lambda x: 1 // 0, meta=np.zeros(0, int)))
    s, x = ko.Segments([0, 1]), np.ones(2)
    calls = {
        "ids": ko.Segments,
        "offsets": ko.Segments.from_offsets,
        "data": s.median,
        "rows": s.expand,
        "indices": lambda y: s.sum(x, y),
        "weights": lambda y: s.mean(x, weights=y),
    }
    for name, call in calls.items():
        with pytest.raises(TypeError, match=rf"^{name} is a Dask .*kernelops.flox.*{name}.compute"):
            call(lazy)


def test_sparse_storage_is_refused():
    x = np.eye(2)
    column = pd.Series([1, 0], dtype="Sparse[int]")
    frame = pd.DataFrame(x).astype("Sparse[float]")
    for odd in (sparse.csr_array(x), sparse.coo_matrix(x), column, frame):
        with pytest.raises(TypeError, match=r"^x .*[sS]parse.*pass a dense one"):
            ko.relu(odd)


def test_what_only_looks_alike_is_read():
    x = np.ones((2, 2))
    for plain in (
        table.Column(x),
        nddata.NDDataArray(x),
        da.from_array(x),
        xr.DataArray(x, attrs={"units": "K", "mask": "land"}),
        pd.DataFrame(x, columns=["units", "mask"]),
    ):
        assert_same(ko.relu(plain), x)


def advised(call, **arguments):
    """The argument that the refusal says to pass."""
    with pytest.raises(TypeError, match="masked array") as refusal:
        call(*arguments.values())
    return eval(re.search(r"; pass (\S+\))", str(refusal.value))[1], {"np": np, **arguments})


@pytest.mark.parametrize("dtype", ["f", "int32", "F"])
def test_the_advice_for_a_masked_array_gives_the_right_answer(dtype):
    s, data = ko.Segments([0, 0, 0]), np.ma.array([1, 99, 3], dtype=dtype, mask=[0, 1, 0])
    assert s.mean(advised(s.mean, data=data), skipna=True).tolist() == [2]
    assert np.isnan(s.mean(advised(s.mean, data=data))).all()
    ids = np.ma.array([0, 0, 0], mask=[0, 1, 0])
    assert ko.Segments(advised(ko.Segments, ids=ids)).mean(data.data).tolist() == [2]

"""Arrays that mean more than their numbers: units, masks, and arithmetic of their own."""

import re

import numpy as np
import pytest

import kernelops as ko

from .calls import COMPACT, OPERATIONS, arguments
from .support import assert_same


class OwnArithmetic(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


class Subclass(np.ndarray):
    pass


class Wrapper:
    """As pint's quantities and astropy's NDData are: no ndarray, but NumPy can read it."""

    def __init__(self, array, **attributes):
        self._array = array
        vars(self).update(attributes)

    def __array__(self, *arguments, **options):
        return self._array


class Named(Wrapper):
    """As xarray's arrays are: it wraps any array, and offers its notes as attributes."""

    dims = ()

    def __getattr__(self, name):
        if name == "units":
            return "K"
        raise AttributeError(name)


def with_attributes(array, **attributes):
    vars(view := array.view(Subclass)).update(attributes)
    return view


MEANINGS = {
    "own arithmetic": lambda x: x.view(OwnArithmetic),
    r"units \(km\)": lambda x: with_attributes(x, unit="km"),
    r"units \(m\)": lambda x: Wrapper(x, units="m"),
    r"units \(s\)": lambda x: Named(x, data=Wrapper(x, units="s")),
    "masked": lambda x: with_attributes(x, mask=x > 0),
}


@pytest.mark.parametrize("name", OPERATIONS + COMPACT)
@pytest.mark.parametrize("cause", MEANINGS)
def test_every_argument_that_means_more_is_refused(name, cause):
    operation, args = getattr(ko, name), arguments(name)
    for position, arg in enumerate(args):
        if isinstance(arg, np.ndarray):
            for odd in (MEANINGS[cause](arg), [MEANINGS[cause](arg[:1]), *arg[1:]]):
                with pytest.raises(TypeError, match=rf"^\w+ (is|holds) .*{cause}"):
                    operation(*args[:position], odd, *args[position + 1 :])


@pytest.mark.parametrize("cause", MEANINGS)
def test_so_are_the_other_arguments(cause):
    s, x, odd = ko.Segments([0, 1]), np.ones(2), MEANINGS[cause](np.ones(2))
    for call in (s.sum, s.expand, ko.pack_matrix, lambda y: s.mean(x, weights=y)):
        with pytest.raises(TypeError, match=cause):
            call(odd)
    with pytest.raises(TypeError, match=r"^out "):
        ko.relu(x, out=odd)
    with pytest.raises(TypeError, match=r"^fill_value "):
        s.max(x, fill_value=MEANINGS[cause](np.ones(())))


def test_what_only_looks_alike_is_read():
    pd, x = pytest.importorskip("pandas"), np.ones((2, 2))
    for plain in (
        with_attributes(x, unit=None, mask=None),
        Named(x, data=x),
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

"""Arrays that mean more than their memory shows, or that NumPy and CuPy cannot describe."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from .foreign_types import is_a, is_tensor, is_xarray

SEQUENCES = (list, tuple, deque)
_PLAIN = (int, float, complex, str, np.generic, type(None), *SEQUENCES)
_SPARSE = (
    ("scipy.sparse", "sparray", "spmatrix"),
    ("cupyx.scipy.sparse", "spmatrix"),
    ("sparse", "SparseArray"),
    ("jax.experimental.sparse", "JAXSparse"),
    ("tensorflow", "SparseTensor", "IndexedSlices"),
)


def refuse_unreadable(value: Any, name: str) -> None:
    if is_tensor(value):
        if value.requires_grad:
            raise TypeError(
                f"{name} requires gradients, which kernelops does not record; pass {name}.detach()"
            )
        if is_a(value, "torch.masked", "MaskedTensor"):
            raise TypeError(
                f"{name} is a masked tensor, whose mask would be lost; pass a plain one"
            )
        if sys.modules["torch"].jit.is_tracing():
            raise TypeError(
                f"{name} is a tensor under torch.jit.trace, which would record the result as a "
                "constant; use torch.compile"
            )
    elif any(is_a(value, *types) for types in _SPARSE):
        raise TypeError(f"{name} is a sparse array ({type(value).__name__}); pass a dense one")
    # TensorFlow ends the process if it is asked to export some of these.
    if is_a(dtype := _own(value, "dtype"), "tensorflow", "DType") and not (
        dtype.is_floating or dtype.is_integer or dtype.is_complex or dtype.is_bool
    ):
        raise TypeError(f"{name} must hold plain numbers, not {dtype.name}")


def refuse_lost_meaning(value: object, name: str, of_ids: bool = False) -> None:
    """Raise if `value`, or an array in it, has a mask, units, or other arithmetic of its own.

    A `mask` or a `unit` counts in an array of any library, since a list of types would miss some.
    """
    for item in arrays_within(value):
        subject = f"{name} {'is' if item is value else 'holds'}"
        if (mask := _own(item, "mask")) is not None and not callable(mask):
            advice = _how_to_unmask(item, name if item is value else "its ", of_ids)
            raise TypeError(f"{subject} a masked array, whose mask would be lost; {advice}")
        if (units := _units_of(item)) is not None:
            raise TypeError(
                f"{subject} a quantity with units ({str(units) or 'a ratio'}), which would be "
                "lost; convert it to the unit that you mean, and pass the plain numbers"
            )
        kind = type(item)
        if issubclass(kind, np.ndarray) and kind.__array_ufunc__ is not np.ndarray.__array_ufunc__:
            raise TypeError(
                f"{subject} a {kind.__name__}, whose own arithmetic would be lost; "
                f"pass numpy.asarray({name}) if its numbers alone are meant"
            )


def refuse_dask(**arguments: Any) -> None:
    """To read a Dask array would load all of it, which may be far more than the memory holds."""
    for name, value in arguments.items():
        if is_a(value.data if is_xarray(value) else value, "dask.array", "Array"):
            refuse_lost_meaning(value, name)  # The advice below would not mend that.
            raise TypeError(
                f"{name} is a Dask array, which Segments would load whole. To reduce it block by "
                "block, give flox a reduction of kernelops.flox, as in flox.groupby_reduce(data, "
                f"ids, func=kernelops.flox.nanmean). If it fits in memory, pass {name}.compute()"
            )


def _how_to_unmask(masked: Any, name: str, of_ids: bool) -> str:
    if of_ids:
        return f"pass {name}.filled(-1) if the masked rows are to be dropped"
    kind = getattr(getattr(masked, "dtype", None), "kind", "")
    if kind in ("m", "M"):
        return f"pass {name}.filled(np.array('NaT', {masked.dtype.str!r})), so that each is missing"
    cast = "" if kind in "fc" else ".astype(float)"
    return (
        f"pass {name}{cast}.filled(np.nan), so that each masked value is NaN. "
        "The methods of Segments leave those out with skipna=True"
    )


def _units_of(item: object) -> object:
    dtype = _own(item, "dtype")
    if getattr(dtype, "kind", None) in ("M", "m"):  # The `unit` of a time is its resolution.
        return None
    found = (_own(owner, name) for owner in (item, dtype) for name in ("units", "unit"))
    return next((units for units in found if units is not None), None)


def _own(value: object, name: str) -> Any:
    """Get an attribute without `__getattr__`, where pandas has columns and xarray `attrs`."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None


def arrays_within(value: object) -> Iterator[object]:
    """Each object that is no plain number or array, at any depth of lists and of wrappers."""
    items = [value]
    for _ in range(64):  # NumPy's limit on axes; a list that holds itself ends here too
        kinds = set(map(type, items))
        odd = {kind for kind in kinds if not issubclass(kind, _PLAIN)} - {np.ndarray}
        found = [item for item in items if type(item) in odd] if odd else []
        yield from found
        inner = [x for x in map(_wrapped_by, found) if x is not None]
        if any(issubclass(kind, SEQUENCES) for kind in kinds):
            nested = {id(item): item for item in items if isinstance(item, SEQUENCES)}
            inner += [x for item in nested.values() for x in item]
        if not (items := inner):
            return


def _wrapped_by(wrapper: Any) -> object:
    """Return the array inside an xarray object, or the empty sample array of a Dask array."""
    if is_xarray(wrapper):
        return wrapper.data
    return wrapper._meta if is_a(wrapper, "dask.array", "Array") else None

"""Inputs, layouts and references shared by the library's tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import kernelops
from kernelops._cpu import native

FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
REALS = ["float16", *FLOATS, *INTEGERS]
# For a test that needs any native kernels. A build may have those of one ISA alone.
LEAST_ISA = native.available_isas()[-2:][0]
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def random(rng, shape, dtype="float32"):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def widen(array):
    """The same values, with more precision than the kernels have."""
    wider = {"e": "d", "f": "d", "d": "g", "F": "D", "D": "G", "G": "G"}
    return array.astype(wider.get(array.dtype.char, "g"))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_close(actual, expected, rtol, atol):
    """NumPy 1's `assert_allclose` has no `strict`."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual, expected, rtol, atol)


def assert_repeated(name, actual, expected, on_gpu):
    """The same bits, unless a GPU's atomics set the order of the terms."""
    has_atomics = name.startswith("unsorted") or (name.startswith("sparse") and "_grad" in name)
    if not (on_gpu and has_atomics) or name.endswith(("_max", "_min")):
        return assert_same(actual, expected)
    eps = np.finfo(expected.dtype).eps
    assert_close(actual, expected, 80 * eps, 800 * eps)


def assert_within(actual, expected, bound):
    assert actual.shape == expected.shape
    error = np.abs(actual - expected)
    assert (error <= bound).all(), f"error {error.max()} passes its bound"


def _strided(array):
    backing = np.zeros([2 * size for size in array.shape], array.dtype)
    view = backing[(slice(None, None, 2),) * array.ndim]
    view[...] = array
    return view


def _padded_rows(array):
    view = np.zeros((*array.shape[:-1], array.shape[-1] + 3), array.dtype)[..., 1:-2]
    view[...] = array
    return view


def _unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def _read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


# Each gives an array equal to its argument, laid out differently.
WRITABLE_LAYOUTS = {
    "c": np.copy,
    "fortran": lambda array: array.copy("F"),
    "strided": _strided,
    "padded_rows": _padded_rows,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "rows_reversed": lambda array: array[::-1].copy()[::-1],
    "unaligned": _unaligned,
}
LAYOUTS = {
    **WRITABLE_LAYOUTS,
    "read_only": _read_only,
    "byte_swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


def run_python(source, **environment):
    """Run a program in a fresh interpreter, on the kernelops under test."""
    root = str(Path(kernelops.__file__).parent.parent)
    return subprocess.run(
        [sys.executable, "-P", "-c", textwrap.dedent(source)],
        env={**os.environ, "PYTHONPATH": root, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(source, **environment):
    process = run_python(source, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()

"""Lets a test that is written for NumPy arrays run on a GPU, unchanged.

Each call's arrays are copied to the device with their strides, their alignment and their overlaps,
and all of them are copied back afterwards.
"""

import ctypes
import functools
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import kernelops

from ..library.calls import COMPACT, OPERATIONS


@contextmanager
def mirrored(cupy):
    with pytest.MonkeyPatch.context() as patch:
        for name in [*OPERATIONS, *COMPACT, "slogdet"]:
            patch.setattr(kernelops, name, functools.partial(_call, cupy, getattr(kernelops, name)))
        patch.setattr(kernelops, "Segments", _mirrored_segments(cupy, kernelops.Segments))
        yield


def _mirrored_segments(cupy, real):
    def upload(ids):
        return cupy.asarray(_native(np.asarray(ids)))

    class Segments:
        def __init__(self, ids, num_segments=None):
            self._real = real(upload(ids), num_segments)

        @classmethod
        def from_offsets(cls, offsets):
            (segments := cls.__new__(cls))._real = real.from_offsets(upload(offsets))
            return segments

        sizes = property(lambda self: self._real.sizes.get())
        num_segments = property(lambda self: self._real.num_segments)

        def __getattr__(self, name):
            return functools.partial(_call, cupy, getattr(self._real, name))

    return Segments


def _call(cupy, operation, first, /, *rest, **options):
    if isinstance(first, list):
        first = np.asarray(first)
    values = [_native(value) for value in (first, *rest, *options.values())]
    regions = _regions([value for value in values if _is_plain(value) and value.size])
    copies = {low: _upload(cupy, low, host) for low, host in regions.items()}

    def on_device(value):
        if not _is_plain(value):
            return value
        if not value.size:
            return cupy.empty(value.shape, value.dtype)
        low = max(low for low in regions if low <= value.ctypes.data)
        pointer = copies[low].data + (value.ctypes.data - low)
        return cupy.ndarray(value.shape, value.dtype, pointer, value.strides)

    by_identity = {id(value): on_device(value) for value in values}
    moved = [by_identity[id(value)] for value in values]
    moved_options = dict(zip(options, moved[1 + len(rest) :], strict=True))
    try:
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            result = operation(*moved[: 1 + len(rest)], **moved_options)
    finally:
        for low, host in regions.items():
            if not np.array_equal(after := copies[low].get(), host):
                assert options.get("out") is not None, "an input has changed"
                ctypes.memmove(low, after.ctypes.data, after.size)
    for warning in seen:
        assert warning.filename == __file__
        warnings.warn(warning.message, stacklevel=2)
    if options.get("out") is not None:
        assert result is moved_options["out"]
        return options["out"]
    if not any(map(_is_plain, values)):
        return result
    return (
        tuple(_fetch(cupy, x) for x in result)
        if isinstance(result, tuple)
        else _fetch(cupy, result)
    )


def _fetch(cupy, result):
    assert type(result) is cupy.ndarray
    return np.array(result.get())


def _is_plain(value):
    return type(value) in (np.ndarray, np.memmap)


def _native(value):
    """cupy.asarray does the same."""
    swapped = _is_plain(value) and not value.dtype.isnative
    return value.astype(value.dtype.newbyteorder()) if swapped else value


def _regions(arrays):
    """The bytes that the arrays span, by address. Spans that meet are one region."""
    byte_bounds = getattr(np.lib, "array_utils", np).byte_bounds
    regions, end = {}, 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if low >= end:
            lowest = array[(*(slice(None, None, -1 if x < 0 else 1) for x in array.strides), ...)]
            start, first_byte = low, as_strided(lowest, (1,), (array.itemsize,)).view(np.uint8)
        end = max(end, high)
        regions[start] = as_strided(first_byte, (end - start,), (1,))
    return regions


def _upload(cupy, address, host):
    offset = address % 16
    return cupy.asarray(np.concatenate([np.zeros(offset, np.uint8), host]))[offset:]

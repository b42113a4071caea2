"""The little of CuPy that kernelops uses, as strict as a card or stricter.

test_stand_ins.py holds each public name here to the real one's signature.
"""

import ctypes
import math
import struct
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from kernelops._gpu import catalog

from . import fake_streams, host_build
from .fake_streams import current

__version__ = "emulated"
_MEMORY_BYTES = 8 << 30


@dataclass
class _State:
    """For tests to set and to read."""

    backwards: bool = False  # the order in which threads run
    waits: int = 0
    copied_bytes: int = 0


_state = _State()
# What a test has exported through __cuda_array_interface__, by address.
_pointers = {}


class _Block:
    """Memory with ASan's red zones around it. It starts as NaN, or as -1."""

    def __init__(self, size):
        self._free, self.ptr, self.device = host_build.asan().free, 0, current.device
        self.stream = current.stream
        if size > _MEMORY_BYTES:
            raise MemoryError("Out of memory")
        self.ptr = host_build.asan().memalign(256, size) if size else 0
        ctypes.memset(self.ptr, 0xFF, size)

    def __del__(self):
        self._free(self.ptr)


@dataclass(frozen=True)
class _MemoryPointer:
    mem: _Block
    ptr: int

    def __add__(self, offset):
        return _MemoryPointer(self.mem, self.ptr + offset)


def _view_at(pointer, shape, dtype, strides=None):
    dtype = np.dtype(dtype)
    if not math.prod(shape):
        return np.empty(shape, dtype)
    interface = {"data": (pointer, False), "shape": shape, "typestr": dtype.str, "strides": strides}
    view = np.asarray(SimpleNamespace(__array_interface__={**interface, "version": 3}))
    return view.view(dtype)  # A typestr cannot name bfloat16.


class ndarray:
    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        if memptr is None:
            block = _Block(math.prod(shape) * np.dtype(dtype).itemsize)
            memptr = _MemoryPointer(block, block.ptr)
        self.base = None
        self.data, self._host = memptr, _view_at(memptr.ptr, tuple(shape), dtype, strides)

    shape = property(lambda self: self._host.shape)
    strides = property(lambda self: self._host.strides)
    dtype = property(lambda self: self._host.dtype)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    itemsize = property(lambda self: self._host.itemsize)
    nbytes = property(lambda self: self._host.nbytes)
    device = property(lambda self: fake_streams.Device(self.data.mem.device))
    flags = property(lambda self: SimpleNamespace(c_contiguous=self._host.flags.c_contiguous))

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        raise AssertionError("the truth of a device array waits for the stream")

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __getitem__(self, key):
        return self._viewed(self._host[key])

    def swapaxes(self, axis1, axis2):
        return self._viewed(self._host.swapaxes(axis1, axis2))

    def view(self, dtype=None):
        return self._viewed(self._host.view(dtype))

    def reshape(self, *shape):
        reshaped = self._host.reshape(*shape)
        is_view = np.may_share_memory(reshaped, self._host) or not self.size
        return self._viewed(reshaped) if is_view else self.copy().reshape(*shape)

    def copy(self, order="C"):
        return self.astype(self.dtype, order)

    def astype(self, dtype, order="K"):
        assert order == "C" or self.flags.c_contiguous
        _state.copied_bytes += self.nbytes
        fake_streams.catch_up()
        with np.errstate(all="ignore"):
            return asarray(self._operand().astype(dtype, "C"))

    def fill(self, value):
        _queue(lambda x: x.fill(value), self)

    def set(self, arr):
        assert self.flags.c_contiguous
        _queue(np.copyto, self, arr)

    def get(self, *, out=None, blocking=True):
        assert out is None or out.flags.c_contiguous
        out = np.empty(self.shape, self.dtype) if out is None else out
        _queue(np.copyto, out, self)
        if blocking:
            _state.waits += 1
            fake_streams.catch_up()
        return out

    def _viewed(self, view):
        assert not view.size or np.may_share_memory(view, self._host), "only views are emulated"
        offset = view.ctypes.data - self.data.ptr if view.size else 0
        array = ndarray(view.shape, view.dtype, self.data + offset, view.strides)
        array.base = self if self.base is None else self.base
        return array

    def _operand(self):
        assert self.device.id == current.device, "an array is used while another GPU is current"
        assert self._host.flags.aligned, "misaligned address"
        return self._host


def _queue(function, *arrays):
    """Call `function` on host views of the arrays, when the current stream gets there.

    Like CuPy's pool, this protects a freed block only on the stream that allocated it.
    """
    views, kept, watched = [], [], []
    for array in arrays:
        if isinstance(array, ndarray):
            views.append(array._operand())
            block = array.data.mem
            kept += [block] * (block.stream is current.stream)
            watched.append(weakref.ref(block))
        else:
            views.append(_view_at(array.ctypes.data, array.shape, array.dtype, array.strides))
            watched.append(weakref.ref(array))

    def run(kept=kept):
        assert all(x() is not None for x in watched), "memory was freed before its stream passed it"
        with np.errstate(all="ignore"):
            function(*views)

    fake_streams.enqueue(run)


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


def zeros(shape, dtype=float):
    array = ndarray(shape, dtype)
    array.fill(0)
    return array


def asarray(a, dtype=None):
    if interface := getattr(a, "__cuda_array_interface__", None):
        memory = _pointers[interface["data"][0]]
        assert memory.mem.device == current.device, "CuPy would copy it"
        return ndarray(interface["shape"], interface["typestr"], memory)
    a = np.asarray(a, dtype)
    array = ndarray(a.shape, a.dtype)
    array._host[...] = a
    return array


def from_dlpack(array):
    return array.__dlpack__()


def cumsum(a):
    _queue(lambda x, out: np.cumsum(x, out=out), a, result := ndarray(a.shape, a.dtype))
    return result


def unique(ar, *, return_inverse=False):
    return tuple(map(asarray, np.unique(ar.get(), return_inverse=return_inverse)))


def asnumpy(a):
    return a.get()


def copyto(dst, src):
    _state.copied_bytes += src.nbytes
    _queue(np.copyto, dst, src)


def add(x1, x2, out):
    _queue(lambda *views: np.add(*views, casting="no"), x1, x2, out)


def may_share_memory(a, b):
    return np.may_share_memory(a._host, b._host)


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        self._code, self._names = code, name_expressions

    def get_function(self, name):
        assert name in self._names
        return RawKernel(self._code, name)


class RawKernel:
    def __init__(self, code, name):
        self._name = name
        self._thread, self._kinds = host_build.entries(code, catalog.FILE_OF[name])[name]

    def __call__(self, grid, block, args):
        ((blocks,), (threads,)) = grid, block
        assert 0 < blocks < 1 << 31
        assert threads in range(32, 257, 32)
        words = b"".join(_word(*pair) for pair in zip(args, self._kinds, strict=True))

        def run(*views):
            warps = host_build.warps()
            fault = warps.run_grid(self._thread, words, blocks, threads, _state.backwards)
            assert not fault, f"{self._name}: {fault.decode()}"

        _queue(run, *(x for x in args if isinstance(x, ndarray)))


def _word(argument, kind):
    """A card would take an argument of the wrong type, and read garbage."""
    if isinstance(argument, ndarray):
        assert kind in (
            0,
            argument.itemsize,
            argument.itemsize // (1 + (argument.dtype.kind == "c")),
        )
        return struct.pack("Q", argument.data.ptr)
    assert type(argument) is (float if kind == ord("d") else int), (
        f"{argument!r} has the wrong type"
    )
    return struct.pack("d" if kind == ord("d") else "q", argument)


cuda = SimpleNamespace(
    Device=fake_streams.Device,
    Event=fake_streams.Event,
    Stream=fake_streams.Stream,
    alloc_pinned_memory=lambda size: bytearray(size),
    device=SimpleNamespace(
        get_cublas_handle=lambda: ("cublas", current.device),
        get_cusolver_handle=lambda: ("cusolver", current.device),
    ),
    runtime=SimpleNamespace(
        deviceSynchronize=lambda: None,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda device: {"name": b"Emulator"},
        pointerGetAttributes=lambda ptr: SimpleNamespace(device=_pointers[ptr].mem.device),
    ),
)

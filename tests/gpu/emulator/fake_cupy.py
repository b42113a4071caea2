"""The little of CuPy that kernelops uses, as strict as a card or stricter.

test_stand_ins.py holds each public name here to the real one's signature.
"""

import collections
import contextlib
import ctypes
import math
import operator
import struct
import weakref
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from kernelops._gpu import catalog

from . import fake_streams, host_build
from .fake_streams import current

__version__ = "14.2.0"
_MEMORY_BYTES = 8 << 30


@dataclass
class _State:
    """For tests to set and to read."""

    # The order in which threads run. With None it changes at each launch of a kernel, so atomics
    # give other bits, as they do on a card.
    backwards: bool | None = None
    waits: int = 0
    copied_bytes: int = 0
    # The name of each operation of a stream, and the last number of blocks of each kernel of ours.
    operations: list = field(default_factory=list)
    blocks: dict = field(default_factory=dict)


_state = _State()
# What a test has exported through __cuda_array_interface__, by address.
_pointers = {}
_allocators = [lambda size: _MemoryPointer(_Block(size), 0)]
_pinned = weakref.WeakSet()
_launches = collections.Counter()


class _Block:
    """Memory with ASan's red zones around it. It starts as NaN, or as -1."""

    def __init__(self, size):
        self._free, self.ptr, self.device = host_build.asan().free, 0, current.device
        self.stream = current.stream
        fake_streams.use_current()
        if size > _MEMORY_BYTES:
            raise MemoryError("Out of memory")
        self.ptr = host_build.asan().memalign(256, size) if size else 0
        ctypes.memset(self.ptr, 0xFF, size)

    def __del__(self):
        self._free(self.ptr)


class _Unowned:
    """Another library's memory, as one view has it. It may be reused once the view dies."""

    def __init__(self, memory, owner):
        self.stream = memory.mem.stream if type(memory.mem) is _UnownedMemory else object()
        self.ptr, self.device, self._owner = memory.ptr, memory.mem.device, (memory, owner)


class _Pinned(bytearray):
    __hash__ = object.__hash__
    __eq__ = object.__eq__


def _allocate_pinned(size):
    _pinned.add(memory := _Pinned(size))
    return memory


def _is_pinned(pointer):
    starts = ((np.frombuffer(x, "B").ctypes.data, len(x)) for x in list(_pinned))
    return any(start <= pointer < start + size for start, size in starts)


def _wait():
    _state.waits += 1
    fake_streams.catch_up()


class _UnownedMemory:
    """From another allocator, which orders reuse by stream, as PyTorch's does."""

    def __init__(self, ptr, size, owner, device_id=-1):
        self.ptr, self.device, self._owner, self.stream = ptr, device_id, owner, current.stream


class _MemoryPointer:
    __slots__ = ("mem", "ptr")  # CuPy's takes no weak reference.
    device_id = property(lambda self: self.mem.device)

    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset

    def __add__(self, offset):
        return _MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def copy_from_host_async(self, mem, size, stream=None):
        self._copy(lambda own, host: np.copyto(own, host), mem, size)

    def copy_to_host_async(self, mem, size, stream=None):
        self._copy(lambda own, host: np.copyto(host, own), mem, size)

    def _copy(self, copy, address, size):
        """With unpinned memory, CUDA blocks the caller."""
        is_pinned = _is_pinned(address)

        def run(own):
            assert is_pinned == _is_pinned(address), "memory was freed before its stream passed it"
            copy(own, _view_at(address, (size,), "B"))

        _queue(run, ndarray((size,), "B", self))
        if size and not is_pinned:
            _wait()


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
            memptr = _allocators[-1](math.prod(shape) * np.dtype(dtype).itemsize)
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
        if isinstance(key, ndarray):  # CuPy wraps an index that is out of range.
            return _compute(lambda x, index: x.take(index, 0, mode="wrap"), self, key)
        if _is_all_arrays(key):
            return _compute(lambda x, *index: x[index], self, *key)
        return self._viewed(self._host[(*key, ...) if _is_all_integers(key) else key])

    def __setitem__(self, key, value):
        if key is Ellipsis:
            _queue(lambda x, new: x.__setitem__(..., new), self, value)
            return
        key = key if isinstance(key, tuple) else (key,)
        assert _is_all_arrays(key)
        _queue(lambda x, new, *index: x.__setitem__(index, new), self, value, *key)

    def __imul__(self, other):
        return _compute(np.multiply, self, other, out=self)

    def __rsub__(self, other):
        return _compute(np.subtract, other, self)

    real = property(lambda self: self._viewed(self._host.real))
    imag = property(lambda self: self._viewed(self._host.imag))

    def conj(self):
        return _compute(np.conj, self) if self.dtype.kind == "c" else self

    def diagonal(self, offset=0, axis1=0, axis2=1):
        return self._viewed(self._host.diagonal(offset, axis1, axis2))

    def item(self):
        return self.get().item()

    def max(self, axis=None, *, keepdims=False):
        return _compute(lambda x: x.max(axis, keepdims=keepdims), self)

    def repeat(self, repeats, axis=None):
        return _compute(lambda x: x.repeat(repeats, axis), self)

    def all(self, axis=None, *, keepdims=False):
        return _compute(lambda x: x.all(axis, keepdims=keepdims), self)

    def any(self):
        return _compute(np.any, self)

    def sum(self, axis=None, *, keepdims=False):
        return _compute(lambda x: x.sum(axis, keepdims=keepdims), self)

    def swapaxes(self, axis1, axis2):
        return self._viewed(self._host.swapaxes(axis1, axis2))

    def transpose(self, *axes):
        return self._viewed(self._host.transpose(*axes))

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
        return _compute(lambda x: x.astype(dtype, "C"), self)

    def fill(self, value):
        _queue(lambda x: x.fill(value), self)

    def get(self):
        with self.device:
            _queue(np.copyto, out := np.empty(self.shape, self.dtype), self)
            _wait()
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


def _is_all_integers(key):
    return isinstance(key, tuple) and all(isinstance(x, int) for x in key)


def _is_all_arrays(key):
    return isinstance(key, tuple) and all(isinstance(x, ndarray) for x in key)


def _compute(function, *operands, out=None):
    """A NumPy function as one of CuPy's kernels. Host arrays are refused, as CuPy refuses them."""
    assert not any(isinstance(x, np.ndarray) for x in operands), "Unsupported type numpy.ndarray"
    is_array = [isinstance(x, ndarray) for x in operands]
    others = [None if flag else x for x, flag in zip(operands, is_array, strict=True)]

    def call(views):
        views = iter(views)
        return function(
            *(next(views) if flag else x for x, flag in zip(others, is_array, strict=True))
        )

    arrays = [x for x in operands if isinstance(x, ndarray)]
    with np.errstate(all="ignore"):
        like = np.asarray(call(np.zeros(x.shape, x.dtype) for x in arrays))
    out = ndarray(like.shape, like.dtype) if out is None else out
    assert (out.shape, out.dtype) == (like.shape, like.dtype)
    _queue(lambda result, *views: np.copyto(result, call(views)), out, *arrays)
    return out


def _flushed(x):
    """CuPy compiles every kernel with -ftz=true."""
    if getattr(x, "dtype", None) != np.float32:
        return x
    return np.where(np.abs(x) < np.finfo("f").tiny, np.copysign(np.float32(0), x), x)


def _ufunc(function):
    def flushing(*operands):
        return _flushed(function(*map(_flushed, operands)))

    return lambda *operands, out=None: _compute(flushing, *operands, out=out)


_UFUNCS = [
    "abs",
    "add",
    "divide",
    "exp",
    "exp2",
    "floor",
    "fmax",
    "fmin",
    "isfinite",
    "ldexp",
    "log",
    "log2",
    "maximum",
    "minimum",
    "multiply",
    "rint",
    "sqrt",
    "square",
    "subtract",
]
globals().update({name: _ufunc(getattr(np, name)) for name in _UFUNCS})
for _name in ("add", "sub", "mul", "truediv", "rshift", "and", "or", "eq", "ne", "lt", "le", "gt"):
    setattr(ndarray, f"__{_name}__", _ufunc(getattr(operator, f"__{_name}__")))
ndarray.__neg__ = _ufunc(operator.neg)


def _queue(function, *arrays, name="cupy"):
    """Call `function` on host views of the arrays, when the current stream gets there.

    Like CuPy's pool, this protects a freed block only on the stream that allocated it. A graph
    runs later, and so has no such protection.
    """
    views, kept, watched = [], [], []
    for array in arrays:
        if isinstance(array, ndarray):
            views.append(array._operand())
            block = array.data.mem
            kept += [block] * (block.stream is current.stream and not fake_streams.is_capturing())
            watched.append(weakref.ref(block))
        else:
            views.append(_view_at(array.ctypes.data, array.shape, array.dtype, array.strides))
            watched.append(weakref.ref(array))

    def run(kept=kept):
        assert all(x() is not None for x in watched), "memory was freed before its stream passed it"
        with np.errstate(all="ignore"):
            function(*views)

    _state.operations.append(name)
    fake_streams.enqueue(run)


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


def zeros(shape, dtype=float):
    array = ndarray(shape, dtype)
    array.fill(0)
    return array


def full(shape, fill_value, dtype=None):
    array = ndarray(shape, dtype)
    array.fill(fill_value)
    return array


def asarray(a, dtype=None):
    if interface := getattr(a, "__cuda_array_interface__", None):
        memory = _pointers[interface["data"][0]].data
        assert memory.mem.device == current.device, "CuPy would copy it"
        if stream := interface.get("stream"):
            _state.waits += 1
            fake_streams.handles[stream]._run_until(fake_streams.handles[stream]._added)
        return ndarray(
            interface["shape"],
            interface["typestr"],
            _MemoryPointer(_Unowned(memory, a), 0),
        )
    a = np.asarray(a, dtype)
    if not a.ndim:
        return full((), a[()], a.dtype)
    if fake_streams.is_capturing():  # CuPy queries an event, to release its pinned buffer.
        fake_streams.invalidate_capture()
    array = ndarray(a.shape, a.dtype)
    array._host[...] = a
    return array


def from_dlpack(array):
    """The capsule of an exporter in a test is the array itself."""
    source = array
    if not isinstance(array, ndarray):
        with fake_streams.Device(array.__dlpack_device__()[1]):
            source = array.__dlpack__(stream=1)
    memory = _MemoryPointer(_Unowned(source.data, array), 0)
    return ndarray(source.shape, source.dtype, memory, source.strides)


def where(condition, x=None, y=None):
    return _compute(np.where, condition, x, y)


def clip(a, a_min, a_max):
    return _compute(np.clip, a, a_min, a_max)


def arange(start, stop=None, step=1, dtype=None):
    return _compute(lambda: np.arange(start, stop, step, dtype))


def ones(shape, dtype=float):
    return full(shape, 1, dtype)


def eye(N, *, dtype=float):
    return _compute(lambda: np.eye(N, dtype=dtype))


def frexp(x):
    return tuple(_compute(lambda y, part=part: np.frexp(y)[part], x) for part in (0, 1))


def nonzero(a):
    return tuple(map(asarray, np.nonzero(a.get())))


def argsort(a, *, kind=None):
    """Thrust's radix sort orders floats by their bits, so a NaN with its sign set comes first."""
    assert a.ndim == 1

    def by_bits(x):
        negative_nan = np.isnan(x) & np.signbit(x) if x.dtype.char in "fd" else np.zeros(len(x))
        return np.lexsort((x, negative_nan == 0))

    return _compute(by_bits, a)


def searchsorted(a, v, side="left"):
    return _compute(lambda x, y: np.searchsorted(x, y, side), a, v)


def broadcast_to(array, shape):
    return array._viewed(np.broadcast_to(array._host, shape))


def moveaxis(a, source, destination):
    return a._viewed(np.moveaxis(a._host, source, destination))


def cumsum(a):
    _queue(lambda x, out: np.cumsum(x, out=out), a, result := ndarray(a.shape, a.dtype))
    return result


def unique(ar, *, return_inverse=False):
    return tuple(map(asarray, np.unique(ar.get(), return_inverse=return_inverse)))


def asnumpy(a):
    return a.get()


def copyto(dst, src, *, where=None):
    if where is not None:
        assert np.isscalar(src)
        _queue(lambda x, mask: np.copyto(x, src, where=mask), dst, where)
        return
    _state.copied_bytes += src.nbytes
    _queue(np.copyto, dst, src)


def may_share_memory(a, b):
    return a.data.mem.ptr == b.data.mem.ptr and np.may_share_memory(a._host, b._host)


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

        _launches[self._name] += 1
        _state.blocks[self._name] = blocks
        backwards = _launches[self._name] % 2 if _state.backwards is None else _state.backwards

        def run(*views):
            warps = host_build.warps()
            # The host cannot flush float32 alone, so a kernel of floats flushes its doubles too.
            flushes = "float" in self._name
            fault = warps.run_grid(self._thread, words, blocks, threads, backwards, flushes)
            assert not fault, f"{self._name}: {fault.decode()}"

        _queue(run, *(x for x in args if isinstance(x, ndarray)), name=self._name)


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


class _Pool:
    """It reuses no block, so its size is above a real pool's."""

    def __init__(self):
        self._bytes, self._of_graphs = 0, []

    def malloc(self, size):
        self._bytes += size
        memory = _allocators[0](size)
        if fake_streams.is_capturing():
            self._of_graphs.append(memory)
        return memory

    def total_bytes(self):
        return self._bytes


@contextlib.contextmanager
def _using_allocator(allocator=None):
    _allocators.append(allocator)
    try:
        yield
    finally:
        _allocators.pop()


def _attributes(ptr):
    if ptr in _pointers:
        return SimpleNamespace(device=_pointers[ptr].device.id, type=2)
    return SimpleNamespace(device=0, type=int(_is_pinned(ptr)))


def _slogdet(a):
    fake_streams.refuse_library("cuBLAS")
    return tuple(_compute(lambda x, part=part: np.linalg.slogdet(x)[part], a) for part in (0, 1))


def _solve(a, b):
    """The batches do not broadcast, and a pivot of zero raises nothing."""
    assert (a.shape[:-1], a.dtype) == (b.shape[:-1], b.dtype)
    fake_streams.refuse_library("cuBLAS" if a.ndim > 2 else "cuSOLVER")

    def solve(matrices, sides):
        from scipy.linalg import get_lapack_funcs

        getrf, getrs = get_lapack_funcs(["getrf", "getrs"], dtype=a.dtype)
        found = [getrs(*getrf(matrices[i])[:2], sides[i])[0] for i in np.ndindex(a.shape[:-2])]
        return np.reshape(found, b.shape)

    return _compute(solve, a, b)


linalg = SimpleNamespace(slogdet=_slogdet, solve=_solve)
cuda = SimpleNamespace(
    Device=fake_streams.Device,
    Event=fake_streams.Event,
    Stream=fake_streams.Stream,
    MemoryPointer=_MemoryPointer,
    MemoryPool=_Pool,
    UnownedMemory=_UnownedMemory,
    using_allocator=_using_allocator,
    alloc_pinned_memory=_allocate_pinned,
    get_current_stream=fake_streams.get_current_stream,
    driver=SimpleNamespace(
        ctxGetCurrent=lambda: 0 if current.context is None else current.context + 1,
        ctxSetCurrent=fake_streams.set_context,
    ),
    device=SimpleNamespace(
        get_cublas_handle=lambda: ("cublas", current.device),
        get_cusolver_handle=lambda: ("cusolver", current.device),
    ),
    runtime=SimpleNamespace(
        deviceSynchronize=lambda: None,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda device: {"name": b"Emulator"},
        getDevice=lambda: current.device,
        setDevice=fake_streams.select,
        eventRecord=lambda event, stream: fake_streams.handles[event].record(
            fake_streams.handles[stream]
        ),
        memoryTypeHost=1,
        streamPerThread=2,
        pointerGetAttributes=_attributes,
    ),
)

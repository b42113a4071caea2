"""`pack_matrix`, and products with what it returns."""

import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko
from kernelops._cpu import native

from ..gpu.devices import GPUS, opened
from .support import LAYOUTS, assert_same, assert_within, random, seeds, widen
from .test_halves import HALVES, assert_same_values, check, draw, every_value
from .test_matmul import sizes

STORED = ["float32", *HALVES]


@given(seeds, sizes(), st.sampled_from(STORED), st.sampled_from(STORED), st.booleans())
def test_products(cpu_isa, rng, size, x_dtype, dtype, transpose):
    m, k, n = size
    x, b = draw(rng, (m, k), x_dtype), random(rng, (k, n + 32 * (m % 2)))
    w = ko.pack_matrix(b.T.copy() if transpose else b, transpose, dtype)
    assert (w.shape, w.dtype) == (b.shape, dtype)
    assert_same_values(w.unpack(), b.astype(dtype))
    result = ko.matmul(x, w)
    check(result, x, b.astype(dtype))
    check(ko.matmul(x.T.copy(), w, transpose_a=True), x, b.astype(dtype))


@pytest.mark.parametrize("dtype", [*STORED, "float64"])
def test_every_tile(native_isa, rng, dtype):
    """Small integers, whose sums are exact."""
    for n in (*range(32, 50), 64, 79, 96, 112, 128, 129, 255):
        b = rng.integers(-3, 4, (7, n))
        w = ko.pack_matrix(b, dtype=dtype)
        for m in range(1, 31):
            x = rng.integers(-3, 4, (m, 7)).astype("float64" if dtype == "float64" else "float32")
            assert_same(ko.matmul(x, w), (x @ b).astype(x.dtype))


@pytest.mark.parametrize(
    "size", [(1, 700, 3000), (20, 9001, 200), (300, 1100, 500), (3001, 70, 48), (33, 300, 5000)]
)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_threads_change_no_bit(native_isa, rng, size, dtype):
    m, k, n = size
    x, b = draw(rng, (m, k), dtype), draw(rng, (k, n), dtype)
    w = ko.pack_matrix(b)
    result = ko.matmul(x, w)
    check(result, x, b)
    for threads in (1, 2, 7, 64):
        with ko.num_threads(threads):
            assert ko.matmul(x, w).tobytes() == result.tobytes()


@pytest.mark.parametrize("positive", [False, True], ids=["signed", "positive"])
@pytest.mark.parametrize(
    "size", [(1, 24, 320), (1, 200, 200), (1, 3000, 700), (8, 1000, 320), (3, 30_000, 48)]
)
def test_within_twice_the_error_of_numpy(native_isa, rng, size, positive):
    m, k, n = size
    x, b = (np.abs(y) if positive else y for y in (random(rng, (m, k)), random(rng, (k, n))))
    exact = widen(x) @ widen(b)
    ours = np.linalg.norm(ko.matmul(x, ko.pack_matrix(b)) - exact)
    assert ours <= 2 * np.linalg.norm(x @ b - exact)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_any_x_and_any_out(cpu_isa, rng, dtype):
    b = rng.integers(-3, 4, (40, 70)).astype(dtype)
    w = ko.pack_matrix(b)
    for shape in [(40,), (5, 40), (2, 3, 40), (2, 1, 4, 40), (0, 40)]:
        x = rng.integers(-3, 4, shape)
        for kind in "bqefdD":
            assert_same(ko.matmul(x.astype(kind), w), x.astype(kind) @ b)
        x = x.astype(dtype)
        for lay_out in LAYOUTS.values() if x.size else ():
            assert_same(ko.matmul(lay_out(x), w), x @ b)
        out = np.empty((x @ b).shape[::-1], dtype).T
        assert ko.matmul(x, w, out=out) is out
        assert_same(out, x @ b)
    x = np.ones((3, 40), dtype)
    assert_same(ko.matmul(x, ko.pack_matrix(b[:, :40]), out=x), np.ones_like(x) @ b[:, :40])


@pytest.mark.parametrize("source", ["bool", "int8", "int64", "float64", "bfloat16", "complex64"])
def test_any_b(cpu_isa, rng, source):
    b = rng.integers(0, 2, (50, 37)).astype(source)
    for name, lay_out in LAYOUTS.items():
        if (name, source) != ("byte_swapped", "bfloat16"):
            w = ko.pack_matrix(lay_out(b))
            assert_same(w.unpack(), b)
            assert_same(ko.matmul(np.ones(50, "f"), w), ko.matmul(np.ones(50, "f"), b))
            if source != "complex64":
                assert_same(ko.pack_matrix(lay_out(b), True, "float16").unpack(), b.T.astype("e"))


def test_what_is_converted_is_converted_in_tiles(cpu_isa, rng):
    b = rng.integers(-3, 4, (1500, 2003), "int8")
    x = rng.integers(-3, 4, (2, 1500)).astype(float)
    expected = x @ b
    tracemalloc.start()
    w = ko.pack_matrix(b, dtype="float16")
    result = ko.matmul(x, w)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_same(result, expected)
    assert peak < w.nbytes + (4 << 20)


@pytest.mark.parametrize("dtype", HALVES)
def test_special_values_survive_and_stay_in_their_column(cpu_isa, dtype):
    b = every_value(dtype).reshape(1, -1)[:, :-3]
    w = ko.pack_matrix(b)
    assert_same_values(w.unpack(), b)
    with np.errstate(invalid="ignore"):
        assert_same_values(ko.matmul(np.ones((1, 1), "f"), w), b.astype("f"))


OVERFLOWS = [
    *[(source, "float16", 65_000, -1e5) for source in ("f", "d", "bfloat16", "int32")],
    ("f", "float16", 65519, 65520),
    ("f", "bfloat16", 3.38e38, 3.4e38),
    ("d", "bfloat16", 3.38e38, -1e39),
    ("d", "float32", 3.4e38, 1e39),
]


def check_overflow(upload, shape, source, dtype, fits, overflows):
    b = np.full(shape, fits).astype(source)
    if source != "int32":
        b[0, :2] = np.inf, np.nan
    ko.pack_matrix(upload(b), dtype=dtype)
    b[1, 2] = overflows
    for transpose in (False, True):
        with pytest.raises(OverflowError, match=rf"^b\[1, 2\] = .* too large for {dtype}"):
            ko.pack_matrix(upload(b), transpose, dtype)


@pytest.mark.parametrize("shape", [(2, 3), (40, 64)])
@pytest.mark.parametrize("case", OVERFLOWS)
def test_an_overflow_is_an_error(cpu_isa, shape, case):
    check_overflow(np.asarray, shape, *case)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("case", OVERFLOWS)
def test_an_overflow_is_an_error_on_a_gpu(gpu, case):
    with opened(gpu) as cupy:
        check_overflow(cupy.asarray, (2, 3), *case)


@pytest.mark.parametrize("dtype", STORED)
def test_it_takes_little_more_than_its_numbers(cpu_isa, dtype):
    for shape in [(20_000, 1), (1, 20_001), (3, 7001), (65, 1001), (999, 33), (999, 145)]:
        b = np.ones(shape, dtype)
        assert b.nbytes <= ko.pack_matrix(b).nbytes <= 1.1 * b.nbytes


@pytest.mark.parametrize("n", [3, 64])
def test_it_owns_its_numbers_and_threads_may_share_it(cpu_isa, n):
    b = np.ones((300, n), "f")
    w = ko.pack_matrix(b)
    b[...] = w.unpack()[...] = 0
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda m: ko.matmul(np.ones((m, 300), "f"), w), range(1, 40))
        assert all((x == 300).all() for x in sums)
    with pytest.raises(AttributeError):
        w.shape = (1, 1)


@pytest.mark.parametrize("dtype", STORED)
def test_it_moves_to_any_isa(cpu_isa, rng, dtype):
    x, b = random(rng, (4, 90)), draw(rng, (90, 75), dtype)
    w = ko.pack_matrix(b)
    pickled = pickle.dumps(w)
    for isa in native.available_isas():
        native.select(isa)
        for other in (w, pickle.loads(pickled), copy.deepcopy(w)):
            assert (other.shape, other.dtype) == (w.shape, w.dtype)
            check(ko.matmul(x, other), x, b)


def test_errors(cpu_isa):
    x, w = np.ones((2, 3), "f"), ko.pack_matrix(np.ones((3, 40), "f"))
    for call, error, message in [
        (lambda: ko.matmul(x.T, w), ValueError, r"inner axes .* 2 against 3: .* b is \(3, 40\)"),
        (lambda: ko.matmul(x, w, transpose_b=True), ValueError, "transpose=True"),
        (lambda: ko.matmul(x, w, out=np.ones((2, 40))), TypeError, "out must have .* float32"),
        (lambda: ko.matmul(w, x), TypeError, "^a .* only for the b of"),
        (lambda: ko.relu(w), TypeError, "^x .* unpack"),
        (lambda: x @ w, TypeError, "kernelops.matmul"),
        (lambda: ko.pack_matrix(x[0]), ValueError, "b must have two axes"),
        (lambda: ko.pack_matrix(x, "yes"), TypeError, "transpose must be True or False"),
        (lambda: ko.pack_matrix(x, dtype="int16"), TypeError, "dtype must be float16"),
        (lambda: ko.pack_matrix(x, dtype="half a"), TypeError, "dtype must be float16"),
        (lambda: ko.pack_matrix(x * 1j, dtype="float16"), TypeError, "b is complex64"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("dtype", STORED)
def test_on_a_gpu(rng, gpu, dtype):
    x, b = random(rng, (2, 3, 20)), random(rng, (20, 40))
    with opened(gpu) as cupy:
        w = ko.pack_matrix(cupy.asarray(b.T.copy()), transpose=True, dtype=dtype)
        assert (w.shape, w.dtype, w.nbytes) == (b.shape, dtype, b.astype(dtype).nbytes)
        assert_same_values(w.unpack().get(), b.astype(dtype))
        assert_within(ko.matmul(cupy.asarray(x), w).get(), x @ b.astype(dtype).astype(float), 1e-4)
        with pytest.raises(TypeError, match="b is on a GPU, but a is a NumPy array"):
            ko.matmul(x, w)
        with pytest.raises(TypeError, match="a is on a GPU, but b was packed on the CPU"):
            ko.matmul(cupy.asarray(x), ko.pack_matrix(b))

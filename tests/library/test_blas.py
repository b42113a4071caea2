"""Which products go to NumPy's BLAS, and that they mean the same there."""

from types import SimpleNamespace

import numpy as np
import pytest

import kernelops as ko
from kernelops._cpu import blas, native

from .support import LEAST_ISA, assert_same, output_of, random, run_python

SIZE = 320


@pytest.fixture
def library(monkeypatch):
    """A BLAS that matches the three threads of `native_isa`, and counts its products."""
    fake = SimpleNamespace(internal_api="openblas", architecture="SkylakeX", num_threads=3, calls=0)

    def counted(*args, matmul=np.matmul, **options):
        fake.calls += 1
        return matmul(*args, **options)

    monkeypatch.setattr(blas, "_library", lambda: fake)
    monkeypatch.setattr(np, "matmul", counted)
    return fake


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_large_product_goes_there_in_every_layout(native_isa, library, rng, dtype):
    a, b = random(rng, (2, SIZE, SIZE), dtype).round()
    out = np.empty_like(a)
    assert_same(ko.matmul(a, b), a @ b)
    assert_same(ko.matmul(a, b.T, transpose_a=True), a.T @ b.T)
    assert ko.matmul(a[:, 5:], b[:, 5:], transpose_b=True, out=out) is out
    assert_same(out, a[:, 5:] @ b[:, 5:].T)
    a[0], b[0] = 0, np.inf
    assert np.isnan(ko.matmul(a, b)[0]).all()
    assert library.calls == 4


def test_other_products_stay(native_isa, library, rng):
    a = random(rng, (SIZE, SIZE), "complex64").round()
    long = random(rng, (20_000, 20), "complex64").round()
    assert_same(ko.matmul(a, a, adjoint_a=True), a.conj().T @ a)
    for first, second in [(a[::-1], a), (np.stack([a, a]), a), (long.T, long), (a[:, :9], a[:9])]:
        assert_same(ko.matmul(first, second), first @ second)
    assert library.calls == 0


def test_the_thread_count_is_honoured(native_isa, library):
    a = np.ones((SIZE, SIZE))
    for ours, theirs in [(1, 3), (3, 1), (1, 1)]:
        library.num_threads = theirs
        with ko.num_threads(ours):
            assert (ko.matmul(a, a) == SIZE).all()
    assert library.calls == 0


def test_a_narrower_blas_is_left_out(native_isa, library):
    library.architecture = "Nehalem"
    assert (ko.matmul(np.ones((SIZE, SIZE)), np.ones((SIZE, SIZE))) == SIZE).all()
    assert library.calls == (native.isa == "baseline")


def test_an_interrupt_on_the_way_reaches_the_caller(native_isa, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(blas, "_library", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ko.matmul(np.ones((SIZE, SIZE)), np.ones((SIZE, SIZE)))


@pytest.mark.parametrize(("setting", "calls"), [("", "1"), ("0", "0")])
def test_the_real_library_is_found_beside_scipys(setting, calls):
    source = f"""
        import numpy as np, scipy.linalg, threadpoolctl, kernelops as ko
        ko._cpu.blas._WIDE_ENOUGH.clear()  # OpenBLAS may not know this processor.
        calls = []
        np.matmul = lambda *args: calls.append(args)
        with threadpoolctl.threadpool_limits(2), ko.num_threads(2):
            ko.matmul(*np.ones((2, {SIZE}, {SIZE})))
        print(len(calls))
    """
    assert output_of(source, KERNELOPS_BLAS=setting, KERNELOPS_ISA=LEAST_ISA) == calls


def test_a_bad_setting():
    error = run_python("import kernelops", KERNELOPS_BLAS="no").stderr
    assert "KERNELOPS_BLAS must be 0 or 1, not 'no'" in error

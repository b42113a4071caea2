"""Reuse of results, and the bound on scratch memory."""

import os
import sys

import numpy as np
import pytest

import kernelops as ko

from .support import LEAST_ISA, assert_same, output_of, run_python

MIB = 1 << 20


def test_a_freed_result_is_reused_and_a_live_one_is_not(native_isa):
    x = np.ones(MIB, "f")
    first, second = ko.relu(x), ko.add(x, x)
    address, view = first.ctypes.data, first[::2]
    del first
    assert ko.relu(-x).ctypes.data != address
    assert_same(view, x[::2])
    del view
    assert ko.relu(x).ctypes.data == address
    assert_same(second, 2 * x)


def test_results_are_ordinary_arrays(native_isa):
    result = ko.relu(np.ones(MIB, "f"))
    assert result.flags.owndata
    assert result.base is None
    for size in (2 * MIB, 10):
        result.resize(size, refcheck=False)
        assert result.sum() == min(size, MIB)


def test_numpys_own_arrays_stay_out_of_the_cache(native_isa):
    ko.relu(np.ones(MIB, "f"))
    assert ko.get_config()["cached_bytes"] >= 4 * MIB
    assert ko.release_memory() >= 4 * MIB
    np.ones(MIB)
    assert ko.get_config()["cached_bytes"] == 0


@pytest.mark.parametrize(("limit", "kept"), [(0, 0), (10 * MIB, 8 * MIB)])
def test_the_cache_keeps_to_its_limit(limit, kept):
    source = """
        import numpy as np, kernelops as ko
        results = [ko.relu(np.ones(1 << 20, "f")) for _ in range(5)]
        del results
        print(ko.release_memory())
    """
    assert output_of(source, KERNELOPS_CACHE_BYTES=str(limit), KERNELOPS_ISA=LEAST_ISA) == str(kept)


def test_a_bad_limit():
    process = run_python("import kernelops", KERNELOPS_CACHE_BYTES="1GB")
    assert "KERNELOPS_CACHE_BYTES must be a whole number" in process.stderr


SCRATCH = """
    import re, numpy as np, kernelops as ko
    def status(field):
        return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
    def measure(call):
        ko.release_memory()
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        size = call().nbytes
        return size, status("VmHWM") - before - size
"""
REDUCTIONS = """
    rng = np.random.default_rng(0)
    for rows, width, segments, dtype, order in [
        (60_000, 400, 50, "f", "C"), (60_000, 400, 30_000, "f", "C"), (60_000, 400, 50, "f", "F"),
        (60_000, 400, 50, "e", "C"), (1_000_000, 2, 3_000_000, "f", "C"),
    ]:
        data, ids = np.ones((rows, width), dtype, order), rng.integers(0, segments, rows)
        ordered, each = np.sort(ids), np.arange(rows)
        for call in [
            lambda: ko.segment_mean(data, ordered),
            lambda: ko.unsorted_segment_mean(data, ids),
            lambda: ko.sparse_segment_sum(data, each, ordered),
            lambda: ko.sparse_segment_mean_grad(data, ids, each, segments),
            lambda: ko.Segments(ids).var(data, skipna=True),
            lambda: ko.Segments(ordered).logsumexp(data),
        ]:
            size, scratch = measure(call)
            assert scratch <= 48 * rows + max(32 << 20, 3 * size), (rows, width, segments, scratch)
"""


PRODUCTS_AND_INVERSES = """
    ko.set_num_threads(2)
    for m, k, n in [(20, 40_000, 500), (1500, 1500, 1500), (30, 200, 60_000), (9, 2_000_000, 9)]:
        for first, second in ["CC", "CF", "FC", "FF"]:
            a, b = np.ones((m, k), "f", first), np.ones((k, n), "f", second)
            scratch = measure(lambda: ko.matmul(a, b))[1]
            assert scratch <= 2 * (8 << 20), (m, k, n, first, second, scratch)
    for count in (1, 8):
        a = np.tile(np.eye(1500, dtype="f"), (count, 1, 1))
        scratch = measure(lambda: ko.matrix_inverse(a))[1]
        # Each thread also packs as a product does, and huge pages round up.
        assert scratch <= min(count, 2) * a[0].nbytes + 2 * (4 << 20), (count, scratch)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds freed memory")
@pytest.mark.parametrize(
    ("program", "chosen"),
    [(REDUCTIONS, ""), (REDUCTIONS, "numpy"), (PRODUCTS_AND_INVERSES, "")],
    ids=["reductions", "reductions on numpy", "products and inverses"],
)
def test_scratch_memory_is_bounded(program, chosen):
    output_of(SCRATCH + program, KERNELOPS_ISA=chosen, KERNELOPS_BLAS="0")


ANY_LAYOUT = """
    from numpy.lib.stride_tricks import sliding_window_view
    rows, width = 40_000, 512
    window = sliding_window_view(np.ones(rows + 2 * width, "f"), 2 * width)[:rows, ::2]
    ids, each = np.arange(rows) // 400, np.arange(rows)
    small = np.ones((width, 4), "f")
    for x in [window, np.broadcast_to(np.float16(1), (rows, width)), np.ones((rows, width), ">f4")]:
        for name, call in dict(
            relu=lambda: ko.relu(x),
            relu_grad=lambda: ko.relu_grad(x, x),
            add=lambda: ko.add(x, x),
            matmul=lambda: ko.matmul(x, small),
            segment=lambda: ko.segment_mean(x, ids),
            unsorted=lambda: ko.unsorted_segment_max(x, ids),
            sparse=lambda: ko.sparse_segment_sum(x, each, ids),
            gradient=lambda: ko.sparse_segment_mean_grad(x, ids, each, 100),
        ).items():
            scratch = measure(call)[1]
            assert scratch <= 36 << 20, (name, x.dtype, x.strides, scratch)
    x, out = np.ones((rows, width), "f"), np.memmap(PATH, "f", "w+", shape=(rows, width))
    out[...] = 0
    eyes = np.broadcast_to(np.eye(8, dtype="f"), (rows * 8, 8, 8))
    for name, call in dict(
        relu=lambda: ko.relu(x, out=out),
        add=lambda: ko.add(x, x, out=out),
        matmul=lambda: ko.matmul(x[:, :4], small.T, out=out),
        inverse=lambda: ko.matrix_inverse(eyes, out=out.reshape(-1, 8, 8)),
        segment=lambda: ko.segment_sum(x, each, out=out),
        unsorted=lambda: ko.unsorted_segment_sum(x, each, out=out),
        gradient=lambda: ko.sparse_segment_sum_grad(x, each, each, rows, out=out),
    ).items():
        size, scratch = measure(call)
        # Plain NumPy sums scattered rows in a table of float64.
        has_table = ko.get_config()["isa"] == "numpy" and name in ("unsorted", "gradient")
        assert size + scratch <= (3 * size if has_table else 36 << 20), (name, size + scratch)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds freed memory")
@pytest.mark.parametrize("chosen", ["", "numpy"])
def test_no_layout_and_no_subclass_is_copied_whole(tmp_path, chosen):
    program = ANY_LAYOUT.replace("PATH", repr(str(tmp_path / "out")))
    output_of(SCRATCH + program, KERNELOPS_ISA=chosen, KERNELOPS_BLAS="0")


UNDER_A_LIMIT = """
    import resource
    x = np.ones(8 << 20, "f")
    ko.relu(x)
    ko.release_memory()
    limit = status("VmSize") + (600 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    results = [ko.relu(x) for _ in range(15)]
    del results
    print(ko.get_config()["cached_bytes"] <= limit / 16)
    print({call}.nbytes >> 20)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds freed memory")
@pytest.mark.parametrize(
    ("call", "given", "expected"),
    [
        ("np.empty(100 << 20, 'f')", "", "True\n400"),
        ("ko.relu(np.broadcast_to(x[0], 100 << 20))", str(1 << 30), "False\n400"),
        ("ko.relu(np.broadcast_to(x[:1024], (100 << 10, 1024)).T)", str(1 << 30), "False\n400"),
    ],
)
def test_the_cache_follows_a_memory_limit_and_is_emptied_before_we_fail(call, given, expected):
    program = SCRATCH + UNDER_A_LIMIT.format(call=call)
    assert output_of(program, KERNELOPS_CACHE_BYTES=given, KERNELOPS_ISA=LEAST_ISA) == expected

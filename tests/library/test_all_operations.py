"""Rules that hold for every operation."""

from collections import deque, namedtuple

import numpy as np
import pytest

import kernelops as ko

from .calls import COMPACT, OPERATIONS, OTHERS, arguments
from .conftest import ISAS
from .support import LAYOUTS, WRITABLE_LAYOUTS, assert_close, assert_repeated, assert_same

each_operation = pytest.mark.parametrize("name", OPERATIONS)


def assert_equivalent(actual, expected):
    # A layout may pick another order of summation, but nothing more.
    assert_close(actual, expected, 2e-5, 2e-5)


def test_the_list_of_operations_is_whole():
    public = {name for name in vars(ko) if not name.startswith("_")} - {"runtime", "flox"}
    assert public | {"__version__"} == set(ko.__all__) == {*OPERATIONS, *COMPACT, *OTHERS}


@each_operation
def test_any_layout_gives_the_result_of_a_clean_copy(isa, name, tmp_path):
    operation, args = getattr(ko, name), arguments(name)
    expected = operation(*args)

    def memory_mapped(array):
        path = tmp_path / f"{id(array)}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    for layout in [*LAYOUTS.values(), memory_mapped]:
        for place, arg in enumerate(args):
            if isinstance(arg, np.ndarray):
                result = operation(*args[:place], layout(arg), *args[place + 1 :])
                assert type(result) is np.ndarray
                assert_equivalent(result, expected)
        everywhere = [layout(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        assert_equivalent(operation(*everywhere), expected)


@each_operation
def test_lists_and_broadcast_views(isa, name):
    operation, args = getattr(ko, name), arguments(name, "float64")
    as_lists = [arg.tolist() if isinstance(arg, np.ndarray) else arg for arg in args]
    assert_repeated(name, operation(*as_lists), operation(*args), isa not in ISAS)
    if name.startswith("matrix_"):
        views = [np.broadcast_to(args[0], (3, 12, 12))]
    else:
        views = [np.broadcast_to(part, (12, 12)) for part in (args[0][:1], args[0][:, :1])]
    for view in views:
        assert_equivalent(operation(view, *args[1:]), operation(view.copy(), *args[1:]))


@each_operation
def test_inputs_are_left_alone_and_the_result_owns_its_data(isa, name):
    args = arguments(name)
    result = getattr(ko, name)(*args)
    assert result.flags.owndata
    assert result.flags.writeable
    for arg, original in zip(args, arguments(name), strict=True):
        assert_same(arg, original)


@each_operation
def test_masked_sparse_and_non_numeric_arrays_are_refused(name):
    operation, (first, *rest) = getattr(ko, name), arguments(name)
    masked = np.ma.masked_less(first, 0)
    for bad, cause in [
        (masked, "masked"),
        (list(masked), "masked"),
        (deque(masked), "masked"),
        (namedtuple("Pair", "left right")(masked[0], masked[1]), "masked"),
        (type("Variable", (), {"__array__": lambda *_, **__: masked})(), "masked"),
        (pytest.importorskip("scipy.sparse").csr_array(first), "sparse"),
        (first.astype(str), "numbers"),
        (first.astype(object), "numbers"),
        (None, "numbers"),
    ]:
        with pytest.raises(TypeError, match=rf"^(x|a|data|grad) .*{cause}"):
            operation(bad, *rest)
    with pytest.raises(ValueError, match=r"^(x|a|data|grad) cannot be read"):
        operation([[1.0], [1.0, 2.0]], *rest)


@each_operation
def test_out_may_have_any_strides(isa, name):
    operation, args = getattr(ko, name), arguments(name)
    expected = operation(*args)
    for layout in WRITABLE_LAYOUTS.values():
        out = layout(np.full_like(expected, np.nan))
        assert operation(*args, out=out) is out
        assert_equivalent(out, expected)


@each_operation
@pytest.mark.parametrize("shift", [0, 1, 12, -1, -12])
def test_out_may_overlap_an_input(isa, name, shift):
    operation, args = getattr(ko, name), arguments(name)
    expected = operation(*args)
    for place, arg in enumerate(args):
        if isinstance(arg, np.ndarray):
            backing = np.zeros(200, np.float32)
            shared = backing[20:].view(arg.dtype)[: arg.size].reshape(arg.shape)
            shared[...] = arg
            out = backing[20 + shift :][:144].reshape(12, 12)
            operation(*args[:place], shared, *args[place + 1 :], out=out)
            assert_equivalent(out, expected)


@each_operation
def test_a_bad_out_is_refused_and_unchanged(cpu_isa, name):
    operation, args = getattr(ko, name), arguments(name)
    ones = np.ones((12, 12), np.float32)
    for out, error, cause in [
        (ones.astype(np.float64), TypeError, "dtype"),
        (LAYOUTS["byte_swapped"](ones), TypeError, "dtype"),
        (ones.tolist(), TypeError, "NumPy array"),
        (np.ma.array(ones), TypeError, "NumPy array"),
        (ones[:11], ValueError, "shape"),
        (ones.reshape(144), ValueError, "shape"),
        (ones[np.newaxis], ValueError, "shape"),
        (LAYOUTS["read_only"](ones), ValueError, "read-only"),
    ]:
        with pytest.raises(error, match=f"^out .*{cause}"):
            operation(*args, out=out)
        assert (np.asarray(out) == 1).all()


@each_operation
@pytest.mark.parametrize(("rows", "width"), [(0, 5), (5, 0), (0, 0)])
def test_zero_size(isa, name, rows, width):
    if name.startswith("matrix_"):
        args = [np.ones((rows, width, width), np.float32)] * (1 + (name == "matrix_solve"))
    else:
        args = arguments(name, rows=rows, width=width)
    assert_same(getattr(ko, name)(*args), args[0])


@each_operation
def test_nan_propagates(isa, name):
    first, *rest = arguments(name)
    first[...] = np.nan
    assert np.isnan(getattr(ko, name)(first, *rest)).any()


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_what_only_selects_keeps_subnormals(backend, dtype, width):
    steps = np.array([[-2], [3], [1], [-1], [-3], [2]]).repeat(width, 1)
    unit, ids = np.finfo(dtype).smallest_subnormal, np.array([0, 0, 0, 1, 1, 1])
    tiny, highest, lowest = steps.astype(dtype) * unit, steps[[1, 5]], steps[[0, 4]]
    for result, expected in [
        (ko.relu(tiny), steps.clip(0)),
        (ko.relu_grad(tiny[::-1], tiny), steps[::-1] * (steps > 0)),
        (ko.segment_max(tiny, ids), highest),
        (ko.unsorted_segment_max(tiny, ids), highest),
        (ko.unsorted_segment_min(tiny, ids), lowest),
        (ko.Segments(ids).min(tiny), lowest),
    ]:
        assert result.tobytes() == (expected.astype(dtype) * unit).tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_subnormals_are_kept_and_numpy_still_keeps_them(backend, dtype):
    if backend in ("card", "emulated") and dtype == "float32":
        pytest.skip("CuPy compiles kernels so that their arithmetic flushes these")
    tiny = np.full((3000, 40), np.finfo(dtype).smallest_subnormal * 4, dtype)
    ids, ones = np.arange(3000), np.ones_like(tiny)
    for result in [
        ko.relu(tiny),
        ko.relu_grad(tiny, tiny),
        ko.add(tiny, 0 * ones),
        ko.matmul(tiny[:, :1], ones[:1]),
        ko.segment_mean(tiny, ids),
        ko.unsorted_segment_max(tiny, ids),
        ko.sparse_segment_sum(tiny, ids, ids),
        ko.sparse_segment_mean_grad(tiny, ids, ids, 3000),
    ]:
        assert result.tobytes() == tiny.tobytes()
    assert (tiny * ones).tobytes() == tiny.tobytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda: ko.segment_sum(np.ones((1, 4), "f"), np.array([10**15])),
        lambda: ko.segment_sum(np.ones((1, 4), "f"), np.array([2**63 - 1])),
        lambda: ko.segment_sum(np.ones((1, 4), "f"), np.array([2**64 - 1], np.uint64)),
        lambda: ko.unsorted_segment_max(np.ones((1, 4), "f"), np.array([2**63 - 1])),
        lambda: ko.unsorted_segment_sum(np.ones((1, 4), "f"), np.array([0]), 2**62),
        lambda: ko.sparse_segment_sum_grad(np.ones((1, 4), "f"), [0], [0], 10**30),
        lambda: ko.matmul(np.ones((10**7, 1), "f"), np.ones((1, 10**7), "f")),
        lambda: ko.add(np.ones((10**7, 1), "f"), np.ones(10**7, "f")),
        lambda: ko.relu(np.broadcast_to(1.0, (10**8, 10**8))),
        lambda: ko.matrix_inverse(np.broadcast_to(1.0, (10**15, 2, 2))),
    ],
)
def test_a_result_too_large_to_allocate_gives_its_shape(isa, call):
    with pytest.raises(MemoryError, match=r"shape \(\d+, \d+"):
        call()

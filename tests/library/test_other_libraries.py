"""Arrays that are not NumPy's, and thread limits that others set. PyTorch and JAX themselves are in
tests/on_request."""

import array
import sys
import tracemalloc

import numpy as np
import pytest
import threadpoolctl

import kernelops as ko

from .calls import OPERATIONS, arguments
from .support import assert_same, output_of


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def as_frame(array):
    pandas = pytest.importorskip("pandas")
    return (pandas.Series if array.ndim == 1 else pandas.DataFrame)(array, copy=False)


def wrapped(wrap, values):
    return [wrap(x) if isinstance(x, np.ndarray) else x for x in values]


def check_read_in_place(wrap):
    for name in OPERATIONS:
        operation, args = getattr(ko, name), arguments(name)
        result = operation(*wrapped(wrap, args))
        assert type(result) is np.ndarray
        assert_same(result, operation(*args))
    # A copy would show in the peak, which counts NumPy's arrays.
    data, ids = np.ones((50_000, 16), "f"), np.arange(50_000) // 1000
    for operation, args in [
        (ko.matmul, [data, data[0]]),
        (ko.segment_sum, [data, ids]),
        (ko.unsorted_segment_max, [data, ids]),
        (ko.sparse_segment_mean, [data, ids, ids]),
    ]:
        args = wrapped(wrap, args)
        operation(*args)
        tracemalloc.start()
        operation(*args)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < data.nbytes / 8


@pytest.mark.parametrize("wrap", [OnlyDlpack, memoryview, as_frame])
def test_any_protocol_gives_the_same_numpy_array_without_a_copy(native_isa, wrap):
    check_read_in_place(wrap)


def test_the_standard_librarys_array():
    sums = ko.segment_sum(array.array("d", [1, 2, 3]), array.array("i", [0, 0, 1]))
    assert_same(sums, np.array([3.0, 3.0]))


def test_columns_of_a_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"shop": [1, 0, 1], "sales": [2.0, 3.0, 4.0]}, index=[9, 8, 7])
    for columns in (frame, frame.convert_dtypes()):
        assert ko.unsorted_segment_sum(columns.sales, columns.shop).tolist() == [3, 6]
    with pytest.raises(TypeError, match=r"^segment_ids must hold integers.*missing value"):
        ko.unsorted_segment_sum(frame.sales, pandas.Series([1, None, 0], dtype="Int64"))
    assert_same(ko.relu(frame.astype("Float64")), frame.to_numpy())
    assert ko.relu(frame.assign(shop=frame.shop > 0)).tolist() == [[1, 2], [0, 3], [1, 4]]
    with pytest.raises(TypeError, match=r"^x must hold numbers.*DataFrame"):
        ko.relu(frame.assign(shop="north"))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"requires_grad": True}, r"requires gradients.*x\.detach\(\)"),
        ({"__dlpack_device__": lambda self: (8, 0)}, "no CPU or CUDA GPU"),
        ({"__dlpack_device__": lambda self: (2, 0)}, "needs CuPy"),
        ({"__cuda_array_interface__": {}}, "needs CuPy"),
        ({"__cuda_array_interface__": {}, "get_mask": None}, "mask would be lost"),
        ({"todense": None}, "sparse"),
    ],
)
def test_what_cannot_be_read_says_why(monkeypatch, attributes, cause):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(TypeError, match=f"^x .*{cause}"):
        ko.relu(type("Tensor", (), attributes)())


def test_threadpoolctl_lists_and_limits_the_pool():
    with ko.num_threads(3):
        (pool,) = (x for x in threadpoolctl.threadpool_info() if x["user_api"] == "kernelops")
        assert (pool["num_threads"], pool["version"]) == (3, ko.__version__)
        with threadpoolctl.threadpool_limits(1):
            assert ko.get_num_threads() == 1
        with threadpoolctl.threadpool_limits(1, "blas"):
            assert ko.get_num_threads() == 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    source = f"""
        import multiprocessing, numpy as np, kernelops as ko
        ko.set_num_threads(2)
        x = np.random.default_rng(0).standard_normal((700, 700))
        expected = ko.relu(x)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print(all(np.array_equal(y, expected) for y in pool.map(ko.relu, [x] * 4)))
    """
    assert output_of(source) == "True"

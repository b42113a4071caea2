"""What the emulator cannot show."""

import numpy as np
import pytest

import kernelops as ko
from kernelops._gpu.availability import has_driver

from ..library.calls import OPERATIONS, arguments

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_driver(), reason="needs a GPU")]


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(("rows", "width"), [(12, 12), (200, 200), (30_000, 40)])
def test_work_goes_on_the_current_stream_and_need_not_wait(cupy, name, rows, width):
    operation, host = getattr(ko, name), arguments(name, rows=rows, width=width)
    options = {"check": False} if "segment" in name or name == "matrix_inverse" else {}
    first, *rest = (cupy.asarray(x) if isinstance(x, np.ndarray) else x for x in host)
    stall = cupy.RawKernel(
        'extern "C" __global__ void stall() {'
        "for (long long end = clock64() + 200000000; clock64() < end;); }",
        "stall",
    )
    with cupy.cuda.Stream(non_blocking=True) as stream:
        late = cupy.zeros_like(first)
        operation(first, *rest, **options)  # Compiling and allocating may wait.
        stall((1,), (1,), ())
        cupy.copyto(late, first)
        result = operation(late, *rest, **options)
        assert not stream.done
        np.testing.assert_allclose(result.get(), operation(*host), rtol=1e-3, atol=1e-4)


def test_a_product_keeps_all_bits_of_float32(cupy):
    a = cupy.eye(512, dtype="f") * (1 + 2**-20)
    assert (ko.matmul(a, cupy.eye(512, dtype="f")) == a).all()


def test_offsets_past_two_to_the_31(cupy):
    if cupy.cuda.Device().mem_info[0] < 10 << 30:
        pytest.skip("needs 10 GiB")
    table = cupy.zeros((2**24 + 1, 128), "f")
    table[-1] = 3
    last = cupy.asarray([len(table) - 1] * 2, "i")
    assert (ko.sparse_segment_sum(ko.relu(table, out=table), last, [0, 0]) == 6).all()
    ko.sparse_segment_sum_grad(cupy.ones((1, 128), "f"), last, [0, 0], len(table), out=table)
    assert (table[-1] == 2).all()
    assert table.sum() == 256

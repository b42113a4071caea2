"""What the emulator cannot show."""

import numpy as np
import pytest

import kernelops as ko
from kernelops._gpu.availability import has_driver

from ..library.calls import OPERATIONS, arguments
from ..library.support import output_of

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


def test_a_second_gpu_leaves_the_first_current(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    program = """
        import cupy, kernelops, numpy
        from kernelops.runtime import Device
        with Device("gpu:1") as device:
            device.h2d.copy(x := device.empty(3), numpy.ones(3)).result()
            print(cupy.cuda.runtime.getDevice(), cupy.cuda.driver.ctxGetCurrent())
            print(kernelops.segment_sum(x, [0, 0, 0]).device.id, cupy.zeros(1).device.id)
    """
    assert output_of(program).split() == ["0", "0", "1", "0"]


def test_the_operators_of_pytorch_on_a_side_stream(cupy):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    import kernelops.torch as kt

    def step(x, scores, sources, targets):
        inputs = x.requires_grad_(), scores.requires_grad_()
        shares = kt.segment_softmax(2 * scores, targets, 50)
        result = kt.segment_sum(2 * x, targets, 50, sources, shares)
        result = result + kt.segment_max(x, targets, 50, sources)
        return [y.cpu() for y in (result, *torch.autograd.grad(result.square().sum(), inputs))]

    host = [torch.randn(50, 2, 8), torch.randn(900, 2), *torch.randint(50, (2, 900))]
    with torch.cuda.stream(torch.cuda.Stream()):
        results = step(*(x.cuda() for x in host))
    torch.testing.assert_close(results, step(*host), rtol=1e-3, atol=1e-3)

"""`kernelops.torch` on the emulated GPU. PyTorch's tensors on the CPU play those on a card."""

import contextlib
import importlib
from types import SimpleNamespace

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import kernelops as ko
import kernelops.torch as kt

from ..gpu.conftest import emulator as emulator
from ..gpu.emulator.fake_pytorch import CurrentDevice
from ..gpu.test_runtime import busy_gpu
from . import test_operators
from .test_operators import CALLS, IDS, INDICES, OFFSETS, each_call, inputs_of, with_gradients


@pytest.fixture
def on_card(emulator):
    current = CurrentDevice()

    def device(index):
        """PyTorch selects the GPU to allocate there."""
        with current.guard(index):
            return torch.device("cpu")

    def export(tensor, **options):
        if tensor.get_device() != current.get():
            raise BufferError("Can't export tensors on a different CUDA device index.")
        memory = emulator.cuda.UnownedMemory(tensor.data_ptr(), 0, tensor, tensor.get_device())
        dtype, pointer = str(tensor.dtype)[6:], emulator.cuda.MemoryPointer(memory, 0)
        strides = tuple(x * tensor.element_size() for x in tensor.stride())
        return emulator.ndarray(tensor.shape, dtype, pointer, strides)

    def current_stream(device):
        stream = emulator.cuda.get_current_stream()
        return SimpleNamespace(__cuda_stream__=lambda: (0, stream.ptr))

    @contextlib.contextmanager
    def patched(gpu=0):
        with pytest.MonkeyPatch.context() as patch:
            cuda = importlib.import_module("kernelops.torch._cuda")
            patch.setattr(cuda, "device", device)
            patch.setattr(torch.cuda, "device", current.guard)
            patch.setattr(torch.cuda, "current_device", current.get)
            patch.setattr(torch.cuda, "current_stream", current_stream)
            patch.setattr(torch, "from_dlpack", lambda array: torch.from_numpy(array._host))
            members = {"is_cuda": True, "is_cpu": False, "get_device": lambda self: gpu}
            members |= {"__dlpack__": export, "__dlpack_device__": lambda self: (2, gpu)}
            for name, value in members.items():
                patch.setattr(torch.Tensor, name, value)
            patch.setattr(test_operators, "BY_ID", ko.Segments(IDS, 6))
            patch.setattr(test_operators, "BY_INDEX", ko.Segments(INDICES))
            offsets = torch.tensor([0, 3, 3, 7])
            patch.setattr(test_operators, "BY_OFFSET", ko.Segments.from_offsets(offsets))
            emulator._state.operations.clear()
            yield

    return patched


@each_call
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_results_and_gradients_are_those_of_the_cpu(emulator, on_card, name, dtype):
    expected = with_gradients(CALLS[name][0], inputs_of(name, dtype))
    with on_card():
        found = with_gradients(CALLS[name][0], inputs_of(name, dtype))
    assert emulator._state.operations
    torch.testing.assert_close(found, expected)
    # Only memory of PyTorch's own allocator can be resized, and `record_stream` ignores all other.
    assert all(x.untyped_storage().resizable() for x in found)


@pytest.mark.parametrize("context_on_first", ["never", "always", "later"])
@pytest.mark.parametrize("name", ["heads", "prepared", "max bag", "core"])
def test_tensors_on_a_gpu_that_is_not_current(
    emulator, on_card, monkeypatch, name, context_on_first
):
    def compute():
        if name == "core":
            result = ko.relu(torch.arange(-2.0, 2.0))
            return result.get() if isinstance(result, emulator.ndarray) else result
        return with_gradients(CALLS[name][0], inputs_of(name))

    streams, expected = emulator.fake_streams, compute()
    monkeypatch.setattr(streams.current, "context", 0)
    monkeypatch.setattr(streams.current, "selected", 0)
    monkeypatch.setattr(streams, "contexts", {0})
    with on_card(gpu=1):
        if context_on_first != "always":
            streams.contexts.remove(0)
        with torch.cuda.device(1):  # As when the program made its tensors.
            pass
        if context_on_first == "later":
            streams.contexts.add(0)
        torch.testing.assert_close(compute(), expected)
        assert torch.cuda.current_device() == 0
    assert (0 in streams.contexts) == (context_on_first != "never")


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_a_sparse_gradient(on_card, mode):
    def gradient():
        (table,) = inputs_of("bag")
        kt.embedding_bag(INDICES, table, OFFSETS, mode=mode, sparse=True).square().sum().backward()
        return table.grad.to_dense()

    with on_card():
        found = gradient()
    torch.testing.assert_close(found, gradient())


def test_ids_that_are_dropped_outlive_their_use_on_a_side_stream(emulator, on_card):
    x = torch.arange(7.0)
    with on_card():
        ids = ko.Segments(IDS, 6)
        with emulator.cuda.Stream():
            with busy_gpu(emulator):
                result = kt.segment_sum(x, ids)
                del ids
            emulator.fake_streams.catch_up()
    assert result.tolist() == [6, 0, 9, 0, 4, 0]


def test_prepared_ids_can_be_traced(on_card):
    x = torch.arange(7.0)
    with on_card():
        ids = ko.Segments(IDS, 6)
        assert make_fx(lambda y: kt.segment_sum(y, ids))(x)(2 * x).tolist() == [12, 0, 18, 0, 8, 0]


def test_a_lack_of_memory_is_pytorchs_error(on_card, monkeypatch):
    def refuse(*arguments, **options):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with on_card():
        monkeypatch.setattr(torch, "empty", refuse)
        with pytest.raises(torch.OutOfMemoryError):
            kt.segment_sum(torch.arange(7.0), IDS, 6)


def test_no_operator_is_captured_in_a_cuda_graph():
    names = [x for x in torch._C._dispatch_get_all_op_names() if x.startswith("kernelops::")]
    operators = [getattr(torch.ops.kernelops, x.partition("::")[2]).default for x in names]
    assert len(operators) == 7
    assert all(torch.Tag.cudagraph_unsafe in x.tags for x in operators)

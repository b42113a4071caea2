"""A linear layer's packed weights as tensors, and the operators that read them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn import Parameter

from .._cpu import int8_panels, matmul, native
from .._cpu.int8_panels import Int8Panels
from .._cpu.panels import Panels, as_panels
from .._ops.inputs.scalars import dtype_named, name_of_dtype
from .._ops.quantization import quantize
from .._types import Int8Matrix, Target
from ._arguments import check_floats, is_traced
from ._arrays import PARALLEL_ADDRESS, joining_pytorch, to_array, to_tensor

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
# Without DLPack's C API, the native `linear` declines, and the kernels get NumPy views instead.
_DLPACK = getattr(Tensor, "__dlpack_c_exchange_api__", None)
# A CUDA graph would not replay work that the CPU does.
_ON_THE_CPU = (torch.Tag.cudagraph_unsafe,)


class Packed(NamedTuple):
    """A matrix of inputs x outputs, laid out as `pack_matrix` would. Only int8 has scales."""

    panels: Tensor
    scales: Tensor | None
    inputs: int
    outputs: int

    @property
    def dtype(self) -> torch.dtype:
        return self.panels.dtype if self.scales is None else torch.int8

    def for_kernels(self) -> Panels | Int8Panels:
        panels, k, n = to_array(self.panels), self.inputs, self.outputs
        if self.scales is None:
            return Panels(panels[:, :k], n)
        return Int8Panels(panels, to_array(self.scales), k, n, suits_kernel=True)


def check_range(weight: Tensor, dtype: torch.dtype, name: str) -> None:
    """Raise unless `dtype` can stand for each of the numbers."""
    if dtype == weight.dtype:
        return
    sizes = weight.detach()
    if dtype != torch.int8 and not sizes.sum().isfinite():  # Floats keep NaN and infinity.
        sizes = sizes.nan_to_num(0, 0, 0)
    largest = torch.stack(sizes.aminmax()).abs().max()
    if not largest.isfinite():
        raise ValueError(f"{name} holds {largest.item()}, which int8 cannot stand for")
    is_int8 = dtype == torch.int8
    if largest.item() > int8_panels.LARGEST_SCALE if is_int8 else largest.to(dtype).isinf():
        raise OverflowError(f"{name} holds a magnitude of {largest:.3g}, too large for {dtype}")


def pack(matrix: Tensor, dtype: torch.dtype, name: str) -> Packed:
    """`matrix` is inputs x outputs. `check_range` reads it again only to word an error."""
    array = to_array(matrix.detach())
    if dtype == torch.int8:
        rounded = quantize(array)
        if rounded is None or rounded.scales.max() > int8_panels.LARGEST_SCALE / 128:
            check_range(matrix, dtype, name)
        assert rounded is not None
        return pack_int8(rounded)
    with joining_pytorch(matrix):
        panels, has_overflowed = as_panels(array, dtype_named(name_of_dtype(dtype)))
    if has_overflowed:
        check_range(matrix, dtype, name)
    panels[:, len(array) :] = 0  # An exported graph saves the padding too.
    with torch.inference_mode(False):  # A gradient may need them later.
        return Packed(to_tensor(panels), None, *array.shape)


def pack_int8(matrix: Int8Matrix) -> Packed:
    pairs, scales, k, n, _ = int8_panels.pack(matrix)
    with torch.inference_mode(False):
        return Packed(to_tensor(pairs), to_tensor(scales), k, n)


def linear(input: Tensor, packed: Packed, bias: Tensor | None) -> Tensor:
    """``input @ matrix + bias``. A call that nothing records skips the operator's 10 us."""
    if torch.is_autocast_enabled("cpu") and input.dtype in FLOATS:
        input = input.to(torch.get_autocast_dtype("cpu"))
    if type(input) is Tensor and (bias is None or type(bias) is Parameter) and not is_traced():
        is_recorded = torch.is_grad_enabled() and (
            input.requires_grad or (bias is not None and bias.requires_grad)
        )
        has_tangent = not torch.is_inference_mode_enabled() and unpack_dual(input)[1] is not None
        if not (is_recorded or has_tangent or input.is_neg()):
            result = _try_native(input, packed, bias)
            if result is not None:
                return result
    if isinstance(input, torch.fx.Proxy):
        return _operator(input, *packed, bias)
    if isinstance(input, Tensor) and input.is_nested:
        return _of_nested(input, packed, bias)
    check_floats(input, "input")
    if bias is not None:
        check_floats(bias, "bias")
    return _operator(input, *packed, bias)


def _try_native(input: Tensor, packed: Packed, bias: Tensor | None) -> Tensor | None:
    (panels, scales, k, n), threads = packed, torch.get_num_threads()
    return native.kernels.linear(
        input, panels, scales, k, n, bias, _DLPACK, PARALLEL_ADDRESS, threads
    )


def _of_nested(input: Tensor, packed: Packed, bias: Tensor | None) -> Tensor:
    """`TransformerEncoder` nests a padded batch, unless its first layer is packed."""
    if input.layout == torch.jagged:
        values = linear(input.values(), packed, bias)
        return torch.nested.nested_tensor_from_jagged(values, input.offsets(), input.lengths())
    return torch.nested.as_nested_tensor([linear(x, packed, bias) for x in input.unbind()])


def _check(input: Tensor, inputs: int, outputs: int, bias: Tensor | None) -> None:
    if not input.is_cpu:
        raise TypeError(f"input is on {input.device}, but a PackedLinear runs only on the CPU")
    if input.shape[-1] != inputs:
        raise ValueError(
            f"input must end with an axis of {inputs}, but its shape is {tuple(input.shape)}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ValueError(f"bias must have the shape ({outputs},), not {tuple(bias.shape)}")


@torch.library.custom_op("kernelops::packed_linear", mutates_args=(), tags=_ON_THE_CPU)
def _operator(
    input: Tensor,
    panels: Tensor,
    scales: Tensor | None,
    inputs: int,
    outputs: int,
    bias: Tensor | None,
) -> Tensor:
    _check(input, inputs, outputs, bias)
    packed, input = Packed(panels, scales, inputs, outputs), input.contiguous()
    if (result := _try_native(input, packed, bias)) is not None:
        return result
    rows = to_array(input.to(torch.promote_types(input.dtype, torch.float32)))
    target = Target((*rows.shape[:-1], outputs), rows.dtype)
    with joining_pytorch(input):
        product = matmul.matmul(rows, packed.for_kernels(), target, (False, False))
    return (to_tensor(product) if bias is None else to_tensor(product).add_(bias)).to(input.dtype)


@_operator.register_fake
def _(input: Tensor, _: Any, __: Any, inputs: int, outputs: int, bias: Tensor | None) -> Tensor:
    _check(input, inputs, outputs, bias)
    return input.new_empty((*input.shape[:-1], outputs))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:3])
    ctx.sizes = inputs[3:5]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """The weights are unpacked for as long as this takes. Autograd casts what it returns."""
    of_input = of_bias = None
    grad = grad.to(torch.promote_types(grad.dtype, torch.float32))
    if ctx.needs_input_grad[0]:
        of_input = grad @ unpack(*ctx.saved_tensors, *ctx.sizes).to(grad.dtype).T
    if any(ctx.needs_input_grad[5:]):
        of_bias = grad.reshape(-1, grad.shape[-1]).sum(0)
    return of_input, None, None, None, None, of_bias


_operator.register_autograd(_backward, setup_context=_save)


@torch.library.custom_op("kernelops::unpack_matrix", mutates_args=(), tags=_ON_THE_CPU)
def unpack(panels: Tensor, scales: Tensor | None, inputs: int, outputs: int) -> Tensor:
    """The matrix that products use. int8 gives float32."""
    stored = Packed(panels, scales, inputs, outputs).for_kernels()
    return to_tensor(stored.unpack(stored.dtype))


@unpack.register_fake
def _(panels: Tensor, scales: Tensor | None, inputs: int, outputs: int) -> Tensor:
    return (panels if scales is None else scales).new_empty((inputs, outputs))

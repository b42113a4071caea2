"""A linear layer with packed weights, and the form in which it is stored."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .._cpu.int8_panels import LARGEST_SCALE, Int8Panels
from .._ops.inputs.scalars import name_of_dtype
from .._types import INT8_BLOCK, Int8Matrix
from ._arguments import check_tensor
from ._arrays import to_array, to_tensor
from ._frozen import FrozenWeight
from ._packed import FLOATS, Packed, linear, pack, pack_int8, unpack

_DTYPES = {name_of_dtype(x): x for x in (*FLOATS, torch.int8)}


class PackedLinear(nn.Module):  # type: ignore[misc]
    """A linear layer for the CPU, whose frozen weights are laid out once for many products.

    `pack_model` puts one in the place of each linear layer of a model.

    Parameters
    ----------
    weight : Tensor
        Of outputs x inputs, in float32, float16 or bfloat16. It is copied.
    bias : Tensor, optional
        It becomes the layer's only parameter, and is not copied.
    dtype : str or torch.dtype, optional
        Store the weights as "int8", "float16", "bfloat16" or "float32". By default, as they are.
    transposed : bool
        `weight` is inputs x outputs, as that of GPT-2's ``Conv1D`` is.

    Attributes
    ----------
    weight : Tensor
        A read-only tensor, which is unpacked whenever its numbers are read. A tensor that is
        assigned to it is packed.
    stored_dtype : torch.dtype
        How the weights are stored. ``to(dtype)`` does not change that.
    nbytes : int
        The memory that the packed weights take.

    Examples
    --------
    >>> import torch
    >>> layer = PackedLinear(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), dtype="bfloat16")
    >>> layer(torch.tensor([1.0, 10.0]))
    tensor([21., 43.])
    """

    __module__ = "kernelops.torch"  # Pickles hold this name.

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        dtype: str | torch.dtype | None = None,
        *,
        transposed: bool = False,
    ) -> None:
        super().__init__()
        self.transposed = bool(transposed)
        self._hold(self._pack(weight, as_stored_dtype(dtype), "weight"), weight.dtype)
        if bias is not None:
            check_tensor(bias, "bias")
            if bias.shape != (self.out_features,):
                raise ValueError(
                    f"bias must have the shape ({self.out_features},), not {tuple(bias.shape)}"
                )
            bias = bias if isinstance(bias, nn.Parameter) else nn.Parameter(bias, False)
        self.register_parameter("bias", bias)

    def forward(self, input: Tensor) -> Tensor:
        # `self.bias` is found only after a failed look-up, which costs a small model 2%.
        if "bias" in self._parameters:
            return linear(input, self._packed, self._parameters["bias"])
        return linear(input, self._packed, self.bias)

    @property
    def stored_dtype(self) -> torch.dtype:
        return self._packed.dtype

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in self._packed[:2] if x is not None)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, dtype={name_of_dtype(self.stored_dtype)}"

    def _oriented(self, matrix: Tensor) -> Tensor:
        """Transpose between the layout of `weight` and the kernels', in either direction."""
        return matrix if self.transposed else matrix.T

    def _pack(self, weight: Tensor, dtype: torch.dtype | None, name: str) -> Packed:
        check_tensor(weight, name)
        if isinstance(weight, FrozenWeight):
            packed = weight.packed() if weight.is_transposed == self.transposed else None
            if packed and dtype in (None, packed.dtype):
                return packed  # It never changes, so layers may share it.
            weight = weight.plain()
        if weight.dtype not in FLOATS or not weight.is_cpu:
            raise TypeError(
                f"{name} must hold float32, float16 or bfloat16 on the CPU, "
                f"not {weight.dtype} on {weight.device}"
            )
        if weight.ndim != 2 or not weight.numel():
            shape = tuple(weight.shape)
            raise ValueError(f"{name} must be a matrix that is not empty, not of shape {shape}")
        return pack(self._oriented(weight), dtype or weight.dtype, name)

    def _hold(self, packed: Packed, dtype: torch.dtype) -> None:
        """`dtype` is the one that `weight` shows. Some models cast their activations to it."""
        self._packed, self.in_features, self.out_features = packed, packed.inputs, packed.outputs
        super().__setattr__("weight", FrozenWeight.of(packed, self.transposed, dtype))

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "weight":
            super().__setattr__(name, value)
        elif value is not self.weight:  # transformers ties weights by assigning them.
            self._hold(self._pack(value, self.stored_dtype, name), value.dtype)

    def _apply(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """PyTorch calls this for `to`, `half`, `cuda` and similar methods."""
        like = convert(torch.empty(0, dtype=self.weight.dtype, device="cpu"))
        if not (like.is_cpu and like.is_floating_point()):
            raise TypeError(
                f"a PackedLinear holds real numbers on the CPU, and cannot become {like.dtype} on "
                f"{like.device}; use the model as it was before pack_model"
            )
        if like.dtype != self.weight.dtype:  # sentence-transformers calls `to` for every text.
            self._hold(self._packed, like.dtype)
        return super()._apply(convert, recurse)

    def _stored(self) -> dict[str, Tensor]:
        """Return the unpacked weights and any scales, with the axes of `weight`."""
        stored = self._packed.for_kernels()
        if not isinstance(stored, Int8Panels):
            return {"weight": self._oriented(unpack(*self._packed)).contiguous()}
        values, scales = (self._oriented(to_tensor(x)).contiguous() for x in stored.plain())
        # The third axis makes nn.Linear refuse this state, and not load the integers as weights.
        return {"weight": values[None], "weight_scales": scales}

    def _repack(self, weight: Tensor, scales: Tensor | None, dtype: Any, name: str) -> Packed:
        """The reverse of `_stored`."""
        if scales is None:
            if weight.dtype == torch.int8:
                raise ValueError(f"{name} is int8, but {name}_scales is missing")
            return self._pack(weight.cpu(), dtype, name)
        if weight.dtype != torch.int8 or weight.ndim != 3 or len(weight) != 1:
            raise ValueError(f"{name} has scales, so it must be int8, with a first axis of 1")
        values = self._oriented(weight[0].cpu())
        shape = (-(-len(values) // INT8_BLOCK), values.shape[1])
        if scales.ndim != 2 or self._oriented(scales).shape != shape:
            raise ValueError(f"{name}_scales must have one scale for each {INT8_BLOCK} inputs")
        if scales.dtype != torch.float32 or not ((scales >= 0) & (scales <= LARGEST_SCALE)).all():
            raise ValueError(f"{name}_scales must hold float32, from 0 to {LARGEST_SCALE:.0e}")
        matrix = Int8Matrix(to_array(values), to_array(self._oriented(scales.cpu())))
        if dtype in (None, torch.int8):
            return pack_int8(matrix)
        return self._pack(self._oriented(to_tensor(matrix.unpack(matrix.dtype))), dtype, name)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + key: x for key, x in self._stored().items()})
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """`state` is a copy, so the keys that are read here can be taken out of it."""
        name, (_, _, missing, _, errors) = f"{prefix}weight", others
        if name not in state:
            missing.append(name)
        else:
            weight, scales = state.pop(name), state.pop(f"{name}_scales", None)
            try:
                check_tensor(weight, name)
                if weight.shape[-2:] != self.weight.shape:
                    shapes = f"{tuple(weight.shape)}, but the layer's is {tuple(self.weight.shape)}"
                    raise ValueError(f"size mismatch for {name}: its shape is {shapes}")
                self._hold(self._repack(weight, scales, self.stored_dtype, name), self.weight.dtype)
            except (TypeError, ValueError, OverflowError) as error:
                errors.append(str(error))
        super()._load_from_state_dict(state, prefix, *others)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        del state["_packed"]
        return state | self._stored() | {"weight_dtype": self.weight.dtype}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        weight, dtype = state.pop("weight"), state.pop("weight_dtype")
        scales = state.pop("weight_scales", None)
        super().__setstate__(state)
        self._hold(self._repack(weight, scales, None, "weight"), dtype)


def as_stored_dtype(dtype: str | torch.dtype | None) -> torch.dtype | None:
    if dtype is not None and name_of_dtype(dtype) not in _DTYPES:
        raise TypeError(f"dtype must be int8, float16, bfloat16, float32 or None, not {dtype!r}")
    return None if dtype is None else _DTYPES[name_of_dtype(dtype)]

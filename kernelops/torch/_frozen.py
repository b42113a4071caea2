"""The `weight` of a packed layer, for the models that read it themselves."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._packed import Packed, linear, unpack

# These read a tensor's memory without an operator.
_READERS = {"tolist", "numpy", "__array__", "__dlpack__", "__format__"}
_READERS |= {"__reduce_ex__", "__deepcopy__"}
# These write to a tensor's memory without an operator.
_WRITERS = {"set data", "apply_", "map_", "map2_", "share_memory_"}
_THAWERS = {"set requires_grad", "requires_grad_"}
_NO_GRADIENT = (
    "the weight of a PackedLinear is frozen, and gets no gradient; to train the layer, leave it "
    "out with the filter of pack_model, or give layer.weight.clone() to an ordinary layer"
)
_FROZEN = (
    "the weight of a PackedLinear is frozen; to change it, assign a whole tensor to layer.weight"
)


class FrozenWeight(Tensor):  # type: ignore[misc]
    """A read-only tensor that is unpacked only when an operator needs its numbers.

    Its shape, dtype and device cost nothing. A view of it is read-only too, since a write to a
    temporary would be lost. Such a view has no `sizes`, and its `numbers` are a plain tensor.
    """

    def __new__(cls, numbers: Tensor, scales: Tensor | None, layout: Any) -> "FrozenWeight":
        sizes, is_transposed, dtype = layout
        if sizes is None:
            shape, strides, offset = numbers.shape, numbers.stride(), numbers.storage_offset()
        else:
            shape, strides, offset = sizes if is_transposed else sizes[::-1], None, None
        self: FrozenWeight
        with torch.inference_mode(False):
            if sizes is None and type(numbers) is Tensor:
                # Without memory, `other.data = weight.data` would give `other` a null pointer.
                self = Tensor._make_subclass(cls, numbers)
            else:
                self = Tensor._make_wrapper_subclass(
                    cls, shape, strides, offset, dtype=dtype, device=numbers.device
                )
        self.numbers, self.scales = numbers, scales
        self.sizes, self.is_transposed = sizes, is_transposed
        return self

    @classmethod
    def of(cls, packed: Packed, is_transposed: bool, dtype: torch.dtype) -> "FrozenWeight":
        return cls(packed.panels, packed.scales, (packed[2:], is_transposed, dtype))

    def packed(self) -> Packed | None:
        return None if self.sizes is None else Packed(self.numbers, self.scales, *self.sizes)

    def plain(self) -> Tensor:
        if self.sizes is None:
            return self.numbers
        matrix = unpack(self.numbers, self.scales, *self.sizes).to(self.dtype)
        return matrix if self.is_transposed else matrix.T.contiguous()

    def __repr__(self) -> str:
        return f"FrozenWeight({self.plain()})"

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Having this method also keeps `TransformerEncoder` off the path that skips its layers."""
        if function is torch.nn.functional.linear and len(args) > 1:
            input, weight, bias = (*args, (kwargs or {}).get("bias"))[:3]
            if isinstance(weight, cls) and not weight.is_transposed and (packed := weight.packed()):
                return linear(input, packed, bias)
        name = getattr(function, "__name__", "")
        is_alias = name == "detach" or (name == "__get__" and function.__self__ is Tensor.data)
        if is_alias and args and not torch.compiler.is_compiling():
            with torch.inference_mode(False):
                return cls(args[0].plain(), None, (None, False, args[0].dtype))
        if name == "__set__":
            name = f"set {function.__self__.__name__}"
        if name in _WRITERS and isinstance(args[0], cls):
            raise RuntimeError(_FROZEN)
        if name in _THAWERS and all((*args[1:], *(kwargs or {}).values())):
            raise RuntimeError(_NO_GRADIENT)
        is_exported = torch.compiler.is_exporting() and _needs_numbers(function)
        if name in _READERS or name in _WRITERS or is_exported:
            args = _unpacked(args)
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **(kwargs or {}))
        if name in ("numpy", "__array__") and not result.flags.owndata:
            result.flags.writeable = False  # The caller expects a view, but a write would be lost.
        return result

    @classmethod
    def __torch_dispatch__(cls, operator: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        name, first, kwargs = operator.__name__.partition(".")[0], args[0], kwargs or {}
        if name in ("detach", "alias"):
            return cls(first.numbers, first.scales, first.__tensor_flatten__()[1])
        _map(_refuse, cls, [first if name.endswith("_") else None, kwargs.get("out")])
        if not operator.is_view:
            return operator(*_unpacked(args), **{x: _unpacked(y) for x, y in kwargs.items()})
        with torch.inference_mode(False):  # A view shares the version counter of its base.
            views = operator(*_unpacked(args), **kwargs)
        return _map(lambda view: cls(view, None, (None, False, view.dtype)), Tensor, views)

    # `torch.compile` reaches the inner tensors through these two methods.
    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        names = ["numbers"] if self.scales is None else ["numbers", "scales"]
        return names, (self.sizes, self.is_transposed, self.dtype)

    @staticmethod
    def __tensor_unflatten__(tensors: dict[str, Tensor], layout: Any, *_: Any) -> "FrozenWeight":
        return FrozenWeight(tensors["numbers"], tensors.get("scales"), layout)


def _needs_numbers(function: Any) -> bool:
    """`torch.export` cannot trace an operator on a constant of our class, so it is unpacked."""
    name = getattr(function, "__name__", "")
    if name == "__get__":
        return function.__self__.__name__ in ("T", "mT", "H", "mH", "data")
    return name not in ("size", "dim", "numel", "is_floating_point", "__len__", "__hash__")


def _map(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_map(function, kind, x) for x in value)
    return function(value) if isinstance(value, kind) else value


def _unpacked(value: Any) -> Any:
    return _map(FrozenWeight.plain, FrozenWeight, value)


def _refuse(weight: FrozenWeight) -> None:
    raise RuntimeError(_FROZEN)

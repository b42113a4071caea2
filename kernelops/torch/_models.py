"""Finds the linear layers of a model, and replaces those that can be replaced safely."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn

from .._cpu.memory import release_memory
from ._linear import PackedLinear, as_stored_dtype
from ._packed import FLOATS, check_range

Model = TypeVar("Model", bound=nn.Module)
# A subclass that defines no other method behaves as its base does, once it is built.
_HARMLESS = {"__init__", "reset_parameters", "extra_repr"}


def pack_model(
    model: Model,
    dtype: str | torch.dtype | None = None,
    *,
    filter: Callable[[str, nn.Module], bool] | None = None,
) -> Model:
    """Replace the linear layers of a model by `PackedLinear`, in place, and return the model.

    Those are ``torch.nn.Linear`` and the ``Conv1D`` of transformers. `skipped_layers` names any
    that cannot be replaced safely. After an error about an argument or a weight, the model is as
    it was.

    Parameters
    ----------
    model : torch.nn.Module
        A model on the CPU. If it is itself a linear layer, the result is a new one.
    dtype : str or torch.dtype, optional
        Store the weights as "int8", "float16", "bfloat16" or "float32". By default each layer
        keeps its precision, so nothing is rounded.
    filter : callable, optional
        It gets each layer's name and the layer, and returns whether to pack it.

    Examples
    --------
    >>> model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 2))
    >>> pack_model(model, "int8", filter=lambda name, layer: name != "2")
    Sequential(
      (0): PackedLinear(in_features=64, out_features=32, bias=True, dtype=int8)
      (1): ReLU()
      (2): Linear(in_features=32, out_features=2, bias=True)
    )
    """
    stored = as_stored_dtype(dtype)
    if filter is not None and not callable(filter):
        raise TypeError(f"filter must be a function of a name and a layer, not {filter!r}")
    chosen = _choose(model, stored, filter)
    if not chosen and filter is None:
        advice = "see skipped_layers(model)"
        if any(isinstance(x, PackedLinear) for x in model.modules()):
            advice = "layers that are already packed keep their dtype"
        warnings.warn(f"pack_model has found no layer to pack; {advice}", stacklevel=2)
    # Layers that share a weight share its packed copy. An id is not reused among these weights,
    # since all of them were alive together.
    copies: dict[tuple[int, bool], PackedLinear] = {}
    for names in chosen:  # Only names are held, so each old layer is freed as it is replaced.
        packed = _replacement(model.get_submodule(names[0]), stored, copies)
        if names == [""]:
            return packed
        for name in names:
            model.set_submodule(name, packed)
            if isinstance(parent := _parent(model, name), nn.TransformerEncoderLayer):
                # Otherwise `torch.compile` uses the fused kernel, which unpacks at every call.
                parent.activation_relu_or_gelu = 0
    release_memory()  # Otherwise malloc keeps a fifth of the old weights' pages.
    return model


def skipped_layers(model: nn.Module) -> dict[str, str]:
    """Return the name of each linear layer that is not packed, with the reason.

    Examples
    --------
    >>> model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    >>> hook = model[1].register_forward_hook(lambda layer, inputs, output: 2 * output)
    >>> skipped_layers(pack_model(model))
    {'1': 'it has hooks'}
    """
    return {
        name: _obstacle(model, layer, names) or "it has not been chosen"
        for layer, names in _linear_layers(model).items()
        for name in names
    }


def _linear_layers(model: nn.Module) -> dict[nn.Module, list[str]]:
    """Map each linear layer to all of its names: a model may use one layer several times."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    found: dict[nn.Module, list[str]] = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if isinstance(layer, _kinds()):
            found.setdefault(layer, []).append(name)
    return found


def _kinds() -> tuple[type, ...]:
    """No model has a Conv1D unless its module has been imported."""
    conv1d = getattr(sys.modules.get("transformers.pytorch_utils"), "Conv1D", None)
    return (nn.Linear, conv1d) if conv1d else (nn.Linear,)


def _parent(model: nn.Module, name: str) -> nn.Module:
    return model.get_submodule(name.rpartition(".")[0])


def _choose(model: nn.Module, dtype: torch.dtype | None, filter: Any) -> list[list[str]]:
    chosen = []
    for layer, names in _linear_layers(model).items():
        is_wanted = filter is None or all(filter(name, layer) for name in names)
        if is_wanted and not _obstacle(model, layer, names):
            check_range(layer.weight, dtype or layer.weight.dtype, f"{names[0]}.weight".lstrip("."))
            chosen.append(names)
    return chosen


def _obstacle(model: nn.Module, layer: nn.Module, names: list[str]) -> str | None:
    if any(value for name, value in vars(layer).items() if name.endswith("_hooks")):
        return "it has hooks"
    if replaced := [name for name, value in vars(layer).items() if callable(value)]:
        return f"its {replaced[0]} has been replaced"
    classes = [x for x in type(layer).__mro__ if x not in (*_kinds(), nn.Module, object)]
    for kind in classes:
        for name, value in vars(kind).items():
            is_data = name.startswith("__") and not callable(value)
            if name not in _HARMLESS and not is_data:
                return f"its class {kind.__name__} has its own {name}"
    if any(isinstance(_parent(model, name), nn.MultiheadAttention) for name in names):
        return "MultiheadAttention never calls it, and only reads its weight"
    tensors = dict(layer.named_parameters()) | dict(layer.named_buffers())
    if extra := (tensors.keys() - {"weight", "bias"}) or dict(layer.named_children()):
        return f"it also holds {min(extra)}"
    weight = layer.weight
    if any(type(x) is not nn.Parameter for x in (weight, layer.bias) if x is not None):
        return "its weight or its bias is no plain parameter"
    if not weight.is_cpu:
        return f"its weight is on {weight.device}"
    if weight.dtype not in FLOATS:
        return f"its weight is {weight.dtype}"
    if weight.layout != torch.strided or weight.ndim != 2 or not weight.numel():
        return "its weight is sparse, empty or no matrix"
    return None


def _replacement(
    layer: nn.Module, dtype: torch.dtype | None, copies: dict[tuple[int, bool], PackedLinear]
) -> PackedLinear:
    transposed = not isinstance(layer, nn.Linear)
    key = id(layer.weight), transposed
    weight = copies[key].weight if key in copies else layer.weight
    packed = copies[key] = PackedLinear(weight, layer.bias, dtype, transposed=transposed)
    # The parent may read other attributes, such as the `nf` of a Conv1D.
    for name in vars(layer).keys() - vars(packed).keys():
        packed.__dict__[name] = vars(layer)[name]
    packed.train(layer.training)
    return packed

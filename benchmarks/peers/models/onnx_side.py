"""A model in ONNX Runtime, after its own `quantize_dynamic`."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn
from transformers import DynamicCache

from .cases import MODELS

# An export takes up to a minute, so it is kept. Delete this folder after an upgrade.
FOLDER = Path(__file__).parents[3] / "build/onnx"
# Without VNNI, ONNX Runtime's 8-bit products saturate on AVX2 and AVX-512. The remedy in its
# documentation is `reduce_range`, which rounds the weights to 7 bits.
_HAS = torch.cpu.get_capabilities().get
REDUCE_RANGE = bool(_HAS("avx2")) and not (_HAS("avx_vnni") or _HAS("avx512_vnni"))


class _Flat(nn.Module):  # type: ignore[misc]
    """A language model's cached keys and values are inputs and outputs of its graph."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, past: list[Tensor]) -> list[Tensor]:
        if not past:
            return [self.model(ids)[0]]
        cache = DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        # transformers would choose its mask by the sizes of the example.
        positions = torch.arange(past[0].shape[2] + ids.shape[1])
        new = positions[past[0].shape[2] :]
        mask = torch.where(positions > new[:, None], -torch.inf, 0)[None, None]
        logits = self.model(ids, past_key_values=cache, attention_mask=mask, position_ids=new[None])
        return [logits[0], *(x for layer in cache.layers for x in (layer.keys, layer.values))]


def _path(name: str) -> Path:
    return FOLDER / f"{name}-{7 if REDUCE_RANGE else 8}-bits.onnx"


def export(name: str, model: Any) -> None:
    if (path := _path(name)).exists():
        return
    ids, past = torch.ones(1 if MODELS[name][1] else 2, 3, dtype=torch.int64), []
    axes = {"ids": {0: "texts", 1: "tokens"}}
    if MODELS[name][1]:
        with torch.no_grad():
            past = [x for y in model(ids).past_key_values.layers for x in (y.keys, y.values)]
        axes |= {f"past{i}": {2: "past"} for i in range(len(past))}
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        floats, rounded = Path(folder, "floats.onnx"), Path(folder, "rounded.onnx")
        options = {"input_names": list(axes), "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(_Flat(model).eval(), (ids, past), floats, **options)
        quantize_dynamic(floats, rounded, ["MatMul"], per_channel=True, reduce_range=REDUCE_RANGE)
        rounded.rename(path)


class Model:
    """An ONNX Runtime session with the interface of a model of transformers."""

    def __init__(self, name: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(_path(name), options)
        _, *past = self._session.get_inputs()
        self._no_past = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), "f") for x in past}

    def __call__(self, ids: Tensor) -> list[Tensor]:
        return [torch.from_numpy(self._session.run(None, {"ids": ids.numpy()} | self._no_past)[0])]

    def generate(self, ids: Tensor, max_new_tokens: int, **_: object) -> list[int]:
        """A bare loop, which does less than the `generate` of transformers."""
        inputs, text = {"ids": ids.numpy()} | self._no_past, []
        for _step in range(max_new_tokens):
            logits, *past = self._session.run(None, inputs)
            text.append(int(logits[0, -1].argmax()))
            inputs = dict(zip(inputs, [np.array([text[-1:]]), *past], strict=True))
        return text

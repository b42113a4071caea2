"""Each side's form of a model, its timed call and its error. All of this runs in a fork server."""

import contextlib
import copy
import functools
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torchao import quantization

from asv_paired.measure.worker import Workload

from ...suite.harness.config import timed_loop
from . import onnx_side
from .cases import MODELS, NEW_TOKENS, ONNX, OURS, PACKED, PLAIN

# Chapters of Python's language reference, which every installation has.
TEXT = "\n\n".join(topics[x] for x in ("objects", "execmodel", "exceptions", "customization"))
WINDOWS, WINDOW_TOKENS, PARAGRAPHS = 4, 512, 32
_THREADS = torch.get_num_threads()
_TORCHAO = {
    "torchao, int8 weights": quantization.Int8WeightOnlyConfig,
    "torchao, int8 activations too": quantization.Int8DynamicActivationInt8WeightConfig,
}
_forms: dict[str, Any] = {}


def versions() -> str:
    names = ("torch", "transformers", "torchao", "onnxruntime")
    return ", ".join(f"{name} {version(name)}" for name in names) + f"; {_THREADS} threads"


def load(name: str) -> None:
    """Build the models for children to inherit. This uses one thread, because OpenMP hangs in a
    forked child once it has run threads."""
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    _forms.clear()
    path, generates = MODELS[name]
    kind = transformers.AutoModelForCausalLM if generates else transformers.AutoModel
    _forms[PLAIN] = model = kind.from_pretrained(path, dtype=torch.float32).eval()
    _forms["quantize_dynamic"] = torch.ao.quantization.quantize_dynamic(
        _with_linears(model), {nn.Linear}, inplace=True
    )
    for side, config in _TORCHAO.items():
        _forms[side] = _with_linears(model)
        quantization.quantize_(_forms[side], config())


def export(name: str) -> None:
    onnx_side.export(name, _with_linears(_forms[PLAIN]))


def _with_linears(model: Any) -> Any:
    """Copy the model with each `Conv1D` as an `nn.Linear`, the only layer that peers quantize."""
    model = copy.deepcopy(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, transformers.Conv1D):
            linear = nn.Linear(*layer.weight.shape, device="meta")
            linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias
            model.set_submodule(name, linear)
    return model


def _form(name: str, side: str) -> Any:
    torch.set_num_threads(_THREADS)
    if side == ONNX:
        return onnx_side.Model(name, _THREADS)
    if side not in (OURS, PACKED):
        return _forms[side]
    # Import late: if kernelops was imported before a fork, it stays off PyTorch's threads.
    from kernelops.torch import pack_model

    return pack_model(_forms[PLAIN], "int8" if side == OURS else None)


@functools.cache
def _tokenizer(name: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(MODELS[name][0])


@functools.cache
def tokens(name: str) -> list[int]:
    return list(_tokenizer(name)(" ".join(TEXT.split()))["input_ids"])


def _windows(name: str, count: int, length: int) -> Tensor:
    return torch.tensor(tokens(name)[: count * length]).view(count, length)


@contextlib.contextmanager
def open_side(name: str, side: str, texts: int, length: int) -> Iterator[Workload]:
    model, ids = _form(name, side), _windows(name, texts, length)
    counts = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS, "do_sample": False}
    call, options = (model.generate, counts) if MODELS[name][1] else (model, {})
    with torch.inference_mode():
        yield Workload(timed_loop(functools.partial(call, ids, **options)))


def quality(name: str, side: str) -> str:
    """A language model's perplexity, or an encoder's worst cosine with its float32 embeddings."""
    torch.set_num_threads(_THREADS)
    if MODELS[name][1]:
        model, windows = _form(name, side), _windows(name, WINDOWS, WINDOW_TOKENS)
        with torch.inference_mode():
            losses = [
                nn.functional.cross_entropy(model(x[None])[0][0, :-1], x[1:]) for x in windows
            ]
        return f"perplexity {torch.stack(losses).mean().exp():.2f}"
    paragraphs = [x for x in TEXT.split("\n\n") if len(x) > 100][:PARAGRAPHS]
    ids = [torch.tensor([_tokenizer(name)(x)["input_ids"][:128]]) for x in paragraphs]

    def embeddings(model: Any) -> Tensor:
        with torch.inference_mode():
            return torch.cat([model(x)[0].mean(1) for x in ids])

    cosines = torch.cosine_similarity(embeddings(_forms[PLAIN]), embeddings(_form(name, side)))
    return f"cosine {cosines.min():.5f}"

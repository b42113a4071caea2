"""Packed linear layers and segment operations for PyTorch. Importing this needs PyTorch 2.10.

They are `torch.library` operators, so they work under autocast and `torch.compile`.
"""

try:
    import torch as _torch
except ImportError as error:
    raise ImportError(
        f"kernelops.torch needs PyTorch, which cannot be imported: {error}"
    ) from error

# PyTorch's streams have `__cuda_stream__` from 2.10 on. `__version__` compares as a version.
if _torch.__version__ < "2.10.0a0":
    raise ImportError(f"kernelops.torch needs PyTorch 2.10 or later, not {_torch.__version__}")

from ._bags import EmbeddingBag, embedding_bag
from ._functions import (
    segment_expand,
    segment_logsumexp,
    segment_max,
    segment_mean,
    segment_min,
    segment_softmax,
    segment_sum,
)
from ._linear import PackedLinear
from ._models import pack_model, skipped_layers

__all__ = [
    "EmbeddingBag",
    "PackedLinear",
    "embedding_bag",
    "pack_model",
    "segment_expand",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_softmax",
    "segment_sum",
    "skipped_layers",
]

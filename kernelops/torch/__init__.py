"""Segment operations on PyTorch's tensors, with gradients. Importing this needs PyTorch.

They are `torch.library` operators, so they work under autocast and `torch.compile`.
"""

try:
    import torch as _torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"kernelops.torch needs PyTorch, which cannot be imported: {error}"
    ) from error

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

__all__ = [
    "EmbeddingBag",
    "embedding_bag",
    "segment_expand",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_softmax",
    "segment_sum",
]

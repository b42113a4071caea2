"""Embeds queries one at a time with a sentence transformer: with int8 weights, and as it comes."""

import copy
from functools import partial
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from side_by_side import Array, compare, is_small

import kernelops.torch as kt

QUERIES = [
    "How do I leave a loop early?",
    "What happens to an exception that nobody catches?",
    "Can a function change a variable of its module?",
    "How do I check that a condition holds while debugging?",
]


def embed(model: Any, queries: list[str]) -> Array:
    return np.stack([model.encode(query) for query in queries])


def main() -> None:
    names, repeats = (["assert", "break", "global"], 1) if is_small(__doc__) else (list(topics), 25)
    # The first run downloads 90 MB.
    plain = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    packed = kt.pack_model(copy.deepcopy(plain), dtype=torch.int8)

    # The documents are the chapters of Python's language reference.
    documents = packed.encode([topics[name] for name in names])
    for query, scores in zip(QUERIES, embed(packed, QUERIES) @ documents.T, strict=True):
        print(f"{query} See help({names[scores.argmax()]!r}).")
    ours, theirs = (partial(embed, model, QUERIES * repeats) for model in (packed, plain))
    compare(ours, theirs, tolerance=0.05, other="PyTorch")


if __name__ == "__main__":
    main()

"""The models, the jobs and the sides of the race."""

from collections.abc import Iterator
from typing import NamedTuple

# Each one's name on the Hugging Face Hub, and whether it generates text.
MODELS = {
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", True),
    "distilgpt2": ("distilbert/distilgpt2", True),
    "MiniLM": ("sentence-transformers/all-MiniLM-L6-v2", False),
    "distilbert": ("distilbert/distilbert-base-uncased", False),
}
PROMPT_TOKENS, NEW_TOKENS = 16, 32
OURS, PACKED, PLAIN, ONNX = "kernelops, int8", "kernelops, float32", "float32", "ONNX Runtime, int8"
PEERS = (PLAIN, "quantize_dynamic", "torchao, int8 weights", "torchao, int8 activations too")


class Job(NamedTuple):
    family: str
    model: str
    texts: int
    tokens: int

    def __str__(self) -> str:
        return f"{self.model} {self.family} {self.texts}x{self.tokens}"


def jobs() -> Iterator[Job]:
    for model, (_, generates) in MODELS.items():
        if generates:
            yield Job("generating", model, 1, PROMPT_TOKENS)
        else:
            yield from (Job("encoding", model, 1, tokens) for tokens in (8, 32, 128))
            yield Job("batches", model, 8, 128)

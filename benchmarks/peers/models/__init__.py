"""Whole models of transformers after `pack_model`, against PyTorch, torchao and ONNX Runtime."""

import importlib
from typing import Any


def there(function: str, *arguments: Any) -> Any:
    """Call a function of `sides`, which only the fork server imports."""
    return getattr(importlib.import_module(f"{__name__}.sides"), function)(*arguments)

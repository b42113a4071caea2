"""What this installation runs on, and why anything is missing."""

from typing import Any

import numpy as np

from ._cpu import memory, native
from ._gpu.availability import probe
from ._threads import get_num_threads
from ._version import __version__


def get_config() -> dict[str, Any]:
    """Return what `show_config` prints, as a dictionary. Where there is a GPU, this starts CUDA.

    Examples
    --------
    >>> get_config()["devices"][0]
    'cpu'
    """
    card, why_no_gpu = probe()
    return {
        "version": __version__,
        "numpy": np.__version__,
        "isa": native.isa,
        "available_isas": native.available_isas(),
        "threads": get_num_threads(),
        "blas": _describe_blas(),
        "cached_bytes": memory.cached_bytes(),
        "cache_limit_bytes": memory.cache_limit(),
        "devices": ["cpu", "gpu"] if card else ["cpu"],
        **({"gpu": card} if card else {}),
        "missing": {
            **({"native kernels": native.why_missing} if native.why_missing else {}),
            **({} if card else {"gpu": why_no_gpu}),
        },
    }


def show_config() -> None:
    """Print the ISA in use, the threads, the BLAS, the devices, and why anything is missing.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    version: ...
    """
    config = get_config()
    missing = config.pop("missing")
    for key, value in config.items():
        print(f"{key}: {', '.join(value) if isinstance(value, list) else value}")
    for what, why in missing.items():
        print(f"no {what}: {why}")


def _describe_blas() -> str:
    blas = np.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    return f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip()

"""The `device` axis: where inputs are put, and how to wait for a device."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .case import Array

DEVICES = ["cpu", "gpu"]


@dataclass(frozen=True)
class Device:
    put: Callable[[Array], Any]
    fetch: Callable[[Any], Array]
    synchronize: Callable[[], None]


def may_exist(name: str) -> bool:
    """Answer without touching CUDA, which must not be initialised before asv forks."""
    return name == "cpu" or importlib.util.find_spec("cupy") is not None


def open_device(name: str) -> Device:
    """Raise NotImplementedError, which asv takes as a skip, where the device cannot be used."""
    import kernelops

    if name not in kernelops.get_config()["devices"]:
        raise NotImplementedError(f"this build of kernelops has no {name} here")
    if name == "cpu":
        return Device(lambda array: array, np.asarray, lambda: None)
    import cupy

    return Device(cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize)

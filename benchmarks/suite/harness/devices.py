"""The `device` axis: where inputs are put, and how to wait for a device."""

import ctypes
import functools
import glob
import importlib.util
import os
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


@functools.cache
def may_exist(name: str) -> bool:
    """Answer without starting CUDA, which must not happen before asv forks."""
    if name == "cpu":
        return True
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return bool(glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dxg"))


def open_device(name: str) -> Device:
    """Open a device for which `may_exist` holds. asv takes a NotImplementedError as a skip."""
    if name == "cpu":
        return Device(lambda array: array, np.asarray, lambda: None)
    if importlib.util.find_spec("kernelops._gpu") is None:
        raise NotImplementedError("this commit has no gpu back end")
    import kernelops

    if why := kernelops.get_config()["missing"].get("gpu"):
        raise RuntimeError(f"this machine has a GPU, but {why}")
    import cupy

    return Device(cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize)

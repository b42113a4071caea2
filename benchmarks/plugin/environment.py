"""What a benchmark environment needs, and the conditions that make its series."""

import configparser
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv_paired.machine import ask_gpu
from asv_paired.settings import Conditions

ROOT = Path(__file__).parents[2]
SOURCES = ("kernelops", "setup.py", "setup.cfg")
# Ten rounds of each case are ten processes, and a fork costs a thirtieth of a new Python.
LAUNCH_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def conditions(env: Any, cores: int) -> Conditions:
    metadata = configparser.ConfigParser()
    metadata.read("setup.cfg", "utf-8")
    needed = metadata.get("options", "install_requires", fallback="").strip().splitlines()
    # In the matrix, a new package would rename the environment, and so break every series.
    env.add_packages(needed + cupy_requirements())
    series, tools = json.loads(env.run("-P", str(Path(__file__).with_name("conditions.py"))))
    series["BENCH_THREADS"] = str(thread_count(cores))
    return Conditions(series, tools, target=series["BENCH_ISA"])


def thread_count(cores: int) -> int:
    chosen = os.environ.get("KERNELOPS_NUM_THREADS", "").strip()
    return int(chosen) if chosen.isdecimal() else cores


def threads_of(testbed: Any) -> int:
    return int(testbed.environments[0].series_variables["BENCH_THREADS"])


@contextlib.contextmanager
def while_measuring(testbed: Any) -> Iterator[None]:
    # A build of the one ISA that is measured takes a third of the time.
    isa = testbed.environments[0].series_variables["BENCH_ISA"]
    os.environ["KERNELOPS_BUILD_ISA"] = "baseline" if isa == "numpy" else isa
    # Setting BLAS's count in a running process would start its threads, which then spin.
    os.environ.update(dict.fromkeys(BLAS_THREADS, str(threads_of(testbed))))
    yield


def cupy_requirements() -> list[str]:
    """The extra of setup.cfg that suits this machine's driver and card; nothing without a GPU."""
    if not (driver := re.match(r"\d+", ask_gpu("driver_version"))):
        return []
    capability = re.match(r"\d+\.\d+", ask_gpu("compute_cap"))
    # CUDA 13 needs driver 580, and has dropped the cards before Turing.
    new = int(driver[0]) >= 580 and capability and float(capability[0]) >= 7.5
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "setup.cfg", "utf-8")
    return metadata["options.extras_require"]["cuda13" if new else "cuda12"].split()

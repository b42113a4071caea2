"""What a benchmark needs to declare its cases. The clock and the rates live here alone."""

from .benchmark import DeviceMemoryBenchmark, KernelBenchmark, MemoryBenchmark
from .case import Array, Case, Work, dimensions, uniform
from .config import benchmark_config
from .devices import DEVICES
from .library import kernelops
from .programs import Program, ProgramBenchmark

__all__ = [
    "DEVICES",
    "Array",
    "Case",
    "DeviceMemoryBenchmark",
    "KernelBenchmark",
    "MemoryBenchmark",
    "Program",
    "ProgramBenchmark",
    "Work",
    "benchmark_config",
    "dimensions",
    "kernelops",
    "uniform",
]

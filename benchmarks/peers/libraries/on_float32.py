import dataclasses
from typing import Any

from ...suite.harness import Case
from ...suite.packed_matmul import Packing
from . import Formulations, on_kernelops

VERSION = on_kernelops.VERSION


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    return on_kernelops.formulations(dataclasses.replace(case, prepare=Packing("float32")), inputs)

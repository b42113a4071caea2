import dataclasses
from typing import Any

from ...suite.harness import Case
from . import Formulations, on_kernelops

VERSION = on_kernelops.VERSION


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    return on_kernelops.formulations(dataclasses.replace(case, packed_as="float16"), inputs)

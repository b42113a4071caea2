from typing import Any

import kernelops

from ...suite.harness import Case
from . import Formulations

VERSION = f"{kernelops.__version__} ({kernelops.get_config()['isa']})"
_ALL_THREADS = kernelops.get_num_threads()


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    kernelops.set_num_threads(case.threads or _ALL_THREADS)
    return {case.job: case.call(inputs)}

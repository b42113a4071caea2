"""What every command that times something needs."""

import configparser
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import asv_compat, git
from ..folders import own_folder
from ..machine import cupy_requirements, describe_machine, usable_cores
from ..measure import guard
from ..store import notes, records

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_tools: dict[str, str] = {}


@contextlib.contextmanager
def measuring(conf: Any, args: Any, mode: str) -> Iterator[None]:
    """Take the checkout's lock, name the machine, and fix the conditions."""
    with guard.exclusive(own_folder()):
        machine = describe_machine()
        args.machine = machine["machine"] = getattr(args, "machine", None) or machine["machine"]
        asv_compat.register_machine(machine)
        conf.branches = git.existing_branches(conf.branches) if conf.branches else ["HEAD"]
        args.launch_method = args.launch_method or (
            "forkserver" if sys.platform == "linux" else "spawn"
        )
        args.record_samples = args.show_stderr = True
        conditions = {"BENCH_THREADS": str(usable_cores()), "BENCH_MODE": mode}
        if not asv_compat.uses_existing_environment(args.env_spec):
            conditions |= _prepare_environments(conf, args)
        asv_compat.separate_series(conf, conditions)
        with tempfile.TemporaryDirectory(prefix="kernelops-journal-") as journal:
            # Setting BLAS's count in a running process would start its threads, which then spin.
            os.environ.update(dict.fromkeys(BLAS_THREADS, conditions["BENCH_THREADS"]))
            os.environ.update(conditions, BENCH_JOURNAL=journal)
            yield


def warn_of_uncommitted_changes() -> None:
    if git.has_uncommitted_changes():
        asv_compat.warn(
            "The library has uncommitted changes. Only commits are measured: "
            "`make compare` measures the working tree."
        )


def write_notes(result_file: Path, benchmarks: dict[str, Any]) -> None:
    header = records.header(tools=_tools, benchmarks=benchmarks)
    records.append(notes.path_of(result_file), [header])


def _prepare_environments(conf: Any, args: Any) -> dict[str, str]:
    """Return the conditions in the first."""
    environments = asv_compat.environments(conf, [x for x in args.env_spec if ":" in x])
    metadata = configparser.ConfigParser()
    metadata.read("setup.cfg")
    needed = metadata.get("options", "install_requires", fallback="").strip().splitlines()
    # In the matrix, a new package would rename the environment, and so break every series.
    for env in environments:
        asv_compat.install(env, needed + cupy_requirements())
    script = Path(__file__).parents[3] / "benchmarks" / "report" / "conditions.py"
    conditions, tools = json.loads(asv_compat.run_script(environments[0], script))
    _tools.update(tools)
    return dict(conditions)

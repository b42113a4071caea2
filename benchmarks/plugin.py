"""What asv loads: it makes asv's commands work as typed, and keeps a history comparable."""

import functools
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import asv_internals, git, notes, records
from . import throughput as throughput  # asv finds a publisher by its base class
from .dashboard.publish import publish
from .grid import points_of
from .machine import cupy_requirements, describe_machine, usable_cores
from .table import timing_table

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# A probe is noisy, so the best of a few runs counts.
PROBED_RUNS = 3

_selected: dict[str, list[int]] = {}
_tools: dict[str, str] = {}


@functools.cache
def setup() -> None:
    # Noise only ever adds time, and it holds for a whole process; a sample is a process.
    asv_internals.set_estimator(min)
    asv_internals.after_discovery(select_cases)
    asv_internals.after_saving(notes.of_benchmark, _write_notes)
    asv_internals.set_table(_table)
    asv_internals.wrap_command("run", _run)
    asv_internals.wrap_command("continuous", _continuous)
    asv_internals.wrap_command("find", _measure)
    asv_internals.wrap_command("profile", _measure)
    asv_internals.wrap_command("publish", publish)


def select_cases(
    benchmarks: dict[str, Any], selection: dict[str, list[int]], patterns: Sequence[str]
) -> None:
    """Leave out what runs only on request, and spare absent devices a process each."""
    for name, benchmark in list(benchmarks.items()):
        if "absent" not in benchmark:
            continue
        unasked = {x for x in benchmark["on_request"] if not any(x in p for p in patterns)}
        points = points_of(benchmark["params"])
        wanted = [index for index in selection[name] if unasked.isdisjoint(points[index])]
        selection[name] = [index for index in wanted if index not in benchmark["absent"]] or wanted
        if not selection[name]:
            del benchmarks[name]
    _selected.update(selection)


def _table(benchmark: Any, values: Any, samples: Any) -> tuple[str, str] | None:
    if "work" not in benchmark:
        return None
    return timing_table(benchmark, values, samples, _selected[benchmark["name"]])


def _run(run: Callable[..., Any], conf: Any, args: Any) -> Any:
    if asv_internals.uses_existing_environment(args.env_spec):
        conf.branches = []  # asv would measure what is installed once for each branch.
        return _measure(run, conf, args)
    args.range = args.range or "HEAD"
    _warn_of_uncommitted_changes()
    status = _measure(run, conf, args)
    _probe_limits(conf, args)
    return status


def _continuous(run: Callable[..., Any], conf: Any, args: Any) -> Any:
    args.branch = args.branch or "HEAD"
    _warn_of_uncommitted_changes()
    if args.base and git.commit_of(args.base) == git.commit_of(args.branch) != "":
        asv_internals.warn(
            f"{args.base} and {args.branch} are the same commit, so there is nothing to compare. "
            "Commit your change on a branch, or use `asv continuous HEAD~1 HEAD`."
        )
        return 0
    return _measure(run, conf, args)


def _write_notes(result_file: Path, benchmarks: dict[str, Any]) -> None:
    records.append(
        notes.path_of(result_file), [records.header(tools=_tools, benchmarks=benchmarks)]
    )


def _probe_limits(conf: Any, args: Any) -> None:
    """After a run, so that CuPy is installed by then."""
    folder = Path(conf.results_dir, args.machine or describe_machine()["machine"])
    threads = usable_cores()
    earlier = sum(x[0]["threads"] == threads for x in records.read_all(folder, "limits", []))
    if folder.exists() and earlier < (1 if args.quick else PROBED_RUNS) and not args.dry_run:
        asv_internals.info("Probing the machine's limits")
        script = Path(__file__).parents[1] / "probes" / "measure.py"
        probes = asv_internals.run_in_environment(conf, args.env_spec, script, str(threads))
        lines = [records.header(threads=threads), *json.loads(probes)]
        records.append(records.new_path(folder, "limits"), lines)


def _measure(run: Callable[..., Any], conf: Any, args: Any) -> Any:
    """What every command that times something needs."""
    machine = describe_machine()
    asv_internals.register_machine({**machine, "machine": args.machine or machine["machine"]})
    conf.branches = git.existing_branches(conf.branches) if conf.branches else ["HEAD"]
    args.launch_method = args.launch_method or (
        "forkserver" if sys.platform == "linux" else "spawn"
    )
    args.record_samples = args.show_stderr = True
    conditions = {
        "BENCH_THREADS": str(usable_cores()),
        "BENCH_MODE": "quick" if getattr(args, "quick", False) else "full",
    }
    if not asv_internals.uses_existing_environment(args.env_spec):
        if requirements := cupy_requirements():
            # In the matrix, CuPy would rename the environment, and so break the CPU's series.
            install = f"python -m pip install {shlex.join(requirements)}"
            conf.install_command = [install, *conf.install_command]
        script = Path(__file__).with_name("conditions.py")
        found, tools = json.loads(asv_internals.run_in_environment(conf, args.env_spec, script))
        conditions |= found
        _tools.update(tools)
        # asv gives each value of these a file and a series of its own.
        conf.matrix.setdefault("env_nobuild", {}).update(conditions)
    with tempfile.TemporaryDirectory(prefix="kernelops-journal-") as journal:
        # Setting BLAS's count in a running process would start its threads, which then spin.
        os.environ.update(dict.fromkeys(BLAS_THREADS, conditions["BENCH_THREADS"]))
        os.environ.update(conditions, BENCH_JOURNAL=journal)
        return run(conf, args)


def _warn_of_uncommitted_changes() -> None:
    if git.has_uncommitted_changes():
        asv_internals.warn("The library has uncommitted changes. Only commits are measured.")

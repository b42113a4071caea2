"""What asv loads: it makes asv's commands work as typed, and keeps a history comparable."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .gate.continuous import continuous
from .gate.find import find
from .report import asv_internals, git, guard, notes, selection
from .report import throughput as throughput  # asv finds a publisher by its base class
from .report.dashboard.publish import publish
from .report.folders import own_folder
from .report.measuring import measuring, write_notes
from .report.run import run
from .report.table import timing_table

_selected: dict[str, list[int]] = {}


@functools.cache
def setup() -> None:
    # Noise only ever adds time, and it holds for a whole process; a sample is a process.
    asv_internals.set_estimator(min)
    asv_internals.after_discovery(_select)
    asv_internals.after_saving(notes.of_benchmark, write_notes)
    asv_internals.set_table(_table)
    asv_internals.set_checkout(git.export)
    asv_internals.write_atomically()
    asv_internals.on_launch(guard.watch)
    commands: dict[str, Callable[..., Any]] = {
        "run": run,
        "continuous": continuous,
        "find": find,
        "profile": _profile,
        "publish": publish,
    }
    for name, wrapper in (commands | dict.fromkeys(("setup", "check", "rm"), _locked)).items():
        asv_internals.wrap_command(name, wrapper)


def _select(benchmarks: Any, patterns: Sequence[str]) -> None:
    selection.narrow(benchmarks, patterns)
    _selected.update(benchmarks.benchmark_selection)


def _table(benchmark: Any, values: Any, samples: Any) -> tuple[str, str] | None:
    if "work" not in benchmark:
        return None
    return timing_table(benchmark, values, samples, _selected[benchmark["name"]])


def _profile(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    if not asv_internals.uses_existing_environment(args.env_spec):
        args.revision = args.revision or "HEAD"  # asv would take main, whatever is checked out.
    with measuring(conf, args, "full"):
        return stock(conf, args)


def _locked(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    with guard.exclusive(own_folder()):
        return stock(conf, args)

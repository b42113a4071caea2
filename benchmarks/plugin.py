"""What asv loads: it makes asv's commands work as typed, and keeps a history comparable."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from asv_paired import asv_compat, git, selection
from asv_paired.commands.continuous import continuous
from asv_paired.commands.find import find
from asv_paired.commands.measuring import measuring, write_notes
from asv_paired.commands.publish import publish
from asv_paired.commands.run import run
from asv_paired.folders import own_folder
from asv_paired.measure import guard
from asv_paired.report.run_table import timing_table
from asv_paired.site import throughput as throughput
from asv_paired.store import notes

_selected: dict[str, list[int]] = {}


@functools.cache
def setup() -> None:
    # Noise only ever adds time, and it holds for a whole process; a sample is a process.
    asv_compat.set_estimator(min)
    asv_compat.after_discovery(_select)
    asv_compat.after_saving(notes.of_benchmark, write_notes)
    asv_compat.set_table(_table)
    asv_compat.set_checkout(git.export)
    asv_compat.write_atomically()
    asv_compat.on_launch(guard.watch)
    commands: dict[str, Callable[..., Any]] = {
        "run": run,
        "continuous": continuous,
        "find": find,
        "profile": _profile,
        "publish": publish,
    }
    for name, wrapper in (commands | dict.fromkeys(("setup", "check", "rm"), _locked)).items():
        asv_compat.wrap_command(name, wrapper)


def _select(benchmarks: Any, patterns: Sequence[str]) -> None:
    selection.narrow(benchmarks, patterns)
    _selected.update(benchmarks.benchmark_selection)


def _table(benchmark: Any, values: Any, samples: Any) -> tuple[str, str] | None:
    if "work" not in benchmark:
        return None
    return timing_table(benchmark, values, samples, _selected[benchmark["name"]])


def _profile(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    if not asv_compat.uses_existing_environment(args.env_spec):
        args.revision = args.revision or "HEAD"  # asv would take main, whatever is checked out.
    with measuring(conf, args, "full"):
        return stock(conf, args)


def _locked(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    with guard.exclusive(own_folder()):
        return stock(conf, args)

"""`asv run`: it measures the checked-out commit, resumes, and probes the machine's limits."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import asv_compat, git
from ..machine import usable_cores
from ..store import records
from ..store.progress import Progress
from .measuring import measuring, warn_of_uncommitted_changes

# A probe is noisy, so the best of a few runs counts.
PROBED_RUNS = 3


def run(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    is_built = not asv_compat.uses_existing_environment(args.env_spec)
    if is_built:
        args.range = args.range or "HEAD"
        warn_of_uncommitted_changes()
    else:
        conf.branches = []  # asv would measure what is installed once for each branch.
    # Replayed samples would be appended twice, and have no profile. They need a commit, too.
    is_resumable = (is_built or args.set_commit_hash) and not (args.append_samples or args.profile)
    with measuring(conf, args, "quick" if args.quick else "full"):
        status = _resume(stock, conf, args) if is_resumable else stock(conf, args)
        if is_built:
            _probe_limits(conf, args)
    return status


def _resume(stock: Callable[..., Any], conf: Any, args: Any) -> Any:
    commits = [args.range, git.commit_of(args.set_commit_hash) if args.set_commit_hash else ""]
    progress = Progress(conf, [commits, args.bench, args.attribute, args.machine])
    if progress.resumed:
        asv_compat.info(f"Resuming an interrupted run, which left {progress.resumed} samples")
    asv_compat.around_each_process(
        lambda key, measure: progress.recall(key, measure, lambda result: not result.errcode)
    )
    status = stock(conf, args)
    progress.finish()
    return status


def _probe_limits(conf: Any, args: Any) -> None:
    folder, threads = Path(conf.results_dir, args.machine), usable_cores()
    earlier = sum(x[0]["threads"] == threads for x in records.read_all(folder, "limits", []))
    if folder.exists() and earlier < (1 if args.quick else PROBED_RUNS) and not args.dry_run:
        asv_compat.info("Probing the machine's limits")
        script = Path(__file__).parents[3] / "benchmarks" / "probes" / "measure.py"
        env = asv_compat.environments(conf, args.env_spec)[0]
        probes = json.loads(asv_compat.run_script(env, script, str(threads)))
        lines = [records.header(threads=threads), *probes]
        records.append(records.new_path(folder, "limits"), lines)

"""What `asv run` and `asv profile` take from asv: ranges of commits, tables and viewers."""

import logging
import pstats
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import asv.runner
from asv import util
from asv.commands.asv_profiling import Profile, temp_profile
from asv.commands.run import Run
from asv.console import log
from asv.repo import NoSuchNameError

from ..errors import UserError


def commits_to_run(conf: Any, repo: Any, args: Any, measured: Callable[[], list[str]]) -> list[str]:
    """Apply the range, --date-period and --steps. `measured` lists the commits with results."""
    given, earlier = args.range, None
    if given is None:
        commits = list(dict.fromkeys(map(repo.get_hash_from_name, conf.branches)))
    elif given == "EXISTING":
        commits = measured()
    elif given in ("NEW", "ALL"):
        earlier = measured() if given == "NEW" else None
        commits = repo.get_new_branch_commits(conf.branches, earlier or [])
    elif given == "TAGS":
        commits = list(dict.fromkeys(map(repo.get_hash_from_name, reversed(repo.get_tags()))))
    elif given == "HEAD":
        commits = [repo.get_hash_from_name(given)]
    elif given.startswith("HASHFILE:"):
        commits = _commits_in(repo, given.removeprefix("HASHFILE:"))
    else:
        try:
            with log.set_level(logging.CRITICAL):
                commits = repo.get_hashes_from_range(given)
        except util.ProcessError:
            raise UserError(f"git knows no range of commits {given}.") from None
    if args.date_period is not None:
        commits = repo.filter_date_period(commits, args.date_period, earlier)
    return list(commits if args.steps is None else util.pick_n(commits, args.steps))


def _commits_in(repo: Any, file: str) -> list[str]:
    if file != "-" and not Path(file).is_file():
        raise UserError(f"HASHFILE: there is no file {file}.")
    commits = []
    for name in (sys.stdin.read() if file == "-" else Path(file).read_text("utf-8-sig")).split():
        try:
            commits.append(repo.get_hash_from_name(name))
        except NoSuchNameError:
            log.warning(f"HASHFILE: there is no commit {name}, so it is left out.")
    return commits


def show_result(results: Any, benchmark: Any, table: tuple[str, str] | None) -> None:
    """Print a benchmark's name, summary and table. If `table` is None, asv formats them."""
    summary, rows = table or asv.runner.format_benchmark_result(results, benchmark)
    log.info(benchmark["name"], reserve_space=True)
    log.add_padded(summary)
    if rows := rows and rows.rstrip():
        log.info(rows, color="default")


def show_durations(seconds: Mapping[str, float], count: int) -> None:
    log.info(Run.format_durations(seconds, count))


def combined_profile(profiles: Collection[bytes | None]) -> bytes | None:
    combined: bytes | None = asv.runner._combine_profile_data(profiles)
    return combined


def profile_viewers() -> dict[str, str]:
    """The description of each installed profile viewer, by name."""
    Profile.find_guis()
    return {name: viewer.description for name, viewer in Profile.guis.items()}


def show_profile(data: bytes, viewer: str | None) -> None:
    log.flush()
    with temp_profile(data) as path:
        if viewer:
            Profile.guis[viewer].open_profiler_gui(path)
        else:
            pstats.Stats(path).strip_dirs().sort_stats("cumulative").print_stats()

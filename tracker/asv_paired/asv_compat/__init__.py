"""Every use of asv's private API. The tests run the real asv, and fail when it moves."""

from collections.abc import Callable
from typing import Any

import asv.runner
from asv import util
from asv.console import log

from ..programs import spelled
from .commands import default_configuration, given_options, load_configuration, wrap_commands
from .comparing import higher_is_better_in
from .console import before_each_message, lock, start_log
from .environments import (
    Environment,
    around_each_build,
    create_ahead,
    find_environments,
    install_ahead,
    matrix_requirements,
    on_launch,
)
from .machines import default_machine, host_name, load_machine, save_machine
from .publishing import (
    Piece,
    around_stock_pages,
    grid_lines,
    save_derived_graphs,
    save_graph_with,
    save_regressions,
    set_pieces,
)
from .repositories import only_tags, open_repository, path_of
from .results import Results, only_results, open_results, save_benchmarks, selecting, upgrade_result
from .runners import install_runner
from .running import (
    combined_profile,
    commits_to_run,
    profile_viewers,
    show_durations,
    show_profile,
    show_result,
)
from .steps import plateau_ends

__all__ = [
    "AsvError",
    "BenchmarkResult",
    "Environment",
    "Piece",
    "ProcessError",
    "Results",
    "around_each_build",
    "around_stock_pages",
    "before_each_message",
    "combined_profile",
    "commits_to_run",
    "create_ahead",
    "default_configuration",
    "default_machine",
    "error",
    "find_environments",
    "flush",
    "given_options",
    "grid_lines",
    "higher_is_better_in",
    "host_name",
    "info",
    "install_ahead",
    "install_runner",
    "load_configuration",
    "load_machine",
    "lock",
    "matrix_requirements",
    "on_launch",
    "only_results",
    "only_tags",
    "open_repository",
    "open_results",
    "path_of",
    "plateau_ends",
    "profile_viewers",
    "save_benchmarks",
    "save_derived_graphs",
    "save_graph_with",
    "save_machine",
    "save_regressions",
    "selecting",
    "set_pieces",
    "show_durations",
    "show_profile",
    "show_result",
    "start_log",
    "upgrade_result",
    "warn",
    "wrap_commands",
]

info: Callable[[str], None] = log.info
flush: Callable[[], None] = log.flush
AsvError: type[Exception] = util.UserError
ProcessError: Any = util.ProcessError
BenchmarkResult: Any = asv.runner.BenchmarkResult


def warn(message: str) -> None:
    log.warning(spelled(message))


def error(message: str) -> None:
    log.error(spelled(message))

"""Every use of asv's private API. The tests run the real asv, and fail when it moves."""

from collections.abc import Callable
from typing import Any

import asv.runner
from asv import util
from asv.console import log

from ..programs import spelled
from .commands import default_configuration as default_configuration
from .commands import given_options as given_options
from .commands import load_configuration as load_configuration
from .commands import wrap_commands as wrap_commands
from .comparing import higher_is_better_in as higher_is_better_in
from .console import before_each_message as before_each_message
from .console import lock as lock
from .console import start_log as start_log
from .environments import Environment as Environment
from .environments import around_each_build as around_each_build
from .environments import create_ahead as create_ahead
from .environments import find_environments as find_environments
from .environments import install_ahead as install_ahead
from .environments import matrix_requirements as matrix_requirements
from .environments import on_launch as on_launch
from .machines import default_machine as default_machine
from .machines import host_name as host_name
from .machines import load_machine as load_machine
from .machines import save_machine as save_machine
from .publishing import Piece as Piece
from .publishing import around_stock_pages as around_stock_pages
from .publishing import grid_lines as grid_lines
from .publishing import save_derived_graphs as save_derived_graphs
from .publishing import save_regressions as save_regressions
from .publishing import set_pieces as set_pieces
from .repositories import only_tags as only_tags
from .repositories import open_repository as open_repository
from .repositories import path_of as path_of
from .results import Results as Results
from .results import only_results as only_results
from .results import open_results as open_results
from .results import save_benchmarks as save_benchmarks
from .results import selecting as selecting
from .results import upgrade_result as upgrade_result
from .runners import install_runner as install_runner
from .running import combined_profile as combined_profile
from .running import commits_to_run as commits_to_run
from .running import profile_viewers as profile_viewers
from .running import show_durations as show_durations
from .running import show_profile as show_profile
from .running import show_result as show_result
from .steps import plateau_ends as plateau_ends

info: Callable[[str], None] = log.info
flush: Callable[[], None] = log.flush
AsvError: type[Exception] = util.UserError
ProcessError: Any = util.ProcessError
BenchmarkResult: Any = asv.runner.BenchmarkResult


def warn(message: str) -> None:
    log.warning(spelled(message))


def error(message: str) -> None:
    log.error(spelled(message))

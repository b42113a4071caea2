"""pytest's command line in a worker: the project's options, without those that spoil a timing."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from .request import PytestSuite

# Options that are dropped from `addopts`. A project sets those for its ordinary tests.
DROPPED = re.compile(
    # They choose the tests, and often leave out the benchmarks.
    r"-[km].*|--(deselect|ignore.*|lf|last-failed.*|ff|nf|sw|stepwise.*|co|collect-?only)"
    r"|--(doctest-.*|testmon.*|benchmark-(disable|skip|only|enable))"
    # They slow the calls down, repeat them, or move them to another process.
    r"|-n.*|--(numprocesses|maxprocesses|dist|tx|forked|(no-)?cov|(no-)?cov-.*|codspeed.*|memray.*)"
    r"|--(profile.*|typeguard.*|pdb|trace|reruns.*|count|setup-(only|plan)|benchmark-cprofile.*)"
    # They write files.
    r"|--(junit-?xml|html|json-report.*|report-log|log-file|basetemp|debug)"
    r"|--benchmark-(autosave|save.*|json|histogram|compare.*|storage)"
    # They ask for plugins that a benchmark does not need.
    r"|--strict(-config)?"
)
# Each makes pytest, or a plugin, do what one of those options does.
DROPPED_VARIABLES = ("PYTEST_ADDOPTS", "CODSPEED_ENV")
# A conftest.py may read these options of pytest-benchmark, so we define them if it is absent.
BENCHMARK_FLAGS = [f"--benchmark-{x}" for x in ("only", "skip", "enable", "disable", "disable-gc")]


class _Read(BaseException):
    """Ends pytest's start as soon as it has read its configuration."""


def configured(suite: PytestSuite) -> tuple[str, ...]:
    """The options to keep from the project's `addopts`. Call this in a new process."""

    class Reader:
        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
            raise _Read(*early_config.getini("addopts"))

    prepare(suite)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        pytest.main([*suite.arguments, "-o", "required_plugins="], [Reader()])
    except _Read as read:
        kept = (x for x in _options(read.args) if not DROPPED.fullmatch(x[0].partition("=")[0]))
        return tuple(word for option in kept for word in option)
    return ()  # The arguments have a mistake, which the real session reports.


def prepare(suite: PytestSuite) -> None:
    os.chdir(suite.root)
    for name in DROPPED_VARIABLES:
        os.environ.pop(name, None)


def command_line(suite: PytestSuite) -> tuple[list[str], list[str]]:
    """First the options that are dropped if no plugin knows them, and then the other arguments."""
    scratch = tempfile.mkdtemp()
    settings = {"addopts": "", "required_plugins": "", "cache_dir": f"{scratch}/cache"}
    settings |= {"strict_config": "false", "faulthandler_timeout": "0", "log_file": ""}
    return [*suite.addopts, f"--benchmark-storage=file://{scratch}"], [
        *suite.arguments,
        *(f"--override-ini={name}={value}" for name, value in settings.items()),
        "--pythonwarnings=ignore::pytest.PytestConfigWarning",
        f"--basetemp={scratch}/temporary",
        # pytest-randomly would give each side another seed, and so other inputs.
        *("-p", "no:randomly"),
        *("--capture=no", "-qq", "--no-header", "--no-summary", "--maxfail=0"),
    ]


class UnknownOptions:
    """A plugin that drops what `addopts` has for plugins that are not installed."""

    def __init__(self, optional: Sequence[str]) -> None:
        self._optional = optional

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(
        self, parser: pytest.Parser, args: list[str]
    ) -> Generator[None, Any, Any]:
        result = yield  # A conftest.py may add options.
        for flag in set(BENCHMARK_FLAGS).intersection(
            parser.parse_known_and_unknown_args([*args, *BENCHMARK_FLAGS])[1]
        ):
            parser.addoption(flag, action="store_true")
        parsed, unknown = parser.parse_known_and_unknown_args(args)
        known = (x for x in _options(self._optional) if x[0] not in unknown)
        # A path would add to the selection.
        args[: len(self._optional)] = [y for x in known for y in x if y not in parsed.file_or_dir]
        return result


def _options(words: Sequence[str]) -> list[list[str]]:
    """Split a command line into options, each with the words that follow it."""
    options: list[list[str]] = []
    for word in words:
        if word.startswith("-"):
            options.append([word])
        elif options:
            options[-1].append(word)
    return options

"""The adapter for pytest's tests. pytest collects and runs them, and we supply the fixture."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Collection, Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from . import pytest_listing, pytest_options, server
from .imports import Build
from .pytest_fixture import CutShort, Fixture, new_fixture
from .pytest_imports import BuildFinder
from .request import NO_SUCH_CASE, PytestSuite, Request
from .worker import Skipped, Use

# The session within which this process is a fork server, or the child of one.
_served: list[Session] = []


class CollectionError(Exception):
    pass


def serve(build: Build, suite: PytestSuite, files: Collection[str] | None, line: Any) -> None:
    """Serve from a pytest session. If pytest does not start, each request gets the cause."""

    def serve_within(session: Session) -> None:
        _served.append(session)
        server.serve(line)

    session = Session(build, suite, files)
    with contextlib.suppress(CollectionError):
        session.run(serve_within)
    if not _served:
        serve_within(session)


def discover(build: Build, suite: PytestSuite) -> list[dict[str, Any]]:
    (session,) = _served
    session.require_collected()
    return pytest_listing.entries(session.tests, suite.root)


def skipped_files() -> list[str]:
    """A sentence for each skipped file that may hold benchmarks, whose tests pytest omits."""
    (session,) = _served
    own = (
        (x, y) for x, y in session.skips.items() if x.is_file() and b"benchmark" in x.read_bytes()
    )
    return [f"pytest skips the whole of {file.name}. {reason}" for file, reason in own]


def preload(request: Request) -> None:
    (session,) = _served
    session.require_started()


def visit(build: Build, request: Request, use: Use) -> Any:
    return _run(build, request, use).result


def declared_work(build: Build, request: Request) -> dict[str, float]:
    return pytest_listing.amounts_in(_run(build, request, None).extra_info)


def _run(build: Build, request: Request, use: Use | None) -> Fixture:
    """Run one test in the working directory, which must be empty."""
    assert isinstance(request.suite, PytestSuite)
    run = partial(Session.run_test, request=request, use=use, folder=os.getcwd())
    if _served:
        return run(_served[0])
    fixture: Fixture = Session(build, request.suite, [request.name.partition("::")[0]]).run(run)
    return fixture


class Session:
    """A plugin, which takes the place of pytest's loop over the tests.

    It collects only the `files`, which are named from the root, or else all that are selected.
    """

    def __init__(self, build: Build, suite: PytestSuite, files: Collection[str] | None) -> None:
        self._suite, self._finder = suite, BuildFinder(build, suite)
        self._files = {Path(os.path.normpath(f"{suite.root}/{x}")) for x in files or ()}
        self._runner = _Runner()
        self.tests: dict[str, list[pytest.Function]] = {}
        self._start_error = "pytest has stopped before it collected the tests"
        self._errors: dict[Path, str] = {}  # by the file or folder that was being collected
        self.skips: dict[Path, str] = {}
        self._outcome: Callable[[], Any] = self.require_started

    def run(self, within: Callable[[Session], Any]) -> Any:
        """Return within(self), which is called once the tests are collected."""
        self._within = within
        pytest_options.prepare(self._suite)
        optional, required = pytest_options.command_line(self._suite)
        pytest.main([*optional, *required], [self, pytest_options.UnknownOptions(optional)])
        return self._outcome()

    def require_started(self) -> None:
        if self._start_error:
            raise CollectionError(self._start_error)

    def require_collected(self, file: Path | None = None) -> None:
        self.require_started()
        if errors := [y for x, y in self._errors.items() if not file or file.is_relative_to(x)]:
            raise CollectionError("\n".join(errors))

    def run_test(self, request: Request, use: Use | None, folder: str) -> Fixture:
        file = os.path.normpath(f"{self._suite.root}/{request.name.partition('::')[0]}")
        self.require_collected(Path(file))
        if not (items := self.tests.get(request.name)):
            raise Skipped(NO_SUCH_CASE)
        item = items[request.index_among(pytest_listing.params_of(items))]
        self._finder.enter(folder)
        fixture = self._runner.run(item, new_fixture(item, request, use))
        self._finder.prove()
        return fixture

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except Exception as error:  # pytest would only print it.
            self._start_error = str(error)
            raise

    pytest_cmdline_main = pytest_cmdline_parse

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, Any, Any]:
        # A fixture overrides those of earlier plugins, and a conftest.py may still wrap ours.
        early_config.pluginmanager.register(self._runner)
        self._finder.install()
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in (*pytest_listing.NAMES, pytest_listing.WORK_MARK, "timeout"):
            config.addinivalue_line("markers", f"{name}: read by asv-paired")

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._files and not any(x.is_relative_to(collection_path) for x in self._files):
            return True
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        place = self._rootdir / report.nodeid.partition("::")[0]
        if report.failed:
            self._errors[place] = report.longreprtext
        elif report.skipped and isinstance(report.longrepr, tuple):
            self.skips[place] = report.longrepr[-1]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._rootdir = session.config.rootpath

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        self._finder.put_build_first()  # pytest moves the root ahead whenever it enters a package.

    pytest_runtest_call = pytest_fixture_setup

    def pytest_internalerror(self, excrepr: object) -> None:
        self._start_error = str(excrepr)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._start_error = ""
        self.tests = pytest_listing.by_node(session.items, self._suite.root)
        try:
            result = self._within(self)
        except Exception as error:
            self._outcome = partial(_raise, error)
        else:
            self._outcome = lambda: result
        return True


class _Runner:
    """A plugin, which runs one test with its set-up, its assertions and its teardown."""

    def run(self, item: pytest.Function, fixture: Fixture) -> Fixture:
        """Raise as the test has, or else return the fixture with what it has measured."""
        self._fixture, self._is_given, self._problems = fixture, False, list[Exception]()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        if failures := [x for x in self._problems if not isinstance(x, Skipped)]:
            raise failures[0]
        if self._problems:
            raise self._problems[0]
        if fixture.error:
            raise _as_exception(fixture.error)
        if not (fixture.is_used or self._is_given):
            raise RuntimeError("a fixture of the project's hides `benchmark`, so nothing is timed")
        if not fixture.is_used:
            raise Skipped("the test has not called its fixture `benchmark`")
        return fixture

    @pytest.fixture
    def benchmark(self) -> Fixture:
        self._is_given = True
        return self._fixture

    @pytest.fixture
    def codspeed_benchmark(self) -> Fixture:
        self._is_given = True
        return self._fixture

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, Any, Any]:
        """A test with the mark alone is timed as a whole, as in pytest-codspeed."""
        if not pytest_listing.uses_fixture(item):
            function, run = item.obj, item.runtest
            if type(item) is pytest.Function and not inspect.iscoroutinefunction(function):
                item.obj = lambda **fixtures: self._fixture.time_calls(function, (), fixtures)
            else:  # Only the test's plugin can call it, which adds a few microseconds.
                vars(item)["runtest"] = partial(self._fixture.time_calls, run, (), {})
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo and call.excinfo.value
        if report.skipped:
            self._problems.append(Skipped(str(error or "")))
        elif report.failed and not isinstance(error, CutShort):
            self._problems.append(_as_exception(error or AssertionError(report.longreprtext)))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str]:
        return report.outcome, "", ""

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout's clock would run while the worker is stopped. Ours takes its place."""
        return True


def _as_exception(error: BaseException) -> Exception:
    """Convert a BaseException, as from `pytest.fail` or `sys.exit`, to an Exception."""
    if isinstance(error, Exception):
        return error
    alike: Exception = type(type(error).__name__, (Exception,), {})(str(error))
    return alike.with_traceback(error.__traceback__)


def _raise(error: Exception) -> None:
    raise error

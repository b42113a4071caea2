"""A pytest plugin that keeps the journal, and leaves out the tests that it already has."""

from collections.abc import Generator
from typing import Any

import pytest

from . import journal
from .steps import OPTIONAL, RESTART


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    own = journal.Journal.of_this_process()
    done, tries = own.items(), own.slow_tries()
    items[:] = sorted((x for x in items if x.nodeid not in done), key=lambda x: tries[x.nodeid])


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, Any]:
    """Skip a test file whose optional package is missing, and go on with the others."""
    report = yield
    lacking = [
        x for x in OPTIONAL if report.failed and f"No module named '{x}'" in str(report.longrepr)
    ]
    if lacking:
        reason = f"it needs {lacking[0]}"
        journal.Journal.of_this_process().write(report.nodeid, journal.SKIPPED, message=reason)
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, reason)
    return report


_reports: list[pytest.TestReport] = []


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    _reports.append(report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, Any]:
    own = journal.Journal.of_this_process()
    own.start(item.nodeid)
    _reports.clear()
    result = yield
    if failures := [report.longreprtext for report in _reports if report.failed]:
        own.write(item.nodeid, journal.FAILED, message="\n".join(failures))
        if journal.is_context_broken():
            pytest.exit("the CUDA context is broken", RESTART)
    else:
        was_skipped = any(report.skipped for report in _reports)
        own.write(item.nodeid, journal.SKIPPED if was_skipped else journal.PASSED)
    return result

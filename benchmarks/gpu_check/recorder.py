"""A pytest plugin that keeps the journal, and leaves out the tests that it already has."""

from collections.abc import Generator
from typing import Any

import pytest

from . import journal
from .steps import RESTART


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    done = journal.Journal.of_this_process().items()
    items[:] = [item for item in items if item.nodeid not in done]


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

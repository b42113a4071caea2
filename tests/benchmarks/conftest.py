import pytest

from benchmarks.suite.harness import library


@pytest.fixture(autouse=True)
def _forgetful_library(monkeypatch):
    """The suite keeps what it has looked up in kernelops, and tests plant faults there."""
    monkeypatch.setattr(library.kernelops, "__dict__", {})

import os

import pytest

from .project import Project


@pytest.fixture(scope="package", autouse=True)
def without_npm(tmp_path_factory):
    """Each project's first site would fetch asv's scripts, which only a browser needs."""
    (npm := tmp_path_factory.mktemp("programs") / "npm").write_text("#!/bin/sh\nexit 1")
    npm.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(npm.parent), prepend=os.pathsep)
        yield


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def guest(tmp_path):
    return Project.create_guest(tmp_path / "project")

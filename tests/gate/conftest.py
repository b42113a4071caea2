import pytest

from .project import Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def guest(tmp_path):
    return Project.create_guest(tmp_path / "project")

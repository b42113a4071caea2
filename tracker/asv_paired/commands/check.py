"""Checks that asv.conf.json is valid, and that asv loads the tracker from it."""

import argparse
from typing import Any

from ..project import Project
from .testbed import require_environment_type


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(project: Project, args: Any) -> None:
    """`main` has already checked the file and its plugins, as it does for every command."""
    _ = project.settings, project.asv_repo  # Reading these raises an error if they are invalid.
    require_environment_type(project)
    print("asv.conf.json is valid, and asv loads the tracker from it.")

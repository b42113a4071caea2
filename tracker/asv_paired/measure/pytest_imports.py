"""Keeps pytest from importing the project from the checkout, which lies around the tests."""

from __future__ import annotations

import importlib
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from .imports import Build
from .request import PytestSuite

# Within the project's package, and on the way to the suite or inside it, these hold tests.
TEST_MODULES = re.compile(r"tests?|bench|benchmarks?|test_.*|.*_test")


class BuildFinder:
    """An import hook. The project comes from the build, and any tests in it from the checkout."""

    def __init__(self, build: Build, suite: PytestSuite) -> None:
        self._build, self._root = build, Path(suite.root)
        self._paths = list(map(Path, suite.paths))

    def install(self) -> None:
        """Ahead of pytest's own hook, which rewrites assertions."""
        sys.meta_path.insert(0, self)
        # With --import-mode=importlib, pytest would load a package around the tests by its path.
        for name in self._build.modules:
            if any(x.name == name for y in self._paths for x in self._packages_around(y)):
                importlib.import_module(name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        top, *inner = name.split(".")
        if top not in self._build.modules:
            return None
        if not inner:
            return PathFinder.find_spec(name, [self._build.packages])
        for entry in sys.path:
            place = Path(entry, top, *inner)
            if not self._build.holds(str(place)) and self._is_of_tests(place):
                others = (x for x in sys.meta_path if x is not self)
                specs = (x.find_spec(name, [str(place.parent)], target) for x in others)
                if spec := next(filter(None, specs), None):
                    return spec
        return None

    def enter(self, folder: str) -> None:
        """Make an empty folder look like the root, with the build in the place of the project.

        A test finds its files there by relative paths, a Python that it starts imports the build,
        and what it writes reaches neither the checkout nor the other side.
        """
        for entry in self._root.iterdir():
            is_project = entry.name.removesuffix(".py") in self._build.modules
            target = Path(self._build.packages, entry.name) if is_project else entry
            Path(folder, entry.name).symlink_to(target)
        os.chdir(folder)

    def put_build_first(self) -> None:
        """A process of `multiprocessing` is given `sys.path`, but not this hook."""
        specs = filter(None, map(PathFinder.find_spec, self._build.modules))
        if any(x.origin and not self._build.holds(x.origin) for x in specs):
            sys.path.insert(0, self._build.packages)

    def _is_of_tests(self, place: Path) -> bool:
        if place.name == "conftest":
            return place.is_relative_to(self._root)
        stems = (x.with_suffix("") if x.suffix == ".py" else x for x in self._paths)
        is_near = any(place.is_relative_to(x) or x.is_relative_to(place) for x in stems)
        return is_near and bool(TEST_MODULES.fullmatch(place.name))

    def _packages_around(self, path: Path) -> list[Path]:
        return [x for x in (path, *path.parents) if (x / "__init__.py").exists()]

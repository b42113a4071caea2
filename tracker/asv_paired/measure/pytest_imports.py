"""Keeps pytest from importing the project from the checkout, which lies around the tests."""

from __future__ import annotations

import importlib
import os
import re
import shutil
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from .imports import Build, WrongBuild
from .request import PytestSuite

# Modules with these names hold tests, if they are in the project's package and near the suite.
TEST_MODULES = re.compile(r"tests?|bench|benchmarks?|perf|(test|bench)_.*|.*_(test|bench)")
# Some suites import the project through the folder around it, as `src.mylib`.
SOURCE_FOLDERS = ("src", "lib", "python")
# Copying a larger file for each process would take longer than most measurements.
MAX_COPIED_BYTES = 1 << 20


class BuildFinder:
    """An import hook. The project comes from the build, and any tests in it from the checkout."""

    def __init__(self, build: Build, suite: PytestSuite) -> None:
        self._build, self._root = build, Path(suite.root)
        self._paths = list(map(Path, suite.paths))
        self._search_path = [build.packages, *sys.path]  # before pytest adds to it

    def install(self) -> None:
        """Put this hook ahead of pytest's own, which rewrites assertions."""
        sys.meta_path.insert(0, self)
        # With --import-mode=importlib, pytest would load a package around the tests by its path.
        around = (x for path in self._paths for x in (path, *path.parents))
        for name in {x.name for x in around if (x / "__init__.py").exists()}:
            if name in self._build.modules:
                importlib.import_module(name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        top, *inner = name.split(".")
        is_through_folder = top in SOURCE_FOLDERS and len(inner) == 1
        if (inner[0] if is_through_folder else name) in self._build.modules:
            spec = PathFinder.find_spec(name.rpartition(".")[2], self._search_path)
            if spec and spec.submodule_search_locations and not spec.origin:
                # A namespace package would look for its parts again whenever `sys.path` changes.
                parts = [os.path.join(x, spec.name) for x in self._search_path]
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = list(filter(os.path.isdir, parts))
                return spec
            return PathFinder.find_spec(name, self._search_path)
        for entry in sys.path if top in self._build.modules else ():
            place = Path(entry, top, *inner)
            if not self._build.holds(str(place)) and self._is_of_tests(place):
                others = (x for x in sys.meta_path if x is not self)
                specs = (x.find_spec(name, [str(place.parent)], target) for x in others)
                if spec := next(filter(None, specs), None):
                    return spec
        return None

    def enter(self, folder: str) -> None:
        """Make an empty folder look like the root, with the build in the place of the project.

        A test finds its files there by relative paths. What it writes at the top reaches neither
        the checkout nor the other side.
        """
        is_flat = False
        for entry in self._root.iterdir():
            place = Path(folder, entry.name)
            if entry.name.removesuffix(".py") in self._build.modules:
                place.symlink_to(Path(self._build.packages, entry.name))
                is_flat = True
            elif entry.is_file() and entry.stat().st_size <= MAX_COPIED_BYTES:
                shutil.copy(entry, place)
            else:
                place.symlink_to(entry)
        os.chdir(folder)
        if is_flat:  # A Python that the test starts in the root would look there first.
            paths = self._build.packages, os.environ.get("PYTHONPATH"), str(self._root)
            os.environ.update(PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(filter(None, paths)))

    def put_build_first(self) -> None:
        """Put the build first in `sys.path`: `multiprocessing` passes that on, but no hook."""
        for spec in filter(None, map(PathFinder.find_spec, self._build.modules)):
            first = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
            if not self._build.holds(first):
                sys.path.insert(0, self._build.packages)
                return

    def prove(self) -> None:
        """Raise if the checkout's copy of a built file was imported, under whatever name."""
        files = (getattr(x, "__dict__", {}).get("__file__") for x in list(sys.modules.values()))
        inside = f"{self._root}{os.sep}"
        normal = (os.path.normpath(x) for x in files if isinstance(x, str))
        for file in (x for x in normal if x.startswith(inside)):
            parts = file.removeprefix(inside).split(os.sep)
            if "site-packages" in parts or self._build.holds(file):
                continue
            names = [part.removesuffix(".py") for part in parts]
            if any(x == "conftest" or TEST_MODULES.fullmatch(x) for x in names):
                continue
            for start in (x for x, name in enumerate(names) if name in self._build.modules):
                is_built = os.path.exists(os.path.join(self._build.packages, *parts[start:]))
                if is_built and Path(file) not in self._paths:
                    raise WrongBuild(f"{file} was imported from the checkout, not from the build")

    def _is_of_tests(self, place: Path) -> bool:
        if place.name == "conftest":
            return place.is_relative_to(self._root)
        if Path(f"{place}.py") in self._paths:
            return True
        is_near = any(place.is_relative_to(x) or x.is_relative_to(place) for x in self._paths)
        return is_near and bool(TEST_MODULES.fullmatch(place.name))

"""Runs in the benchmark environment: makes a process import one build, and proves that it did."""

from __future__ import annotations

import importlib
import os
import site
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Build:
    """What installing one commit gave, in a folder that is laid out like the environment."""

    commit: str
    folder: str
    packages: str  # its site-packages
    modules: tuple[str, ...]  # the project's top-level names
    temporary: str  # its TMPDIR
    # If False, the build is installed, and `folder` is the environment itself.
    is_copy: bool = True

    @property
    def scripts(self) -> str:
        return os.path.join(self.folder, "bin")

    def holds(self, path: str) -> bool:
        return any(x.startswith(self.packages + os.sep) for x in (path, os.path.realpath(path)))


class WrongBuild(Exception):
    pass


class NeedsBuild(BaseException):
    """Derives from BaseException, so that no handler takes it for a missing package."""


class Tripwire:
    """An import hook that refuses, and records, any import of the project before a build is set."""

    def __init__(self, modules: Collection[str]) -> None:
        self._modules, self.is_tripped = modules, False

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self._modules:
            self.is_tripped = True
            raise NeedsBuild(name)

    def find_distributions(self, context: Any = None) -> list[Any]:
        self.find_spec((getattr(context, "name", None) or "").replace("-", "_"))
        return []


def use_build(build: Build) -> None:
    """Make this process, and those that a benchmark starts, import the project from `build`."""
    os.environ["TMPDIR"] = tempfile.tempdir = build.temporary
    if build.packages in sys.path or not build.is_copy:
        return
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, Tripwire)]
    earlier = list(sys.path)
    site.addsitedir(build.packages)
    added = [path for path in sys.path if path not in earlier]
    sys.path[:] = added + earlier
    importlib.invalidate_caches()
    for name, first in (("PYTHONPATH", added), ("PATH", [build.scripts])):
        os.environ[name] = os.pathsep.join(filter(None, [*first, os.environ.get(name)]))
    os.environ["ASV_COMMIT"] = build.commit


def prove(build: Build) -> None:
    """Raise if a module of the project came from elsewhere, such as the working tree."""
    for name in build.modules:
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None)
        places = [file] if file else list(getattr(module, "__path__", ()))
        if places and not any(map(build.holds, places)):
            raise WrongBuild(
                f"{name} was imported from {places[0]}, not from the build of {build.commit[:8]}"
            )

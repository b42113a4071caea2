"""Where a project's benchmarks lie: asv's folder, the tests that pytest selects, or both."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import UserError

# Finds the definition of one of asv's benchmarks.
ASV_BENCHMARK = re.compile(r"(?m)^\s*(async )?def (time|timeraw|track|mem|peakmem)_|benchmark_name")
# Options of pytest's whose value is a path that selects no test.
PATH_OPTIONS = ("-c", "--config-file", "--confcutdir", "--deselect", "--ignore", "--rootdir")
# Options whose value may happen to be the name of a folder, as in `-k bench`.
WORD_OPTIONS = ("-k", "-m", "-p")
# A top-level package of one of these names holds tests, even if the project's wheel has it.
TEST_PACKAGES = ("test", "tests", "bench", "benchmarks")


@dataclass(frozen=True)
class Layout:
    root: Path  # the folder of asv.conf.json
    folder: Path | None  # asv's benchmark_dir
    pytest: tuple[str, ...] | None  # pytest's arguments

    @classmethod
    def of(cls, benchmark_dir: str, pytest: Sequence[str] | None) -> "Layout":
        """Beside a pytest suite, asv's folder is optional, and may even be that of the tests."""
        root, folder = Path.cwd(), Path(os.path.abspath(benchmark_dir))
        if pytest is None:
            return cls(root, folder, None)
        tests = cls(root, None, tuple(pytest))
        is_suite = (folder / "__init__.py").exists()
        if is_suite and any(_overlap(folder, path) for path in tests.test_paths):
            sources = (x.read_text("utf-8", "replace") for x in folder.rglob("*.py"))
            is_suite = any(map(ASV_BENCHMARK.search, sources))
        return cls(root, folder, tests.pytest) if is_suite else tests

    @property
    def test_paths(self) -> list[Path]:
        """The paths among pytest's arguments, or else the root, since pytest may look anywhere."""
        if self.pytest is None:
            return []
        return list(self._paths_by_place().values()) or [self.root]

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, [self.folder]), *self.test_paths]

    @property
    def names(self) -> set[str]:
        """The top-level names under which the suite may be imported."""
        names = {self.folder.name} if self.folder else set()
        return names if self.pytest is None else names.union(TEST_PACKAGES)

    def require_files(self) -> None:
        if self.folder and not (self.folder / "__init__.py").exists():
            raise UserError(
                f"benchmark_dir: there is no {self.folder / '__init__.py'}. For a suite that is "
                'written for pytest, set "asv_paired": {"pytest": ["its/folder"]}.'
            )

    def moved(self, top: Path, checkout: Path) -> "Layout":
        """This layout in another checkout of the repository at `top`. Outside paths stay."""

        def there(path: Path) -> Path:
            path = path.resolve()
            return checkout / path.relative_to(top) if path.is_relative_to(top) else path

        folder = self.folder and there(self.folder)
        folder = folder if folder and (folder / "__init__.py").exists() else None
        if self.pytest is None or not there(self.root).is_dir():
            return Layout(self.root, folder, None)
        paths = {x: there(y) for x, y in self._paths_by_place().items()}
        if paths and not any(map(Path.exists, paths.values())):
            return Layout(self.root, folder, None)
        arguments = []
        for place, argument in enumerate(self.pytest):
            if place not in paths:
                arguments.append(argument)
            elif paths[place].exists():
                arguments.append("".join([str(paths[place]), *argument.partition("::")[1:]]))
        return Layout(there(self.root), folder, tuple(arguments))

    def _paths_by_place(self) -> dict[int, Path]:
        arguments, found = self.pytest or (), {}
        for place, argument in enumerate(arguments):
            is_value = place and arguments[place - 1] in (*PATH_OPTIONS, *WORD_OPTIONS)
            path = Path(os.path.abspath(self.root / argument.partition("::")[0]))
            if not is_value and os.path.exists(path):
                found[place] = path
        return found


def _overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)

"""Small environments for the toys' benchmarks, made of links to the packages of this one.

asv_runner reads the metadata of every installed package, and imports NumPy if it can. In the
environment of the tests, that takes four times as long as all else that a worker does.
"""

import atexit
import contextlib
import functools
import shutil
import tempfile
import venv
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

RUNNER = ("asv_runner",)
HARNESS = ("asv_runner", "numpy", "threadpoolctl")
PYTEST = (*RUNNER, "pytest", "pluggy", "iniconfig", "packaging", "pygments")


def create(folder: Path, packages: Iterable[str]) -> Path:
    """Make a virtual environment, and return its site-packages."""
    venv.create(folder, symlinks=True)
    (site_packages,) = folder.glob("lib/*/site-packages")
    for name in packages:
        for entry in _entries_of(name):
            (site_packages / entry.name).symlink_to(entry)
    # A worker on a toy does little else than import, and the collector would only slow that down.
    (site_packages / "quick.pth").write_text("import gc; gc.set_threshold(100_000)")
    return site_packages


@functools.cache
def python_with(packages: tuple[str, ...]) -> Path:
    """The Python of an environment that all tests share, and into which nothing is installed."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    create(folder / "env", packages)
    return folder / "env/bin/python"


def create_for_asv(root: Path, packages: Iterable[str]) -> list[Path]:
    """Make the environments of a project's matrix ahead of asv, which takes 5 s for each.

    Return the site-packages of the new ones. asv takes them for those of an earlier command.
    """
    from asv.config import Config
    from asv.environment import get_environments

    made = []
    with contextlib.chdir(root):
        for env in get_environments(Config.load(), []):
            if (folder := Path(env._path)).exists():
                continue
            made.append(create(folder, packages))
            (folder / "bin/pip").touch(0o755)  # asv only looks for it, and runs `python -m pip`.
            env.save_info_file(env._path)
    return made


@functools.cache
def _entries_of(name: str) -> list[Path]:
    package = metadata.distribution(name)
    names = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
    return [Path(package.locate_file(x)) for x in names]

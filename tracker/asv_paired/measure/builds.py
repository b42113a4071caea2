"""Any number of builds of one asv environment, side by side.

asv checks out, builds and installs each commit in its own way. What that installed is copied to a
folder, and uninstalled again, so that no build can stand in for another.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from .. import asv_compat
from ..asv_compat import Environment
from ..errors import BuildError
from .imports import Build

ERROR_LINES = 20
# What an installer writes about itself, and about where the files came from.
RECEIPTS = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "SOURCES.txt")


class Builds:
    def __init__(self, env: Environment, project_name: str, folder: Path, temporary: Path) -> None:
        self._env, self._folder, self._temporary = env, folder, temporary
        self._name = re.sub(r"[-.]", "_", project_name).lower()
        self._built: dict[tuple[str, int], Build] = {}

    def get(self, commit: str, copy: int = 0) -> Build:
        """Each `copy` of a commit is installed apart. Raises BuildError."""
        if (commit, copy) not in self._built:
            asv_compat.info(f"Building {commit[:8]}")
            folder = self._folder / f"{commit}-{copy}"
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "packages").mkdir(parents=True)
            try:
                make = self._install if self._env.is_managed else self._unpack
                modules = {self._name, *_modules_in(make(commit, folder))}
            except asv_compat.ProcessError as error:
                raise BuildError(_cause(f"{error.stdout}\n{error.stderr}")) from None
            subprocess.run([self._env.python, "-m", "compileall", "-qq", folder / "packages"])
            temporary = tempfile.mkdtemp(prefix="", dir=self._temporary)
            build = Build(commit, str(folder), tuple(sorted(modules)), temporary)
            self._built[commit, copy] = build
        return self._built[commit, copy]

    def _install(self, commit: str, folder: Path) -> list[Path]:
        """Return the project's own entries of site-packages. Its dependencies are copied too."""
        env = self._env
        if not self._built:
            env.uninstall()
        before = _stamps(env)
        env.install(commit)
        changed = [file for file, stamp in _stamps(env).items() if before.get(file) != stamp]
        packages = _entries(changed, env.site_packages)
        scripts = _entries(changed, [env.folder / "bin"])
        for entries, target in ((packages, "packages"), (scripts, "bin")):
            for entry in entries:
                _copy(entry, folder / target / entry.name)
        env.uninstall()
        if not (packages or scripts):
            raise BuildError(
                "install_command put nothing into the environment, so builds cannot be told apart"
            )
        checkout = f"{env.folder.name}/project".encode()
        for link in (folder / "packages").glob("*"):
            is_link = link.suffix in (".pth", ".egg-link") or link.name.startswith("__editable__")
            if is_link and link.is_file() and checkout in link.read_bytes():
                raise BuildError("the install is editable, so all commits would share one checkout")
        self._warn_of_shared_files(commit, changed, packages + scripts, before)
        return [entry for entry in packages if not entry.exists()] or packages

    def _warn_of_shared_files(
        self, commit: str, changed: list[Path], copied: list[Path], before: Iterable[Path]
    ) -> None:
        shared = [
            file.name
            for file in changed
            if {".so", ".dylib"} & set(file.suffixes) and not set(file.parents) & set(copied)
            if file not in copied
        ]
        replaced = set(_entries(before, self._env.site_packages)) & set(copied)
        for build in self._built.values():
            shared += [x.name for x in replaced if not Path(build.packages, x.name).exists()]
        if shared:
            asv_compat.warn(
                f"Installing {commit[:8]} changed {', '.join(sorted(set(shared)))} for all builds. "
                "A change in that is not measured."
            )

    def _unpack(self, commit: str, folder: Path) -> list[Path]:
        """An existing environment is the user's, so nothing is installed in it."""
        wheels = self._env.build_wheels(commit)
        if len(wheels) > 1:
            wheels = [x for x in wheels if x.name.lower().startswith(f"{self._name}-")]
        if not wheels:
            raise BuildError("the build made no wheel of the project")
        packages = folder / "packages"
        with zipfile.ZipFile(wheels[0]) as archive:
            archive.extractall(packages)
        for entry in list(packages.glob("*.data/p*lib/*")):
            _copy(entry, packages / entry.name)
        return list(packages.iterdir())


def digest_of(build: Build) -> str:
    """Equal for two builds that no benchmark can tell apart."""
    digest = hashlib.sha256()
    for path in sorted(Path(build.folder).rglob("*")):
        is_metadata = path.parent.suffix in (".dist-info", ".egg-info")
        is_derived = path.parent.name == "__pycache__" or (is_metadata and path.name in RECEIPTS)
        if is_derived or not path.is_file():
            continue
        content = path.read_bytes()
        if is_metadata and path.name in ("METADATA", "PKG-INFO"):
            content = content.partition(b"\n\n")[0]  # The README follows.
        digest.update(os.fsencode(path.relative_to(build.folder)))
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()


def _stamps(env: Environment) -> dict[Path, tuple[int, int]]:
    """Of the environment's files. Python writes bytecode whenever it likes, so that is left out."""
    stamps = {}
    for folder, subfolders, files in os.walk(env.folder):
        left_out = ("__pycache__", *(env.OWN_FOLDERS if folder == str(env.folder) else ()))
        subfolders[:] = [name for name in subfolders if name not in left_out]
        for file in (Path(folder, name) for name in files):
            status = file.lstat()
            stamps[file] = status.st_ino, status.st_ctime_ns
    return stamps


def _entries(files: Iterable[Path], roots: list[Path]) -> list[Path]:
    """The files and folders, directly in one of the roots, that hold those files."""
    found = set()
    for file in files:
        for root in roots:
            depth = len(root.parts)
            if file.parts[:depth] == root.parts:
                found.add(root / file.parts[depth])
    return sorted(found)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target)


def _modules_in(entries: Iterable[Path]) -> list[str]:
    names = (re.sub(r"(\.[\w-]+)?\.so$|\.py$", "", entry.name) for entry in entries)
    return [name for name in names if name.isidentifier()]


def _cause(output: str) -> str:
    """From the first error on. pip's own words come last, and say little."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = (x for x, line in enumerate(lines) if re.search(r"\d: (fatal )?error:|\wError:", line))
    first = next(errors, max(len(lines) - ERROR_LINES, 0))
    return "\n".join(lines[first : first + ERROR_LINES]) or "the build failed with no message"

"""Any number of builds in asv's environments, side by side.

asv checks out, builds and installs each commit in its own way. What that installed is copied to a
folder, and uninstalled again, so that no build can stand in for another.
"""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from .. import asv_compat
from ..asv_compat import Environment
from ..errors import BuildError, UserError
from .imports import Build
from .prefix import Prefix

ERROR_LINES = 20
# What an installer writes about itself, and about where the files came from.
RECEIPTS = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "SOURCES.txt")


class Builds:
    def __init__(self, folder: Path, temporary: Path) -> None:
        self._folder, self._temporary = folder, temporary
        self._built: dict[tuple[Environment, str, int], Build] = {}
        # Keyed by folder, since environments that differ only in their commands share one.
        self._prefixes: dict[Path, Prefix] = {}
        # By a build's folder: its environment, and its files outside site-packages.
        self._environments: dict[str, Environment] = {}
        self._prefix_files: dict[str, set[Path]] = {}
        # The modules that a build has lost to a later build's version.
        self.replaced: set[str] = set()

    def get(self, env: Environment, commit: str, copy: int = 0) -> Build:
        """Build a commit once. Each `copy` is installed separately. Raises BuildError."""
        if (env, commit, copy) not in self._built:
            asv_compat.info(f"Building {commit[:8]}")
            folder = Path(tempfile.mkdtemp(prefix=f"{commit}-", dir=self._folder))
            # Nest it as in the environment, so that a path such as ../../../share still works.
            packages = folder.joinpath("lib", *env.site_packages[0].parts[-2:])
            packages.mkdir(parents=True)
            temporary = tempfile.mkdtemp(prefix="", dir=self._temporary)
            build = Build(commit, str(folder), str(packages), (), temporary)
            self._environments[build.folder], self._prefix_files[build.folder] = env, set()
            self._prefixes.setdefault(env.folder, Prefix(env.folder))
            try:
                make = self._install if env.is_managed else self._unpack
                modules = {_project_module(env), *_modules_in(make(build))}
            except asv_compat.ProcessError as error:
                raise BuildError(_cause(f"{error.stdout}\n{error.stderr}")) from None
            self._built[env, commit, copy] = replace(build, modules=tuple(sorted(modules)))
        return self._built[env, commit, copy]

    def install(self, env: Environment, commit: str, has_tests: bool) -> Build:
        """Install a commit into the environment itself, as plain asv would. Raises BuildError.

        An existing environment is used as it is. Its modules are listed only for pytest, which
        would otherwise import them from the checkout.
        """
        modules = []
        if env.is_managed:
            try:
                env.install(commit)
            except asv_compat.ProcessError as error:
                raise BuildError(_cause(f"{error.stdout}\n{error.stderr}")) from None
        if env.is_managed or (has_tests and not env.variables()["PYTHONPATH"]):
            modules = _installed_modules(env)
        temporary = tempfile.mkdtemp(prefix="", dir=self._temporary)
        packages = str(env.site_packages[0])
        build = Build(commit, str(env.folder), packages, tuple(modules), temporary, is_copy=False)
        self._environments[build.folder] = env
        return build

    def environment_of(self, build: Build) -> Environment:
        return self._environments[build.folder]

    def show(self, build: Build) -> None:
        """Give the environment this build's files outside site-packages, and no other build's."""
        env = self.environment_of(build)
        if env.is_managed and build.is_copy and any(self._prefix_files.values()):
            self._prefixes[env.folder].show(Path(build.folder), self._prefix_files[build.folder])

    def switch(self, builds: Sequence[Build]) -> Callable[[int], None] | None:
        """A function that puts a build's files in place before its turn, or None if unneeded."""
        if not any(self._prefix_files[build.folder] for build in builds):
            return None
        if self.environment_of(builds[0]).is_managed:
            return lambda side: self.show(builds[side])
        first, *others = (
            {(x, Path(build.folder, x).read_bytes()) for x in self._prefix_files[build.folder]}
            for build in builds
        )
        if differing := {name for other in others for name, _ in first ^ other}:
            raise UserError(
                f"The builds differ in {min(differing)}, which belongs outside site-packages, and "
                "nothing is installed into an existing environment. Leave out --python=same."
            )
        return None

    def close(self) -> None:
        for prefix in self._prefixes.values():
            prefix.restore()

    def _install(self, build: Build) -> list[Path]:
        """Install and copy a build, and return the project's own entries of site-packages."""
        env = self.environment_of(build)
        earlier = [x for x in self._built.values() if self.environment_of(x).folder == env.folder]
        if not earlier:
            env.uninstall()
        copied, replaced = self._copy_installed(build)
        if not (copied or self._prefix_files[build.folder]):
            raise BuildError(
                "install_command put nothing into the environment, so builds cannot be told apart"
            )
        checkout = f"{env.folder.name}/project".encode()
        for link in Path(build.packages).glob("*"):
            is_link = link.suffix in (".pth", ".egg-link") or link.name.startswith("__editable__")
            if is_link and link.is_file() and checkout in link.read_bytes():
                raise BuildError("the install is editable, so all commits would share one checkout")
        own = [entry for entry in copied if not entry.exists()] or copied
        for other in earlier:
            self._keep_dependencies(other, replaced)
        return own

    def _keep_dependencies(self, build: Build, replaced: Sequence[Path]) -> None:
        """Reinstall an earlier build if a later one has replaced dependencies that it pins."""

        def lacking() -> list[Path]:
            return [x for x in replaced if not Path(build.packages, x.name).exists()]

        if lacking():
            self._copy_installed(build)
        self.replaced.update(_modules_in(lacking()))

    def _copy_installed(self, build: Build) -> tuple[list[Path], list[Path]]:
        """Install, copy all that changes, dependencies included, and uninstall.

        Return the entries of site-packages that changed, and those of them that were there before.
        """
        env = self.environment_of(build)
        self._prefixes[env.folder].restore()
        before = _stamps(env)
        env.install(build.commit)
        changed = [file for file, stamp in _stamps(env).items() if before.get(file) != stamp]
        copied = _entries(changed, env.site_packages)
        for entry in copied:
            _copy(entry, Path(build.packages, entry.name))
        for file in (x for x in changed if not any(map(x.is_relative_to, env.site_packages))):
            self._prefix_files[build.folder].add(name := file.relative_to(env.folder))
            (target := Path(build.folder, name)).parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(file, target, follow_symlinks=False)
        env.uninstall()
        env.compile(build.packages)
        return copied, sorted(set(_entries(before, env.site_packages)) & set(copied))

    def _unpack(self, build: Build) -> list[Path]:
        """Unpack the wheel into the build's folder, leaving the user's environment untouched."""
        env = self.environment_of(build)
        wheels = env.build_wheels(build.commit)
        if len(wheels) > 1:
            wheels = [x for x in wheels if x.name.lower().startswith(f"{_project_module(env)}-")]
        if not wheels:
            raise BuildError("the build made no wheel of the project")
        packages = Path(build.packages)
        with zipfile.ZipFile(wheels[0]) as archive:
            archive.extractall(packages)
        for entry in list(packages.glob("*.data/p*lib/*")):
            _copy(entry, packages / entry.name)
        for data in packages.glob("*.data/data"):
            _copy(data, Path(build.folder))
            files = (x.relative_to(data) for x in data.rglob("*") if x.is_file())
            self._prefix_files[build.folder].update(files)
        env.compile(build.packages)
        return list(packages.iterdir())


@functools.cache
def digest_of(build: Build, unversioned: str = "") -> str:
    """A digest that is equal for two builds that no benchmark can tell apart.

    Many projects number each commit, in the metadata alone. No time depends on that number, so
    the version of the project named `unversioned` is left out.
    """
    digest = hashlib.sha256()
    own_metadata = rf"/{re.escape(_module_name(unversioned))}-[^/]*\.(dist|egg)-info/"
    paths = Path(build.folder).rglob("*")
    for path in sorted(paths, key=lambda x: (x.is_relative_to(build.packages), x)):
        is_metadata = path.parent.suffix in (".dist-info", ".egg-info")
        is_derived = path.parent.name == "__pycache__" or (is_metadata and path.name in RECEIPTS)
        if is_derived or not (path.is_file() or path.is_symlink()):
            continue
        content = path.read_bytes() if path.is_file() else os.fsencode(path.readlink())
        if is_metadata and path.name in ("METADATA", "PKG-INFO"):
            content = content.partition(b"\n\n")[0]  # The README follows.
        # Stored links have digests too, in which site-packages goes by this name.
        name = str(path).replace(build.packages, os.path.join(build.folder, "packages"), 1)
        name = os.path.relpath(name, build.folder)
        if unversioned and (found := re.search(own_metadata, name, re.IGNORECASE)):
            name, content = name.replace(found[0], "/"), re.sub(rb"(?m)^Version: .*", b"", content)
        digest.update(os.fsencode(name))
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()


def _stamps(env: Environment) -> dict[Path, tuple[int, int]]:
    """The inode and ctime of each file in the environment, except bytecode, which is volatile."""
    stamps = {}
    for folder, subfolders, files in os.walk(env.folder):
        is_top = folder == str(env.folder)
        subfolders[:] = [
            x for x in subfolders if x != "__pycache__" and not (is_top and env.is_asvs_own(x))
        ]
        for file in (Path(folder, x) for x in files if not (is_top and env.is_asvs_own(x))):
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


def _project_module(env: Environment) -> str:
    return _module_name(env.conf.project)


def _module_name(distribution: str) -> str:
    return re.sub(r"[-.]", "_", distribution).lower()


def _installed_modules(env: Environment) -> list[str]:
    """The project's top-level names. An editable install has none in the environment."""
    folder, names = env.site_packages[0], {_project_module(env)}
    for package in metadata.distributions(path=[str(folder)]):
        is_built_here = f"/{env.folder.name}/" in (package.read_text("direct_url.json") or "")
        if is_built_here or _module_name(package.name or "") in names:
            names.update(_modules_in(Path(x.parts[0]) for x in package.files or ()))
    return sorted(names.intersection(_modules_in(folder.glob("*"))) - {"__pycache__"})


def _modules_in(entries: Iterable[Path]) -> list[str]:
    names = (re.sub(r"(\.[\w-]+)?\.so$|\.py$", "", entry.name) for entry in entries)
    return [name for name in names if name.isidentifier()]


def _cause(output: str) -> str:
    """A build's output from its first error on. pip's own summary comes last, and says little."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = (x for x, line in enumerate(lines) if re.search(r"\d: (fatal )?error:|\wError:", line))
    first = next(errors, max(len(lines) - ERROR_LINES, 0))
    return "\n".join(lines[first : first + ERROR_LINES]) or "the build failed with no message"

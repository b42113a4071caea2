"""asv's environments: their names, and how a commit is built and installed in one."""

import compileall
import contextlib
import functools
import logging
import os
import re
import shutil
import subprocess
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import asv.environment
from asv import util
from asv.build_cache import BuildCache
from asv.commands import run as run_command
from asv.commands.setup import Setup
from asv.console import log

from .patching import Replacement, replace

# In an environment's folder: the wheels that were built with other commands than today's.
OTHER_BUILDS = "asv-paired-other-builds"
# Even Python 2 runs this, so that it can be told that it is too old.
DESCRIBE = """
import sys
del sys.path[0]
import sysconfig
print(sysconfig.get_python_version())
print(sys.implementation.cache_tag if sys.version_info >= (3, 3) else None)
print(sysconfig.get_path("purelib"))
print(sysconfig.get_path("platlib"))
"""


class Environment:
    """Wraps an asv environment. `repo` returns asv's repository, and is called on demand."""

    def __init__(self, env: Any, conf: Any, repo: Callable[[], Any]) -> None:
        self._env, self.conf, self._repo = env, conf, repo
        self.is_managed: bool = env.can_install_project()
        self.folder = Path(env._path).resolve()

    @staticmethod
    def is_asvs_own(name: str) -> bool:
        """Whether this top-level entry of an environment belongs to asv or the tracker."""
        return name == "project" or name.startswith("asv-")

    @property
    def name(self) -> str:
        return str(self._env.name)

    @property
    def python(self) -> str:
        return str(
            self._env.find_executable("python") if self.is_managed else self._env._executable
        )

    @property
    def series_variables(self) -> dict[str, str]:
        return dict(self._env.env_vars)

    @property
    def entries(self) -> frozenset[tuple[str, str, str]]:
        """The matrix's choices for this environment, each as (kind, name, value)."""
        env, ours = self._env, getattr(self._env, "_conditions", {})
        chosen = {("type", ""): env.tool_name, ("python", ""): env.python}
        chosen |= {("req", name): value for name, value in env.requirements.items()}
        chosen |= {key: value for key, value in env._tagged_env_vars.items() if key not in ours}
        return frozenset((*key, str(value)) for key, value in chosen.items())

    def set_conditions(self, variables: Mapping[str, str]) -> None:
        """Add variables that benchmarks see, and that give this a separate name and series.

        Adding them to the matrix would miss existing environments and those of "include".
        """
        env = self._env
        env._conditions = {("nobuild", name): value for name, value in variables.items()}
        env._tagged_env_vars = env._tagged_env_vars | env._conditions
        env._global_env_vars["ASV_ENV_NAME"] = env.name

    def share_conditions(self, other: "Environment") -> None:
        """Copy the conditions of `other`: benchmarks read them, so both sides must agree."""
        self.set_conditions({name: value for (_, name), value in other._env._conditions.items()})

    def cache_builds_apart(self, name: str) -> None:
        """Use a separate cache for other build commands: asv's key is the commit alone."""
        self._env._cache = BuildCache(self.conf, os.path.join(self._env._path, OTHER_BUILDS, name))

    def variables(self) -> dict[str, str]:
        """The environment variables that asv would give a benchmark."""
        found = {**os.environ, **self._env.env_vars, **self._env._global_env_vars}
        found["PYTHONPATH"] = found.pop("ASV_PYTHONPATH", "")
        found["PATH"] = os.pathsep.join([os.path.dirname(self.python), found.get("PATH", "")])
        if self._env.tool_name == "conda":  # Its Python would otherwise see the user's packages.
            found["PYTHONNOUSERSITE"] = "True"
        return found

    def create(self) -> None:
        """Create the environment unless it exists. Raises AsvError or ProcessError."""
        with log.set_level(logging.WARNING):
            self._env.create()

    def run(self, *arguments: str) -> str:
        """Run the environment's Python, and return its output. Raises ProcessError."""
        command = [self.python, *arguments]
        options = {"env": self.variables(), "timeout": self.conf.install_timeout}
        return str(util.check_output(command, dots=False, display_error=False, **options))

    @functools.cached_property
    def _description(self) -> list[str]:
        return self.run("-E", "-c", DESCRIBE).splitlines()[-4:]

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version of the environment's Python."""
        return tuple(map(int, self._description[0].split(".")))

    @functools.cached_property
    def site_packages(self) -> list[Path]:
        return [Path(line).resolve() for line in self._description[2:]]

    def compile(self, folder: str) -> None:
        """Write the bytecode of a folder's modules. Only another kind of Python needs a process."""
        if self._description[1] == sys.implementation.cache_tag:
            compileall.compile_dir(folder, quiet=2)
        else:
            subprocess.run([self.python, "-m", "compileall", "-qq", folder])

    def add_packages(self, requirements: Sequence[str]) -> None:
        """Install packages once, keeping the environment's name and the matrix's pins."""
        record = self.folder / "further-requirements.txt"
        done = record.read_text().splitlines() if record.exists() else []
        if not self.is_managed or set(requirements) <= set(done):
            return
        pins = self._env.requirements.items()
        pinned = [f"{x}=={y}" for x, y in pins if y and y[0].isdigit() and "+" not in x]
        self._env.run(["-m", "pip", "install", *requirements, *pinned])
        # A pin that has been replaced may come back, and must then be installed again.
        names = {re.split(r"[^\w.-]", x)[0] for x in requirements}
        others = [x for x in done if re.split(r"[^\w.-]", x)[0] not in names]
        record.write_text("\n".join([*others, *requirements]))

    def forget_builds_unless(self, toolchain: str) -> None:
        """Drop cached builds if the toolchain has changed: asv's key is the commit alone."""
        record = self.folder / "asv-paired-toolchain.txt"
        if record.exists() and record.read_text(errors="replace") == toolchain:
            return
        for commit in self._env._cache._get_cache_contents():
            self._env._cache._remove_cache_dir(commit.removesuffix(".timestamp"))
        shutil.rmtree(self.folder / OTHER_BUILDS, ignore_errors=True)
        self._env._set_installed_commit_hash(None)
        record.write_text(toolchain)

    def checkout(self, commit: str) -> Path:
        with _silenced():
            self._env.checkout_project(self._repo(), commit)
        return Path(self._env._build_root)

    def install(self, commit: str) -> None:
        with _silenced():
            self._env.install_project(self.conf, self._repo(), commit)

    def uninstall(self) -> None:
        with _silenced():
            self._env._uninstall_project()

    def build_wheels(self, commit: str) -> list[Path]:
        """Build for an existing environment, where asv neither builds nor finds programs."""
        env, cache = self._env, self._env._cache
        if not (folder := cache.get_cache_dir(commit)):
            sources = str(self.checkout(commit) / self.conf.repo_subdir)
            folder, paths = cache.create_cache_dir(commit), self.variables()["PATH"]
            env.find_executable = lambda name: (
                self.python if name == "python" else util.which(name, paths.split(os.pathsep))
            )
            env._set_build_dirs(sources, folder)
            with _silenced():
                env._build_project(self._repo(), commit, sources)
            cache.finalize_cache_dir(commit)
        return sorted(Path(folder).glob("*.whl"))


def _silenced() -> Any:
    """Silence asv's log. The caller reports a failure, with the output that matters."""
    return log.set_level(logging.CRITICAL)


def find_environments(
    conf: Any,
    specifiers: Sequence[str],
    repo: Callable[[], Any],
    on_missing: Callable[[str], object] = lambda reason: None,
) -> list[Environment]:
    """`on_missing` gets the reason whenever asv omits an environment, as for a missing Python."""
    with replace(asv.environment, "log", types.SimpleNamespace(warning=on_missing)):
        found = list(asv.environment.get_environments(conf, specifiers))
    return [Environment(env, conf, repo) for env in found]


def matrix_requirements(conf: Any) -> dict[str, Any]:
    """The matrix's packages, from either of the two forms that asv reads. Raises AsvError."""
    parsed = asv.environment._parse_matrix(conf.matrix)
    return {name.removeprefix("pip+"): x for (kind, name), x in parsed.items() if kind == "req"}


def create_ahead(found: Sequence[Environment], parallel: int) -> None:
    """Create environments for --parallel. `Environment.create` reports any failure later."""
    if parallel != 1:
        with contextlib.suppress(Exception):
            Setup.perform_setup([env._env for env in found], parallel)


def install_ahead(found: Sequence[Environment], commit: str, parallel: int) -> None:
    """Install a commit for --parallel. `Environment.install` reports any failure later."""
    by_folder = {x.folder: [(x._env, x.conf, x._repo(), commit)] for x in found if x.is_managed}
    if parallel != 1 and len(by_folder) > 1:
        count = util.get_multiprocessing(parallel)[0]
        with contextlib.suppress(Exception), util.get_multiprocessing_pool(count) as pool:
            pool.map(run_command._do_build_multiprocess, by_folder.values())


def around_each_build(context: Callable[[Path, str], Replacement]) -> Replacement:
    """Build commands run within context(the environment's folder, the commit)."""
    stock = asv.environment.Environment._build_project

    def build(self: Any, repo: Any, commit: str, folder: str) -> None:
        with context(Path(self._path), commit):
            stock(self, repo, commit, folder)

    return replace(asv.environment.Environment, "_build_project", build)


def on_launch(tell: Callable[[int], None]) -> Replacement:
    """Call tell(id) for each process that asv starts. Each leads a process group."""

    def launch(*arguments: Any, **options: Any) -> Any:
        # asv's function only sets the group. It needs a full fork, which is unsafe beside threads.
        options |= {"preexec_fn": None, "process_group": 0}
        process = subprocess.Popen(*arguments, **options)
        tell(process.pid)
        return process

    return replace(
        util, "subprocess", types.SimpleNamespace(**vars(subprocess) | {"Popen": launch})
    )

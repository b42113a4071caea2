"""What every command that times something needs: the lock, the machine and the environments."""

import contextlib
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..asv_compat import Environment
from ..configurations import COMMAND_KEYS
from ..errors import UserError
from ..folders import own_folder
from ..machine import describe_machine, usable_cores
from ..measure import guard
from ..measure.prefix import Prefix
from ..measure.suite import Suite
from ..project import Project
from ..report.meter import Meter
from ..settings import Conditions
from ..store import work
from ..store.progress import Progress
from ..store.results import AFFINITY, FULL, MODE, without_conditions
from ..surroundings import build_digest
from .machine_name import goes_by_hardware

OLDEST_PYTHON = (3, 9)
PYTEST = "pytest>=7.4"
# This variable names a file into which a build may write the share of its work that is done.
BUILD_PROGRESS = "ASV_PAIRED_BUILD_PROGRESS"
COMPILERS = {"CC": "cc", "CXX": "c++", "FC": "gfortran", "RUSTC": "rustc"}
BUILD_FLAGS = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "LDFLAGS", "RUSTFLAGS", "CMAKE_ARGS")


@dataclass
class Testbed:
    project: Project
    args: Any  # asv's parsed command line
    mode: str
    machine: dict[str, str]
    environments: list[Environment]
    tools: dict[str, dict[str, str]]  # by the environment's name
    toolchain: str
    # A sentence for each environment of the matrix that cannot be used, and then its cause.
    left_out: list[str]
    # The environments of other commits' configurations, keyed as in `adopt`.
    others: dict[Any, Environment] = field(default_factory=dict)

    @property
    def attributes(self) -> dict[str, Any]:
        return _attributes(self.args)

    @property
    def is_built(self) -> bool:
        """Whether asv builds and installs in every environment, so none is an existing one."""
        return all(env.is_managed for env in self.environments)

    def adopt(self, env: Environment, todays: Environment) -> Environment:
        """Set up, once per command, the environment that replaces `todays` for another commit.

        Raises AsvError or ProcessError.
        """
        key = todays, env.entries, repr([getattr(env.conf, x) for x in COMMAND_KEYS])
        if key not in self.others:
            if all(env.folder != x.folder for x in (*self.environments, *self.others.values())):
                _prepare(self.project, self.args, env, self.toolchain)
            env.share_conditions(todays)
            if build_digest(env.conf) != build_digest(todays.conf):
                env.cache_builds_apart(build_digest(env.conf))
            self.others[key] = env
        return self.others[key]

    @contextlib.contextmanager
    def resuming(self, identity: Any, noun: str) -> Iterator[Progress]:
        """Keep the command's progress until it ends. `noun` says what it counts."""
        args = self.args
        shared = [args.machine, args.attribute, args.bench, self.mode, self.toolchain]
        progress = Progress(self.project.layout, [identity, shared])
        if progress.resumed:
            asv_compat.info(f"Resuming an interrupted run, which left {progress.resumed} {noun}")
        yield progress
        progress.finish()

    @contextlib.contextmanager
    def open_suite(self, env: Environment | None = None) -> Iterator[Suite]:
        """Open the suite in `env`, or else in the first environment."""
        if not env and len(self.environments) > 1:
            asv_compat.info(f"Using {self.environments[0].name}. --environment chooses another.")
        env = env or self.environments[0]
        builds = own_folder() / "builds"
        builds.mkdir(exist_ok=True)
        new_folder = functools.partial(tempfile.TemporaryDirectory, ignore_cleanup_errors=True)
        with new_folder(dir=builds) as scratch, new_folder(prefix="asv") as temporary:
            method = getattr(self.args, "launch_method", None) or self.project.conf.launch_method
            folders = Path(scratch).resolve(), Path(temporary)
            suite = Suite(self.project, env, *folders, self.attributes, method)
            with contextlib.closing(suite):
                yield suite


@contextlib.contextmanager
def exclusive() -> Iterator[None]:
    """Hold the checkout's lock. Any process that asv starts is killed before it is released."""
    with guard.exclusive(own_folder()), asv_compat.on_launch(guard.watch):
        yield


@contextlib.contextmanager
def open_testbed(project: Project, args: Any, mode: str) -> Iterator[Testbed]:
    with exclusive(), asv_compat.around_each_build(_showing_build):
        shutil.rmtree(own_folder() / "builds", ignore_errors=True)  # left by a killed command
        machine = machine_of(project, getattr(args, "machine", None))
        asv_compat.save_machine(machine, machine_file())
        args.machine = machine["machine"]
        left_out: list[str] = []
        plain = _chosen_environments(project, args, lambda x: left_out.append(f"{x}."))
        if any(env.is_managed for env in plain):
            asv_compat.info("Preparing the machine and its environments")
            asv_compat.create_ahead(plain, getattr(args, "parallel", 1))
        found, tools, toolchain = [], {}, _toolchain(project)
        for env in plain:
            try:
                conditions = _prepare(project, args, env, toolchain)
            except (asv_compat.AsvError, asv_compat.ProcessError) as error:
                left_out.append(f"{env.name} cannot be set up.\n{error}")
                continue
            series = conditions.series | affinity_of(project, args)
            # A project that asks for no conditions keeps the names that asv gives its series.
            env.set_conditions(series | ({MODE: mode} if conditions.series or mode != FULL else {}))
            found.append(env)
            tools[env.name] = conditions.tools
        if not found:
            raise UserError("\n".join(left_out))
        for reason in (left_out := list(dict.fromkeys(left_out))):
            asv_compat.warn(f"Left out: {reason}")
        testbed = Testbed(project, args, mode, machine, found, tools, toolchain, left_out)
        work.record_first(project.results, project.settings.describe)
        with project.settings.while_measuring(testbed):
            yield testbed


def _prepare(project: Project, args: Any, env: Environment, toolchain: str) -> Conditions:
    Prefix(env.folder).restore()
    chosen = _attributes(args).get("cpu_affinity")
    cores = min(usable_cores(), len(set(chosen))) if chosen else usable_cores()
    with Meter("Installing the environment's packages"):
        env.create()
        if env.version < OLDEST_PYTHON:
            raise asv_compat.AsvError("Benchmarks need Python {}.{}.".format(*OLDEST_PYTHON))
        runner = [] if project.settings.pytest is None else [PYTEST]
        env.add_packages([*runner, *project.settings.requirements])
        conditions = project.settings.conditions(env, cores)
    env.forget_builds_unless(toolchain + conditions.target)
    return conditions


@contextlib.contextmanager
def _showing_build(environment: Path, commit: str) -> Iterator[None]:
    """Show a build's progress, as it reports it or else from the last build's duration."""
    written, record = own_folder() / "built-share", environment / "asv-paired-build-seconds.txt"
    written.unlink(missing_ok=True)
    os.environ[BUILD_PROGRESS] = str(written)
    start, usual = time.monotonic(), _number_in(record)

    def share() -> float:
        return _number_in(written) or ((time.monotonic() - start) / usual if usual else 0)

    with Meter(f"Compiling {commit[:8]}", share):
        yield
    if environment.is_dir() and not written.exists():
        record.write_text(str(time.monotonic() - start))


def _number_in(file: Path) -> float:
    try:
        return float(file.read_text())
    except (OSError, ValueError):
        return 0


def locked(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    """Run an asv command under the lock, since it changes files that a run may be using."""
    with exclusive():
        stock()  # `asv setup` returns its environments, which would become the exit code.


def machine_file() -> Path:
    """Our own machine file. An entry in the user's file would affect all of their projects."""
    return own_folder() / "machine"


def machine_of(project: Project, name: str | None = None) -> dict[str, str]:
    """The user's description of the machine, or else the first seen, so updates split no series."""
    is_by_hardware = goes_by_hardware(project, name)
    fields = describe_machine() if is_by_hardware else asv_compat.default_machine()
    name = name or fields["machine"]
    if described := asv_compat.load_machine(name):
        return described
    seen = asv_compat.load_machine(name, machine_file())
    return seen if seen and seen["machine"] == name else fields | {"machine": name}


def affinity_of(project: Project, args: Any) -> dict[str, str]:
    cores = sorted(set(_attributes(args).get("cpu_affinity", ())))
    is_confined = 0 < len(cores) < (os.cpu_count() or 1)
    if is_confined and project.settings.affinity_series:
        return {AFFINITY: ".".join(map(str, cores))}
    return {}


def _attributes(args: Any) -> dict[str, Any]:
    return getattr(args, "attribute", None) or {}


def require_environment_type(project: Project) -> None:
    if not project.conf.environment_type:
        raise UserError('asv.conf.json needs an "environment_type", such as "virtualenv".')


def _chosen_environments(
    project: Project, args: Any, on_missing: Callable[[str], object]
) -> list[Environment]:
    """The environments that -E selects. A name may be given with or without its conditions."""
    require_environment_type(project)
    find = functools.partial(
        asv_compat.find_environments, project.conf, repo=lambda: project.asv_repo
    )
    if any("-py" in specifier for specifier in args.env_spec):
        names = {without_conditions(env.name): env.name for env in find([])}
        args.env_spec = [names.get(without_conditions(x), x) for x in args.env_spec]
    if not (found := find(args.env_spec, on_missing=on_missing)):
        configured = f"{project.conf.environment_type}, Python {' or '.join(project.conf.pythons)}"
        wanted = ", ".join(args.env_spec) or configured
        raise UserError(f"No environment can be made of {wanted}. Is that installed?")
    return found


def _toolchain(project: Project) -> str:
    """A digest of everything besides the commit that decides what a build produces."""
    names = (*COMPILERS, *BUILD_FLAGS, *project.settings.build_variables)
    parts = [project.conf.build_command, project.conf.repo_subdir, *map(os.environ.get, names)]
    for name, usual in COMPILERS.items():
        parts.append(subprocess.getoutput(f"{os.environ.get(name) or usual} --version 2>/dev/null"))
    return hashlib.sha256(repr(parts).encode()).hexdigest()

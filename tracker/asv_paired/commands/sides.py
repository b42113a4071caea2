"""Builds each of two commits with its own configuration, and says how the two sides differ.

The base falls back to today's configuration if it does not build with its own, or if today's suite
can be imported only in today's environment. The head never does, so a broken build fails the gate.
With --python=same nothing is installed, so only build_command and repo_subdir are followed.
The history assumes that a link measures the code alone, so sides whose surroundings differ store
no link, and a side whose configuration is not today's stores no times.
"""

import copy
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from .. import accepted, asv_compat, requirements
from ..asv_compat import Environment
from ..configurations import COMMAND_KEYS, MATRIX_KEYS, Configurations
from ..difference import Difference
from ..errors import BuildError
from ..measure.builds import digest_of
from ..measure.imports import Build
from ..measure.processes import RemoteError
from ..measure.suite import Suite
from ..surroundings import Surroundings, differences, installed_packages
from .testbed import Testbed

# asv raises OSError for a command whose program is not there.
NOT_BUILT = (BuildError, OSError, asv_compat.AsvError, asv_compat.ProcessError)


class Sides:
    """Builds both sides for the suite's environment. Side 0 is the base, and side 1 the head."""

    def __init__(self, testbed: Testbed, suite: Suite, configurations: Configurations) -> None:
        self._testbed, self._suite, self._configurations = testbed, suite, configurations
        # A sentence for each side that has today's configuration instead, and then the cause.
        self.fallbacks: list[str] = []

    def build(self, side: int, may_fall_back: bool) -> Build:
        """Build one side, with its own configuration if possible. Raises BuildError."""
        try:
            return self._build(side, may_fall_back)
        except NOT_BUILT as error:
            raise BuildError(str(error)) from None

    def _build(self, side: int, may_fall_back: bool) -> Build:
        suite, commit = self._suite, self._configurations.commits[side]
        try:
            build = suite.build(commit, env=(env := self._environment(side)))
        except NOT_BUILT as error:
            if not (may_fall_back and self._has_own_configuration(side)):
                raise
            self._note_fallback(commit, "does not build with its own configuration", str(error))
            return suite.build(commit)
        # A change may add a package to the matrix together with the benchmark that imports it.
        is_elsewhere = may_fall_back and env.entries != suite.env.entries
        if is_elsewhere and (cause := self._import_error(build)):
            try:
                moved = suite.build(commit, env=self._environment(side, in_todays_matrix=True))
            except NOT_BUILT:
                moved = suite.build(commit)
            if not self._import_error(moved):
                reason = "cannot import today's suite in its own environment"
                self._note_fallback(commit, reason, cause)
                return moved
        return build

    def difference(self, builds: Sequence[Build]) -> Difference:
        base, head = envs = list(map(self._suite.environment_of, builds))
        packages = list(map(_packages, envs, builds))
        # An existing environment gets the wheel unpacked, whatever the other commands say.
        keys = COMMAND_KEYS if base.is_managed else ("build_command", "repo_subdir")
        commands = [x for x in keys if getattr(base.conf, x) != getattr(head.conf, x)]
        at_run_time = _entry_changes(base, head) + differences(*map(Surroundings, packages))
        required = [requirements.in_metadata(x.packages, head.conf.project) for x in builds]
        # Commands and dependencies change the built files too, so then the sources must tell.
        code = len({digest_of(build, head.conf.project) for build in builds}) > 1
        if commands or at_run_time or required[0] != required[1] or self._suite.replaced:
            code = code and any(map(self._is_code, self._configurations.changed_files))
        return Difference(
            environment=self._suite.env.name,
            code=code,
            commands=commands,
            at_run_time=at_run_time,
            followed=[*commands, *(MATRIX_KEYS if base.entries != head.entries else ())],
            packages=packages,
            required=required,
            replaced=self._suite.replaced,
        )

    def _has_own_configuration(self, side: int) -> bool:
        return bool(vars(self._configurations.sides[side]) != vars(self._testbed.project.conf))

    def _environment(self, side: int, in_todays_matrix: bool = False) -> Environment:
        todays = self._suite.env
        if not self._has_own_configuration(side):
            return todays
        try:
            find = self._in_todays_matrix if in_todays_matrix else self._counterpart
            env = find(self._configurations.sides[side])
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise BuildError(f"asv cannot read the commit's matrix: {error}") from None
        is_todays = all(getattr(env.conf, x) == getattr(todays.conf, x) for x in COMMAND_KEYS)
        if is_todays and env.entries == todays.entries:
            return todays
        return self._testbed.adopt(env, todays)

    def _counterpart(self, conf: Any) -> Environment:
        """The environment in the matrix of `conf` that corresponds to the suite's."""
        entries, todays = self._suite.env.entries, self._matrix(self._testbed.project.conf)
        theirs = self._matrix(conf)
        new, gone = [x for x in todays if x not in theirs], [x for x in theirs if x not in todays]
        if entries in theirs:
            return theirs[entries]
        if not gone:  # Today's matrix only adds environments, so use the commit's commands in it.
            return self._in_todays_matrix(conf)
        # Where several pins of one package have moved, their order pairs them.
        place = new.index(entries)
        return theirs[max(gone, key=lambda x: (len(x & entries), -abs(gone.index(x) - place)))]

    def _in_todays_matrix(self, conf: Any) -> Environment:
        """The suite's environment, with the commands of that configuration."""
        conf = copy.copy(conf)
        vars(conf).update({x: getattr(self._testbed.project.conf, x) for x in MATRIX_KEYS})
        return self._matrix(conf)[self._suite.env.entries]

    def _matrix(self, conf: Any) -> dict[frozenset[Any], Environment]:
        """The environments of `conf` by entries. A name after -E is today's, so it is ignored."""
        specifiers = [x if ":" in x or "-py" not in x else "" for x in self._testbed.args.env_spec]
        repo = self._testbed.project.asv_repo
        found = [
            env
            for specifier in specifiers or [""]
            for env in asv_compat.find_environments(
                conf, [specifier] * bool(specifier), lambda: repo
            )
        ]
        return {env.entries: env for env in found}

    def _import_error(self, build: Build) -> str:
        try:
            self._suite.discover(build, self._suite.layout)
        except RemoteError as error:
            return str(error)
        return ""

    def _note_fallback(self, commit: str, reason: str, cause: str) -> None:
        self.fallbacks.append(f"{commit[:8]} {reason}, so it uses today's.\n{cause}")

    def _is_code(self, place: str) -> bool:
        project, path = self._testbed.project, PurePosixPath(place)
        suite = filter(None, map(project.place_in_repository, project.layout.paths))
        return not (
            place in (*self._configurations.places, accepted.path_in(project))
            or any(x != "." and path.is_relative_to(x) for x in suite)
            or requirements.READABLE.fullmatch(place)
            or requirements.LOCKS.fullmatch(place)
        )


def _packages(env: Environment, build: Build) -> dict[str, str]:
    """The installed packages, with those that install_command put into the build's folder."""
    return installed_packages(env, env.conf.project, [build.packages] if env.is_managed else [])


def _entry_changes(base: Environment, head: Environment) -> list[str]:
    """Describe how the two sides' matrix entries differ.

    Packages are left out, since their installed versions are compared instead. A variable is only
    named, since its value may be a path or a secret.
    """
    old, new = ({(kind, name): value for kind, name, value in x.entries} for x in (base, head))
    words = []
    for key in sorted(x for x in {*old, *new} if old.get(x) != new.get(x)):
        kind, name = key
        if kind in ("python", "type"):
            words.append(f"{'Python ' * (kind == 'python')}{old[key]} to {new[key]}")
        elif kind != "req":
            words.append(f"the variable {name}")
    return list(dict.fromkeys(words))

"""One asv environment, with any number of builds side by side. None of them is installed in it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import asv_compat, git, selection
from ..asv_compat import UserError
from ..cases import Point
from ..commands.measuring import measuring
from ..folders import own_folder
from ..stats.trials import Trial, trials_of
from ..stats.verdicts import MIN_TO_CLEAR
from . import guard
from .comparison import Coordinator

WORKING_TREE = "WORKTREE"
ERROR_LINES = 20
# For the slices of a paired run. A case that is still in doubt gets more of them.
FIRST_SECONDS, LATER_SECONDS = 0.07, 0.2


class BuildError(Exception):
    pass


def resolve(name: str) -> str:
    try:
        if commit := git.snapshot() if name == WORKING_TREE else git.find_commit(name):
            return commit
    except subprocess.CalledProcessError as error:
        raise UserError(f"git cannot record the working tree:\n{error.stderr.strip()}") from None
    hint = " This clone is shallow: `git fetch --unshallow` gets the rest." * git.is_shallow()
    raise UserError(f"There is no commit {name!r}.{hint}")


class Builds:
    def __init__(self, conf: Any, args: Any, folder: Path) -> None:
        self.conf, self._folder = conf, folder
        self._attributes = getattr(args, "attribute", None) or {}
        self.env, *others = asv_compat.environments(conf, args.env_spec)
        if others:
            raise UserError("A comparison runs in one environment. Choose it with --environment.")
        self.python = asv_compat.python_of(self.env)
        self.suite = os.path.abspath(conf.benchmark_dir)

    def variables(self, *import_paths: Path) -> dict[str, str]:
        paths = os.pathsep.join([*map(str, import_paths), str(Path(__file__).parents[2])])
        return {**os.environ, **self.env.env_vars, "PYTHONPATH": paths, "ASV_PYTHONPATH": paths}

    def build(self, commit: str) -> Path:
        """Return the folder from which that commit's package can be imported."""
        if (folder := self._folder / commit).exists():
            return folder
        asv_compat.info(f"Building {commit[:8]}")
        try:
            cache = asv_compat.cached_build(self.conf, self.env, commit, self._folder / "sources")
        except asv_compat.ProcessError as error:
            raise BuildError(_cause(error.stdout)) from None
        if not (wheel := next(cache.glob("*.whl"), None)):
            raise BuildError("the build made no wheel")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        if not (folder / "kernelops").is_dir():  # Or another copy would be measured in its place.
            shutil.rmtree(folder)
            raise BuildError("the wheel has no package kernelops")
        subprocess.run([self.python, "-m", "compileall", "-qq", folder])
        return folder

    def discover(self, patterns: Sequence[str], builds: Sequence[Path]) -> Any:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UserError(f"{pattern!r} is no regular expression: {error}") from None
        try:
            found = self._discover(self.suite, builds, patterns)
        except asv_compat.ProcessError as error:
            raise UserError(f"The suite cannot be imported:\n{error.stderr}") from None
        selection.narrow(found, patterns)
        return found

    def own_cases(self, commit: str) -> set[tuple[str, str, Point]] | None:
        """The identities of the cases in that commit's own suite; None if it cannot be imported."""
        sources = self._folder / "sources"
        git.export(".", commit, sources)
        if not (suite := sources / os.path.relpath(self.suite)).is_dir():
            return set()
        try:
            found = self._discover(str(suite), [self.build(commit)], [])
        except asv_compat.ProcessError:
            return None
        return {trial.identity for trial in trials_of(found)}

    def _discover(self, suite: str, builds: Sequence[Path], patterns: Sequence[str]) -> Any:
        return asv_compat.discover(self.conf, self.env, suite, self.variables(*builds), patterns)

    def request(self, trial: Trial) -> dict[str, Any]:
        timeout = self._attributes.get("timeout") or trial.benchmark.get("timeout")
        is_time = trial.benchmark["unit"] == "seconds"
        return {
            "name": trial.benchmark["name"],
            "index": trial.index,
            "attributes": self._attributes,
            "timeout": timeout or self.conf.default_benchmark_timeout,
            "seconds": FIRST_SECONDS if len(trial.runs) < MIN_TO_CLEAR else LATER_SECONDS,
            "check": not (trial.samples(0) or trial.samples(1)),
            "known": min(trial.samples(0) + trial.samples(1), default=0) * is_time,
        }

    @contextlib.contextmanager
    def coordinator(self, builds: Sequence[Path]) -> Iterator[Coordinator]:
        with subprocess.Popen(
            [self.python, "-m", f"{__package__}.coordinator", self.suite],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self.variables(),
            cwd=self._folder,
            process_group=0,
        ) as process:
            guard.watch(process.pid)

            def run_pair(trial: Trial) -> dict[str, Any]:
                assert process.stdout
                start = time.monotonic()
                request = self.request(trial) | {"builds": list(map(str, builds))}
                print(json.dumps(request), file=process.stdin, flush=True)
                if not (answer := process.stdout.readline()):
                    raise UserError(f"The process that prepares {trial.label} has died.")
                return {"sides": json.loads(answer), "seconds": time.monotonic() - start}

            try:
                yield run_pair
            finally:
                guard.signal_group(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def open_builds(conf: Any, args: Any) -> Iterator[Builds]:
    with measuring(conf, args, "paired"):
        folder = own_folder() / "builds"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield Builds(conf, args, folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _cause(output: str) -> str:
    """From the first error on. pip's own words come last, and say little."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = (x for x, line in enumerate(lines) if re.search(r"\d: (fatal )?error:|\wError:", line))
    first = next(errors, max(len(lines) - ERROR_LINES, 0))
    return "\n".join(lines[first : first + ERROR_LINES]) or "the build failed with no message"

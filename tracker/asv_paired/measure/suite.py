"""Today's suite in one environment: its builds, the cases that it has on each, and their files."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import asv_compat, failures
from ..asv_compat import Environment
from ..cases import Case, cases_of
from ..errors import UserError
from ..project import Project
from ..suite_layout import Layout
from . import tasks
from .builds import Builds
from .imports import Build
from .processes import ForkServer, RemoteError, fork_server
from .request import AsvSuite, PytestSuite, Request

# The text of a module that imports a package from a given file, and takes its place.
STAND_IN = """import importlib.util, sys
spec = importlib.util.spec_from_file_location(__name__, {!r})
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
"""


class UnlistedError(UserError):
    """The suite cannot be imported on a build."""


class Suite:
    """The suite in one environment. `attributes` come from asv's -a.

    `scratch` and `temporary` are empty folders for its own use. `temporary` lies in the system's
    TMPDIR, since a benchmark's time may depend on that disk.
    """

    def __init__(
        self,
        project: Project,
        env: Environment,
        scratch: Path,
        temporary: Path,
        attributes: Mapping[str, Any],
        launch_method: str | None,
    ) -> None:
        self._settings, self._conf, self.layout = project.settings, project.conf, project.layout
        self.env, self.attributes, self.scratch = env, attributes, scratch
        self.launch_method = launch_method or "auto"
        self._builds = Builds(scratch, temporary)
        self.show, self.switch = self._builds.show, self._builds.switch
        self.environment_of, self.replaced = self._builds.environment_of, self._builds.replaced
        self._caches: dict[tuple[Build, int, str], Path | RemoteError] = {}
        self._cache_servers: contextlib.ExitStack | None = None
        self.cache_seconds: dict[str, float] = {}
        self._addopts: dict[Layout, tuple[str, ...]] = {}
        self._stand_in = self.new_folder()
        if folder := self.layout.folder:
            text = STAND_IN.format(str(folder / "__init__.py"))
            (self._stand_in / f"{folder.name}.py").write_text(text, "utf-8")

    def close(self) -> None:
        self._builds.close()

    def build(self, commit: str, copy: int = 0, env: Environment | None = None) -> Build:
        """`env` stands in for the suite's own, where a commit has another configuration."""
        return self._without_suite(self._builds.get(env or self.env, commit, copy))

    def install(self, commit: str) -> Build:
        """Install a commit for a plain run, replacing the previous one. Raises BuildError."""
        return self._without_suite(
            self._builds.install(self.env, commit, self.layout.pytest is not None)
        )

    def _without_suite(self, build: Build) -> Build:
        """Drop a built package that has the suite's name, so that workers import today's suite."""
        return replace(build, modules=tuple(x for x in build.modules if x not in self.layout.names))

    @contextlib.contextmanager
    def server(self, build: Build, *wrapper: str, **defaults: str) -> Iterator[ForkServer]:
        """A new Python of the build's environment, which has not imported the build.

        `wrapper` is a command that runs it.
        """
        env = self.environment_of(build)
        command, variables = [*wrapper, env.python], defaults | env.variables()
        with fork_server(command, variables, self.scratch, bool(wrapper)) as server:
            if cores := self.attributes.get("cpu_affinity"):
                if sys.platform != "linux":
                    raise UserError("--cpu-affinity needs Linux.")
                server.call(partial(os.sched_setaffinity, 0, cores))
            yield server

    def discover(self, build: Build, layout: Layout | None = None) -> list[dict[str, Any]]:
        """The benchmarks, as benchmarks.json has them. Raises RemoteError.

        `layout` is that of another commit's suite, of which only the cases matter.
        """
        own, found, timeout = layout or self.layout, [], self._conf.install_timeout
        self.show(build)
        # With one seed, a set among the params has the same label in each listing.
        with self.server(build, PYTHONHASHSEED="0") as root:
            root.call(partial(os.chdir, self.new_folder()))
            if own.folder:
                task = partial(tasks.discover, build, AsvSuite(str(own.folder)))
                found += root.call_in_child(task, timeout)
            if own.pytest is not None:
                found += self._discover_tests(root, build, own, is_todays=not layout)
        return list(map(self._settings.describe, found))

    def _discover_tests(
        self, root: ForkServer, build: Build, layout: Layout, is_todays: bool
    ) -> list[dict[str, Any]]:
        timeout = self._conf.install_timeout
        root.call(partial(tasks.import_pytest, build), timeout)  # Two children need it.
        tests = self.tests(build, layout, root)
        session = ForkServer(root.fork(partial(tasks.serve_tests, build, tests, None)))
        try:
            listed = session.call(partial(tasks.discover, build, tests), timeout)
            for benchmark in listed:
                if benchmark.pop("may_declare_work") and is_todays:
                    benchmark.update(self._declared_work(session, build, benchmark))
            skips = session.call(partial(tasks.skipped_files, build, tests), timeout)
        except RemoteError as error:
            if cause := str(error).partition(".CollectionError: ")[2]:
                raise RemoteError(
                    f'pytest cannot collect what the setting "pytest" selects:\n{cause}'
                ) from None
            raise
        finally:
            session.process.end()
        for sentence in skips if is_todays else ():
            asv_compat.warn(sentence)
        return listed

    def tests(
        self, build: Build, layout: Layout | None = None, root: ForkServer | None = None
    ) -> PytestSuite:
        """Describe the pytest suite. The first call reads `addopts`, in a child of `root`."""
        layout = layout or self.layout
        paths = tuple(map(str, layout.test_paths))
        tests = PytestSuite(str(layout.root), layout.pytest or (), paths)
        if layout not in self._addopts:
            task = partial(tasks.configured_options, build, tests)
            try:
                with contextlib.nullcontext(root) if root else self.server(build) as server:
                    self._addopts[layout] = server.call_in_child(task, self._conf.install_timeout)
            except RemoteError:
                if root:
                    raise
                return tests  # pytest does not start on this build, so each worker fails too.
        return replace(tests, addopts=self._addopts[layout])

    def _declared_work(
        self, session: ForkServer, build: Build, benchmark: dict[str, Any]
    ) -> dict[str, list[float]]:
        """A test fills in `extra_info` as it runs, so each of its cases runs once, untimed."""
        amounts: list[dict[str, float]] = []
        for case in cases_of([benchmark]):
            request, folder = self.request(build, case), str(self.new_folder())
            try:
                task = partial(tasks.declared_work, build, request, folder)
                amounts.append(session.call_in_child(task, self.timeout(case)))
            except RemoteError:  # Measuring it will show the cause.
                amounts.append({})
        names = [name for declared in amounts for name in declared][:1]
        return {name: [declared.get(name, 0) for declared in amounts] for name in names}

    def cases(self, build: Build) -> list[Case]:
        self.layout.require_files()
        try:
            benchmarks = self.discover(build)
        except RemoteError as error:
            where = f" on {build.commit[:8]}" if build.commit else ""
            raise UnlistedError(f"The suite cannot be imported{where}:\n{error}") from None
        self._settings.refuse_mistakes(benchmarks)
        return cases_of(benchmarks)

    def has_unstable_labels(self, build: Build, case: Case) -> bool:
        """Whether a case that a worker has not found exists on the build under another label."""
        try:
            first, second = (
                {
                    x.values
                    for x in cases_of(self.discover(build, self.layout))
                    if x.name == case.name
                }
                for _ in range(2)
            )
        except RemoteError:
            return False
        return case.values in first or first != second

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def request(self, build: Build, case: Case) -> Request:
        axes = zip(case.benchmark["params"], case.values, strict=True)
        rest = case.values, tuple(axis.index(label) for axis, label in axes), self.attributes
        if case.test_file:
            return Request(self.tests(build), case.benchmark["pytest_node"], *rest)
        return Request(AsvSuite(str(self.layout.folder), str(self._stand_in)), case.name, *rest)

    def own_timeout(self, case: Case) -> float | None:
        return self.attributes.get("timeout") or case.benchmark.get("timeout")

    def timeout(self, case: Case) -> float:
        return float(self.own_timeout(case) or self._conf.default_benchmark_timeout)

    @contextlib.contextmanager
    def keeping_caches(self) -> Iterator[None]:
        """Keep what `setup_cache` starts alive for one build, then end it and delete the caches."""
        try:
            with contextlib.ExitStack() as self._cache_servers:
                yield
        finally:
            for folder in self._caches.values():
                if isinstance(folder, Path):
                    shutil.rmtree(folder, ignore_errors=True)
            self._cache_servers, self._caches = None, {}

    @contextlib.contextmanager
    def working_folders(self, case: Case, builds: Sequence[Build]) -> Iterator[list[Any]]:
        """Where each side runs: with its own result of `setup_cache`, or else in an empty folder.

        Where `setup_cache` has failed, the side has that RemoteError instead.
        """
        if case.benchmark.get("setup_cache_key"):
            yield [self._cache(case, build, side) for side, build in enumerate(builds)]
            return
        with contextlib.ExitStack() as stack:
            new = partial(tempfile.TemporaryDirectory, dir=self.scratch, ignore_cleanup_errors=True)
            yield [Path(stack.enter_context(new())) for _ in builds]

    def _cache(self, case: Case, build: Build, side: int) -> Path | RemoteError:
        key = build, side, case.benchmark["setup_cache_key"]
        if key not in self._caches:
            self._caches[key] = folder = self.new_folder()
            task = partial(tasks.write_setup_cache, build, self.request(build, case), str(folder))
            timeout = case.benchmark.get("setup_cache_timeout") or self.timeout(case)
            self.show(build)
            start = time.monotonic()
            try:
                with contextlib.ExitStack() as stack:
                    server = (self._cache_servers or stack).enter_context(self.server(build))
                    server.call(task, timeout)
                    server.process.hang_up()
            except RemoteError as error:
                kind, colon, text = failures.from_process(str(error)).partition(": ")
                self._caches[key] = RemoteError(f"{kind} in setup_cache{colon}{text}")
            self.cache_seconds[key[-1]] = time.monotonic() - start
        return self._caches[key]

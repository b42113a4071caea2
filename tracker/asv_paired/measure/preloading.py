"""Fork servers that have imported a part of the suite, so that each worker need not."""

import contextlib
import os
import sys
from collections.abc import Callable, Collection
from functools import partial

from ..cases import Case
from . import tasks
from .imports import Build
from .processes import ForkServer, RemoteError
from .suite import Suite


class Preloads:
    """Each server has a name, and lasts until `close`. `cases` are all that will be asked for."""

    def __init__(self, suite: Suite, cases: Collection[Case]) -> None:
        self._suite, self._servers = suite, dict[str, ForkServer]()
        self._files = {case.test_file for case in cases if case.test_file}
        # Only Linux lets us check whether an import has started threads.
        self.are_possible = suite.launch_method != "spawn" and sys.platform == "linux"

    def start(self, name: str, root: ForkServer, build: Build, case: Case) -> ForkServer:
        """Start a server unless it exists. One for pytest collects tests in the background."""
        if (name := _of_kind(name, case)) not in self._servers:
            if case.test_file:
                tests = self._suite.tests(build)
                task = partial(tasks.serve_tests, build, tests, self._files)
                self._servers[name] = ForkServer(root.fork(task))
            else:
                self._servers[name] = root.branch()
                self._servers[name].call(partial(os.chdir, self._suite.new_folder()))
        return self._servers[name]

    def load(
        self, name: str, root: ForkServer, build: Build, case: Case, task: Callable[[], bool]
    ) -> ForkServer | None:
        """Preload by `task`, or return None: workers then import, and report errors, themselves."""
        server = self.start(name, root, build, case)
        with contextlib.suppress(RemoteError):
            # Reject an import that writes files, since each worker needs them in its own folder.
            is_loaded = server.call(task, self._suite.timeout(case))
            if is_loaded and (case.test_file or not server.call(os.listdir)):
                return server
        self._servers.pop(_of_kind(name, case)).process.end()
        return None

    def close(self) -> None:
        for name in list(self._servers):
            self._servers.pop(name).process.end()


def _of_kind(name: str, case: Case) -> str:
    return f"{name} of pytest" if case.test_file else name

"""The processes that run a contender's code, as the measuring process sees them."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

import psutil

from .. import failures
from . import guard, server
from .descendants import Descendants

# Runs in a new process, with its end of a multiprocessing pipe.
Task: TypeAlias = Callable[[Any], None]
Value = TypeVar("Value")

# The end of what a process has printed is kept, for --show-stderr.
OUTPUT_BYTES = 100_000
# A server with nothing to do answers at once, and a profiler writes its file in seconds.
ANSWER_SECONDS = 60


class RemoteError(Exception):
    """Code in another process has raised, died or hung."""


class TimedOut(RemoteError):
    pass


class Process:
    def __init__(self, pid: int, line: Any, output: IO[bytes], reap: Callable[[], int]) -> None:
        self.pid, self._line, self._output, self._reap = pid, line, output, reap
        self.is_alive = True
        self.printed = ""  # filled in once the process has ended
        self.system = psutil.Process(pid)
        self.descendants = Descendants(self.system)
        self._may_have_children = True

    def stop(self, has_children: bool) -> None:
        """Stop the process, and its descendants if it has any.

        The search for descendants reads every process, and takes milliseconds.
        """
        self._may_have_children = has_children
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGSTOP)
        if has_children:
            self.descendants.stop()

    def resume(self) -> None:
        self._may_have_children = True
        self.descendants.send(signal.SIGCONT)
        os.kill(self.pid, signal.SIGCONT)

    def send(self, message: Any, *files: int) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a death.
            self._line.send(message)
            for file in files:
                send_handle(self._line, file, self.pid)

    def receive(self, timeout: float | None) -> Any:
        try:
            if self._line.poll(timeout):
                return self._line.recv()
        except (EOFError, OSError):
            status = self.end()
            cause = signal.strsignal(-status) if status < 0 else "it exited"
            message = f"the process died ({cause}): {self.printed[-failures.MAX_TEXT :]}"
            raise RemoteError(message.removesuffix(": ")) from None
        self.end()
        raise TimedOut(f"{failures.TIMED_OUT}: no answer in {timeout} s")

    def hang_up(self) -> None:
        self._line.close()

    def end(self) -> int:
        """Kill the process and its descendants, and return its exit status."""
        if not self.is_alive:
            return 0
        self.is_alive = False
        try:
            self.stop(self._may_have_children)
        finally:  # A Ctrl-C during the search must not leave them stopped.
            self.descendants.send(signal.SIGKILL)
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self._line.close()
        with self._output as output:
            output.seek(max(os.fstat(output.fileno()).st_size - OUTPUT_BYTES, 0))
            self.printed = output.read().decode(errors="replace").strip()
        return self._reap()


def fork(task: Task) -> Process:
    """Run a task in a child that shares this process's pages. The task need not pickle."""
    line, theirs = multiprocessing.Pipe()
    output = tempfile.TemporaryFile()  # noqa: SIM115

    def child() -> None:
        line.close()
        task(theirs)

    with theirs:
        pid = server.start_child(child, output.fileno())
    return Process(pid, line, output, partial(server.reap, pid))


class ForkServer:
    """A process that imports something once, and forks a child for each use of it."""

    def __init__(self, process: Process) -> None:
        self.process = process

    def call(self, task: Callable[[], Value], timeout: float | None = None) -> Value:
        """Run a task in the server itself, so that later children inherit its effects."""
        value: Value = self._ask("call", task, timeout)
        return value

    def fork(self, task: Task) -> Process:
        line, theirs = multiprocessing.Pipe()
        output = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            pid = self._ask("fork", task, ANSWER_SECONDS, theirs.fileno(), output.fileno())
        return Process(pid, line, output, partial(self._reap, pid))

    def branch(self) -> "ForkServer":
        """Fork a server. Branches share a memory layout and hash seed, which cancel in a ratio."""
        return ForkServer(self.fork(server.serve))

    def call_in_child(self, task: Callable[[], Value], timeout: float | None) -> Value:
        child = self.branch()
        try:
            return child.call(task, timeout)
        finally:
            child.process.end()

    def _reap(self, pid: int) -> int:
        if not self.process.is_alive:
            return 0
        return self.call(partial(server.reap, pid), ANSWER_SECONDS)

    def _ask(self, verb: str, task: Any, timeout: float | None, *files: int) -> Any:
        self.process.send((verb, pickle.dumps(task)), *files)
        try:
            has_succeeded, value = self.process.receive(timeout)
        except KeyboardInterrupt:
            self.process.end()  # Its late answer would be taken for that of the next request.
            raise
        if not has_succeeded:
            raise RemoteError(value.strip())
        return value


@contextlib.contextmanager
def fork_server(
    python: Sequence[str], variables: Mapping[str, str], cwd: Path, patient: bool = False
) -> Iterator[ForkServer]:
    """Start a server, and kill all its processes afterwards. `patient` first lets it exit."""
    line, theirs = multiprocessing.Pipe()
    output = tempfile.TemporaryFile()  # noqa: SIM115
    mark, older = guard.new_mark(), psutil.pids()
    with theirs:
        root = subprocess.Popen(
            [*python, server.__file__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            env={**variables, guard.MARK: mark},
            cwd=cwd,
            process_group=0,
        )
    guard.watch(root.pid)
    process = Process(root.pid, line, output, root.wait)
    try:
        yield ForkServer(process)
        if patient:
            process.hang_up()
            root.wait(ANSWER_SECONDS)
    finally:
        process.end()
        guard.signal_group(root.pid, signal.SIGKILL)
        guard.kill_marked(mark, older)

"""A fork server. Run as a script, it starts in any Python, where this package is not installed.

It imports the standard library alone, so its children can still choose which build to import.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
_prctl = None
with contextlib.suppress(ImportError, AttributeError, OSError):  # Only Linux has prctl.
    import ctypes

    _prctl = ctypes.CDLL(None).prctl


def serve(line: Connection[Any, Any]) -> None:
    """Answer each request with (True, a value) or (False, a traceback), until the line closes."""
    answer: tuple[bool, Any]
    while True:
        try:
            verb, task = line.recv()
        except EOFError:
            return
        try:
            value = pickle.loads(task)() if verb == "call" else _fork_for(line, task)
        except BaseException:
            answer = False, traceback.format_exc()
        else:
            answer = True, value
        _flush()  # The other end may kill this process as soon as it has the answer.
        line.send(answer)


def start_child(task: Callable[[], object], output: int) -> int:
    """Fork, and return the id of a process that runs the task and prints to that file."""
    _flush()
    if pid := os.fork():
        return pid
    status = 1
    try:
        for stream in (1, 2):
            os.dup2(output, stream)
        if _prctl:  # Adopt orphans, so that a daemon stays a descendant and can be stopped.
            _prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        task()
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def reap(pid: int) -> int:
    """A child's exit code, or minus the signal that ended it."""
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def survives_fork() -> bool:
    """Whether a child of this process would miss no thread, and share no helper process.

    OpenBLAS ends its threads before a fork. Those of libgomp stay, and the child waits for ever.
    """
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # Reap the dead processes of earlier workers.
            pass
        return False
    if len(os.listdir("/proc/self/task")) > 1:
        reap(start_child(lambda: None, 1))
    return len(os.listdir("/proc/self/task")) == 1


def _fork_for(line: Connection[Any, Any], task: bytes) -> int:
    """Fork a child for a task. Its pipe and its output file arrive after the request."""
    theirs, output = recv_handle(line), recv_handle(line)

    def child() -> None:
        line.close()
        pickle.loads(task)(Connection(theirs))

    try:
        return start_child(child, output)
    finally:
        os.close(theirs)
        os.close(output)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _import_own_package() -> None:
    """Import asv_paired by path, since its parent may be another environment's site-packages."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [x for x in sys.path if os.path.realpath(x) != os.path.realpath(here)]
    spec = importlib.util.spec_from_file_location(
        "asv_paired", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec
    assert spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if __name__ == "__main__":
    _import_own_package()
    serve(Connection(int(sys.argv[1])))

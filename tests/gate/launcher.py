"""Runs `python -m asv` or `python -m asv_paired` in a fork of a Python that has imported both.

The imports take longer than a whole command on a toy project. As a script, this file is that
Python. It runs no command itself, so each fork starts with asv as it is before a plugin loads.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 120
# Each round starts a Python, which would compile the tracker and start BLAS's threads.
QUICK_START = {"PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
LIBRARIES = ("asv.main", "virtualenv", "scipy.stats")


def launch(command: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> tuple[int, str]:
    """Run a module with its arguments, and return its exit code and all that it has printed."""
    server = _server()
    with tempfile.NamedTemporaryFile("r", errors="replace") as output:
        request = [list(map(str, command)), str(cwd), dict(variables), output.name]
        print(json.dumps(request), file=server.stdin, flush=True)
        return int(server.stdout.readline()), output.read()


@functools.cache
def _server() -> subprocess.Popen[str]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen(
        [sys.executable, "-P", __file__], env=os.environ | QUICK_START, **pipes
    )
    atexit.register(server.communicate)
    return server


def _import_ahead(scratch: str) -> None:
    import jinja2
    import json5
    from asv import commands

    import asv_paired

    ours = (x.name for x in pkgutil.walk_packages(asv_paired.__path__, "asv_paired."))
    # The commands import what they need of measure/. The rest of it is for the workers alone.
    for name in (*LIBRARIES, *(x for x in ours if ".measure." not in x and "__main__" not in x)):
        importlib.import_module(name)
    # Building asv's parser reads asv's metadata for each of its 16 subcommands.
    parsers = commands.make_argparser()
    commands.make_argparser = lambda: parsers
    # asv reads its configuration with json5, which is written in pure Python.
    json5.loads = functools.partial(_parse, json5.loads)
    # Compiling the site's templates is half of the work of publishing, so all projects share that.
    cache = jinja2.FileSystemBytecodeCache(scratch)
    jinja2.Environment.__init__ = functools.partialmethod(
        jinja2.Environment.__init__, bytecode_cache=cache
    )
    gc.freeze()
    gc.set_threshold(100_000)


def _parse(with_comments: Callable[..., Any], text: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except ValueError:
        return with_comments(text, **options)


def _run(command: list[str], cwd: str, variables: dict[str, str], output: str) -> int:
    signal.alarm(TIMEOUT_SECONDS)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(cwd)
    sys.path.insert(0, cwd)
    sys.argv = command
    try:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        return stop.code or 0
    return 0


def _serve() -> None:
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        status = 1
        try:
            status = int(_run(*json.loads(line)))
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        _import_ahead(folder)
        _serve()

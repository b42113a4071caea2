"""Runs `python -m MODULE` in a fork of one Python that has done the slow imports.

Importing asv, SciPy and the tracker takes most of a second, which is far longer than publishing a
small project. Each command still has a process of its own, which has seen no other project.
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

TIMEOUT_SECONDS = 120
SLOW_IMPORTS = ("asv.main", "asv_paired.site.pages", "scipy.sparse.linalg", "scipy.stats")


def run_module(arguments, folder, environment):
    """Return the exit code and the output. `arguments` are those that follow `python -m`."""
    server = _server()
    with tempfile.NamedTemporaryFile("r") as output:
        request = [list(map(str, arguments)), str(folder), environment, output.name]
        print(json.dumps(request), file=server.stdin, flush=True)
        return int(server.stdout.readline()), output.read()


@functools.cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-P", __file__],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(server.communicate)
    return server


def _serve():
    from asv.commands import common_args

    from asv_paired import commands

    ours = (x.name for x in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."))
    for name in (*SLOW_IMPORTS, *ours):
        importlib.import_module(name)
    # asv reads its own metadata again for each of its subcommands.
    common_args.get_version = functools.cache(common_args.get_version)
    common_args.get_version("asv")
    gc.freeze()  # A collection would make each fork copy all of its memory.
    for line in sys.stdin:
        if not (child := os.fork()):
            _become(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _become(arguments, folder, environment, output):
    signal.alarm(TIMEOUT_SECONDS)
    with open(os.devnull) as source, open(output, "w") as target:
        for number, file in enumerate((source, target, target)):
            os.dup2(file.fileno(), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)
    sys.argv = arguments
    try:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        sys.stdout.flush()
        os._exit(stop.code or 0)  # An orderly exit would take a tenth of a second to free SciPy.
    sys.exit()


if __name__ == "__main__":
    _serve()

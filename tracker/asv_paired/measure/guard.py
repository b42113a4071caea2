"""One measuring command at a time in a checkout, and no process that outlives it.

Run as a script, this is the watcher. It reads the ids of process groups from the command, and ends
those groups once the command has gone, however it went. It holds the lock until then.

A process can leave its group and outlive its parent. It is then known by a mark that it has
inherited in its environment, which is how CI servers clean up after a job.
"""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

MARK = "ASV_PAIRED_SERVER"

_command = uuid.uuid4().hex
_to_watcher: list[int] = []


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            print(f"Waiting for another run in this checkout (process {lock.read()}).", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        command = [sys.executable, "-P", __file__, _command]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[lock.fileno()], start_new_session=True
        ) as watcher:
            assert watcher.stdin
            _to_watcher.append(watcher.stdin.fileno())
            try:
                yield
            finally:
                _to_watcher.pop()


def watch(group: int) -> None:
    for pipe in _to_watcher:
        os.write(pipe, group.to_bytes(8))


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def new_mark() -> str:
    return f"{_command}-{uuid.uuid4().hex}"


def kill_marked(prefix: str, older: Iterable[int] = ()) -> None:
    """`older` has the processes from before the mark was made, which need not be read."""
    for pid in set(psutil.pids()).difference(older):
        with contextlib.suppress(psutil.Error, OSError):  # It has ended, or is another user's.
            if (process := psutil.Process(pid)).environ().get(MARK, "").startswith(prefix):
                process.kill()


def _watch_until_closed() -> None:
    groups: set[int] = set()
    while True:
        # A group that has ended is forgotten before the system can give its id to another.
        groups = {group for group in groups if signal_group(group, 0)}
        if select.select([0], [], [], 1)[0]:
            if not (message := os.read(0, 8)):
                break
            groups.add(int.from_bytes(message))
    for group in groups:
        signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    _watch_until_closed()
    kill_marked(sys.argv[1])

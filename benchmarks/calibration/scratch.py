"""A clone of this repository's HEAD in another folder, where commits are made and compared."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from asv_paired.measure import guard, slowdown

ROOT = Path(__file__).parents[2]
LOGS = ROOT / ".asv/calibration"
PACKAGE = "kernelops/__init__.py"
# One core is taken, and then free, for 0.2 to 3 seconds at a time.
BUSY = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.2, 3)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0.2, 3))
"""


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", "HEAD"])
        subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive, check=True)
        self._git("init", "-q", "-b", "main")
        self.start = self._commit("Start")

    def share_builds(self) -> None:
        """Use this checkout's compiled objects and environment, which saves minutes."""
        for part in ("build/objects", ".asv/env"):
            (ROOT / part).mkdir(parents=True, exist_ok=True)
            (self.folder / part).parent.mkdir(exist_ok=True)
            (self.folder / part).symlink_to(ROOT / part)

    def commit_with(self, additions: Mapping[str, str], parent: str = "") -> str:
        """A child of the start, or of `parent`, with each text added to the end of its file."""
        self._git("checkout", "-q", "--detach", parent or self.start)
        shutil.copy(Path(__file__).with_name("faults.py"), self.folder / "kernelops/_faults.py")
        shutil.copy(slowdown.__file__, self.folder / "kernelops/_slowdown.py")
        for path, text in additions.items():
            with (self.folder / path).open("a") as file:
                file.write(f"\n{text}\n")
        return self._commit(" ".join(additions.values())[:70])

    def plant(self, operation: str, fault: str, *arguments: float) -> str:
        module = "_slowdown" if fault == "slowed" else "_faults"
        call = f"{module}.{fault}({', '.join([operation, *map(str, arguments)])})"
        line = f"from . import {module}; {operation} = {call}"
        return self.commit_with({PACKAGE: line})

    def compare(self, base: str, head: str, *options: str, log: Path) -> dict[str, Any]:
        """Run `asv continuous` as a user would, and return its JSON."""
        result = self.folder / ".asv/comparison.json"
        result.unlink(missing_ok=True)
        status = self._asv("continuous", base, head, *options, log=log)
        if not result.exists() or (report := json.loads(result.read_text()))["errors"]:
            sys.exit(f"The comparison could not be made:\n{log.read_text()[-3000:]}")
        shutil.copy(result, log.with_suffix(".json"))
        return dict(report, exit_code=status)

    def asv(self, *arguments: str, log: Path) -> None:
        if self._asv(*arguments, log=log):
            sys.exit(f"asv {arguments[0]} failed:\n{log.read_text()[-3000:]}")

    def make(self, *arguments: str, log: Path) -> None:
        if self._run(["make", *arguments], log):
            sys.exit(f"make {arguments[0]} failed:\n{log.read_text()[-3000:]}")

    def forget_results(self) -> None:
        shutil.rmtree(self.folder / ".asv/results", ignore_errors=True)

    def keep_results(self, folder: Path) -> None:
        """With their commits, so that they can be looked at afterwards."""
        shutil.rmtree(folder, ignore_errors=True)
        left_out = shutil.ignore_patterns("build", "env", "paired")
        shutil.copytree(self.folder, folder, ignore=left_out)

    def _asv(self, *arguments: str, log: Path) -> int:
        return self._run([sys.executable, "-m", "asv", *arguments], log)

    def _run(self, command: list[str], log: Path) -> int:
        with log.open("w") as output, _started(command, cwd=self.folder, stdout=output) as process:
            return int(process.wait())

    def _commit(self, subject: str) -> str:
        self._git("add", "--all")
        self._git("commit", "-q", "--no-gpg-sign", "--no-verify", "-m", subject)
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=calibration", "-c", "user.email=calibration@invalid"]
        variables = {x: y for x, y in os.environ.items() if not x.startswith("GIT_")}
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=variables, text=True).strip()


def busy_process() -> contextlib.AbstractContextManager[Any]:
    return _started([sys.executable, "-c", BUSY])


@contextlib.contextmanager
def _started(command: list[str], **options: Any) -> Iterator[Any]:
    with subprocess.Popen(command, process_group=0, **options) as process:
        guard.watch(process.pid)
        try:
            yield process
        finally:
            process.kill()

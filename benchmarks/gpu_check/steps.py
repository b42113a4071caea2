"""Runs a step in as many processes as it takes, within its time."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from .journal import CUT_SHORT, FAILED, SKIPPED, STARTED, TOO_SLOW, Journal

ROOT = Path(__file__).parents[2]
# The exit status of a process that wants a fresh CUDA context, and of a sanitizer that saw a fault.
RESTART, SANITIZER_FAULT = 75, 76
# Some tests and cases are left out without these.
OPTIONAL = ["astropy", "dask", "hypothesis", "ml_dtypes", "nanoarrow", "pandas", "pint", "polars"]
OPTIONAL += ["pyarrow", "torch", "xarray"]
# pytest's exit statuses for success, for failures (which the journal has), and for no tests.
_FINISHED = (0, 1, 5)


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    seconds: float
    environment: dict[str, str] = field(default_factory=dict)


def run_step(step: Step, path: Path, seconds: float) -> bool:
    """Return whether the step ran to its end."""
    journal, deadline = Journal(path, step.name), time.monotonic() + seconds
    while True:
        before = len(journal.items())
        status = _run(step, journal, deadline - time.monotonic())
        items = journal.items()
        unfinished = [record for record in items.values() if record["outcome"] == STARTED]
        for record in unfinished:
            if status is None:
                journal.write(record["item"], CUT_SHORT)
                print(f"\nThe time ran out during {record['item']}.")
                continue
            has_hung = time.time() >= record["deadline"]
            if has_hung and not record["tries"]:
                journal.write(record["item"], TOO_SLOW)
                continue
            who, outcome = ("it", FAILED) if record["is_ours"] else ("a peer", SKIPPED)
            message = f"{who} hung" if has_hung else f"{who} crashed ({status})"
            journal.write(record["item"], outcome, message=message, has_hung=has_hung)
        if status is None:
            return False
        if status == SANITIZER_FAULT:
            journal.write("the sanitizer's report", FAILED, message="it is printed above")
            return True
        if (unfinished or status == RESTART) and len(items) > before:
            continue
        explains_failure = any(record["outcome"] == FAILED for record in items.values())
        if status not in _FINISHED or not items or (status == 1 and not explains_failure):
            journal.write("the step itself", FAILED, message=f"it ended with status {status}")
        return True


def _run(step: Step, journal: Journal, seconds: float) -> int | None:
    """The exit status, or None once the time is up."""
    environment = os.environ | step.environment | journal.environment()
    # In a session of its own, a sanitizer's child ends with it.
    with subprocess.Popen(step.command, cwd=ROOT, env=environment, start_new_session=True) as child:
        try:
            return child.wait(max(seconds, 0))
        except subprocess.TimeoutExpired:
            return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

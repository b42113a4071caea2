"""Runs the GPU tests, the suite's GPU cases and compute-sanitizer, and prints one table.

It exits with 1 after a failure of ours, and with 2 if the time ran out first.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from .journal import FAILED, Journal
from .steps import OPTIONAL, ROOT, SANITIZER_FAULT, Step, run_step
from .table import table

PYTEST = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider"]
PYTEST += ["-p", f"{__package__}.recorder"]
OWN_TESTS = [f"tests/gpu/test_{name}.py" for name in ("device_rules", "card", "foreign")]
TIMINGS = ("large cases", "other cases")
PROBE = "import cupy; cupy.arange(2).sum().item()"
# The default for all steps together.
MINUTES = 9


def plan(pattern: str, timings_only: bool) -> list[Step]:
    """Return the steps, most valuable first. A step's unused time goes to the later ones."""
    timings = [sys.executable, "-m", f"{__package__}.comparison", pattern]
    large, others = (Step(x, [*timings, x.split()[0]], 90) for x in TIMINGS)
    callbacks = Step("callbacks", [*timings, "callbacks"], 15)
    first = Step("one case of each family", [*timings, "first"], 60)
    if timings_only:
        return [first, large, others, callbacks]
    few_examples = {"KERNELOPS_TEST_EXAMPLES": "25"}
    return [
        first,
        Step("the GPU's own tests", [*PYTEST, *OWN_TESTS], 80),
        Step("the library's tests", [*PYTEST, "tests/library"], 130, few_examples),
        large,
        *sanitizer_steps(),
        Step("the runtime's tests", [*PYTEST, "tests/runtime"], 25, few_examples),
        others,
        callbacks,
    ]


def sanitizer_steps() -> list[Step]:
    if not (path := shutil.which("compute-sanitizer")):
        print("compute-sanitizer is not installed, so it is left out.")
        return []
    sanitizer = [path, f"--error-exitcode={SANITIZER_FAULT}", "--report-api-errors=no"]
    # If the sanitizer fails on CuPy's own kernels, the cause is the device, driver or permissions.
    try:
        subprocess.run([*sanitizer, sys.executable, "-c", PROBE], timeout=60, check=True)
    except subprocess.SubprocessError:
        print("compute-sanitizer refuses this device, so it is left out.")
        return []
    # Within a block of CuPy's pool, an overrun would pass unseen.
    no_pool = {"KERNELOPS_TEST_NO_POOL": "1"}
    return [Step("compute-sanitizer", [*sanitizer, *PYTEST, OWN_TESTS[0]], 50, no_pool)]


def run_all(steps: list[Step], path: Path, minutes: float) -> int:
    deadline, ended = time.monotonic() + 60 * minutes, {}
    for number, step in enumerate(steps):
        Journal(path, step.name).forgive_hangs()  # A resumed run retries its hung items.
        share = step.seconds / sum(later.seconds for later in steps[number:])
        print(f"\n== {step.name}", flush=True)
        ended[step.name] = run_step(step, path, share * (deadline - time.monotonic()))
    for step in steps:  # What is left of the time goes to the steps that lacked some.
        if not ended[step.name] and deadline > time.monotonic():
            ended[step.name] = run_step(step, path, deadline - time.monotonic())
    print(f"\n{table([x for name in TIMINGS for x in Journal(path, name).items().values()])}\n")
    has_failed = False
    for step in steps:
        journal = Journal(path, step.name)
        records = journal.items().values()
        counts = [f"{count} {x}" for x, count in Counter(y["outcome"] for y in records).items()]
        print(f"{step.name}: {', '.join(counts + ['the time ran out'] * (not ended[step.name]))}")
        for record in (x for x in records if x["outcome"] == FAILED):
            has_failed = True
            print(f"  FAILED {record['item']}: {record['message'].strip().splitlines()[-1]}")
        for item in sorted(journal.slow_tries().keys() - journal.items().keys()):
            print(f"  {item} took too long once, and may hang. It awaits its second try.")
    if lacking := [name for name in OPTIONAL if not find_spec(name)]:
        print(f"What needs {', '.join(lacking)} was left out. Install that for a whole check.")
    print(f"Every record is in {path}.")
    if not all(ended.values()):
        print("To go on from there, add --resume.")
    return 1 if has_failed else 0 if all(ended.values()) else 2


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument("--timings-only", action="store_true")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="for all steps together")
    parser.add_argument("--report", type=Path, default=ROOT / ".asv/gpu-check.jsonl")
    parser.add_argument(
        "--resume", action="store_true", help="leave out what the report has, except hangs"
    )
    args = parser.parse_args()
    try:
        re.compile(args.filter)
    except re.error as error:
        parser.error(f"the filter {args.filter!r} is no regular expression: {error}")
    if lacking := [name for name in ("psutil", "scipy") if not find_spec(name)]:
        sys.exit(f"The timings need {' and '.join(lacking)}. Install that into this Python.")
    os.environ["KERNELOPS_ISA"] = "numpy"  # The CPU's extension need not be built.
    import kernelops

    config = kernelops.get_config()
    if why := config["missing"].get("gpu"):
        sys.exit(f"No GPU can be checked: {why}")
    print(config["gpu"])
    args.report.parent.mkdir(parents=True, exist_ok=True)
    args.report.open("a" if args.resume else "w").close()
    return run_all(plan(args.filter, args.timings_only), args.report.resolve(), args.minutes)


if __name__ == "__main__":
    sys.exit(main())

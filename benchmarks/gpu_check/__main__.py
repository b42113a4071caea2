"""Runs the GPU tests, compute-sanitizer and the suite's GPU cases, and prints one table."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
TESTS = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider"]
DEVICE_TESTS = ["tests/gpu/test_device_rules.py", "tests/gpu/test_card.py"]
SHARED = [
    "all_operations",
    "bags",
    "elementwise",
    "inverse",
    "matmul",
    "segment_properties",
    "segment_rules",
]
# The seconds of each step. Together they stay under eight minutes.
TEST_SECONDS, SANITIZER_SECONDS, TIMING_SECONDS = 200, 80, 160


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument("--timings-only", action="store_true")
    args = parser.parse_args()
    os.environ["KERNELOPS_ISA"] = "numpy"  # The CPU's extension need not be built.
    import kernelops

    config = kernelops.get_config()
    if why := config["missing"].get("gpu"):
        sys.exit(f"No GPU can be checked: {why}")
    from ..studies.callbacks import compare_rates
    from .comparison import compare_all

    steps = [] if args.timings_only else run_tests()
    rows, failures = compare_all(args.filter, time.monotonic() + TIMING_SECONDS)
    print(f"\n{config['gpu']}", *(f"{name}: {outcome}" for name, outcome in steps), sep="\n")
    print(f"\n{rows}", *failures, "\nNo-op callbacks; the target is 2x", sep="\n")
    compare_rates("gpu", 8000)
    return int(bool(failures) or any(outcome.startswith("FAILED") for _, outcome in steps))


def run_tests() -> list[tuple[str, str]]:
    shared = [f"tests/library/test_{name}.py" for name in SHARED]
    tests = _run(
        [*TESTS, *DEVICE_TESTS, "tests/runtime", *shared],
        TEST_SECONDS,
        KERNELOPS_TEST_EXAMPLES="25",
    )
    sanitized = "not installed"
    if sanitizer := shutil.which("compute-sanitizer"):
        command = [
            sanitizer,
            "--error-exitcode=1",
            "--report-api-errors=no",
            *TESTS,
            DEVICE_TESTS[0],
        ]
        # Within a block of CuPy's pool, an overrun would pass unseen.
        sanitized = _run(command, SANITIZER_SECONDS, KERNELOPS_TEST_NO_POOL="1")
    return [("tests", tests), ("compute-sanitizer", sanitized)]


def _run(command: list[str], seconds: int, **environment: str) -> str:
    try:
        done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"FAILED to finish in {seconds} s"
    return f"FAILED with status {done.returncode}" if done.returncode else "passed"


if __name__ == "__main__":
    sys.exit(main())

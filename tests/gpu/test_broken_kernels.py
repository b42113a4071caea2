"""The emulated tests can fail: each of these faults is planted in a shipped kernel, and caught."""

import subprocess
import sys
from pathlib import Path

import pytest

from .devices import can_emulate

pytestmark = [pytest.mark.emulated, can_emulate]
RUN = """
import sys, pytest
from kernelops._gpu import catalog
right, wrong, test = sys.argv[1:]
source = catalog.source
assert any(right in source(file) for file in catalog.KERNELS), "the kernel has changed"
catalog.source = lambda file: source(file).replace(right, wrong)
pytest.main(["-x", "-q", "-m", "emulated", "-p", "no:cacheprovider", "tests/" + test])
"""
ELEMENTWISE = "library/test_elementwise.py::test_relu_and_its_gradient"
UNCHECKED = "gpu/test_device_rules.py::test_unchecked_ids_stay_in_bounds_whatever_they_hold"
SEGMENTS = "library/test_segment_rules.py::test_bad_ids_give_their_place_and_leave_out_unchanged"


@pytest.mark.parametrize(
    ("right", "wrong", "test", "report"),
    [
        ("order_of(x) > 0 &&", "x > T(1) &&", ELEMENTWISE, "Arrays are not equal"),
        ("Count(array + first) % 16 == 0 && ", "", ELEMENTWISE, "misaligned address"),
        (" && !outside(key, segments);", ";", UNCHECKED, "runtime error|Sanitizer"),
        (
            "(segment, segments + 1) {",
            "(segment, segments + 3) {",
            UNCHECKED,
            "heap-buffer-overflow",
        ),
        ("  largest = largest_in", "  if (!bad) largest = largest_in", SEGMENTS, "reach a shuffle"),
        ("Index id_limit", "double id_limit", SEGMENTS, "has the wrong type"),
    ],
    ids=["value", "alignment", "trusted id", "one too far", "divergence", "argument"],
)
def test_a_planted_fault_is_caught(right, wrong, test, report):
    command = [sys.executable, "-c", RUN, right, wrong, test]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    output = process.stdout + process.stderr
    assert any(words in output for words in report.split("|")), output

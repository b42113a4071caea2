"""`make fuzz` runs the same for minutes, from a new seed, under the sanitizers."""

import itertools
import os
import sys
import time

import numpy as np
import pytest

from .fuzzer import Fuzzer
from .fuzzer_of_segments import SegmentsFuzzer

SECONDS = float(os.environ.get("KERNELOPS_FUZZ_SECONDS", 0))


@pytest.mark.parametrize("fuzzer", [Fuzzer, SegmentsFuzzer])
def test_an_entry_point_is_right_or_declines_and_touches_nothing(capsys, fuzzer):
    first = int(os.environ.get("KERNELOPS_FUZZ_SEED") or (time.time_ns() if SECONDS else 0))
    deadline, answered = time.monotonic() + SECONDS / 2, []
    with capsys.disabled(), np.errstate(all="ignore"):
        for seed in itertools.count(first):
            if len(answered) >= 1500 and time.monotonic() > deadline:
                break
            if SECONDS:  # A sanitizer ends the process with no traceback.
                print(f"KERNELOPS_FUZZ_SEED={seed}", end="\r", file=sys.stderr)
            try:
                answered.append(fuzzer(seed).run())
            except Exception as error:
                error.add_note(f"To repeat it first: KERNELOPS_FUZZ_SEED={seed}")
                raise
        if SECONDS:
            print(f"\n{len(answered)} calls, of which {sum(answered)} were answered natively")
    assert 0.3 < np.mean(answered) < 0.9

"""Times the suite's cases on the GPU, beside CuPy's and PyTorch's own calls."""

import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import cupy
import numpy as np

import kernelops
from asv_paired.measure.calls import Calls, Ratio
from asv_paired.measure.comparison import Rules, compare
from asv_paired.measure.paired_run import paired_run
from asv_paired.measure.worker import Opener, Pace, Workload
from asv_paired.report.run_table import align
from asv_paired.report.units import format_time

from ..peers.cases import NamedCase, select
from ..peers.libraries import Formulations, on_cupy
from ..suite.harness import Case, checks
from ..suite.harness.case import seeded
from ..suite.harness.config import timed_loop

ROUNDS = 3
# A slice queues many calls, and then waits for the device once.
PACE = Pace(slice_seconds=0.004, warmup_seconds=0.008, max_slices=4)
# Twice the L2 of an H100, so that a large case does read memory.
LARGE_BYTES = 100e6
TARGETS = {
    "ReLU and add": "90% of a copy",
    "Segments and gradients": "1.5x; 70% of a copy",
    "Batched inverse to 32x32": "3x",
    "Matmul and other inverses": "0.95x",
}


@dataclass(frozen=True)
class Outcome:
    family: str
    ratio: float  # the fastest peer's time over ours
    share: float | None  # of a copy's bandwidth, for a large case


def compare_all(pattern: str, deadline: float) -> tuple[str, list[str]]:
    """Return the table, and a line for each case that failed or that time did not reach."""
    cases = [named for named in select(pattern) if named.case.threads != 1]
    cases.sort(key=lambda named: named.case.work.flop)
    bandwidth, outcomes, failures = _copy_bandwidth(), [], []
    print(f"A copy moves {bandwidth / 1e9:.0f} GB/s. Peers: CuPy{', PyTorch' * bool(_torch())}.")
    for named in cases:
        try:
            if time.monotonic() > deadline:
                raise TimeoutError("not measured: the time is up")
            outcomes.append(_compare(named, bandwidth))
        except Exception as error:
            failures.append(f"FAILED {named.name}: {type(error).__name__}: {error}")
    rows = [["cases", "target", "count", "geometric mean", "worst", "of a copy, worst large"]]
    for family, target in TARGETS.items():
        if members := [x for x in outcomes if x.family == family]:
            ratios, shares = [x.ratio for x in members], [x.share for x in members if x.share]
            figures = (f"{statistics.geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x")
            share = f"{min(shares):.0%}" if shares and "copy" in target else "-"
            rows.append([family, target, str(len(members)), *figures, share])
    return align(rows, left=2), failures


def _compare(named: NamedCase, bandwidth: float) -> Outcome:
    case, host = named.case, seeded(named.case.inputs)
    inputs = tuple(cupy.asarray(x) if isinstance(x, np.ndarray) else x for x in host)
    ours = case.call(getattr(kernelops, case.operation), inputs)
    case.verify(ours(), cupy.asnumpy, host)
    calls: Formulations = {"ours": ours, **_peers(case, inputs, host)}
    # All run in this process: a context for each would take longer than the measurement.
    contenders = Calls({x: _opener(call) for x, call in calls.items()}, PACE, dict.fromkeys(calls))
    trials = compare(contenders, Rules.fixed(ROUNDS))
    ratio, fastest = min((Ratio.of(trial), trial.subject) for trial in trials)
    seconds, moved = ratio.seconds[0], case.work.read + case.work.written
    share = moved / seconds / bandwidth
    print(f"{named.name:<52} {format_time(seconds):>8} {ratio!s:>22} {share:>5.0%}  {fastest}")
    return Outcome(
        _family(case, host), ratio.estimate.ratio, share if moved >= LARGE_BYTES else None
    )


def _peers(case: Case, inputs: tuple[Any, ...], host: tuple[Any, ...]) -> Formulations:
    ways = {f"cupy {way}": call for way, call in on_cupy.formulations(case, inputs).items()}
    if torch := _torch():
        from ..peers.libraries import on_torch

        with torch.device("cuda"):
            ways |= {f"torch {x}": call for x, call in on_torch.formulations(case, host).items()}
    for name, call in list(ways.items()):
        try:
            result = call()
        except (NotImplementedError, RuntimeError, TypeError) as error:
            print(f"  {name} does not take this case: {error}")
            del ways[name]
            continue
        if case.work.read + case.work.written < LARGE_BYTES:  # Larger checks take seconds each.
            with checks.tolerance(100):
                case.verify(result, _fetch, host)
    return ways


def _fetch(array: Any) -> Any:
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array.get())


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def _family(case: Case, host: tuple[Any, ...]) -> str:
    elementwise, segments, small_inverses, others = TARGETS
    if case.operation == "matrix_inverse" and host[0].ndim > 2 and host[0].shape[-1] <= 32:
        return small_inverses
    return (
        segments
        if "segment" in case.operation
        else others
        if "mat" in case.operation
        else elementwise
    )


def _opener(call: Callable[[], Any]) -> Opener:
    loop = timed_loop(call, (), {}, cupy.cuda.runtime.deviceSynchronize)
    return lambda: nullcontext(Workload(loop))


def _copy_bandwidth() -> float:
    """Bytes read and written in a second."""
    first, second = (cupy.zeros((int(2 * LARGE_BYTES),), "B") for _ in range(2))
    (copy,) = paired_run([(None, _opener(partial(cupy.copyto, first, second)))], PACE)
    if not copy["values"]:
        raise RuntimeError(f"a copy on the device failed: {copy['message']}")
    return 4 * LARGE_BYTES / min(copy["values"])

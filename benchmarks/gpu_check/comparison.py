"""Times the suite's cases on the GPU, beside CuPy's and PyTorch's own calls."""

import inspect
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import cupy
import numpy as np

from asv_paired.measure.paired_run import paired_run
from asv_paired.measure.worker import Pace
from asv_paired.report.units import format_time

from ..peers.cases import NamedCase, select
from ..peers.libraries import Formulations, on_cupy, packed_as
from ..peers.race import ITSELF
from ..studies.callbacks import compare_rates
from ..suite.harness import Case, checks
from ..suite.harness.case import seeded
from ..timing import contender, ratios_of
from .journal import FAILED, PASSED, SKIPPED, Journal, is_context_broken
from .steps import RESTART
from .table import TARGETS

ROUNDS = 3
# A slice queues many calls, and then waits for the device once.
PACE = Pace(slice_seconds=0.004, warmup_seconds=0.008, max_slices=4)
# This is many times an H100's L2 and takes over 100 us, so neither caches nor launches matter.
LARGE_BYTES = 400e6
SLOWEST_PEER_SECONDS = 1
OURS, UNCHECKED = "ours", "ours, unchecked"


def compare_all(pattern: str, part: str, journal: Journal) -> bool:
    """Time the cases that the journal lacks. Return False if they need a fresh CUDA context."""
    done, bandwidth, has_peers = journal.items(), _copy_bandwidth(), part != "first"
    journal.write("a copy", PASSED, bytes_per_second=bandwidth)
    peers = f" Peers: CuPy{', PyTorch' * bool(_torch())}." if has_peers else ""
    print(f"A copy moves {bandwidth / 1e9:.0f} GB/s.{peers}")
    cases, tries = (x for x in cases_of(pattern, part) if x.name not in done), journal.slow_tries()
    for named in sorted(cases, key=lambda named: tries[named.name]):
        try:
            journal.write(named.name, PASSED, **_compare(named, bandwidth, journal, has_peers))
        except Exception as error:
            is_ours = journal.items()[named.name]["is_ours"]
            message = f"{type(error).__name__}: {error}"
            journal.write(named.name, FAILED if is_ours else SKIPPED, message=message)
            if is_context_broken():
                return False
    return True


def cases_of(pattern: str, part: str) -> list[NamedCase]:
    """Select by `part`: "large", "other", or "first" for each family's middle case."""
    cases = [x for x in select(pattern, "gpu") if x.case.threads != 1]
    # Each case is timed with and without its check anyway.
    cases = [x for x in cases if "check" not in x.case.options]
    cases = [x for x in cases if _is_large(x.case) == (part == "large")]
    cases = [x for x in cases if packed_as(x.case) != "bfloat16" or find_spec("ml_dtypes")]
    cases.sort(key=lambda named: named.case.work.flop)
    if part != "first":
        return cases
    families = defaultdict(list)
    for named in cases:
        families[named.family.split()[0]].append(named)
    return [members[len(members) // 2] for members in families.values()]


def _is_large(case: Case) -> bool:
    return case.work.read + case.work.written >= LARGE_BYTES


def _compare(
    named: NamedCase, bandwidth: float, journal: Journal, has_peers: bool
) -> dict[str, Any]:
    journal.start(named.name)
    case, host = named.case, seeded(named.case.inputs)
    inputs = tuple(cupy.asarray(x) if isinstance(x, np.ndarray) else x for x in host)
    ours = case.call(inputs)
    case.verify(ours(), cupy.asnumpy, host)
    calls: Formulations = {OURS: ours}
    if "check" in inspect.signature(ours.func).parameters:
        calls[UNCHECKED] = partial(ours, check=False)
        calls[UNCHECKED]()
    cupy.cuda.runtime.deviceSynchronize()
    if has_peers:
        journal.start(named.name, is_ours=False)  # Our calls have run, and been checked.
        calls |= _peers(case, inputs, host)
    journal.start(named.name, is_ours=not has_peers)
    if len(calls) == 1:
        calls[ITSELF] = ours
    # All run in this process: a context for each would take longer than the measurement.
    openers = {x: contender(call, cupy.cuda.runtime.deviceSynchronize) for x, call in calls.items()}
    ratios = ratios_of(openers, PACE, ROUNDS, dict.fromkeys(calls))
    fastest = min(
        (x for x in ratios if x not in (UNCHECKED, ITSELF)), key=ratios.__getitem__, default=None
    )
    seconds = next(iter(ratios.values())).seconds[0]
    ratio = ratios[fastest].estimate.ratio if fastest else None
    speedup = 1 / ratios[UNCHECKED].estimate.ratio if UNCHECKED in ratios else None
    share = (case.work.read + case.work.written) / seconds / bandwidth
    words = f"{ratios[fastest]!s:>22} {share:>5.0%}  {fastest}" if fastest else f"{share:>28.0%}"
    print(f"{named.name:<52} {format_time(seconds):>8} {words}", flush=True)
    return {
        "family": _family(case, host),
        "seconds": seconds,
        "unchecked_seconds": seconds / speedup if speedup else None,
        "fastest_peer": fastest,
        "ratio": ratio,
        "unchecked": ratio * speedup if ratio and speedup else None,
        "share": share if _is_large(case) else None,
    }


def _peers(case: Case, inputs: tuple[Any, ...], host: tuple[Any, ...]) -> Formulations:
    """Return the peers' calls that support the case and give the right result."""
    ways: Formulations = {}
    if case.peers is None:
        with _leaving_out("cupy"):
            ways |= {f"cupy {x}": call for x, call in on_cupy.formulations(case, inputs).items()}
    if (torch := _torch()) and "torch" in (("torch",) if case.peers is None else case.peers):
        from ..peers.libraries import on_torch

        with _leaving_out("torch"), torch.device("cuda"):
            ways |= {f"torch {x}": call for x, call in on_torch.formulations(case, host).items()}
    kept: Formulations = {}
    for name, call in ways.items():
        with _leaving_out(name):
            result = call()
            if not _is_large(case):  # Larger checks take seconds each.
                with checks.tolerance(100):
                    case.verify(result, _fetch, host)
            del result
            cupy.cuda.runtime.deviceSynchronize()
            start = time.perf_counter()
            call()
            cupy.cuda.runtime.deviceSynchronize()
            if time.perf_counter() - start > SLOWEST_PEER_SECONDS:
                raise TimeoutError(f"a call takes over {SLOWEST_PEER_SECONDS} s")
            kept[name] = call
    return kept


@contextmanager
def _leaving_out(peer: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_context_broken():
            raise
        print(f"  {peer} is left out: {type(error).__name__}: {error}")


def _fetch(array: Any) -> Any:
    return np.asarray(array.detach().cpu() if hasattr(array, "cpu") else array.get())


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def _family(case: Case, host: tuple[Any, ...]) -> str:
    elementwise, segments, small_inverses, others = TARGETS
    if case.job == "matrix_inverse" and host[0].ndim > 2 and host[0].shape[-1] <= 32:
        return small_inverses
    if case.job.startswith("mat"):
        return others
    return elementwise if case.job in ("relu", "relu_grad", "add") else segments


def _copy_bandwidth() -> float:
    """Bytes read and written in a second."""
    first, second = (cupy.zeros((int(2 * LARGE_BYTES),), "B") for _ in range(2))
    opener = contender(partial(cupy.copyto, first, second), cupy.cuda.runtime.deviceSynchronize)
    (copy,) = paired_run([(None, opener)], PACE)
    if not copy["values"]:
        raise RuntimeError(f"a copy on the device failed: {copy['message']}")
    return 4 * LARGE_BYTES / min(copy["values"])


def main(pattern: str, part: str) -> int:
    journal = Journal.of_this_process()
    if part != "callbacks":
        return 0 if compare_all(pattern, part, journal) else RESTART
    if part not in journal.items():
        journal.start(part)
        print("No-op callbacks; the target is 2x")
        compare_rates("gpu", 8000)
        journal.write(part, PASSED)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

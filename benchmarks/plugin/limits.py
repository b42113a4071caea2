"""A device's measured limits, and from them the least time that a case could take."""

import json
import math
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv_paired.store import records

from . import stored
from .environment import threads_of

# The bandwidths are for working sets of this many bytes, twice that, and so on.
SMALLEST_SET = 1 << 14
# Probes are noisy too, so only a rate this far above the limit is suspect.
SUSPECT = 1.5
# For the same reason, the best of a few runs counts.
PROBED_RUNS = 3


@dataclass(frozen=True)
class Limits:
    """Rates a second."""

    float32_flop: float
    float64_flop: float
    read: list[float]
    write: list[float]

    @classmethod
    def best_of(cls, probes: Iterable[Mapping[str, Any]]) -> "Limits":
        """Noise only lowers a probe, and no working set is slower than a larger one."""
        probes = list(probes)

        def bandwidths(key: str) -> list[float]:
            best = [max(column) for column in zip(*(x[key] for x in probes), strict=False)]
            return [max(best[place:]) for place in range(len(best))]

        peaks = (max(x[f"float{bits}_flop"] for x in probes) for bits in (32, 64))
        return cls(next(peaks), next(peaks), bandwidths("read"), bandwidths("write"))

    def of_threads(self, threads: int, of: int, one: "Limits | None") -> "Limits":
        """For some of the device's threads. One thread's share of a bandwidth needs its probe."""
        if threads >= of:
            return self

        def bandwidths(whole: list[float], single: list[float]) -> list[float]:
            return [min(x, threads * y) for x, y in zip(whole, single, strict=False)]

        if not one:
            peaks = (x * threads / of for x in (self.float32_flop, self.float64_flop))
            return Limits(next(peaks), next(peaks), self.read, self.write)
        return Limits(
            min(self.float32_flop, threads * one.float32_flop),
            min(self.float64_flop, threads * one.float64_flop),
            bandwidths(self.read, one.read),
            bandwidths(self.write, one.write),
        )

    def times(self, work: Mapping[str, Any], name: str) -> tuple[float, float]:
        """For the arithmetic, and for the slower of reading and writing. `name` has the dtype."""
        size = max(work["read"] + work["written"], SMALLEST_SET)
        place = min(int(math.log2(size / SMALLEST_SET)), len(self.read) - 1)
        peak = self.float64_flop if is_double(name) else self.float32_flop
        memory = max(work["read"] / self.read[place], work["written"] / self.write[place])
        return work["flop"] / peak, memory


def is_double(name: str) -> bool:
    return "float64" in name or "complex128" in name


def probe(testbed: Any) -> None:
    """After a machine's first runs. The results are stored by now, so a failure only warns."""
    env, args, threads = testbed.environments[0], testbed.args, threads_of(testbed)
    folder = testbed.project.results / args.machine
    # Only a run that has also probed one thread counts.
    earlier = sum(
        first["threads"] == threads and any(line["threads"] == 1 for line in lines)
        for first, *lines in stored.probes(folder, [])
    )
    is_due = folder.exists() and earlier < (1 if args.quick else PROBED_RUNS)
    if not (is_due and env.is_managed) or args.dry_run:
        return
    print("\nProbing the machine's limits", end="", flush=True)
    script = Path(__file__).parents[1] / "probes" / "measure.py"
    try:
        probes = json.loads(env.run("-P", str(script), str(threads)))
    except subprocess.CalledProcessError as error:
        print(f"\nThe limits stay unmeasured:\n{error.stderr[-1000:]}", file=sys.stderr)
        return
    records.append(records.new_path(folder, "limits"), [records.header(threads=threads), *probes])

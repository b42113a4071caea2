"""Times each case on kernelops and on its peers, and prints the ratios."""

import argparse
import os
import re
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from asv_paired import git
from asv_paired.folders import own_folder
from asv_paired.machine import describe_machine, usable_cores
from asv_paired.measure import guard
from asv_paired.report.run_table import align
from asv_paired.report.units import format_time
from asv_paired.store import records

from ..probes.measure import measure_cpu
from ..report.limits import Limits
from .cases import NamedCase, select
from .libraries import PEERS
from .worker import Worker

ROUNDS, SLOW_ROUNDS, SLOW_SECONDS = 11, 3, 0.1
# From the third round on, a formulation this far behind the fastest peer is timed no more.
HOPELESS = 1.8
ROW = "{:<52} {:>8} {:>8} {:<31} {:>7} {:>8}"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--results", type=Path, default=Path(".asv/results"))
    args = parser.parse_args()
    try:
        cases = select(args.filter)
    except re.error as error:
        parser.error(f"the filter {args.filter!r} is no regular expression: {error}")
    if not cases:
        parser.error(f"no case matches {args.filter!r}")
    # These would hold OpenBLAS to an older kernel than its best.
    if "KERNELOPS_ISA" not in os.environ:
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    machine = describe_machine()["machine"]
    path = records.new_path(args.results / machine, "peers")
    rows = []
    with ExitStack() as stack:
        stack.enter_context(guard.exclusive(own_folder()))
        try:
            workers = [stack.enter_context(closing(Worker(x))) for x in ("kernelops", *args.peers)]
        except ImportError as error:
            sys.exit(f"{error}: install the 'peers' extra, or leave a library out with --peers")
        limits = Limits.best_of([measure_cpu(usable_cores())])
        header = records.header(
            machine=machine,
            commit=git.Repository(Path()).commit_of("HEAD"),
            uncommitted_changes=git.Repository(Path()).has_changes(["kernelops"], True),
            versions={worker.library: worker.version for worker in workers},
            limits=asdict(limits),
        )
        print(f"{machine}:", ", ".join(f"{x.library} {x.version}" for x in workers))
        print(ROW.format("case", "ours", "peer", "fastest peer", "ratio", "floor"))
        records.append(path, [header])
        for named in cases:
            rows.append(compare(named, workers, limits))
            records.append(path, rows[-1:])
            print(_row(rows[-1]), flush=True)
    print(f"\n{summary(rows)}\n\nStored in {path}")
    return 0


def compare(named: NamedCase, workers: list[Worker], limits: Limits) -> dict[str, Any]:
    ways = {f"{x.library} {way}": (x, way) for x in workers for way in x.prepare(named.name)}
    ours, *theirs = ways
    samples: dict[str, list[float]] = {name: [] for name in ways}
    running, fastest = list(ways), None
    for turn in range(ROUNDS):
        for name in running[:: -1 if turn % 2 else 1]:
            samples[name].append(ways[name][0].sample(ways[name][1]))
        best = {name: min(times) for name, times in samples.items()}
        fastest = min(theirs, key=best.__getitem__, default=None)
        if fastest:
            limit = best[fastest] * HOPELESS * (1 if turn else 3)
            running = [ours, *(name for name in theirs if best[name] < limit)]
        if turn + 1 >= SLOW_ROUNDS and best[ours] > SLOW_SECONDS:
            break
    return {
        "family": named.family,
        "case": named.name,
        "seconds": best[ours],
        "fastest_peer": fastest,
        "ratio": fastest and best[fastest] / best[ours],
        "floor": max(limits.times(asdict(named.case.work), named.name)),
        "samples": samples,
    }


def summary(rows: list[dict[str, Any]]) -> str:
    families = defaultdict(list)
    for record in rows:
        if record["ratio"]:
            families[record["family"]].append(record)
    lines = [["family", "cases", "geometric mean", "worst", "lost", "ours / floor"]]
    for family, members in families.items():
        ratios = [record["ratio"] for record in members]
        distance = statistics.geometric_mean(x["seconds"] / x["floor"] for x in members)
        figures = (f"{statistics.geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x")
        lost = sum(ratio < 1 for ratio in ratios)
        lines.append([family, str(len(members)), *figures, str(lost), f"{distance:.2f}"])
    return align(lines, left=1)


def _row(record: dict[str, Any]) -> str:
    ours, ratio = record["seconds"], record["ratio"]
    peer = (format_time(ours * ratio), record["fastest_peer"], f"{ratio:.2f}x") if ratio else "---"
    return ROW.format(record["case"], format_time(ours), *peer, format_time(record["floor"]))


if __name__ == "__main__":
    sys.exit(main())

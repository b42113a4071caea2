"""Times each case on kernelops and on its peers, and prints the ratios."""

import argparse
import os
import re
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from asv_paired.config import configured_path
from asv_paired.folders import own_folder
from asv_paired.git import Repository
from asv_paired.machine import describe_machine, usable_cores
from asv_paired.measure import guard
from asv_paired.measure.processes import ForkServer, RemoteError
from asv_paired.report.run_table import align
from asv_paired.report.units import format_time
from asv_paired.store import records

from ..plugin.environment import SOURCES, thread_count
from ..plugin.limits import Limits
from ..probes.measure import measure_cpu
from . import worker
from .cases import NamedCase, select
from .libraries import PEERS, SPECIALISTS, packed_as
from .race import ITSELF, library_server, race

ROW = "{:<52} {:>8} {:>8} {:<31} {:>7} {:>14} {:>8}"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS + SPECIALISTS, default=PEERS + SPECIALISTS
    )
    parser.add_argument("--results", type=Path, default=configured_path("results_dir"))
    args = parser.parse_args()
    try:
        cases = select(args.filter)
    except re.error as error:
        parser.error(f"the filter {args.filter!r} is no regular expression: {error}")
    if not cases:
        parser.error(f"no case matches {args.filter!r}")
    # The variables below would hold OpenBLAS to an older kernel than its best.
    if "KERNELOPS_ISA" not in os.environ:
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    machine = describe_machine()["machine"]
    path = records.new_path(args.results / machine, "peers")
    rows = []
    with ExitStack() as stack:
        stack.enter_context(guard.exclusive(own_folder()))
        libraries = ("kernelops", *args.peers)
        servers = {library: stack.enter_context(library_server()) for library in libraries}
        versions = {x: server.call(partial(worker.version, x)) for x, server in servers.items()}
        if missing := ", ".join(x for x in libraries if not versions[x]):
            sys.exit(f"No {missing}: install the 'peers' extra, or leave it out with --peers")
        limits = Limits.best_of([measure_cpu(thread_count(usable_cores()))])
        repo = Repository(Path())
        header = records.header(
            machine=machine,
            commit=repo.commit_of("HEAD"),
            uncommitted_changes=repo.has_changes(SOURCES, untracked=True),
            versions=versions,
            limits=asdict(limits),
        )
        print(f"{machine}:", ", ".join(f"{x} {version}" for x, version in versions.items()))
        print(ROW.format("case", "ours", "peer", "fastest peer", "ratio", "interval", "floor"))
        records.append(path, [header])
        for named in cases:
            try:
                rows.append(measure(named, servers, limits))
            except RemoteError as error:
                sys.exit(f"{named.name}: {error}")
            records.append(path, rows[-1:])
            print(_row(rows[-1]), flush=True)
    print(f"\n{summary(rows)}\n\nStored in {path}")
    return 0


def measure(named: NamedCase, servers: dict[str, ForkServer], limits: Limits) -> dict[str, Any]:
    floor = max(limits.times(asdict(named.case.work), named.name))
    record = {"family": named.family, "case": named.name, "floor": floor}
    entrants = {x: y for x, y in servers.items() if x in ("kernelops", *named.peers)}
    ours, ratios = race(named.name, entrants)
    fastest, best = next(iter(ratios.items()))
    record |= {"seconds": best.seconds[0], "samples": {ours: best.samples[0]}}
    if fastest == ITSELF:
        return record | {"fastest_peer": None, "ratio": None, "interval": None}
    if packed_as(named.case) == "int8":  # A library can trade accuracy for speed here.
        sides = (label.split(" ", 1) for label in (ours, fastest))
        calls = ((servers[x], partial(worker.error_of_product, x, named.name, y)) for x, y in sides)
        record["errors"] = [server.call_in_child(call, None) for server, call in calls]
    return record | {
        "fastest_peer": fastest,
        "ratio": best.estimate.ratio,
        "interval": best.estimate[1:],
        "ratios": {label: list(ratio.estimate) for label, ratio in ratios.items()},
        "samples": {ours: best.samples[0]} | {x: y.samples[1] for x, y in ratios.items()},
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
        lost = sum(record["interval"][1] < 1 for record in members)
        lines.append([family, str(len(members)), *figures, str(lost), f"{distance:.2f}"])
    return align(lines, left=1)


def _row(record: dict[str, Any]) -> str:
    ours, ratio, peer = record["seconds"], record["ratio"], ["-"] * 4
    if ratio:
        interval = "{:.2f} to {:.2f}".format(*record["interval"])
        peer = [format_time(ours * ratio), record["fastest_peer"], f"{ratio:.2f}x", interval]
    row = ROW.format(record["case"], format_time(ours), *peer, format_time(record["floor"]))
    errors = record.get("errors")
    return row + ("  error {:.0e}, and the peer's {:.0e}".format(*errors) if errors else "")


if __name__ == "__main__":
    sys.exit(main())

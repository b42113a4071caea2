"""Breaks the rounds of the add chain down into copy, compute and copy back."""

import argparse
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import kernelops
from asv_paired.config import configured_path
from asv_paired.git import Repository
from asv_paired.machine import describe_machine
from asv_paired.report.run_table import align
from asv_paired.report.units import format_time
from asv_paired.store import records
from kernelops.runtime import Device

from .plugin.conditions import tools
from .plugin.environment import SOURCES
from .suite.events import MEMORY_LIMIT, AddChain
from .suite.harness.programs import run_producers

STAGES = ("copy", "compute", "copy back")


def measure(device: str, elements: int, adds: int, threads: int, rounds: int) -> list[list[float]]:
    """Return each round's four stamps, in seconds from the first."""
    with Device(device, memory_limit=MEMORY_LIMIT) as opened:
        chain = AddChain(opened, elements, adds, event_after_add=False)
        run_producers(chain, 1, 1)
        chain.stamps = []
        run_producers(chain, threads, rounds)
    # Each stream's callbacks have their own thread, so a stamp can be taken after the next one.
    stamps = [
        list(itertools.accumulate((x.result() for x in reversed(futures)), min))[::-1]
        for futures in chain.stamps
    ]
    start = min(stamps)[0]
    return [[stamp - start for stamp in one] for one in sorted(stamps)]


def breakdown(rounds: list[list[float]]) -> str:
    """Sorted by sum: the first round, the last, and each that is 5% above the last one shown."""
    rows, shown = [["rank", *STAGES, "sum"]], 0.0
    for rank, stamps in enumerate(sorted(rounds, key=lambda x: x[-1] - x[0]), 1):
        total = stamps[-1] - stamps[0]
        if rank in (1, len(rounds)) or total >= 1.05 * shown:
            stages = (end - start for start, end in itertools.pairwise(stamps))
            rows.append([str(rank), *map(format_time, (*stages, total))])
            shown = total
    return align(rows, left=0)


def timeline(rounds: list[list[float]]) -> dict[str, Any]:
    """Chrome's trace format, which Perfetto opens. Rounds overlap, so spans are asynchronous."""
    events = [
        {
            "name": stage,
            "cat": stage,
            "ph": phase,
            "ts": 1e6 * stamp,
            "id": number,
            "pid": 1,
            "tid": 1,
        }
        for number, stamps in enumerate(rounds, 1)
        for stage, span in zip(STAGES, itertools.pairwise(stamps), strict=True)
        for phase, stamp in zip("be", span, strict=True)
    ]
    return {"traceEvents": events}


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no positive integer")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.pipeline", description=__doc__)
    parser.add_argument("--device", default="cpu")
    for name, default in {"elements": 1 << 20, "adds": 10, "threads": 1, "rounds": 100}.items():
        parser.add_argument(f"--{name}", type=_positive, default=default)
    parser.add_argument("--timeline", type=Path, default=Path(".asv/pipeline.json"))
    parser.add_argument("--results", type=Path, default=configured_path("results_dir"))
    settings = vars(parser.parse_args())
    trace, results = settings.pop("timeline"), settings.pop("results")
    try:
        rounds = measure(**settings)
    except (MemoryError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
    stored = records.new_path(results / describe_machine()["machine"], "pipeline")
    repo, config = Repository(Path()), kernelops.get_config()
    header = records.header(
        commit=repo.commit_of("HEAD"),
        uncommitted_changes=repo.has_changes(SOURCES, untracked=True),
        versions={"kernelops": f"{kernelops.__version__} ({config['isa']})", **tools()},
        **settings,
    )
    records.append(stored, [header, *rounds])
    trace.parent.mkdir(parents=True, exist_ok=True)
    trace.write_text(json.dumps(timeline(rounds)))
    print(f"{breakdown(rounds)}\n\nStored in {stored}\nThe timeline for Perfetto is {trace}")


if __name__ == "__main__":
    main()

"""Times whole models after `pack_model` against their peers, and prints each side's error."""

import argparse
import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from asv_paired.folders import own_folder
from asv_paired.machine import describe_machine
from asv_paired.measure import guard
from asv_paired.measure.calls import Ratio
from asv_paired.measure.processes import ForkServer
from asv_paired.measure.worker import Pace
from asv_paired.report.units import format_time

from ...timing import ratios_of
from ..race import HOPELESS, library_server
from . import there
from .cases import ONNX, OURS, PACKED, PEERS, PLAIN, Job, jobs

PACE = Pace(0.05, 0.1, run_seconds=2, max_run_seconds=60, min_slices=2, max_slices=12)
ROW = "  {:<30} {:>9} {:>9}  {}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers.models", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for job names")
    parser.add_argument("--rounds", type=int, default=4, help="paired runs for each ratio")
    parser.add_argument("--only", choices=["times", "errors"])
    args = parser.parse_args()
    try:
        chosen = [job for job in jobs() if re.search(args.filter, str(job))]
    except re.error as error:
        parser.error(f"the filter {args.filter!r} is no regular expression: {error}")
    if not chosen:
        parser.error(f"no job matches {args.filter!r}; they are {', '.join(map(str, jobs()))}")
    families = defaultdict(list)
    with guard.exclusive(own_folder()), library_server(TOKENIZERS_PARALLELISM="false") as server:
        print(f"{describe_machine()['machine']}: {server.call(partial(there, 'versions'))}")
        for model, its_jobs in itertools.groupby(chosen, lambda job: job.model):
            server.call(partial(there, "load", model))
            server.call(partial(there, "tokens", model))
            server.call_in_child(partial(there, "export", model), None)
            for side in () if args.only == "times" else (OURS, PACKED, *PEERS, ONNX):
                quality = server.call_in_child(partial(there, "quality", model, side), None)
                print(f"{model}, {side}: {quality}", flush=True)
            for job in () if args.only == "errors" else its_jobs:
                families[job.family].append(race(server, job, args.rounds))
    for family, ratios in families.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{family}: {mean:.2f}x the fastest of PyTorch's ways, at worst {min(ratios):.2f}x")


def race(server: ForkServer, job: Job, rounds: int) -> float:
    """Print each side's ratio, and return that of the fastest of PyTorch's ways."""

    def against(ours: str, others: Iterable[str], rounds: int) -> dict[str, Ratio]:
        sides = (ours, *others)
        openers = {x: partial(there, "open_side", job.model, x, *job[2:]) for x in sides}
        return ratios_of(openers, PACE, rounds, dict.fromkeys(sides, server.fork))

    first = against(OURS, PEERS, 1)
    best = min(first.values()).estimate.ratio
    hopeful = [side for side in PEERS if first[side].estimate.ratio < HOPELESS * best]
    ratios = first | against(OURS, [*hopeful, ONNX], rounds)
    ratios["float32, against ours"] = against(PACKED, [PLAIN], rounds)[PLAIN]
    print(f"{job}\n{ROW.format('peer', 'ours', 'peer', 'ratio')}")
    for side, ratio in ratios.items():
        is_final = side not in PEERS or side in hopeful
        figure = str(ratio) if is_final else f"{ratio.estimate.ratio:.2f}x in one run"
        print(ROW.format(side, *map(format_time, ratio.seconds), figure), flush=True)
    return min(ratios[side].estimate.ratio for side in hopeful)


if __name__ == "__main__":
    main()

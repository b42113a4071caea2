"""One case on kernelops and on every formulation of its peers."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from asv_paired.measure.calls import Ratio
from asv_paired.measure.processes import ForkServer, fork_server
from asv_paired.measure.worker import Pace

from ..timing import ratios_of
from . import worker

ROUNDS, SLOW_ROUNDS, SLOW_SECONDS = 5, 3, 0.1
# After one run, a formulation this far behind the fastest peer is timed no more.
HOPELESS = 1.8
# Long enough for a library's threads to wake, and for its data to be back in the caches.
PACE = Pace(slice_seconds=0.01, warmup_seconds=0.01, min_slices=4, max_slices=4)
# A case that no peer supports is timed against kernelops itself, under this name.
ITSELF = "kernelops again"


def library_server(**variables: str) -> AbstractContextManager[ForkServer]:
    """Start a new Python, so that BLAS and OpenMP read the current environment variables."""
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    return fork_server([sys.executable], os.environ | {"PYTHONPATH": paths} | variables, Path())


def race(name: str, servers: Mapping[str, ForkServer]) -> tuple[str, dict[str, Ratio]]:
    """Return our formulation's name, and each peer's time over ours, the fastest first.

    The first server is ours.
    """
    ways: dict[str, tuple[str, str]] = {}
    for library, server in servers.items():
        server.call(partial(worker.load, name))
        listed = server.call_in_child(partial(worker.formulations, library, name), None)
        ways |= {f"{library} {way}": (library, way) for way in listed}
    ours, *theirs = ways
    if not theirs:
        theirs, ways[ITSELF] = [ITSELF], ways[ours]

    def against(peers: Iterable[str], rounds: int, check: bool) -> dict[str, Ratio]:
        chosen = {label: ways[label] for label in (ours, *peers)}
        openers = {
            label: partial(worker.open_formulation, library, name, way, check)
            for label, (library, way) in chosen.items()
        }
        launchers = {label: servers[library].fork for label, (library, _) in chosen.items()}
        return ratios_of(openers, PACE, rounds, launchers)

    first = against(theirs, rounds=1, check=True)
    best = min(first.values())
    hopeful = [x for x, y in first.items() if y.estimate.ratio < HOPELESS * best.estimate.ratio]
    rounds = SLOW_ROUNDS if max(best.seconds) > SLOW_SECONDS else ROUNDS
    # Leave the run that selected the peers out of their ratios: it would favour the luckiest.
    final = against(hopeful, rounds, check=False)
    # The favourite's first run may have been lucky, and one that was dropped may be the fastest.
    fastest = min(final.values()).estimate.ratio
    if missed := [x for x, y in first.items() if x not in final and y.estimate.ratio < fastest]:
        final |= against(missed, rounds, check=False)
    ranked = [*sorted(final, key=final.__getitem__), *(x for x in first if x not in final)]
    return ours, {label: final.get(label) or first[label] for label in ranked}

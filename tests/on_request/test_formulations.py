"""`make test-peers`: each library gives the right answer to each kind of case of `make peers`."""

from functools import partial

import pytest

from benchmarks.peers import worker
from benchmarks.peers.cases import all_cases
from benchmarks.peers.libraries import PEERS, SPECIALISTS
from benchmarks.peers.race import library_server


def smallest_of_each_kind(library):
    kinds = {}
    for named in sorted(all_cases(), key=lambda x: x.case.work.read + x.case.work.written):
        if library in named.peers:
            kinds.setdefault((named.family, named.case.job, "bfloat16" in named.name), named)
    return [named.name for named in kinds.values()]


def check(library, name):
    ways = worker.formulations(library, name)
    for way in ways:
        with worker.open_formulation(library, name, way, check=True):
            pass
    return len(ways)


@pytest.mark.parametrize("library", PEERS + SPECIALISTS)
def test_each_kind_of_case_passes_its_check(library):
    with library_server() as server:
        assert server.call(partial(worker.version, library))
        # Each in a process of its own, so that none relies on what another has imported.
        calls = [partial(check, library, name) for name in smallest_of_each_kind(library)]
        assert sum(server.call_in_child(call, None) for call in calls) > 0

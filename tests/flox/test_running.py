"""Where the reductions run: how often they read a block, on which threads, and on a cluster."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import kernelops as ko
from kernelops._cpu import memory, segment

flox, dask, da, distributed = map(
    pytest.importorskip, ["flox", "dask", "dask.array", "distributed"]
)
ours = pytest.importorskip("kernelops.flox")


def run(program):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["nanmean", "var", "nanstd", "nanmax", "min", "nansum", "count"])
@pytest.mark.parametrize("min_count", [0, 1])
def test_a_block_is_read_once_and_again_only_for_min_count(name, min_count, monkeypatch):
    passes, run_kernel = [], segment.CheckedIds._fill_natively

    def counted(self, reduction, terms, *rest):
        passes.append(terms.data.shape)
        return run_kernel(self, reduction, terms, *rest)

    monkeypatch.setattr(segment.CheckedIds, "_fill_natively", counted)
    monkeypatch.setattr(segment.CheckedIds, "fast_path", lambda *_: None)
    monkeypatch.setattr(flox.core, "generic_aggregate", None)  # No engine of flox's may run.
    array, keys = da.ones((3, 20), chunks=(3, 10)), np.arange(20) % 2
    lazy, _ = flox.groupby_reduce(array, keys, func=getattr(ours, name), min_count=min_count)
    lazy.compute(scheduler="synchronous")
    of_blocks = [x for x in passes if len(x) > 1]  # The others count the ids.
    assert of_blocks == [(10, 3)] * 2 * (1 + min_count)


@pytest.mark.skipif(ko.get_num_threads() < 2, reason="needs two cores")
def test_the_pool_serves_the_main_thread_and_none_of_dasks():
    found = run("""
        import os, threading, dask.array as da, flox, numpy as np, kernelops.flox

        def foreign_threads():
            return len(os.listdir("/proc/self/task")) - threading.active_count()

        array, keys = np.ones((2000, 600), "f"), np.arange(600) % 12
        before = foreign_threads()
        for method, func in ("map-reduce", "nanstd"), ("blockwise", "median"):
            lazy, func = da.from_array(array, (1000, -1)), getattr(kernelops.flox, func)
            flox.groupby_reduce(lazy, keys, func=func, method=method)[0].compute()
        print(foreign_threads() > before)
        flox.groupby_reduce(array, keys, func=kernelops.flox.nanstd)
        print(foreign_threads() > before)
    """)
    assert found.stdout.split() == ["False", "True"], found.stderr


def cached_bytes_around_a_block():
    ko.relu(np.ones(1 << 22))
    before = memory.cached_bytes()
    flox.groupby_reduce(np.ones(4), np.zeros(4), func=ours.mean)
    return [before > 0, memory.cached_bytes() > 0]


def test_a_cluster_of_two_processes():
    rng = np.random.default_rng(0)
    array, keys = rng.normal(1e9, 1, (6, 240)), np.arange(240) // 20 % 4
    array[rng.random(array.shape) < 0.1] = np.nan
    jobs = [
        ("nanmean", "map-reduce"),
        ("nanvar", "cohorts"),
        ("nanmax", "map-reduce"),
        ("nanargmin", "map-reduce"),
        ("nanmedian", "blockwise"),
    ]
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
        for name, method in jobs:
            lazy = da.from_array(array, (3, -1 if method == "blockwise" else 20))
            func = getattr(ours, name)
            result = flox.groupby_reduce(lazy, keys, func=func, method=method)[0].compute()
            expected = getattr(ko.Segments(keys), name[3:])(array, axis=1, skipna=True)
            np.testing.assert_allclose(result, expected, 1e-14, strict=True)
        # Dask could not spill the freed results that a worker would otherwise keep.
        assert client.submit(cached_bytes_around_a_block).result() == [True, False]


def test_it_is_imported_only_on_request_and_says_what_it_needs():
    found = run("""
        import sys, kernelops
        assert not {"flox", "dask", "xarray", "kernelops.flox"} & set(sys.modules)
        sys.modules["flox"] = None
        import kernelops.flox
    """)
    assert "kernelops.flox needs flox; install the flox extra" in found.stderr

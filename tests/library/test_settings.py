import itertools
import os

import pytest

import kernelops as ko
from kernelops import _threads
from kernelops._cpu import cgroups

from .support import output_of


def test_the_context_manager_restores_the_count_after_an_error():
    before = ko.get_num_threads()
    with pytest.raises(KeyError, match=r"^7$"), ko.num_threads(7):
        raise KeyError(ko.get_num_threads())
    assert ko.get_num_threads() == before


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_blocks_of_several_threads_may_end_in_any_order(order):
    with ko.num_threads(9):
        blocks = [ko.num_threads(count) for count in (1, 2, 3)]
        for block in blocks:
            block.__enter__()
        for place, number in enumerate(order):
            assert ko.get_num_threads() == max(order[place:]) + 1
            blocks[number].__exit__(None, None, None)
        assert ko.get_num_threads() == 9


def test_the_count_never_exceeds_the_pools_cap():
    with ko.num_threads(1000):
        assert ko.get_num_threads() == ko.get_config()["threads"] == 256


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (10**30, ValueError), (2.0, TypeError), (True, TypeError)]
)
def test_a_bad_count(count, error):
    with pytest.raises(error, match=r"^n must be"):
        ko.set_num_threads(count)


@pytest.mark.parametrize(
    ("ours", "openmp", "quotas", "expected"),
    [
        ("", "", [], 8),
        ("", "", [5, 3], 3),
        ("", "2,4", [], 2),
        ("", "64", [], 8),
        ("", "junk", [], 8),
        ("12", "2", [3], 12),
    ],
)
def test_the_default_count(monkeypatch, ours, openmp, quotas, expected):
    monkeypatch.setenv("KERNELOPS_NUM_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cgroups, "cpu_quotas", lambda: quotas)
    assert _threads.default_count() == expected


def test_a_bad_count_in_the_environment(monkeypatch):
    monkeypatch.setenv("KERNELOPS_NUM_THREADS", "0")
    with pytest.raises(ValueError, match="KERNELOPS_NUM_THREADS must be"):
        _threads.default_count()


def test_quotas_of_both_cgroup_versions(tmp_path):
    for name, text in {
        "proc/self/cgroup": "5:memory:/x\n4:cpu,cpuacct:/old\n0::/outer/inner\n",
        "sys/fs/cgroup/cpu/old/cpu.cfs_quota_us": "400000\n",
        "sys/fs/cgroup/cpu/old/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/outer/inner/cpu.max": "max 100000\n",
        "sys/fs/cgroup/memory/x/memory.limit_in_bytes": "3000\n",
        "sys/fs/cgroup/outer/inner/memory.max": "max\n",
        "sys/fs/cgroup/outer/memory.max": "1000\n",
        "sys/fs/cgroup/outer/cpu.max": "150000 100000\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroups.cpu_quotas(tmp_path)) == [4, 2]
    assert list(cgroups.memory_limits(tmp_path)) == [3000, 1000]


def test_show_config(cpu_isa, capsys):
    ko.show_config()
    printed = capsys.readouterr().out
    assert f"isa: {cpu_isa}\n" in printed
    assert "threads: 3\n" in printed
    assert "gpu: " in printed


def test_import_loads_no_other_library():
    source = "import sys, kernelops; print({'cupy', 'scipy', 'benchmarks'} & set(sys.modules))"
    assert output_of(source) == "set()"

"""`asv continuous` and `asv find`, as typed."""

import os
import re
import shlex

import pytest

from asv_paired.commands.history import share_of
from asv_paired.commands.profile import own_shares
from asv_paired.errors import UserError
from asv_paired.store.results import load
from benchmarks.plugin.frames import short_name

from . import environments
from .project import ROOT, TIMED, Project
from .test_sides import ZIP, flag


def test_a_regression_is_reported_stored_and_traced_to_its_commit(project):
    """It is confirmed although there is no budget."""
    culprit = project.commit("COST = 1.5")
    project.commit("syntax error")
    project.git("revert", "--no-edit", "HEAD")
    output = project.gate("exact", status=1, in_full=True, BENCH_BUDGET="0")
    assert re.search(r"slower +track_cost\(2\) +1.50 +1.4\d to 1.5\d +2.00 s +3.00 s", output)
    assert output.endswith("Slower: 2 cases.\n")
    assert (project.report["factor"], project.report["group_factor"]) == (1.1, 1.05)
    assert (
        r"| slower | track\_cost(2) | 1.50 |" in (project.path / ".asv/comparison.md").read_text()
    )
    results = load(project.path / ".asv/results").results
    assert sorted(x.rows["exact.track_cost"].outcomes for x in results) == [[1, 2], [1.5, 3]]

    search = shlex.split(re.search(r"asv (find .*)", output)[1])
    output = project.asv(*search, project.existing)
    assert f"Greatest regression found: {culprit[:8]} COST = 1.5" in output
    assert "cannot be measured" in output


def test_one_commit_with_uncommitted_edits_is_pointed_out_and_no_other_file_is_touched(project):
    project.configure(results_dir="results")
    theirs = ["builds/mine", "progress/old.jsonl", "lock", "comparison.json", ".asv/builds/mine"]
    for file in (project.path / name for name in theirs):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
        os.utime(file, (0, 0))
    project.edit("COST = 2")
    output = " ".join(project.gate("cost.1").split())
    assert {(project.path / name).read_text() for name in theirs} == {"mine"}
    assert "are the same commit" in output
    assert "uncommitted changes" in output


def test_find_flags_nobody_where_nothing_changed(guest):
    guest.commit("# nothing")
    assert "No regression" in guest.asv("find", "main..HEAD", "exact", guest.existing, status=1)


@pytest.mark.parametrize(
    ("cost", "options", "verdict"),
    [(0.5, [], "faster"), (1.5, ["--factor", "2"], "unchanged"), (1.5, ["--quick"], "undecided")],
)
def test_what_passes(guest, cost, options, verdict):
    guest.commit(f"COST = {cost}")
    guest.gate("cost.1", *options, in_full=True)
    assert guest.verdicts == {"track_cost(1)": verdict}
    assert bool(guest.stored()) == ("--quick" not in options)
    assert guest.report["conclusion"].startswith("One round") == ("--quick" in options)


FAULTS = {
    "wrong": ("(x): return x", "WrongAnswer"),
    "works_once": (
        "(x, seen=[]): seen += [] if seen else [x.clip(0)]; return seen[0]",
        "WrongAnswer",
    ),
    "crashes": ("(x): os.abort()", "the process died (Aborted)"),
    "hangs": ("(x): time.sleep(600)", "timed out"),
}


def test_a_failure_comes_with_its_text_and_the_table(project):
    (project.path / "suite/timed.py").write_text(TIMED.replace('"relu"', str([*FAULTS])[1:-1]))
    project.commit(" = ".join([*FAULTS, "relu"]))
    project.commit("\n".join(f"def {name}{fault}" for name, (fault, _) in FAULTS.items()))
    output = project.gate("Toy", "-a", "timeout=3", commits=["HEAD"], status=2)
    assert re.search(r"Toy\(add, cpu\)(, in some calls)? +\d.* [MG] items/s", output)
    errors = {x["label"]: x["after"]["error"] for x in project.report["cases"]}
    stored = [x.rows["timed.Toy.track_time"] for x in load(project.path / ".asv/results").results]
    for place, (name, (_, message)) in enumerate(FAULTS.items()):
        assert (message in output, message in errors[f"Toy({name}, cpu)"]) == (True, True), name
        assert re.search(rf"failed +Toy\({name}, cpu\) .* failed", output)
        assert sum(message in str(row.outcomes[place]) for row in stored) == 1


def test_a_case_that_goes_fails_and_one_that_comes_is_new(project):
    project.commit("del relu")
    assert "1 newly skipped" in project.gate("relu", status=2)
    project.gate("relu", commits=("HEAD", "main"))
    assert project.verdicts == {"Toy(relu, cpu)": "new"}
    assert project.report["cases"][0]["after"]["throughput"] > 0
    assert "no case ran" in project.gate("relu", commits=("HEAD", "HEAD"), status=2)


def test_a_failure_on_the_base_counts_only_if_its_own_suite_has_the_case(guest):
    guest.write_suite("import toy\ndef track_cube(): return toy.cube(2)")
    guest.commit("def cube(x): return x**3")
    guest.gate("cube")
    assert guest.verdicts == {"track_cube": "new"}
    guest.commit("del cube")
    guest.git("revert", "--no-edit", "HEAD")
    assert "no attribute 'cube'" in guest.gate("cube", commits=["HEAD"], status=2)


def test_inputs_need_not_be_arrays_of_a_fixed_shape(project):
    kinds = {
        "Scalar": "uniform(rng, (9,)), np.float32(2)",
        "Float": "uniform(rng, (9,)), rng.random()",
        "Varying": "(x := uniform(rng, (rng.integers(1, 999),))), np.broadcast_to(x[0], x.shape)",
    }
    sources = (
        re.sub(r"return tuple.*", f"return {inputs}", TIMED).replace("Toy", name)
        for name, inputs in kinds.items()
    )
    (project.path / "suite/timed.py").write_text("\n".join(["import numpy as np", *sources]))
    project.gate("timed..*add", "--quick", in_full=True)
    assert project.verdicts == {f"{name}(add, cpu)": "undecided" for name in kinds}


@pytest.mark.parametrize(("options", "status"), [(["-f", "1.1"], 1), (["-f", "1.2"], 0)])
def test_only_a_larger_factor_loosens_the_groups(guest, options, status):
    suite = guest.path / "suite/exact.py"
    suite.write_text(suite.read_text().replace("[1, 2]", "[1, 2, 3, 4]"))
    guest.commit("COST = 1.07")
    guest.gate("exact", *options, status=status, in_full=True)
    assert set(guest.verdicts.values()) == {"unchanged"}
    assert guest.report["group_factor"] == (1.05 if status else 1.15)


def test_the_cause_is_sought_on_the_branch_that_a_merge_brings(guest):
    """The culprit changes only a build command, so `find` must also build as the gate does."""
    culprit, tip = flag(guest, 2), guest.commit("# nothing")
    guest.git("checkout", "-q", "--detach", "main")
    guest.git("merge", "-q", "--no-ff", "--no-edit", "feature")
    assert f"..{tip[:8]} " in guest.gate("cost.1", status=1)
    output = guest.asv("find", "main..HEAD", "track_cost(1)", guest.existing)
    assert f"Greatest regression found: {culprit[:8]}" in output
    assert "its surroundings differ: build_command" in output
    assert "no commit 'mian'" in guest.asv("find", "mian..HEAD", "x", "--python=same", status=1)


def test_a_working_tree_that_git_cannot_record_is_not_taken_for_head(project):
    project.git("init", "-q", "nested")
    assert "nested/" in project.gate("cost.1", commits=("main", "WORKTREE"), status=2)


def test_edits_in_a_submodule_are_not_passed_over(guest, tmp_path):
    inner = Project.create_guest(tmp_path / "inner")
    guest.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", inner.path, "a part")
    guest.commit("# nothing")
    Project(guest.path / "a part", "toy").edit("COST = 2")
    assert "submodule a part." in guest.gate("cost.1", commits=("main", "WORKTREE"), status=2)


def test_a_submodule_that_only_the_head_has_is_built(guest, tmp_path):
    inner = Project.create_guest(tmp_path / "inner")
    inner.commit("COST = 2")
    guest.configure(build_command=ZIP)
    guest.commit("# nothing")
    guest.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", inner.path, "toy/part")
    guest.commit("from .part.toy import COST")
    guest.gate("cost.1", commits=["HEAD"], status=1)


def test_a_failed_build_comes_with_its_text_and_the_table(project):
    project.commit("syntax error")
    output = project.gate("exact", status=2)
    assert "HEAD did not build:\nSyntaxError" in output
    assert "exact: 2 failed" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main", "HEAD", "-b", "nothing"], "No case matches nothing"),
        (["main", "HEAD", "-b", "("], "no regular expression"),
        (["main", "HEAD", "--factor", "0.1"], "--factor must be at least 1"),
        (["mian", "HEAD"], "There is no commit 'mian'"),
    ],
)
def test_a_mistake_is_not_taken_for_a_regression(guest, arguments, message):
    assert message in guest.asv("continuous", *arguments, guest.existing, status=2)
    assert message in (guest.path / ".asv/comparison.md").read_text()


def test_the_working_tree_is_compared_and_leaves_no_trace(project):
    project.is_cold, project.packages = True, ()  # One gate goes without either short cut.
    (project.path / "kernelops/untracked.py").write_text("COST = 2")
    project.edit("from .untracked import COST")
    before = project.git("status", "--porcelain"), project.git("log", "--all")
    assert "make profile" in project.gate("cost.1", commits=("main", "WORKTREE"), status=1)
    assert (project.git("status", "--porcelain"), project.git("log", "--all")) == before
    assert not project.stored()


@pytest.fixture
def clone(project, tmp_path):
    """As a CI job has it: shallow, detached, and without main."""
    project.commit("COST = 2")
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.git("checkout", "-q", "--detach")
    clone.git("branch", "-q", "-D", "feature")
    return clone


def test_a_bare_run_says_what_it_measures_and_a_quick_one_spares_it(clone):
    environments.create_for_asv(clone.path, [*environments.HARNESS, "pip"])
    # It installs a package, and so needs pip's settings.
    clone.variables["XDG_CONFIG_HOME"] = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(
        "~/.config"
    )
    # A first run ends with a probe of the machine's limits. The real one takes 7 s.
    (benchmarks := clone.path / "benchmarks").unlink()
    (benchmarks / "probes").mkdir(parents=True)
    (benchmarks / "probes/measure.py").write_text("""print('[{"threads": 1}]')""")
    for name in ("__init__.py", "plugin", "suite"):
        (benchmarks / name).symlink_to(ROOT / "benchmarks" / name)
    (clone.path / "setup.cfg").write_text("[options]\ninstall_requires =\n    iniconfig")
    (clone.path / "suite/__init__.py").write_text("import iniconfig")
    assert f"commit {clone.git('rev-parse', 'HEAD')[:8]}" in clone.asv("run", "-b", "cost.1")
    full = clone.stored()
    clone.asv("run", "-b", "cost.1", "--quick")
    assert full.items() < clone.stored().items()
    results = load(clone.path / ".asv/results").results
    assert {
        x.conditions["BENCH_MODE"]: x.rows["exact.track_cost"].outcomes[0] for x in results
    } == {"full": 2, "quick": 2}
    assert "(track_cost)" in clone.asv("profile", "exact.track_cost.1.")


def test_the_gate_fetches_a_base_that_is_named_as_origins(clone):
    clone.gate("cost.1", commits=("origin/main", "HEAD"), status=1)
    assert clone.git("rev-parse", "origin/main") == clone.report["base"]["commit"]
    assert len(load(clone.path / ".asv/results").results) == 2


def test_the_gate_fetches_its_base_and_publishes_both_commits(clone):
    clone.gate("cost.1", status=1)
    assert "git fetch --unshallow" in clone.gate("cost.1", commits=["HEAD"], status=2)
    clone.asv("publish")
    assert len(list(clone.path.glob(".asv/html/graphs/**/branch-*/**/exact.track_cost.json"))) == 2


def test_runners_share_a_backfill_without_overlap():
    branch = [f"{7919 * x:040x}" for x in range(50)]
    assert sorted(x for i in (1, 2, 3) for x in share_of(branch, f"{i}/3")) == branch
    with pytest.raises(UserError, match="like 2/4"):
        share_of(branch, "0/3")


def test_a_profile_counts_the_timed_calls_alone():
    calls = "main (repeat.py:1);profiled_calls (repeat.py:2)"
    stacks = f"main (repeat.py:1);uniform (case.py:5) 50\n{calls};relu (x.py:7) 1\n"
    stacks += f"{calls};kernelops::avx2::map<float, pair<int, int> > (_kernels.so) 3\n"
    stacks += f"{calls};PyThread_acquire_lock_timed (libpython.so);0x7f (libc.so.6) 90\n"
    stacks += f"{calls};redo_setup (_base.py:3);setup (x.py:1) 70\n"
    assert own_shares(stacks, short_name) == {"relu (x.py)": 0.25, "avx2::map (_kernels.so)": 0.75}

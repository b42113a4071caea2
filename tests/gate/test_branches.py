"""Which commit a branch is held against."""

import pytest

from .environments import RUNNER, create_for_asv
from .project import INSTALL, Project


@pytest.fixture
def diverged(guest):
    """main has become twice as fast since the branch left it."""
    guest.fork = guest.git("rev-parse", "HEAD")
    guest.commit("# nothing")
    guest.git("checkout", "-q", "main")
    guest.tip = guest.commit("COST = 0.5")
    guest.git("tag", "v1")
    guest.git("checkout", "-q", "feature")
    return guest


@pytest.mark.parametrize(
    "commits", [("main", "HEAD"), ("main", "WORKTREE"), ["v1...feature"], ["main..."]]
)
def test_a_diverged_branch_is_held_against_its_merge_base(diverged, commits):
    diverged.gate("cost.1", commits=commits)
    assert diverged.report["base"]["commit"] == diverged.fork
    assert "against its merge base with" in (diverged.path / ".asv/comparison.md").read_text()


def test_a_branch_may_have_the_name_of_a_git_command(guest):
    guest.git("branch", "submodule")
    create_for_asv(guest.path, RUNNER)
    guest.configure(install_command=[INSTALL], uninstall_command=[])
    assert "(1 commit" in guest.asv("run", "submodule", "--quick")


def test_a_hash_and_a_tag_are_taken_as_given(diverged):
    for base in (diverged.tip, "v1"):
        output = diverged.gate("cost.1", commits=(base, "HEAD"), status=1)
        assert diverged.report["base"]["commit"] == diverged.tip
        assert f"give {base}...HEAD" in " ".join(output.split())


def test_a_shallow_clone_fetches_the_merge_base(diverged, tmp_path):
    diverged.git("clone", "-q", "--depth=1", diverged.path.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone", "toy")
    clone.gate("cost.1")
    assert clone.report["base"]["commit"] == diverged.fork

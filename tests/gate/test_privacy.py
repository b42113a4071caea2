"""What asv keeps to the terminal, or to the clone, stays there."""

import json

import pytest

from asv_paired import failures
from asv_paired.store import notes, records

TOKEN = "Hunter2Token"
SUITE = """
import os, sys
SECRET = os.environ.get("SECRET")

class Raises:
    def setup(self): raise PermissionError(f"no access with\\n{SECRET}: denied")
    def track_x(self): return 1

class Cached:
    def setup_cache(self): raise RuntimeError(f"{SECRET}: denied")
    def track_x(self): return 1

def track_exits(): print(SECRET, flush=True); os._exit(3)
"""
IDENTITY = {
    f"GIT_{x}_{y}": z
    for x in ("AUTHOR", "COMMITTER")
    for y, z in {"NAME": "test", "EMAIL": "test@example.invalid"}.items()
}


def files_with(guest, text):
    written = (
        x
        for y in (".asv", "html", "all.csv")
        for x in [guest.path / y, *guest.path.glob(f"{y}/**/*")]
    )
    kept = (x for x in written if x.is_file() and not {"env", "npm"} & set(x.parts))
    return sorted(str(x.relative_to(guest.path)) for x in kept if text.encode() in x.read_bytes())


def publish(guest):
    guest.asv("publish")
    guest.export("all.csv")


def test_an_exceptions_text_reaches_the_terminal_alone(guest):
    guest.write_suite(SUITE)
    guest.commit("# a suite")
    assert guest.gate("cases", status=2, SECRET=TOKEN).count(TOKEN) >= 3
    assert guest.run("-b", "cases", status=2, SECRET=TOKEN).count(TOKEN) >= 3
    publish(guest)
    assert not files_with(guest, TOKEN)
    named = set(files_with(guest, "PermissionError"))
    assert {".asv/comparison.md", "html/index.html", "all.csv"} <= named

    guest.configure(asv_paired={"failure_text": True})
    guest.gate("cases", status=2, SECRET=TOKEN)
    guest.run("-b", "cases", status=2, SECRET=TOKEN)
    publish(guest)
    assert {".asv/comparison.md", "html/index.html", "all.csv"} <= set(files_with(guest, TOKEN))


@pytest.mark.parametrize("broken", ["build", "import"])
def test_nor_does_a_programs_output_reach_the_report(guest, broken):
    program = "import os; raise OSError(os.environ['SECRET'])"
    if broken == "build":
        guest.configure(build_command=f'python -c "{program}"')
    else:
        guest.write_suite(program)
    assert TOKEN in guest.gate("cases", status=2, SECRET=TOKEN)
    assert not files_with(guest, TOKEN)


@pytest.mark.parametrize("shows_text", [False, True])
def test_old_notes_stay_as_they_are_and_are_not_published(guest, shows_text):
    guest.write_suite("def track_a(): 1 / 0\ndef track_b(): 1 / 0")
    guest.run("-b", "cases", status=2)
    (path,) = guest.path.glob(".asv/results/*/notes/*")
    said = {"cases.track_a": f"KeyError: {TOKEN}", "cases.track_b": f"{TOKEN}: denied"}
    cases = {x: {"cases": {"": f"{notes.FAILED}: {y}"}, "no_gpu": False} for x, y in said.items()}
    path.write_text(old := json.dumps(records.header(tools={}, benchmarks=cases)))
    guest.configure(asv_paired={"failure_text": shows_text})
    publish(guest)
    assert (files_with(guest, TOKEN), path.read_text()) == (
        [str(path.relative_to(guest.path))],
        old,
    )
    assert "html/index.html" in files_with(guest, "failed: KeyError")


def test_the_type_of_an_exception_group_and_of_a_chain():
    group = "  + Exception Group Traceback (most recent call last):\n  |   File x\n"
    assert failures.from_traceback(f"{group}  | ExceptionGroup: a\n") == "ExceptionGroup: a"
    inner, outer = (
        f"Traceback (most recent call last):\n  File {x}\n" for x in ["x", "/asv_runner/"]
    )
    output = f"{inner}KeyError: 1\n\nDuring\n\n{outer}a.b.Own: a child said\n{inner}{TOKEN}\n"
    assert failures.without_text(failures.from_traceback(output)) == "Own"


@pytest.fixture
def private(guest, tmp_path):
    """main is pushed but for its last commit; the branch `feature` is not. All are measured."""
    guest.git("init", "-q", "--bare", str(tmp_path / "origin"))
    guest.git("remote", "add", "origin", str(tmp_path / "origin"))
    guest.git("push", "-q", "origin", "main")
    guest.configure(branches=["main"])
    guest.git("commit", "-q", "-am", "Secret plan")
    guest.git("checkout", "-q", "-B", "main")
    guest.git("reset", "-q", "--soft", "HEAD^")
    guest.commit("# Local work")
    guest.git("tag", "unsent-tag")
    for commit in ("origin/main", "main", "feature"):
        guest.run("-b", "exact", commit=commit)
    return guest


def test_a_subject_is_published_only_from_a_public_branch(private):
    publish(private)
    assert (bool(files_with(private, "Local work")), files_with(private, "Secret")) == (True, [])
    private.git("push", "-q", "origin", "feature")
    publish(private)
    assert files_with(private, "Secret plan")


def test_gh_pages_sends_nothing_unpushed(private):
    private.git("checkout", "-q", "feature")
    private.write_suite("def track_unsent(): return 1")
    private.run("-b", "cases", commit="feature")
    assert "leaves out 2 commits" in private.asv("gh-pages", **IDENTITY)
    sent = private.git("log", "-p", "origin/gh-pages")
    unsent = [private.git("rev-parse", "--short=8", x) for x in ("main", "feature")]
    words = ["Secret plan", "Local work", "unsent-tag", "track_unsent", "branch-feature", *unsent]
    assert [x for x in words if x in sent] == []
    assert private.git("rev-parse", "origin/main") in sent

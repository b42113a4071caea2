"""What asv keeps to the terminal, or to the clone, stays there."""

import json
import shutil

import pytest

from asv_paired import failures
from asv_paired.store import notes, records

from .project import Project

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
        guest.run("-b", "cost.1", commit=commit)
    return guest


def test_a_subject_is_published_only_from_a_public_branch(private):
    publish(private)
    assert (bool(files_with(private, "Local work")), files_with(private, "Secret")) == (True, [])
    private.git("push", "-q", "origin", "feature")
    publish(private)
    assert files_with(private, "Secret plan")


def site_of(guest, *command):
    """The benchmarks and all the text of the site that a command writes."""
    guest.asv(*command, **IDENTITY)
    index = json.loads((guest.path / "html/index.json").read_text())
    files = [x for x in guest.path.glob("html/**/*") if x.is_file()]
    text = "".join(f"{x.relative_to(guest.path)}{x.read_text(errors='replace')}" for x in files)
    sent = guest.git("log", "-p", "origin/gh-pages") if "gh-pages" in command else ""
    return index["benchmarks"], text + sent


def test_nothing_unpushed_is_sent_and_the_local_site_has_the_checkout(private):
    private.git("checkout", "-q", "feature")
    private.write_suite("def track_unsent(): return 1")
    private.run("-b", "cases", commit="feature")
    _, sent = site_of(private, "gh-pages")
    unsent = [private.git("rev-parse", "--short=8", x) for x in ("main", "feature")]
    words = ["Secret plan", "Local work", "unsent-tag", "track_unsent", "branch-feature", *unsent]
    assert [x for x in words if x in sent] == []
    assert private.git("rev-parse", "origin/main") in sent
    listed, shown = site_of(private, "publish")
    assert "Secret plan" in shown
    assert "track_unsent" in listed["cases.track_unsent"]["code"]


VERSIONED = """
import toy
def track_kind(kind): return toy.COST  # {comment}
track_kind.params, track_kind.version = {kinds}, "1"
"""


@pytest.fixture(scope="module")
def pushed_once(tmp_path_factory):
    guest = Project.create_guest(tmp_path_factory.mktemp("pushed") / "project")
    guest.git("init", "-q", "--bare", "../origin")
    guest.git("remote", "add", "origin", "../origin")
    guest.git("checkout", "-q", "main")
    (guest.path / ".gitignore").write_text(".asv\n__pycache__\nhtml\nmine.py")
    guest.write_suite(VERSIONED.format(comment="Open words", kinds="toy.KINDS"))
    guest.commit("KINDS = ['plain']")
    guest.git("push", "-q", "origin", "main")
    guest.run("-b", "cases")
    guest.git("checkout", "-q", "-B", "feature")
    return guest


@pytest.fixture
def pushed(pushed_once, tmp_path):
    """main is pushed and measured. The branch `feature` is checked out, and is not pushed."""
    shutil.copytree(pushed_once.path.parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    guest = Project(tmp_path / "project", "toy")
    guest.git("remote", "set-url", "origin", str(tmp_path / "origin"))
    return guest


def test_a_gate_on_a_private_suite_leaves_the_public_one_on_the_site(pushed):
    suite = VERSIONED.format(comment="Unsent source", kinds=["plain", "unsent_kind"])
    pushed.write_suite(f"{suite}def track_unsent(): return 1")
    pushed.commit("# Private work")
    pushed.gate("cases")
    pushed.git("checkout", "-q", "main")
    for command in ("publish", "gh-pages"):
        listed, sent = site_of(pushed, command)
        assert [x for x in ("Unsent source", "unsent_kind", "track_unsent") if x in sent] == []
        assert "Open words" in listed["cases.track_kind"]["code"]

    shutil.rmtree(pushed.path / ".asv/paired/listings")
    assert "just-discover" in pushed.asv("gh-pages", status=1, **IDENTITY)
    assert "Unsent source" not in site_of(pushed, "publish")[1]
    pushed.git("push", "-q", "origin", "feature")
    pushed.asv("publish")
    assert "Unsent source" in (pushed.path / "html/index.json").read_text()


@pytest.mark.parametrize("place", ["library", "uncommitted", "ignored"])
def test_nor_is_a_private_part_of_a_public_suite_published(pushed, place):
    if place == "library":
        pushed.commit("KINDS += ['unsent']")
    elif place == "uncommitted":
        pushed.write_suite(VERSIONED.format(comment="unsent", kinds="toy.KINDS"))
    else:
        (pushed.path / "suite/mine.py").write_text("def track_unsent(): return 1")
    pushed.run("-b", "cases|mine")
    pushed.asv("gh-pages", **IDENTITY)
    assert ".asv/results/benchmarks.json" in files_with(pushed, "unsent")
    assert not [x for x in files_with(pushed, "unsent") if x.startswith("html")]
    assert "html/index.json" in files_with(pushed, "Open words")


def test_without_a_listing_of_a_pushed_commit_the_results_vouch_for_the_axes(pushed):
    for line, is_shown in [("# Private work", True), ("KINDS += ['unsent']", False)]:
        pushed.commit(line)
        pushed.run("-b", "just-discover")
        shutil.rmtree(pushed.path / ".asv/paired/listings")
        shutil.rmtree(pushed.path / "html", ignore_errors=True)
        pushed.asv("gh-pages", status=int(not is_shown), **IDENTITY)
        assert ("html/index.json" in files_with(pushed, "track_kind")) == is_shown


def test_nor_is_the_source_that_a_benchmark_inherits_from_a_private_build(pushed):
    base = "class Base:\n    version = '1'\n    def track_x(self): return 1  # {}"
    pushed.git("checkout", "-q", "main")
    pushed.write_suite("import toy\nclass Own(toy.Base): pass")
    pushed.commit(base.format("Open words"))
    pushed.git("push", "-q", "origin", "main")
    pushed.git("checkout", "-q", "-B", "feature")
    pushed.commit(base.format("Unsent source"))
    pushed.gate("cases")
    assert ".asv/results/benchmarks.json" in files_with(pushed, "Unsent source")
    shutil.rmtree(pushed.path / ".asv/paired/listings")
    pushed.git("checkout", "-q", "main")
    for command in ("publish", "gh-pages"):
        listed, sent = site_of(pushed, command)
        assert ("cases.Own.track_x" in listed, "Unsent source" in sent) == (True, False)


def test_a_listing_of_unknown_origin_is_sent_without_its_source(pushed):
    file = pushed.path / ".asv/results/benchmarks.json"
    file.write_text(file.read_text().replace("listed_from", "unused"))
    pushed.asv("gh-pages", **IDENTITY)
    listed = json.loads((pushed.path / "html/index.json").read_text())["benchmarks"]
    assert {name: x["code"] for name, x in listed.items()} == {"cases.track_kind": ""}

import shutil

import pytest

from .project import LIMITS, Project, times
from .visiting import Browser, Visits

HOSTILE = '=1+1 <img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
MACHINE = '=2 <img src=x onerror="window.hacked=1">'
FAILURE = "failed: WrongAnswer: 3 of 8 <b>rows</b> are wrong"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Two machines; a gain, a regression and a failure on main; and a commit on another branch."""
    project = Project(tmp_path_factory.mktemp("history"))
    project.git("remote", "add", "origin", "git@github.com:example/kernelops.git")
    project.hashes = [project.commit(x) for x in ("Begin", "Make it quick", "Nothing", HOSTILE)]
    first, quick, same, last = project.hashes
    stored = {first: times(8.0), quick: times(1.0, gpu=5e-6), same: times(1.01, gpu=5e-6)}
    stored[last] = times(2.0, gpu=5e-6, relu=(FAILURE, "skipped", None, 0.0001))
    for commit, outcomes in stored.items():
        project.store(commit, outcomes)
        if commit != quick:
            project.link(quick, commit, stored[quick], outcomes)
    project.git("checkout", "-q", "-b", "feature", same)
    project.aside = project.commit("Try something")
    project.git("checkout", "-q", "main")
    project.store(project.aside, times(0.5))
    project.store(first, times(3.0), machine=MACHINE)
    project.record("limits", {"threads": 2}, LIMITS)
    versions = {"kernelops": "0.1 (avx2)", "numpy": "2.4.6"}
    project.record(
        "peers",
        {"commit": last, "uncommitted_changes": False, "versions": versions},
        *(
            {
                "family": "matmul float32",
                "case": name,
                "seconds": 1e-3,
                "ratio": ratio,
                "fastest_peer": "numpy dot",
                **interval,
            }
            for name, ratio, interval in [
                ("won", 8.0, {}),
                ("lost", 0.5, {"interval": [0.45, 0.55]}),
            ]
        ),
    )
    settings = {"commit": last, "device": "cpu", "elements": 8, "adds": 1, "threads": 1}
    project.record("pipeline", settings, [0, 1, 3, 7], [7, 7, 9, 10])
    project.publish()
    return project


@pytest.fixture(scope="package")
def browser():
    """No longer than a folder: Playwright keeps an asyncio loop running in this thread."""
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        opened = Browser(playwright, path)
        yield opened
        opened.close()


@pytest.fixture
def visit(browser):
    """visit(project, address) opens a page under a sub-path. A console error, a request to
    anywhere else, or markup that has run fails the test; `visit.faults` has them so far."""
    visits = Visits(browser)
    yield visits
    assert visits.end() == ([], False)

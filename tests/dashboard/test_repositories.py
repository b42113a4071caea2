"""Publishing, whatever the repository, its settings and the site's folder hold."""

import json
import shutil

import pytest

from asv_paired.store.results import load

from .project import Project, times
from .released import unpack

EXPORT = ("asv_paired", "export")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("original"))
    project.store(project.commit("Begin"), times())
    project.publish()
    return project


@pytest.fixture
def published(original, project):
    """A copy of the original, for the test to change."""
    shutil.rmtree(project.path)
    shutil.copytree(original.path, project.path, symlinks=True)
    return project


def site_of(project):
    return {path: path.read_bytes() for path in project.html.rglob("*") if path.is_file()}


def test_a_bad_range_is_an_error_and_the_site_stays(published):
    before = site_of(published)
    published.commit("Unmeasured")
    for revisions, message in [("nosuchref", "is no range"), ("HEAD^!", "has a result")]:
        assert message in published.run("asv", "publish", revisions, status=1)
        assert site_of(published) == before


def test_a_crash_is_no_regression_and_the_site_stays(published):
    before = site_of(published)
    program = "import asv.main, asv.graph; asv.graph.GraphSet.save = None; asv.main.main()"
    assert "Traceback" in published.python("-c", program, "publish", status=2)
    assert site_of(published) == before


@pytest.mark.parametrize("lost", ["benchmarks.json", "one"])
def test_a_site_is_not_replaced_by_an_empty_one(published, lost):
    before = site_of(published)
    (published.results / lost).rename(published.path / "lost")
    assert "stays as it is" in published.run("asv", "publish", status=1)
    assert site_of(published) == before


def test_only_what_publishing_made_is_replaced(published):
    theirs = [published.html / name for name in ("CNAME", "static/logo.png", "graphs/mine.json")]
    for file in theirs:
        file.write_text("mine")
    (published.results / "one").rename(published.path / "gone")
    published.store(published.commit("Next"), times(), machine="two")
    published.publish()
    assert {file.read_text() for file in theirs} == {"mine"}
    assert not list(published.html.rglob("machine-one"))
    assert list(published.html.rglob("machine-two"))


@pytest.mark.parametrize("names", [["index.html", "static/site.css"], ["data"]])
def test_a_folder_that_is_no_site_of_ours_is_refused(published, names):
    files = [published.path / "docs" / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    assert "did not make" in published.run("asv", "publish", "-o", "docs", status=1)
    assert {x for x in (published.path / "docs").rglob("*") if x.is_file()} == set(files)
    assert {file.read_text() for file in files} == {"mine"}


def test_gh_pages_commits_our_site(published):
    who = {"NAME": "test", "EMAIL": "test@example.invalid"}
    identity = {f"GIT_{x}_{y}": z for x in ("AUTHOR", "COMMITTER") for y, z in who.items()}
    (published.html / "CNAME").write_text("mine")
    published.run("asv", "gh-pages", "--no-push", **identity)
    for page in ("index.html", "roofline.html", "asv.html", "CNAME"):
        assert (
            published.git("show", f"gh-pages:{page}") == (published.html / page).read_text().strip()
        )
    assert "Overview" in (published.html / "index.html").read_text()


def test_no_setting_ref_or_encoding_matters(project, tmp_path):
    """The signature need not be valid: git prints its verdict among the commits either way."""
    project.commit("Begin")
    header, _, _ = project.git("cat-file", "commit", "HEAD").partition("\n\n")
    signature = "gpgsig -----BEGIN SSH SIGNATURE-----\n x\n -----END SSH SIGNATURE-----"
    (tmp_path / "commit").write_text(f"{header}\n{signature}\n\nSigné ✓\n")
    signed = project.git("hash-object", "-w", "-t", "commit", "commit")
    project.git("reset", "-q", "--soft", signed)
    project.git("checkout", "-q", "-b", "it's/ü")
    project.git("tag", "asv.conf.json")
    project.git("tag", "blob", project.git("hash-object", "-w", "commit"))
    project.git("tag", "-a", "-m", "A tag", "v1")
    settings = {"log.showSignature": "true", "color.ui": "always", "column.ui": "always"}
    for key, value in (settings | {"i18n.logOutputEncoding": "UTF-16"}).items():
        project.git("config", key, value)
    project.store(signed, times(), machine="büro")
    (project.results / "büro/cut.json").write_text("{")
    hostile = {"PYTHONIOENCODING": "ascii", "GIT_DIR": "nowhere"}
    project.python("-m", "asv", "publish", **hostile)
    project.python("-m", *EXPORT, "all.json", **hostile)
    assert "Signé ✓" in (project.html / "index.html").read_text()
    assert json.loads((tmp_path / "all.json").read_text())[0]["subject"] == "Signé ✓"
    assert set(json.loads((project.html / "index.json").read_text())["tags"]) == {
        "asv.conf.json",
        "v1",
    }


@pytest.mark.parametrize(
    ("release", "least"), [("559cb7a", 800), ("d08a6bf", 300), ("c1da3fa", 300)]
)
def test_the_results_of_each_release_publish_and_export_whole(tmp_path, release, least):
    project = unpack(tmp_path, release)
    stored = [json.loads(path.read_text()) for path in project.results.glob("*/*-*.json")]
    values = sum(x == x for y in stored for row in y["results"].values() for x in row[0] or () if x)
    assert not load(project.results).problems
    assert "left out" not in project.publish()
    project.run(*EXPORT, "all.json")
    rows = json.loads((tmp_path / "all.json").read_text())
    assert sum(row["outcome"] == "measured" for row in rows) == values > least
    tracks = [
        x for path in project.html.glob("data/*/*.json") for x in json.loads(path.read_text())
    ]
    assert sum(isinstance(x, float) for track in tracks for x in track["raw"]) == values
    assert not json.loads((project.html / "regressions.json").read_text())["regressions"]
    assert sum(len(row["samples"] or ()) for row in rows) > 5 * values
    (series,) = json.loads((project.html / "data/site.json").read_text())["series"]
    assert len(series["roofline"]) > 200
    kernels = [x for x in series["roofline"] if x["family"] != "events"]
    assert "0%" not in {f"{x['limit'] / x['seconds']:.0%}" for x in kernels}
    if release == "559cb7a":
        assert len(series["pipelines"][0]) == 101
        assert "of 11 cases" in (project.html / "peers.html").read_text()

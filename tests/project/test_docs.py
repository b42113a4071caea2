"""What the pages and the workflows point at exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    x
    for y in ("", "docs", "benchmarks", "tracker", "tracker/docs")
    for x in sorted((ROOT / y).glob("*.md"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_and_make_targets(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in (re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings)
    targets = " ".join(re.findall(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())).split()
    assert set(re.findall(r"(?m)(?:^|`)make ([\w-]+)", page.read_text())) <= set(targets)


def test_github_runs_every_part_of_the_checks():
    local = re.search(r"(?m)^PARTS=\((.*)\)", (ROOT / ".ci/run").read_text())[1]
    jobs = re.search(r"part: \[(.*)\]", (ROOT / ".github/workflows/test.yml").read_text())[1]
    assert jobs.split(", ") == local.split()

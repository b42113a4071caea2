"""Our pages, asv's list, its regressions page and its feed say the same of a linked history."""

import json
import math
import re

import pytest

from .browsing import choose, needs_asvs_scripts, rows, settled, traces, words
from .project import PRODUCT, RELU, Project, times

REASON = "It checks for <b>NaN</b> now."
# At each commit: the real time of a product, that of the first two ReLUs, and the stored noise.
TRUTH = [(1, 1, 1, 1), (1, 1, 1, 1.3), (1.2, 1, 1, 0.8), (1.2, 1.5, 1, 1), (1.2, 1.5, 1.4, 1)]


def outcomes(product, first, second, noise):
    return times(product * noise, relu=[x * noise * 0.002 for x in (first, second, 1, 1)])


def make(path):
    project = Project(path)
    project.hashes = []
    for number, (*real, noise) in enumerate(TRUTH):
        if number == 3:
            entry = f"[[slowdown]]\npattern = 'Relu(a, cpu)'\nratio = 1.5\nreason = '{REASON}'"
            (path / "accepted-slowdowns.toml").write_text(entry)
            project.git("add", "accepted-slowdowns.toml")
        project.hashes.append(commit := project.commit(f"Commit {number}"))
        project.store(commit, outcomes(*real, noise))
        if number:
            project.link(project.hashes[0], commit, outcomes(*TRUTH[0]), outcomes(*real, 1))
    return project


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    project = make(tmp_path_factory.mktemp("linked"))
    project.publish()
    return project


def regressions(project):
    """The name and the number of the commit, for each jump on asv's page."""
    hashes = json.loads((project.html / "index.json").read_text())["revision_to_hash"]
    listed = json.loads((project.html / "regressions.json").read_text())["regressions"]
    found = [(x[0], project.hashes.index(hashes[str(jump[1])])) for x in listed for jump in x[-1]]
    assert (project.html / "regressions.xml").read_text().count("<entry>") == len(found)
    return found


def test_asvs_pages_have_the_levels_and_the_open_regressions(linked):
    found = regressions(linked)
    assert [x for x in found if RELU in x[0]] == [(f"{RELU}('b', 'cpu')", 4)]
    assert [number for name, number in found if PRODUCT in name] == [2] * 10
    for name, expected in {"time": 1.2e-6, "throughput": 2 * 64 * 64 / 1.2e-6 / 1e9}.items():
        (graph,) = linked.html.glob(f"graphs/**/branch-main/**/matmul.Dense.track_{name}.json")
        assert json.loads(graph.read_text())[2][1][0] == pytest.approx(expected, rel=1e-3)
    listed = json.loads(graph.with_name("summary.json").read_text())
    changed = [x["last_value"] / x["prev_value"] for x in listed if x["change_rev"]]
    assert changed == pytest.approx([1.2] * 10 + [1.5, 1.4], rel=1e-3)


def test_the_overview_has_the_same_changes_and_the_reason(visit, linked):
    case, family, accepted = visit(linked, "").locator(".change").all_inner_texts()
    assert ("Commit 4" in case, "Relu(b, cpu)" in case) == (True, True)
    assert ("Commit 3" in accepted, REASON in accepted) == (True, True)
    assert re.search(r"Commit 2.*matmul, as a group: 1.20× slower", family, re.DOTALL)


def test_history_plots_the_level_and_the_raw_value_is_one_click_away(visit, linked):
    page = visit(linked, "history.html?family=relu&by.shape=a&base=none")
    (level,) = traces(page)
    assert level["y"] == pytest.approx([0.002, 0.002, 0.002, 0.003, 0.003], rel=1e-3)
    assert 0.01 < level["error_y"]["array"][-1] / 0.003 < 0.03
    assert f"Commit 3: Relu(a, cpu), 1.50× slower accepted {REASON}" in words(page, "#changes")
    choose(page, "values", "stored")
    assert traces(page)[0]["y"] == pytest.approx([0.002, 0.0026, 0.0016, 0.003, 0.003])


@pytest.mark.parametrize(("start", "end", "count"), [(0, 1, 0), (1, 2, 10), (4, 2, 2)])
def test_compare_colours_what_the_detector_found(visit, linked, start, end, count):
    page = visit(linked, f"compare.html?from={linked.hashes[start]}&to={linked.hashes[end]}")
    assert traces(page)
    assert len(rows(page, "#cases")) == 14
    assert page.locator("#cases td.good, #cases td.bad").count() == count


def test_without_a_web_address_asvs_commit_links_lead_to_history(visit, linked):
    assert f"history.html?at={linked.hashes[4]}" in (linked.html / "regressions.xml").read_text()
    needs_asvs_scripts(linked)
    page = visit(linked, "asv.html#/regressions")
    page.click(f"text={linked.hashes[4][:8]} >> visible=true")
    assert "Relu(b, cpu): 2.80 ms" in words(settled(page), "#reading")


def test_the_export_has_the_level_beside_the_stored_value(linked, tmp_path):
    linked.run("asv_paired", "export", tmp_path / "all.json")
    table = json.loads((tmp_path / "all.json").read_text())
    (row,) = (x for x in table if (x["commit"], x["label"]) == (linked.hashes[1], "Relu(c, cpu)"))
    assert (row["value"], row["level"]) == pytest.approx((0.0026, 0.002))
    assert 0.01 < math.log(row["level_high"] / row["level_low"]) < 0.06


def test_asvs_keys_hold_on_all_pages_and_a_damaged_link_is_named(tmp_path):
    def publish(**keys):
        file = tmp_path / "asv.conf.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | keys))
        output = project.publish()
        sections = (project.html / "index.html").read_text().count('class="change ')
        return {number for _, number in regressions(project)}, sections, output

    project = make(tmp_path)
    (project.results / "one/links/cut.jsonl").write_text('{"format": 1, "base": "a"}')
    *found, output = publish(regressions_thresholds={"matmul.*@main": 0.3, "relu.*@other": 9})
    assert (found, "cut.jsonl is damaged" in output) == ([{4}, 2], True)
    first = {"matmul": project.hashes[1], r".*\('a'": None, r".*\('b'": project.hashes[4]}
    assert publish(regressions_thresholds={}, regressions_first_commits=first)[:2] == ({2}, 1)

"""A maintainer's ways through 200 commits on two machines, in real noise."""

import itertools
import re
import shlex

import pytest

from asv_paired.cases import cases_of
from asv_paired.selection import select
from benchmarks.plugin.settings import SETTINGS

from .browsing import PHONE, address, boxes, choose, layout, rows, settled, traces, words
from .generated import WRONG, generate


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    families = "^(relu|elementwise|matmul.MatrixVector)"
    project = generate(tmp_path_factory.mktemp("long"), 200, families)
    project.publish()
    project.short = [commit[:8] for commit in project.hashes]
    return project


def test_from_the_alarm_to_the_commit_its_comparison_and_its_commands(visit, long):
    page, number = visit(long, ""), long.story.gpu_loss
    assert "desk" in page.inner_text("#series option:checked")
    assert re.search(
        r"gpu-box has 2 open regressions of up to (2.9|3.0)\d× and 1 failed case",
        words(page, "#headline"),
    )
    assert WRONG in words(page, ".failures")
    worst, *creeps = page.locator("#open .change").all_inner_texts()
    assert ("Relu(relu0, gpu, 1)" in worst, ["A creep" in x for x in creeps]) == (True, [True] * 2)
    assert "It keeps NaN." in words(page, ".change.accepted")
    page.click("#open h3 a")
    assert "gpu-box" in settled(page).inner_text("#series option:checked")
    (line,) = traces(page)
    assert line["y"][19:22] == pytest.approx([1, 1, 3], rel=0.08)
    assert long.story.subject(number) in words(page, "#reading")
    assert page.get_attribute("#reading a", "href").endswith(f"/commit/{long.hashes[number]}")
    reproduce, profile = page.locator(".commands code").all_inner_texts()
    *command, pattern = shlex.split(reproduce)
    assert command == ["asv", "continuous", *long.short[number - 1 : number + 1], "--bench"]
    cases = cases_of(map(SETTINGS.describe, long.benchmarks.values()))
    assert [x.label for x in select(cases, [pattern])] == ["Relu(relu0, gpu, 1)"]
    assert profile == f"make profile BASE={command[2]} COMMIT={command[3]} FILTER='{pattern}'"
    page.click("#leads >> text=Compare with")
    page.wait_for_url("**/compare.html*")
    assert "1 case worse" in words(settled(page), "#verdict")
    assert "No change: elementwise and matmul." in words(page, "#families")
    assert (rows(page)[0][0], page.locator("td.bad, td.good").count()) == ("Relu(relu0, gpu, 1)", 1)


def test_history_opens_on_a_creep_with_its_marks_and_keeps_a_zoom(visit, long):
    page = visit(long, "history.html?family=elementwise")
    mean = next(x["y"] for x in traces(page) if x.get("label"))
    assert (mean[0], mean[-1]) == pytest.approx((1, 1.17), abs=0.02)
    shapes = layout(page)["shapes"]
    (creep,) = ((x["x0"], x["x1"]) for x in shapes if x.get("name") == "change")
    assert creep == pytest.approx((long.story.creep, long.story.creep + 8), abs=1)
    assert [x["x0"] for x in shapes if x.get("name") == "tag"] == [43, 44, 160]
    ((left, right, top, bottom),) = boxes(page, ".nsewdrag")
    page.mouse.move(left + 0.38 * (right - left), top + 20)
    page.mouse.down()
    page.mouse.move(left + 0.46 * (right - left), bottom - 20, steps=3)
    page.mouse.up()
    page.wait_for_url("**zoom.plot.y**")
    shared = visit(long, address(page))
    assert layout(shared)["yaxis"]["range"] == layout(page)["yaxis"]["range"]
    labels = layout(shared)["xaxis"]["ticktext"]
    assert len(labels) > 5
    assert set(labels) <= set(long.short[75:93])
    shared.click("text=Show all")
    assert layout(shared)["xaxis"]["range"] == [-0.5, 199.5]


def test_every_value_can_be_reached_by_keyboard(visit, long):
    page = settled(visit(long, "history.html?family=relu"))
    page.focus("#plot")
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert words(settled(page), "#reading").startswith(long.short[1])
    assert f"At {long.short[1]}" in words(page, "#cases")
    names = set()
    for _ in range(16):
        page.keyboard.press("ArrowDown")
        names.add(settled(page).inner_text("#reading b"))
    assert {row[0] for row in rows(page)} <= names
    assert len(rows(page)) == 8


def test_on_a_phone_a_tap_chooses_a_point_and_nothing_is_cut_off_or_overlaps(visit, long):
    page = settled(visit(long, "history.html?family=relu", **PHONE))
    page.locator("#plot").scroll_into_view_if_needed()
    ((left, right, top, bottom),) = boxes(page, ".nsewdrag")
    assert bottom - top > 240
    for earlier, later in itertools.pairwise(boxes(page, ".xtick text")):
        assert earlier[1] < later[0]
    for share in (0.05, 0.5, 0.95):
        page.evaluate(
            f"Plotly.Fx.hover('plot', [{{curveNumber: 0, pointNumber: {int(200 * share)}}}])"
        )
        ((low, high, *_),) = boxes(page, ".hovertext")
        assert 0 <= low < high <= 375
    page.touchscreen.tap((left + right) / 2, (top + bottom) / 2)
    page.wait_for_selector(".commands")
    assert 80 < long.hashes.index(page.input_value("[name=at]")) < 120


def test_a_latest_figure_has_its_own_commit(visit, long):
    page = visit(long, "provenance.html")
    newest, older = page.locator(".source:visible").all_inner_texts()
    assert re.search(rf"(?s){long.short[-1]}.*8 cases of relu", newest)
    assert re.search(rf"(?s){long.short[-2]}.*of elementwise and matmul", older)
    assert ["Compiler", "cc 12.2", "cc 14.1"] in [row[1:] for row in rows(page)]
    page = settled(visit(long, "history.html?family=elementwise"))
    assert {row[-1] for row in rows(page)} == {long.short[-2]}


def test_compare_says_what_differs_in_the_environments_and_colours_no_noise(visit, long):
    page = settled(visit(long, "compare.html?to=v2.0"))
    assert "Compiler: from cc 12.2 to cc 14.1" in words(page, "#environments")
    assert "no change was found" in words(page, "#verdict")
    assert not page.locator("td.bad, td.good").count()
    choose(page, "from", long.hashes[long.story.compiler + 1])
    assert "are the same for both" in words(page, "#environments")

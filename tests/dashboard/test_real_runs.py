"""The pages agree with each other, on results that asv and `make peers` have really stored."""

import csv
import itertools
import json
import re
import shlex
import statistics
from types import SimpleNamespace

import pytest

from asv_paired.cases import cases_of
from asv_paired.report.units import digits, format_time
from asv_paired.selection import select
from asv_paired.store import records
from asv_paired.store.results import load

from ..gate import environments
from ..gate.project import INSTALL, Project
from .browsing import (
    PHONE,
    address,
    boxes,
    choose,
    layout,
    needs_asvs_scripts,
    rows,
    settled,
    traces,
    words,
)
from .project import share_scripts
from .released import unpack

# The second commit has COST 2. Ten cases then take 3.02 times as long, and one is 1.5 times faster.
SUITE = """
import toy

def track_step(size):
    slow = toy.COST > 1
    return 1e-3 * size * (1 / 1.5 if slow and size == 11 else 3.02 if slow else 1)

def track_cliff(factor):
    return 1e-3 * (factor if toy.COST > 1 else 1)

track_step.params, track_step.param_names = list(range(1, 12)), ["size"]
track_cliff.params, track_cliff.param_names = [134, 185], ["factor"]
track_step.unit = track_cliff.unit = "seconds"
"""


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    """`asv run` has measured and linked two commits."""
    project = Project.create_guest(tmp_path_factory.mktemp("slowed") / "project")
    share_scripts(project.path)
    (project.path / "suite/exact.py").unlink()
    project.write_suite(SUITE)
    project.configure(install_command=[INSTALL], uninstall_command=[], branches=["feature"])
    environments.create_for_asv(project.path, environments.RUNNER)
    hashes = [project.commit(""), project.commit("COST = 2")]
    project.asv("run", "HEAD~2..HEAD", "-a", "rounds=1")
    project.asv("publish")
    (project.path / "html").rename(project.path / ".asv/html")
    return SimpleNamespace(project=project, path=project.path, hashes=hashes)


def published(tmp_path_factory, release):
    project = unpack(tmp_path_factory.mktemp(release), release)
    project.publish()
    return project


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    return published(tmp_path_factory, "d08a6bf")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return published(tmp_path_factory, "c1da3fa")


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """The real race of 559cb7a, and three later ones of its case `relu_grad 1024x1024`.

    Of its pipeline, only the fastest and the slowest round are left.
    """
    project = unpack(tmp_path_factory.mktemp("raced"), "559cb7a")
    (path,) = project.machine.glob("peers/*")
    header, _, case, *_ = records.read(path, [])
    later = [("torch", 0.9, 0.88, 0.92), ("jax", 0.8, 0.5, 1.3), ("torch", 50, 49, 51)]
    for number, (peer, *figures) in enumerate(later):
        versions = {"kernelops": header["versions"]["kernelops"], peer: "1"}
        fields = {"fastest_peer": f"{peer} way", "ratio": figures[0], "interval": figures[1:]}
        lines = [header | {"versions": versions, "uncommitted_changes": number == 2}]
        lines += [case | fields | {"ratios": {f"{peer} way": figures}}]
        records.append(path.with_stem(f"2027{number}"), lines)
    (path,) = project.machine.glob("pipeline/*")
    header, *rounds = records.read(path, [])
    rounds.sort(key=lambda stamps: stamps[3] - stamps[0])
    path.write_text("\n".join(map(json.dumps, [header, rounds[0], rounds[-1]])))
    project.publish()
    return project


def meaning_of(page, selector):
    page.mouse.move(0, 0)
    page.locator(f"{selector} >> visible=true").first.hover()
    return words(page, "#meaning")


def click_point(page, name, x, click):
    """As a reader would, at the place where the plot has drawn it."""
    (y,) = (z["y"][x] for z in traces(page) if z.get("name") == name and z["x"])
    page.locator("#plot").scroll_into_view_if_needed()
    ((left, _, top, _),) = boxes(page, ".nsewdrag")
    pixels = "([x, y]) => [plot._fullLayout.xaxis.d2p(x), plot._fullLayout.yaxis.d2p(y)]"
    across, down = page.evaluate(pixels, [x, y])
    click(left + across, top + down)
    page.wait_for_url("**at=**")
    return settled(page)


def test_compare_says_a_ratio_in_one_way(visit, slowed):
    page = visit(slowed, "compare.html")
    heat, *_ = traces(page)
    changes = {row[0]: row[3] for row in rows(page, "#cases")}
    assert [changes[f"track_cliff({x})"] for x in (134, 185)] == [
        "134× slower",
        "185× slower",
    ]
    assert (changes["track_step(1)"], changes["track_step(11)"]) == ("3.02× slower", "1.50× faster")
    assert "12 are 3.02× slower in the median, and up to 185×" in words(page, "#families")
    assert "track_step(1)<br>3.02× slower" in [text for line in heat["text"] for text in line]
    assert heat["colorbar"]["ticktext"] == ["8× slower", "1×", "8× faster"]
    with page.expect_download() as download:
        page.click("text=Download CSV")
    saved = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert {x["case"]: f"{digits(float(x['factor']))}× {x['direction']}" for x in saved} == changes
    assert all(float(x["factor_low"]) <= float(x["factor"]) for x in saved if x["factor_low"])
    ticks = layout(visit(slowed, "history.html"))["yaxis"]["ticktext"]
    assert all(re.fullmatch(r"1×|[1-9][\d.]*× (slower|faster)", tick) for tick in ticks)


def test_a_step_has_one_size_on_every_page(visit, linked):
    page = visit(linked, "")
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    card = page.locator(".change.gain").first
    size = re.search(r"[\d.]+× faster", card.locator("h3").inner_text())[0]
    to_history = card.locator("h3 a").get_attribute("href")
    to_compare = card.get_by_text("Compare with").get_attribute("href")
    history = settled(visit(linked, to_history))
    assert size in words(history, "#reading")
    assert size in words(history, "#changes")
    changes = {row[0]: row[3] for row in rows(settled(visit(linked, to_compare)), "#cases")}
    assert changes[history.inner_text("#reading b")] == size


def test_a_command_from_the_overview_exits_with_1(visit, slowed):
    program, *arguments = shlex.split(visit(slowed, "").inner_text(".reproduce code"))
    assert program == "asv"
    assert "track_cliff(185)" in slowed.project.asv(*arguments, status=1)


FLOPS = {"td >> text=GFLOP/s": "Floating-point operations in a second"}
INTERVAL = {"th >> text=Interval": "probability of 90%"}
# By page: each thing to point at, and a part of what it then says.
MEANINGS = {
    "results.html": FLOPS | {"th >> text=Throughput": "divided by its time"},
    "index.html": FLOPS | {"h1 >> text=regression": "A slowdown beyond noise"},
    "history.html?family=relu": INTERVAL | {"#cases a >> text=relu0": "32 x 112 x 112 x 64"},
    "compare.html": INTERVAL,
    "results.html?family=relu": {"td >> text=relu0": "32 x 112 x 112 x 64"},
    "results.html?family=segment_reduction": {"td >> text=64x32/1": "/ rows in a segment"},
    "roofline.html": {"#cases a >> text=64x32/1": "/ rows in a segment"},
}


@pytest.mark.parametrize("address", MEANINGS)
def test_titles_headings_and_labels_explain_themselves(visit, linked, address):
    page = visit(linked, address)
    for selector, meaning in MEANINGS[address].items():
        assert meaning in meaning_of(page if address == "index.html" else settled(page), selector)


def test_results_and_history_both_give_an_outlier_and_its_level(visit, linked):
    page = settled(visit(linked, f"results.html?family=relu&at={linked.hashes['3507d522']}"))
    (row,) = (x for x in rows(page) if "1.55 ms outlier" in x)
    assert row[-1] == "802 us"
    page.click("a:text-is('1.55 ms')")
    page.wait_for_url("**/history.html*")
    reading = words(settled(page), "#reading")
    assert re.search("802 us.* Its own run measured 1.55 ms, which is an outlier", reading)
    assert "outlier: its own run measured 1.55 ms" in words(page, ".legend")
    assert "Its level is 802 us" in words(choose(page, "values", "stored"), "#reading")


def test_the_keys_work_after_a_click(visit, linked):
    page, hashes = visit(linked, "history.html?family=relu"), list(linked.hashes.values())
    click_point(page, "Relu(relu0, cpu, 1)", 2, page.mouse.click)
    page.wait_for_function("document.activeElement.id === 'plot'")
    page.keyboard.press("ArrowRight")
    assert settled(page).input_value("[name=at]") == hashes[3]


def test_a_tap_brings_the_commit_into_view(visit, linked):
    page = visit(linked, "history.html?family=relu", **PHONE)
    click_point(page, "Relu(relu0, cpu, 1)", 2, page.touchscreen.tap)
    page.wait_for_function("reading.getBoundingClientRect().bottom <= innerHeight")
    assert boxes(page, "#reading")[0][2] >= 0
    assert list(linked.hashes)[2] in words(page, "#reading")


def test_a_click_on_a_mean_gives_its_change_and_a_command_for_its_cases(visit, slowed):
    page = visit(slowed, "history.html")
    click_point(page, "mean of 13 cases", 1, page.mouse.click)
    mean = statistics.geometric_mean([3.02] * 10 + [1 / 1.5, 134, 185])
    shared = settled(visit(slowed, address(page)))
    assert f"mean of 13 cases: {mean:.2f}× slower against" in words(shared, "#reading")
    _, _, base, head, *options = shlex.split(shared.inner_text(".commands code"))
    assert [base, head] == [commit[:8] for commit in slowed.hashes]
    cases = cases_of(load(slowed.path / ".asv/results").benchmarks.values())
    assert len(select(cases, options[1::2])) == 13
    choose(shared, "by.benchmark", "track_step")
    click_point(shared, "mean of 11 cases", 1, shared.mouse.click)
    shared.wait_for_selector("#reading >> text=mean of 11 cases")
    *_, pattern = shlex.split(shared.inner_text(".commands code"))
    assert {case.short_name for case in select(cases, [pattern])} == {"track_step"}


def test_a_click_on_the_mark_of_a_change_chooses_it_and_a_sort_outlasts_a_step(visit, slowed):
    page = settled(visit(slowed, "history.html"))
    page.locator(".annotation", has_text="▲").click(force=True)
    page.wait_for_selector("#reading >> text=mean of 13 cases")
    page.click("#cases th >> text=At ")
    page.click("[name=earlier]")
    assert settled(page).inner_text("th[aria-sort]") == f"At {slowed.hashes[0][:8]}"


def test_a_shared_link_has_the_order_of_each_table(visit, raced):
    def tables(page):
        return page.locator("table:visible").all_inner_texts()

    for name, ready in {"results.html": settled, "peers.html": lambda page: page}.items():
        page = ready(visit(raced, name))
        before = tables(page)
        title = page.locator("table:visible").nth(1).locator("th.number button").last
        title.click()
        title.click()
        after = tables(page)
        assert [x != y for x, y in zip(before, after, strict=True)][:2] == [False, True]
        assert tables(ready(visit(raced, address(page)))) == after


def test_a_proven_loss_outlasts_a_noisy_run_and_one_with_edits(visit, raced):
    page = visit(raced, "peers.html")
    assert "we lose 1 of 11 cases." in words(page, ".committed .lead")
    (lost,) = rows(page, ".committed .losses")
    assert lost[:3] == ["relu_grad 1024x1024", "1.11× slower", "1.09 to 1.14× slower"]
    assert lost[5] == "torch way"
    assert re.search("With uncommitted edits.*50.0× faster", words(page, ".edited"))
    (family,) = (x for x in rows(visit(raced, ""), ".families") if x[0] == "elementwise")
    assert "1.11× slower" in family


def test_the_tools_of_a_note_that_is_cut_in_half_are_not_recorded(visit, tmp_path):
    project = unpack(tmp_path, "d08a6bf")
    (note,) = project.machine.glob("notes/d08a6bfb-*")
    note.write_bytes(note.read_bytes()[: note.stat().st_size // 2])
    project.publish()
    page, commit = visit(project, "provenance.html"), project.hashes["d08a6bfb"][:8]
    source = " ".join(page.locator(".source", has_text=commit).first.inner_text().split())
    for text in ("Compiler not recorded", "Python not recorded", f"asv run '{commit}^!'"):
        assert text in source
    assert "Changes of tools" not in words(page)
    page = settled(visit(project, f"compare.html?to={commit}"))
    assert words(page, "#environments") == f"The tools of {commit} are not recorded."


@pytest.mark.parametrize(
    ("line", "is_lost"),
    [("", False), ('{"format": 1, "to', True), ('{"tools": {}, "benchmarks": {"a": {}}}', True)],
)
def test_a_damaged_note_loses_no_value_and_is_reported_until_a_new_run(tmp_path, line, is_lost):
    project = unpack(tmp_path, "c1da3fa")
    (note,) = project.machine.glob("notes/*")
    whole = note.read_text()
    for text, lacks_tools in ((f"{whole}{line}\n", is_lost), (f"{whole}{line}\n{whole}", False)):
        note.write_text(text)
        store = load(project.results)
        (result,) = store.results
        assert (not result.runs, len(store.problems)) == (lacks_tools, lacks_tools)
        assert all("asv run" in problem for problem in store.problems)


def test_asvs_grid_after_one_commit_says_what_is_missing(visit, first):
    """`visit` fails on a 404."""
    needs_asvs_scripts(first)
    page = visit(first, "asv.html#/", viewport={"width": 1600, "height": 9000})
    page.wait_for_selector(".benchmark-plot")
    count = page.locator(".benchmark-plot").count()
    page.wait_for_function(f"document.querySelectorAll('.missing').length === {count}")
    assert set(page.locator(".missing").all_inner_texts()) == {
        "No run has measured this benchmark. The overview says why.",
        "Only one commit is measured. For a line, run: make history",
    }


def test_results_can_show_one_benchmark_and_one_device(visit, first, history):
    page = settled(visit(first, "results.html", **PHONE))
    choose(page, "benchmark", "RankOne")
    shared = settled(visit(first, address(page), **PHONE))
    assert words(shared, "#grids h2").startswith("RankOne")
    assert shared.locator("#grids h2").count() == 1
    page = choose(settled(visit(history, "results.html")), "device", "gpu")
    assert (len(rows(page)), "device gpu" in words(page, "#grids h2")) == (10, True)


def test_throughputs_are_sorted_within_their_unit_and_have_a_fitting_prefix(visit, first):
    page = settled(visit(first, "roofline.html?sort=Throughput"))
    found = [re.fullmatch(r"([\d.]+) ([kMGT]?) ?(.+)", row[6]).groups() for row in rows(page)]
    rates = [(unit, float(x) * 1000 ** " kMGT".index(prefix or " ")) for x, prefix, unit in found]
    assert rates == sorted(rates, key=lambda x: (x[0].lower(), x[1]))
    assert {"FLOP/s", "B/s", "items/s"} <= {unit for unit, _ in rates}
    assert all(float(figure) >= 1 for figure, _, _ in found)


def test_the_pipelines_median_lies_between_the_middle_rounds(visit, raced):
    (path,) = raced.machine.glob("pipeline/*")
    _, fastest, slowest = records.read(path, [])
    median = statistics.median(x[3] - x[0] for x in (fastest, slowest))
    assert rows(settled(visit(raced, "pipeline.html")), "#stages")[-1][2] == format_time(median)


@pytest.mark.parametrize("width", [950, 1200])
def test_the_labels_of_a_charts_ticks_do_not_overlap(visit, linked, width):
    size = {"width": width, "height": 700}
    page = settled(visit(linked, "results.html?family=matmul", viewport=size))
    for plot in page.query_selector_all(".plot"):
        labels = boxes(page, f"#{plot.get_attribute('id')} .xtick text")
        shown = [(left, right) for left, right, *_ in labels if left < right]
        assert len(shown) >= 2
        assert all(earlier[1] < later[0] for earlier, later in itertools.pairwise(shown))

"""Every page in Chromium, held to the stored results."""

import csv
import functools
import statistics

import pytest

from .conftest import FAILURE, HOSTILE, MACHINE
from .project import times

PLOTTED = ["history", "compare", "roofline", "pipeline"]
PAGES = ["index", "peers", "provenance", *PLOTTED]
approx = functools.partial(pytest.approx, rel=1e-3)  # A link has four decimals.


def traces(page, plot="plot"):
    page.wait_for_selector("body[aria-busy=false]")
    return page.evaluate(f"document.getElementById('{plot}').data")


def rows(page, within="main"):
    found = page.locator(f"{within} tbody tr:visible").all_inner_texts()
    return [[cell.strip() for cell in row.split("\t")] for row in found]


@pytest.mark.parametrize("name", PAGES)
def test_each_page_tells_the_outcomes_apart_and_fits_a_phone(visit, history, name):
    page = visit(history, f"{name}.html", viewport={"width": 375, "height": 700})
    if name in PLOTTED:
        assert traces(page)
    text = page.inner_text("main")
    for words in ("1 failed", "1 skipped", FAILURE, HOSTILE):
        assert words in text
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.select_option("#series", index=1)
    assert MACHINE in page.locator("#series option:checked").inner_text()
    assert FAILURE not in page.locator(".status:visible").inner_text()


def test_the_overview(visit, history):
    page = visit(history, "")
    matmul, relu, gpu = rows(page, ".families")
    flop = [2 * 64 * 64 * 2 ** (i // 2) for i in range(10)]
    share = statistics.geometric_mean(x / 1e11 / (2e-6 * (i + 1)) for i, x in enumerate(flop))
    assert matmul == ["matmul", "4.00×", f"{share:.0%}", "2.00×", "0.50×", "10 measured"]
    assert (gpu[:2], "1 suspect" in relu[-1]) == (["matmul gpu", "no change"], True)
    regression, gain = page.locator(".change:visible").all_inner_texts()
    assert HOSTILE in regression
    assert "10 slower in matmul" in regression
    assert "Make it quick" in gain
    assert "10 faster in matmul" in gain
    link = page.get_attribute(".change a", "href")
    assert link == f"https://github.com/example/kernelops/commit/{history.hashes[-1]}"


def test_history_filters_and_keeps_its_view_in_the_url(visit, history):
    page = visit(history, "history.html")
    mean = next(x for x in traces(page) if x.get("name") == "mean of 10 cases, cpu")
    unit = statistics.geometric_mean(range(1, 11)) * 1e-6
    assert mean["y"] == approx([8 * unit, unit, 1.01 * unit, 2 * unit])
    other = page.get_attribute("#series option:nth-child(2)", "value")
    choices = {"by.shape": "2x64x64", "by.layout": "NT", "overlay": other, "metric": "throughput"}
    choices["values"] = "stored"
    for name, value in (choices | {"scale": "log"}).items():
        page.select_option(f"[name='{name}']", value)
        traces(page)
    shared = visit(history, page.url.rpartition("/")[2])
    cpu, aside, gpu, overlaid = traces(shared)
    rate = 2 * 2 * 64 * 64 / 4e-6 / 1e9
    assert cpu["y"] == approx([rate / 8, rate, rate / 1.01, rate / 2])
    assert cpu["error_y"]["arrayminus"] == approx([y - y / 1.02 for y in cpu["y"]])
    assert (aside["y"], overlaid["y"]) == (approx([2 * rate]), approx([rate / 3]))
    assert gpu["y"] == approx([0.8 * rate] * 3)
    assert shared.evaluate("document.getElementById('plot').layout.yaxis.type") == "log"
    page.go_back()
    traces(page)
    assert page.input_value("[name=scale]") == "linear"


def test_compare(visit, history):
    first, *_, last = history.hashes
    page = visit(history, f"compare.html?from={first[:8]}&to={last}")
    heat, *_ = traces(page)
    assert heat["z"][0][::2] == approx([2] * 10)
    table = {row[0]: row[1:4] for row in rows(page, "#cases")}
    assert table["Dense(1x64x64 NN, cpu)"] == ["8.00 us", "2.00 us", "4.00×"]
    assert [table[f"Relu({x}, cpu)"][1] for x in "abc"] == [FAILURE, "skipped", "unmeasured"]
    page.get_by_role("button", name="Speed").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert rows(page, "#cases")[0][::3] == ["Relu(d, cpu)", "40.00×"]
    with page.expect_download() as download:
        page.click("text=Download CSV")
    saved = {x["case"]: x for x in csv.DictReader(download.value.path().read_text().splitlines())}
    assert len(saved) == len(table)
    assert float(saved["Relu(d, cpu)"]["after"]) == pytest.approx(0.0001, rel=0.01)
    assert saved["Relu(d, cpu)"]["to_subject"] == f"'{HOSTILE}"


def test_the_roofline_flags_a_rate_above_the_limit(visit, history):
    page = visit(history, "roofline.html")
    cache, memory, matmul, relu = traces(page)
    assert (cache["y"][-1], memory["x"][1]) == (100, 10)
    assert matmul["y"][0] == approx(2 * 64 * 64 / 2e-6 / 1e9)
    assert traces(page, "bandwidth")[-1]["y"] == approx([5, 100])
    assert relu["marker"]["symbol"] == ["square", "x"]
    assert rows(page)[0] == ["Relu(d, cpu)", "100 us", "10.0 G items/s", "1000%", "memory suspect"]


def test_peers_put_losses_first(visit, history):
    page = visit(history, "peers.html")
    summary, lost, won = rows(page)
    assert summary == ["matmul float32", "2", "1", "2.00×", "0.50×"]
    assert (lost[:5], won[3]) == (["lost", "1.00 ms", "500 us", "0.50×", "0.45 to 0.55"], "8.00×")
    assert (lost[5], won[4]) == ("numpy dot", "not recorded")
    assert "numpy 2.4.6" in page.inner_text("main")


def test_the_pipeline(visit, history):
    stages = {x["name"]: x["y"] for x in traces(visit(history, "pipeline.html"))}
    assert stages == {"copy": [1, 1], "compute": [1, 2], "copy back": [1, 4]}


def test_provenance(visit, history):
    text = visit(history, "provenance.html").inner_text("main")
    for words in ("Some CPU", "avx2", "cc 12.2", "100 GFLOP/s", "1 unmeasured", "another branch"):
        assert words in text


def test_the_theme_follows_the_system_and_the_button(visit, history):
    page = visit(history, "pipeline.html", color_scheme="dark")
    paper = "document.getElementById('plot').layout.paper_bgcolor"
    assert (bool(traces(page)), page.evaluate(paper)) == (True, "#12161c")
    page.click("#theme")
    page.reload()
    assert (bool(traces(page)), page.evaluate(paper)) == (True, "#ffffff")


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("index.html#/", "#summarygrid-display canvas"),
        ("#/summarylist", "#summarylist-body td"),
        ("index.html#/regressions", "#regressions-body td"),
        ("index.html#matmul.Dense.track_time", "#main-graph canvas"),
        ("asv.html#matmul.Dense.track_throughput", "#main-graph canvas"),
    ],
)
def test_links_to_asvs_pages_resolve_offline(visit, history, address, shown):
    if not (history.html / "vendor").exists():
        pytest.skip("npm could not fetch asv's scripts")
    page = visit(history, address)
    page.wait_for_selector(shown, state="attached")
    page.click("nav >> text=Overview")
    page.wait_for_selector(".families")


def test_one_commit_on_a_feature_branch(visit, project):
    project.commit("Begin")
    project.git("checkout", "-q", "-b", "feature")
    project.store(project.commit("On a branch"), times())
    project.publish()
    for name in PAGES:
        page = visit(project, f"{name}.html")
        if name in ("history", "compare"):
            assert traces(page)
        assert "On a branch" in page.inner_text("main")


def test_no_results(visit, project):
    project.commit("Begin")
    assert "There are no results" in project.publish()
    assert "Run `make bench`" in visit(project, "history.html").inner_text("main")

"""Every page in Chromium, held to the stored results."""

import csv
import json
import statistics

import pytest

from .browsing import (
    PHONE,
    address,
    approx,
    boxes,
    choose,
    layout,
    needs_asvs_scripts,
    rows,
    settled,
    traces,
    words,
)
from .conftest import FAILURE, HOSTILE, MACHINE
from .project import BENCHMARKS, RELU, Project, times

PLOTTED = ["results", "history", "compare", "roofline", "pipeline"]
PAGES = ["index", "peers", "provenance", *PLOTTED]
CALL = 0.15e-6


@pytest.mark.parametrize("name", PAGES)
def test_each_page_fits_a_phone_with_its_figures_and_keeps_the_machine(visit, history, name):
    page = visit(history, f"{name}.html", **PHONE)
    if name in PLOTTED:
        assert layout(page)["dragmode"] is False
    if name not in ("peers", "pipeline", "results"):
        for text in ("1 failed", "1 skipped", HOSTILE):
            assert text in words(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert max(right for _, right, *_ in boxes(page, "tbody td, select")) <= 375
    page.select_option("#series", index=1)
    assert "1 failed" not in words(page, ".status")
    page.click(".brand")
    page.wait_for_selector(".families:visible")
    assert MACHINE in page.locator("#series option:checked").inner_text()


def reload_without(page, name):
    """Returns the request for that file, which is left unanswered."""
    held = []
    page.route(f"**/{name}", lambda route: held.append(route))
    page.reload(wait_until="commit")
    page.wait_for_function("document.readyState === 'interactive'", polling=20)
    for _ in range(3000):
        if held:
            return held[0]
        page.wait_for_timeout(10)
    pytest.fail(f"the page never asked for {name}")


def test_a_chosen_machine_shows_before_plotly_has_loaded(visit, history):
    page = settled(visit(history, "history.html"))
    page.select_option("#series", index=1)
    plotly = reload_without(settled(page), "plotly.min.js")
    page.wait_for_selector(".status:visible")
    assert MACHINE in page.inner_text("#series option:checked")
    plotly.continue_()
    assert traces(page)


@pytest.mark.parametrize("arrives", [True, False])
def test_no_other_machine_shows_while_the_script_is_on_its_way(visit, history, arrives):
    page = visit(history, "")
    page.select_option("#series", index=1)
    script = reload_without(page, "page.js")
    # A link would lose the machine as well.
    assert not page.locator(".families:visible, a:visible").count()
    if arrives:
        script.continue_()
    else:
        script.fulfill(status=503)
    page.wait_for_selector(".families:visible")
    assert (MACHINE in page.inner_text("#series option:checked")) == arrives
    if not arrives:
        assert "503" in visit.faults.pop()


def test_the_overview(visit, history):
    page = visit(history, "")
    assert words(page, "#headline") == (
        "Something is wrong: one has 1 open regression of up to 2.00×, 1 failed case "
        "and 1 suspect rate."
    )
    assert FAILURE in words(page, ".failures")
    matmul, relu, gpu = rows(page, ".families")
    limits = [CALL + 2 * 64 * 64 * 2 ** (i // 2) / 1e11 for i in range(10)]
    share = statistics.geometric_mean(x / (2e-6 * (i + 1)) for i, x in enumerate(limits))
    first, quick, _, last = (commit[:8] for commit in history.hashes)
    assert matmul[1:4] == ["11.0 us", "3.69 GFLOP/s", "7.28 GFLOP/s"]
    assert matmul[5:-1] == ["4.00× faster", first, f"{share:.0%}", "2.00× faster", "2.00× slower"]
    assert [gpu[0], *gpu[5:7]] == ["matmul gpu", "no change", quick]
    assert f"some as of {history.hashes[2][:8]}" in relu[-1]
    assert f"10 cases of matmul one At {last} {HOSTILE}" in words(page, ".change.open")
    assert "Up to 7.98× faster: 10 cases of matmul" in words(page, ".change.gain")
    link = page.get_attribute(".change.open p a", "href")
    assert link == f"https://github.com/example/kernelops/commit/{history.hashes[-1]}"


def test_history_filters_and_keeps_its_view_in_the_url(visit, history):
    def mean():
        return next(x["y"] for x in traces(page) if x.get("name") == "mean of 10 cases, cpu")

    page = visit(history, "history.html")
    assert mean() == approx([1, 1 / 8, 1.01 / 8, 2 / 8])
    choose(page, "base", "none")
    unit = statistics.geometric_mean(range(1, 11)) * 1e-6
    assert mean() == approx([8 * unit, unit, 1.01 * unit, 2 * unit])
    assert layout(page)["yaxis"]["ticktext"] == [
        "1 us",
        "2 us",
        "5 us",
        "10 us",
        "20 us",
        "50 us",
        "100 us",
    ]
    other = page.get_attribute("#series option:nth-child(2)", "value")
    choices = {"by.shape": "2x64x64", "by.layout": "NT", "overlay": other, "metric": "throughput"}
    for name, value in (choices | {"values": "stored", "scale": "log"}).items():
        choose(page, name, value)
    shared = visit(history, address(page))
    cpu, aside, gpu, overlaid = traces(shared)
    rate = 2 * 2 * 64 * 64 / 4e-6 / 1e9
    assert cpu["y"] == approx([rate / 8, rate, rate / 1.01, rate / 2])
    assert cpu["error_y"]["arrayminus"] == approx([y - y / 1.02 for y in cpu["y"]])
    assert (aside["y"], overlaid["y"]) == (approx([2 * rate]), approx([rate / 3]))
    assert gpu["y"] == approx([0.8 * rate] * 3)
    assert layout(shared)["yaxis"]["type"] == "log"
    page.go_back()
    assert settled(page).input_value("[name=scale]") == "linear"


def test_a_family_that_fails_to_load_shows_no_other_and_is_asked_for_again(visit, history):
    page = settled(visit(history, "history.html"))
    page.route("**/relu.*.json", lambda route: route.fulfill(status=503), times=1)
    choose(page, "family", "relu")
    assert "Could not load" in words(page, "#failure")
    assert not page.is_visible("#plot")
    assert not rows(page)
    assert "503" in visit.faults.pop()
    choose(choose(page, "family", "matmul"), "family", "relu")
    assert [x["name"] for x in traces(page) if x["label"]] == [f"Relu({x}, cpu)" for x in "abcd"]
    assert not page.is_visible("#failure")


def test_compare_keeps_its_sort_in_the_url_and_the_csv(visit, history):
    first, *_, last = history.hashes
    page = visit(history, f"compare.html?from={first[:8]}&to={last}")
    heat, *_ = traces(page)
    assert heat["z"][0][::2] == approx([2] * 10)
    table = {row[0]: row[1:5] for row in rows(page, "#cases")}
    assert table["Dense(1x64x64 NN, cpu)"] == [
        "8.00 us",
        "2.00 us",
        "4.00× faster",
        "3.91 to 4.09× faster",
    ]
    assert [table[f"Relu({x}, cpu)"][1] for x in "abc"] == [FAILURE, "skipped", "unmeasured"]
    assert "relu (1 case): 1 is 40.0× faster; 1 newly failed." in words(page, "#families")
    page.get_by_role("button", name="Change").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    shared = settled(visit(history, address(page)))
    order = [row[0] for row in rows(shared, "#cases")]
    assert order[0] == "Relu(d, cpu)"
    with shared.expect_download() as download:
        shared.click("text=Download CSV")
    saved = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [x["case"] for x in saved] == order
    assert float(saved[0]["factor_low"]) < float(saved[0]["factor"]) == approx(40)
    assert (saved[0]["to_subject"], saved[0]["changed"]) == (f"'{HOSTILE}", "true")


def test_compare_opens_on_the_main_branch(visit, history):
    page = settled(visit(history, "compare.html"))
    assert [page.input_value(f"[name={x}]") for x in ("from", "to")] == history.hashes[2:]
    choose(page, "to", history.aside)
    assert "[another branch]" in page.inner_text("[name=to] option:checked")
    assert "No links join the two" in words(page, "#families")


def test_the_roofline_leads_with_the_time_to_win_and_flags_a_rate_above_the_limit(visit, history):
    page = visit(history, "roofline.html")
    cache, memory, matmul, relu = traces(page)
    assert (cache["y"][-1], memory["x"][1]) == (100, 10)
    assert max(matmul["y"]) == approx(2 * 64 * 64 * 16 / 18e-6 / 1e9)
    assert traces(page, "bandwidth")[-1]["y"] == approx([5, 100])
    assert all(
        x.endswith("iB") or x.endswith(" B") for x in layout(page, "bandwidth")["xaxis"]["ticktext"]
    )
    assert relu["marker"]["size"] == [7, 15]
    assert "Relu(d, cpu), at 1000% of its limit" in words(page, "#suspects")
    *top, _, commit = rows(page)[0]
    assert top == ["Relu(c, cpu)", "1.00 ms", "2.00 ms", "1.00 ms", "50%", "memory"]
    assert commit == history.hashes[2][:8]
    choose(page, "family", "matmul")
    assert rows(page)[-1][:6] == [
        "Dense(1x64x64 NN, cpu)",
        "1.77 us",
        "2.00 us",
        "232 ns",
        "12%",
        "the call",
    ]


def test_peers_put_losses_first(visit, history):
    page = visit(history, "peers.html")
    lost, summary = rows(page)
    assert lost[:6] == [
        "lost",
        "2.00× slower",
        "1.82 to 2.22× slower",
        "1.00 ms",
        "500 us",
        "numpy dot",
    ]
    assert summary == ["matmul float32", "2", "1", "2.00× faster", "2.00× slower"]
    for text in (
        "we lose 1 of 2 cases",
        "numpy 2.4.6",
        "Not compared: attention, batched_matmul, elementwise, ",
    ):
        assert text in words(page)


def test_the_pipeline_tells_an_unresolved_stage_from_a_fast_one(visit, history):
    page = visit(history, "pipeline.html")
    stages = {x["name"]: x["y"] for x in traces(page)}
    assert stages == {"copy": [0, 1], "compute": [2, 2], "copy back": [1, 4]}
    assert rows(page)[0] == ["copy", *["1.00 s"] * 4, "1"]
    assert "two arrays of 32.0 B" in words(page, "#run")


def test_provenance(visit, history):
    text = words(visit(history, "provenance.html"))
    for part in ("Some CPU", "avx2", "cc 12.2", "100 GFLOP/s", "1 unmeasured", "another branch"):
        assert part in text


def test_the_theme_follows_the_system_and_the_button(visit, history):
    page = visit(history, "pipeline.html", color_scheme="dark")
    paper = "document.getElementById('plot').layout.paper_bgcolor"
    assert (bool(traces(page)), page.evaluate(paper)) == (True, "#12161c")
    page.click("#theme")
    page.reload()
    assert (bool(traces(page)), page.evaluate(paper)) == (True, "#ffffff")


@pytest.mark.parametrize(
    ("link", "shown"),
    [
        ("index.html#/", "#summarygrid-display canvas"),
        ("#/summarylist", "#summarylist-body td"),
        ("index.html#/regressions", "#regressions-body td"),
        ("index.html#matmul.Dense.track_time", "#main-graph canvas"),
        ("asv.html#matmul.Dense.track_throughput", "#main-graph canvas"),
    ],
)
def test_links_to_asvs_pages_resolve_offline(visit, history, link, shown):
    needs_asvs_scripts(history)
    page = visit(history, link)
    page.wait_for_selector(shown, state="attached")
    page.click("nav >> text=Overview")
    page.wait_for_selector(".families")


def test_asvs_bars_stand_side_by_side_on_a_text_axis(visit, history):
    needs_asvs_scripts(history)
    view = "x-axis=shape&machine=one&p-device=%27cpu%27&p-device=%27gpu%27"
    page = visit(history, f"asv.html#matmul.Dense.track_time?{view}")
    bars = "$('#main-graph').data('plot')?.getData().map(x => x.datapoints.points[0])"
    page.wait_for_function(f"{bars}?.length > 1")
    first, second, *_ = page.evaluate(bars)
    assert -0.5 < first < second < 0.5


def test_asvs_bars_of_throughput_start_at_zero_and_lead_to_no_commit(visit, history):
    needs_asvs_scripts(history)
    page = visit(history, "asv.html#matmul.Dense.track_throughput?x-axis=shape&machine=one")
    plot = "$('#main-graph').data('plot')"
    page.wait_for_function(f"{plot}?.getData()[0]?.bars.show")
    assert page.evaluate(f"{plot}.getAxes().yaxis.min") == 0
    page.evaluate("window.open = address => { window.opened = address }; null")
    page.evaluate("$('#main-graph').trigger('plotclick', [{}, {datapoint: [99, 1]}]); null")
    page.evaluate("$('#main-graph').trigger('plotclick', [{}, {datapoint: [1, 1]}]); null")
    assert page.evaluate("window.opened") is None


def test_asvs_pages_show_names_as_text(visit, tmp_path):
    name, tag = f"sort vector<int> {HOSTILE}", "v<b>1</b>"
    names = {"pretty_name": name, "code": name, "param_names": ["<i>n", "device"]}
    project = Project(tmp_path, {RELU: BENCHMARKS[RELU] | names})
    for subject in ("Begin", "Go on"):
        project.store(project.commit(subject), {RELU: times()[RELU]}, machine=MACHINE)
    project.git("tag", tag)
    project.publish()
    needs_asvs_scripts(project)
    page = visit(project, "asv.html#/")
    assert page.inner_text(".benchmark-text >> nth=0") == name
    page.hover(".benchmark-plot >> nth=0")
    assert page.inner_text(".tooltip-inner") == name
    page = visit(project, f"asv.html#{RELU}")
    page.wait_for_selector("#main-graph canvas")
    assert tag in page.inner_text("#main-graph")
    assert {name, "<i>n"} <= set(page.locator(".tree a, .panel-heading").all_text_contents())
    page.get_by_text(MACHINE).first.hover()
    assert MACHINE in page.inner_text(".tooltip-inner")


def test_asvs_list_has_no_blank_row(history):
    listed = [
        x
        for path in history.html.glob("graphs/**/summary.json")
        for x in json.loads(path.read_text())
    ]
    assert len(listed) > 24
    assert all(row["last_value"] for row in listed)

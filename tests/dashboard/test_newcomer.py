"""The pages say how fast it is, explain their terms, and claim no more than they know."""

import math
import re

import pytest

from asv_paired import programs
from asv_paired.git import Repository
from asv_paired.history.series import arrange
from asv_paired.store import notes, results
from asv_paired.store.coverage import finished_commits
from benchmarks.plugin.pages import roofline

from .browsing import address, approx, boxes, choose, layout, rows, settled, traces, words
from .project import BENCHMARKS, LIMITS, PRODUCT, RELU, ROOT, Project, benchmark, times
from .test_sparse import linked


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """After the first `make bench`, on a machine without a GPU."""
    listed = BENCHMARKS | {RELU: BENCHMARKS[RELU] | {"on_request": ["d"]}}
    project = Project(tmp_path_factory.mktemp("first"), listed)
    project.hash = project.commit("Begin")
    project.store(project.hash, times(relu=[0.002, 0.004, None, None]))
    project.publish()
    return project


def titles(page, within):
    return page.locator(f"{within} thead th:visible").all_inner_texts()


def test_a_first_overview_says_how_fast_and_why_some_cases_have_no_figure(visit, first):
    page = visit(first, "")
    assert titles(page, ".families") == [
        "Family",
        "Typical time",
        "Typical throughput",
        "Best throughput",
        "Cases",
    ]
    assert rows(page, ".families")[1][:4] == [
        "relu",
        "3.00 ms",
        "375 M items/s",
        "500 M items/s",
    ]
    assert "skipped" not in words(page)
    page.click(".gaps summary")
    assert "10 cases: for the device gpu, which no run has found" in words(page, ".gaps")
    run = f"asv run '{first.hash[:8]}^!'"
    assert page.locator(".gaps code").all_inner_texts() == [run, f"{run} --bench 'd'"]
    page.click(".families a >> text=relu")
    page.wait_for_url("**/results.html*")
    assert rows(settled(page)) == [
        ["a", "2.00 ms", "500 M items/s"],
        ["b", "4.00 ms", "250 M items/s"],
    ]
    assert f"{run} --bench '^relu\\b'" in words(page, "#gaps")


def test_results_has_a_sortable_column_for_each_axis_and_a_chart_by_shape(visit, history):
    page = settled(visit(history, "results.html"))
    assert titles(page, "#grids") == ["shape", "layout", "device", "Time", "Throughput"]
    cpu, gpu = traces(page)
    assert cpu["x"][0] == approx(2 * 64 * 64 / 2e-6 / 1e9)
    assert (gpu["label"], layout(page)["yaxis"]["ticktext"][1]) == ("device gpu", "1x64x64 NT")
    assert layout(page)["xaxis"]["range"][0] == 0
    for _ in range(2):
        page.get_by_role("button", name="shape").click()
    choose(page, "at", history.hashes[0])
    shared = settled(visit(history, address(page)))
    assert rows(shared)[0] == ["16x64x64", "NN", "72.0 us", "1.82 GFLOP/s"]
    assert "10 cases: skipped." in words(shared, "#gaps")


def test_pages_open_on_a_family_that_has_results_and_a_squashed_gate_is_no_problem(visit, project):
    project.store(project.commit("Begin"), {RELU: times()[RELU]})
    gated = project.store("f" * 40, times())
    gated.write_text(gated.read_text().replace('"full"', '"paired"'))
    assert "no longer has" not in project.publish()
    for name in ("results", "history"):
        assert settled(visit(project, f"{name}.html")).input_value("[name=family]") == "relu"


def test_a_term_explains_itself_in_place(visit, first):
    page = settled(visit(first, "results.html"))
    page.hover(".term >> text=NT")
    assert "second operand is stored transposed" in words(page, "#meaning")
    page = settled(visit(first, "history.html"))
    page.focus(".term >> text=links")
    assert "ratios between the times of two commits" in words(page, "#meaning")
    page.click("#terms summary")
    assert {"Link", "NN"} <= set(page.locator("#terms dt").all_inner_texts())


def test_history_says_that_it_loads_and_has_its_plot_before_its_menus(visit, first):
    page = settled(visit(first, "history.html"))
    ((*_, top, _),) = boxes(page, "#plot")
    assert sum(x[2] < top for x in boxes(page, "select")) == 3
    assert not page.is_visible("#loading")
    page.route("**/site.json", lambda route: None)
    page.reload(wait_until="commit")
    page.wait_for_selector("#loading")


def test_neither_a_first_run_nor_the_reference_has_an_interval(visit, first, history):
    page = settled(visit(first, f"history.html?family=relu&at={first.hash}"))
    assert "Interval" not in titles(page, "#cases")
    assert " to " not in words(page, "#reading") + words(page, "#caption")
    assert not any(traces(page)[0]["error_y"]["array"])
    page = settled(visit(history, f"history.html?by.device=cpu&at={history.hashes[1]}"))
    assert {row[2] for row in rows(page)} == {"none: this is the reference"}
    assert re.search(r"cpu\): [\d.]+ us, ", words(page, "#reading"))  # No brackets follow the time.


def test_a_click_on_an_overlay_reads_that_machine(visit, project):
    for scale in (1, 3):
        commit = project.commit("Step")
        project.store(commit, times())
        project.store(commit, times(gpu=scale * 1e-3), machine="two")
    project.publish()
    page = settled(visit(project, "history.html?by.shape=1x64x64&by.layout=NN&by.device=gpu"))
    choose(page, "overlay", page.get_attribute("#series option:nth-child(2)", "value"))
    page.locator("#plot .point").last.click(force=True)
    page.wait_for_url("**at=**")
    assert re.search(r"gpu\) on two .*: 3.00 ms", words(settled(page), "#reading"))


def test_noise_is_not_shown_as_a_change(visit, project):
    """Without links: products that only scatter, and a creep of ReLU with one spike."""
    commits = [project.commit(f"Step {number}") for number in range(40)]
    for number, commit in enumerate(commits):
        creep = 1.03 ** min(max(number - 10, 0), 20) * (1.43 if number == 20 else 1)
        scale = 1.52 if number == 39 else 1 + 0.2 * math.sin(number)
        project.store(commit, times(scale, relu=[0.002 * creep] * 4))
    project.publish()
    page = settled(visit(project, "history.html"))
    assert "1.52× slower, may be noise" in rows(page)[0]
    page = settled(visit(project, f"compare.html?from={commits[19]}&to={commits[20]}&family=relu"))
    assert (rows(page)[0][3], page.locator("td.bad").count()) == ("1.47× slower", 0)
    assert choose(page, "to", commits[-1]).locator("td.bad").count() == 4


def test_a_step_without_links_has_one_size_and_history_says_where_it_comes_from(visit, project):
    commits = [project.commit(f"Step {number}") for number in range(20)]
    for number, commit in enumerate(commits):
        seconds = 0.002 * (1 + 2 * (number >= 10)) * (1.05 if number % 2 else 0.95)
        project.store(commit, {RELU: [seconds, 1.0, 1.0, 1.0]})
    project.publish()
    page = visit(project, "")
    size = re.match(r"[\d.]+× slower", words(page, ".change h3"))[0]
    assert size != "2.71× slower"  # That is the ratio of the two commits alone.
    page.click(".change h3 a")
    (line,) = traces(page)
    assert size in line["text"][10]
    assert re.search(f"{size} against .* as means over the commits", words(page, "#reading"))
    ticks = layout(choose(choose(page, "base", commits[10]), "scale", "linear"))["yaxis"]
    assert sum(text.endswith("faster") for text in ticks["ticktext"]) > 2


def test_a_failure_is_dated_from_its_first_commit(visit, project):
    commits = [project.commit(f"Step {number}") for number in range(10)]
    for number, commit in enumerate(commits):
        project.store(commit, times(relu=["failed: E" if number >= 2 else 1.0, 1.0, 1.0, 1.0]))
    project.publish()
    assert f"Relu(a, cpu), since {commits[2][:8]}," in words(visit(project, ""), ".failures")


def test_a_loss_that_is_partly_repaired_counts_as_what_is_left(visit, project):
    linked(project, 1, 1, 2, 2, 1.12, 1.12)
    project.publish()
    page = visit(project, "")
    assert "1 open regression of up to 1.12×" in words(page, "#headline")
    assert re.match(r"Up to 1.12× slower.*It was 2.00× slower", words(page, ".change.open"))


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("index.html?series=gone", 'machine "gone"'),
        ("results.html?at=undefined", 'commit "undefined"'),
        ("history.html?overlay=gone", 'machine "gone"'),
        *((f"{x}.html?family=<b>", 'family "<b>"') for x in ("results", "history", "compare")),
        ("roofline.html?family=gone", 'family "gone"'),
    ],
)
def test_an_address_that_names_something_unknown_says_so(visit, history, address, name):
    page = visit(history, address)
    page.wait_for_selector("#unknown")
    assert name in words(page, "#unknown")


@pytest.mark.parametrize("kept", [0, 30])
def test_a_truncated_note_skips_nothing(project, kept):
    project.store(project.commit("Begin"), times())
    commit = project.commit("Go on")
    note = notes.path_of(project.store(commit, times(relu=[0.002, None, None, None])))
    note.write_text(note.read_text()[:kept])
    store = results.load(project.results)
    (series,) = arrange(store, Repository(project.path).all_commits())
    assert [x.latest for x in series.tracks[-4:]] == [0.002, 0.004, 0.002, 0.004]
    assert commit not in finished_commits(store, "one", "relu")


def test_the_roofline_has_the_commits_own_time_and_takes_no_producer_for_a_core(tmp_path):
    work = {"amount": 1, "unit": "rounds", "flop": 1e6, "read": 1, "written": 1}
    project = Project(tmp_path, {PRODUCT: benchmark(PRODUCT, {"threads": [1]}, lambda x: work)})
    commits = [project.commit(x) for x in "ab"]
    for commit, seconds in zip(commits, (1.0, 2.0), strict=True):
        project.store(commit, {PRODUCT: [seconds]})
    project.link(*commits, {PRODUCT: [1.0]}, {PRODUCT: [1.0]})
    project.record("limits", {"threads": 2}, LIMITS)
    (series,) = arrange(results.load(project.results), Repository(project.path).all_commits())
    (case,) = roofline.place_cases(series, roofline.devices_of(series, []))
    assert (case["seconds"], case["threads"]) == (2.0, 2)


def test_the_pipeline_of_an_edited_tree_says_so_and_names_its_tools(visit, project):
    project.commit("Begin")
    (project.path / "setup.py").write_text("# An edit")
    small = ("--rounds", "2", "--elements", "8")
    project.python("-m", "benchmarks.pipeline", *small, PYTHONPATH=str(ROOT))
    project.publish()
    said = words(settled(visit(project, "pipeline.html")), "#run")
    assert re.search("with uncommitted edits.* kernelops .*Compiler .*numpy ", said)


def test_a_program_inside_the_project_is_printed_with_its_folder(tmp_path, monkeypatch):
    (tmp_path / "my env").mkdir()
    (tmp_path / "my env/asv").touch()
    monkeypatch.setattr("sys.executable", str(tmp_path / "my env/python"))
    assert programs.spelled("asv run") == "asv run"
    monkeypatch.chdir(tmp_path)
    assert programs.spelled("asv run") == "'my env/asv' run"
    assert programs.spelled("asv has stopped. `asv run`") == "asv has stopped. `'my env/asv' run`"

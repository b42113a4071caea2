"""Few results, or none, or those of filtered runs: each page says what it has, and the remedy."""

import json
import time

import pytest

from asv_paired.git import Repository
from asv_paired.history.series import arrange
from asv_paired.settings import Settings
from asv_paired.store import notes, records, upgrades
from asv_paired.store.results import load
from benchmarks.plugin.pages import peer_runs, roofline

from .browsing import choose, rows, settled, traces, words
from .project import BENCHMARKS, LIMITS, PRODUCT, RELU, Project, benchmark, product_work, times

REMEDIES = {
    "compare": "make history",
    "roofline": "make bench",
    "peers": "make peers",
    "pipeline": "make pipeline",
}


def add_peers(project, number, versions, **ratios):
    first = {"commit": "c" * 40, "uncommitted_changes": False}
    first["versions"] = {"kernelops": "0.1 (avx2)", **versions}
    cases = (
        {"family": name, "case": name, "seconds": 1e-3, "ratio": ratio, "fastest_peer": "numpy"}
        | {"interval": [ratio * 0.95, ratio * 1.05]}
        for name, ratio in ratios.items()
    )
    records.append(project.results / f"one/peers/{number}.jsonl", [records.header(**first), *cases])


def test_one_commit_on_a_feature_branch(visit, project):
    project.commit("Begin")
    project.git("checkout", "-q", "-b", "feature")
    project.store(project.commit("On a branch"), times())
    project.publish()
    page = visit(project, "")
    assert words(page, "#headline").endswith("measured one commit, so no change can show yet.")
    assert words(page, "nav[aria-label=Pages]") == "Overview Results History Provenance"
    assert traces(visit(project, "history.html"))
    for name, remedy in REMEDIES.items():
        page = visit(project, f"{name}.html")
        assert remedy in words(page, ".notice code")
        assert not page.locator(".plot:visible, table:visible").count()


def test_no_results(visit, project):
    project.commit("Begin")
    assert "There are no results" in project.publish()
    assert "Run make bench" in words(visit(project, "history.html"))
    assert "Run make peers" in words(visit(project, "peers.html"))


def test_peers_show_without_any_result_of_asvs(visit, project):
    project.commit("Begin")
    add_peers(project, 1, {"numpy": "2"}, relu=0.98, matmul=0.5, elementwise=1.001)
    project.publish()
    page = visit(project, "")
    page.click("nav >> text=Peers")
    page.wait_for_selector(".losses")
    assert "we lose 1 of 3 cases. In 1 more we are behind, but within noise." in words(page)
    assert [row[0] for row in rows(page, ".losses")] == ["matmul"]
    assert set(page.locator("td.good, td.bad").all_text_contents()) == {"2.00× slower"}


def test_a_peer_with_one_run_has_no_interval_and_no_case_is_lost_to_it(visit, project):
    project.commit("Begin")
    add_peers(project, 1, {"numpy": "2"}, relu=0.5)
    path = project.results / "one/peers/1.jsonl"
    path.write_text(path.read_text().replace("[0.475, 0.525]", "[0, Infinity]"))
    project.publish()
    page = visit(project, "peers.html")
    page.click(".level summary")
    assert "we lose none" in words(page)
    assert rows(page, ".level")[0][1:3] == ["2.00× slower", "one run alone"]


def test_each_peer_keeps_its_latest_figure(project):
    def race(number, **ratios):
        best = min(ratios, key=ratios.get)
        case = {"family": "relu", "case": "relu", "seconds": 1, "ratio": ratios[best]}
        case |= {"fastest_peer": f"{best} way"}
        case["samples"] = {f"{x} way": [y] for x, y in (ratios | {"kernelops": 1}).items()}
        first = {"commit": "c" * 40, "uncommitted_changes": False}
        first["versions"] = {"kernelops": "0.1 (avx2)", **dict.fromkeys(ratios, "1")}
        records.append(
            project.results / f"one/peers/{number}.jsonl", [records.header(**first), case]
        )
        (table,) = peer_runs.load(project.results / "one", [])
        (found,) = table.worst_first
        return found.peer.split()[0], found.ratio, found.run.number

    assert race(1, torch=0.5, numpy=2) == ("torch", 0.5, 1)
    assert race(2, jax=3) == ("torch", 0.5, 1)
    assert race(3, torch=4) == ("numpy", 2, 1)
    assert race(4, jax=0.8) == ("jax", 0.8, 4)


def test_a_filtered_run_lends_its_compiler_to_no_other_case(visit, project):
    path = project.store(project.commit("Begin"), times())
    note = notes.of_benchmark(BENCHMARKS[RELU], [1.0] * 4, [1], {})
    later = records.header(tools={"Compiler": "clang 19"}, filtered=True, benchmarks={RELU: note})
    records.append(notes.path_of(path), [later])
    project.publish()
    sources = visit(project, "provenance.html").locator(".source").all_inner_texts()
    assert [("Relu(b, cpu)" in x, "clang 19" in x) for x in sources] == [
        (False, False),
        (True, True),
    ]
    project.record("limits", {"threads": 2}, LIMITS)
    project.publish()
    page = settled(visit(project, "roofline.html"))
    page.click("tr:has-text('Relu(b, cpu)') >> a >> nth=1")
    assert "clang 19" in page.inner_text(":target")
    page = settled(visit(project, "history.html?family=relu"))
    titles = page.locator("#cases a[title]").evaluate_all("x => x.map(y => y.title)")
    assert ["clang 19" in title for title in titles] == [False, True, False, False]


def test_notes_of_format_1_leave_open_which_run_had_a_case():
    lines = [
        {"tools": {"Compiler": x}, "benchmarks": {y: {"cases": {}}}} for x, y in ("aR", "bR", "cM")
    ]
    runs = upgrades.runs(lines, {"R": [()], "M": [()]}, lambda note, point: False)
    tools = [notes.surroundings_of(runs, name, ()).tools["Compiler"] for name in "RM"]
    assert tools == ["b or a", "c"]


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_note_is_trusted_only_with_one_digest_for_each_selected_case(project, count):
    note = notes.path_of(project.store(project.commit("Begin"), times()))
    run = json.loads(note.read_text())
    settings = Settings(work=lambda benchmark: benchmark["work"])
    (digest,) = set(settings.describe(BENCHMARKS[RELU])["work_digests"])
    run["benchmarks"][RELU] |= {"selected": [f"{x}, cpu" for x in "abcd"], "work": [digest] * count}
    note.write_text(json.dumps(run))
    store = load(project.results, settings)
    is_damaged = any("is cut off or damaged" in problem for problem in store.problems)
    assert (len(store.results), is_damaged) == ((1, False) if count == 4 else (0, True))


def test_cases_that_rise_from_zero_are_higher_and_not_up_to_higher(visit, tmp_path):
    """Values that reach 0 have no ratio, so no factor can follow "up to"."""
    listed = {x: benchmark(x, {"n": [1, 2]}, lambda point: None) for x in ("a.count", "b.count")}
    project = Project(tmp_path, {x: y | {"unit": "calls"} for x, y in listed.items()})
    for calls in (0.0, 0.0, 0.0, 3.0, 3.0, 3.0):
        project.store(project.commit("Step"), {"a.count": [calls] * 2, "b.count": [calls + 1] * 2})
    project.publish()
    page = settled(visit(project, "history.html?family=a"))
    assert "Step: 2 cases, higher open" in words(page, "#changes")
    choose(page, "family", "b")
    assert "Step: 2 cases, up to 4.00× higher open" in words(page, "#changes")


def test_a_limit_has_the_threads_and_the_dtype_of_its_case(tmp_path):
    work = {"amount": 1e6, "unit": "FLOP", "flop": 1e6, "read": 1e5, "written": 1}
    axes = {"dtype": ["float32", "float64"], "threads": [1, 8]}
    project = Project(tmp_path, {PRODUCT: benchmark(PRODUCT, axes, lambda point: work)})
    project.store(project.commit("Begin"), {PRODUCT: [1e-3] * 4})

    def limits():
        (series,) = arrange(load(project.results), Repository(project.path).all_commits())
        return [x["limit"] for x in roofline.place_cases(series, roofline.devices_of(series, []))]

    project.record("limits", {"threads": 2}, LIMITS | {"call": 1e-6})
    assert limits() == pytest.approx([21e-6, 11e-6, 41e-6, 21e-6])
    one_thread = LIMITS | {"threads": 1, "float64_flop": 1e10, "read": [2e9] * 16}
    records.append(project.results / "one/limits/1.jsonl", [one_thread])
    assert limits() == pytest.approx([51e-6, 11e-6, 101e-6, 21e-6])


def test_no_regression_drops_off_the_overview(visit, project):
    """Twelve steps, of which the largest is the oldest."""
    commits, scale = [project.commit(f"Step {number}") for number in range(13)], 1
    for number, commit in enumerate(commits):
        project.store(commit, times(scale))
        if number:
            project.link(commits[0], commit, times(), times(scale))
        scale *= 2.5 - 0.1 * number
    project.publish()
    page = visit(project, "")
    assert "12 open regressions of up to 2.50×" in words(page, "#headline")
    page.click("text=7 smaller ones")
    titles = page.locator("#open h3").all_inner_texts()
    assert [x.split()[2] for x in titles] == [f"{2.5 - 0.1 * x:.2f}×" for x in range(12)]


def linked(project, *scales, **options):
    """A commit for each scale of the products. The options are those of the last one's times."""
    commits = []
    for number, scale in enumerate(scales, 1):
        commits.append(project.commit(f"Step {number}"))
        outcomes = times(scale, **options if number == len(scales) else {})
        project.store(commits[-1], outcomes)
        if number > 1:
            project.link(commits[0], commits[-1], times(scales[0]), outcomes)
    return commits


@pytest.mark.parametrize("fork", [1, 2])
def test_a_feature_branch_hides_no_regression_of_main(visit, project, fork):
    commits = linked(project, 1, 1, 2)
    project.git("checkout", "-q", "-b", "feature", commits[fork])
    project.store(project.commit("Aside"), times(fork))
    project.publish()
    assert "1 open regression of up to 2.00×" in words(visit(project, ""), "#headline")
    assert settled(visit(project, "compare.html")).input_value("[name=to]") == commits[2]


@pytest.mark.parametrize(
    ("ratio", "headline", "notice"),
    [
        ("1.15", "No regression is open", ""),
        ("1.06", "1 open regression", ""),
        ("'1.15'", "1 open regression", "must be a number above 1"),
    ],
)
def test_a_merged_slowdown_can_be_accepted_up_to_its_ratio(project, ratio, headline, notice):
    commit = linked(project, 1, 1, 1.15, 1.15)[2][:8]
    entry = (
        f"[[slowdown]]\npattern = 'matmul'\nratio = {ratio}\nreason = 'NaN'\ncommit = '{commit}'"
    )
    (project.path / "accepted-slowdowns.toml").write_text(entry)
    project.git("add", "accepted-slowdowns.toml")
    project.commit("Accept it")
    project.publish()
    page = (project.html / "index.html").read_text()
    assert (headline in page, notice in page) == (True, True)


def test_an_all_clear_names_what_it_could_not_see(visit, project):
    commits = linked(project, 1, 1, 1, relu=["skipped"] * 4)
    project.publish()
    assert words(visit(project, ""), "#headline").endswith("This machine now skips 4 cases.")
    project.store(last := project.commit("Slower"), times(3))
    project.link(commits[0], last, times(), times(3))
    file = project.path / "asv.conf.json"
    keys = {"regressions_first_commits": {"matmul": None}, "regressions_thresholds": None}
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))
    project.publish()
    page = visit(project, "")
    assert words(page, "#headline").endswith("20 cases that asv.conf.json mutes.")
    assert "3.00× slower, muted" in rows(page, ".families")[0]
    assert "10 cases worse" in words(settled(visit(project, "compare.html")), "#verdict")


@pytest.mark.parametrize(
    ("later", "days", "is_retired"),
    [(12, 1, False), (1, 200, False), (3, 40, True), (100, 0, True)],
)
def test_a_series_that_has_stopped_for_long_raises_no_alarm(
    visit, project, monkeypatch, later, days, is_retired
):
    linked(project, 1, 1, 2)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 86400 * days} +0000")
    for number in range(later):
        project.store(project.commit(f"Later {number}"), times(), machine="two")
    project.publish()
    page = visit(project, "")
    assert ("Something is wrong" not in words(page, "#headline")) == is_retired
    if is_retired:
        page.click("text=1 retired series raises no alarm")
        page.click("#retired a")
        page.wait_for_selector(".settled[data-state=open]:visible")


def test_a_machine_that_measures_every_tenth_commit_is_not_retired(project, monkeypatch):
    for number in range(35):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_700_000_000 + 10**6 * number} +0000")
        project.store(commit := project.commit(f"Step {number}"), times(), machine="two")
        if number in (0, 10, 20):
            project.store(commit, times(1 + 9 * (number == 20)))
    project.publish()
    assert "has 1 open regression" in (project.html / "index.html").read_text()


def test_a_long_and_eventful_history_keeps_its_pages_small(tmp_path):
    listed = benchmark(PRODUCT, {"shape": [f"{x}x64x64" for x in range(1, 201)]}, product_work)
    project = Project(tmp_path, {PRODUCT: listed})
    for number in range(120):
        commit = project.commit(f"Step {number}")
        project.store(commit, {PRODUCT: [1.2 ** (number // 4)] * 200}, compiler=f"cc {number}")
    project.publish()
    assert max(page.stat().st_size for page in project.html.glob("*.html")) < 1_000_000
    assert "has the other 170" in (project.html / "index.html").read_text()


def test_an_alarm_says_that_its_machine_has_stopped(project):
    last = linked(project, 1, 1, 2)[-1]
    project.store(project.commit("Later"), times(), machine="two")
    project.publish()
    assert (
        f"one, which stops at {last[:8]}, has 1 open" in (project.html / "index.html").read_text()
    )

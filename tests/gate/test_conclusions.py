"""From made-up paired runs to the exit code and the words of the report."""

import itertools
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from asv_paired.cases import cases_of
from asv_paired.measure.builds import digest_of
from asv_paired.measure.comparison import Contenders, Rules, compare
from asv_paired.measure.imports import Build
from asv_paired.report.outcome import Outcome, Section
from asv_paired.report.tables import as_markdown, as_text
from asv_paired.stats.trials import Trial
from asv_paired.stats.verdicts import student

from .project import ROOT

SAME, SKIP = [1], [None]


def spanning(low, high):
    """Three ratios with that interval."""
    step = math.exp(math.log(high / low) / 2 * math.sqrt(3) / student(0.9, 2))
    return [math.sqrt(low * high) * step**x for x in (-1, 0, 1)]


class Scripted(Contenders):
    """Each case repeats its own ratios. A list is the head's slices, and None a base that skips."""

    def __init__(self, scripts, loads=((0, 1),)):
        fields = {"params": [list(map(str, range(len(scripts))))], "param_names": ["n"]}
        cases = cases_of([fields | {"name": "family.time_it", "unit": "seconds"}])
        super().__init__([Trial(case) for case in cases])
        self.scripts = list(map(itertools.cycle, scripts))
        self.loads = itertools.cycle(loads)

    def run_round(self, due):
        for trial in due:
            ratio = next(self.scripts[trial.subject.index])
            after = ratio if isinstance(ratio, list) else [ratio or 1]
            sides = [
                {"kind": "done" if ratio else "skipped", "message": "", "values": [1] * len(after)},
                {"kind": "done", "message": "", "values": after, "load": next(self.loads)},
            ]
            yield {"sides": sides, "seconds": 1}


def report_of(contenders, budget=0, factor=1.1, **options):
    rules = Rules(factor, budget)
    section = Section("", compare(contenders, rules), [])
    return Outcome(("a", "b"), rules, lambda _: None, [section], **options).as_json()


@pytest.mark.parametrize(("high", "code"), [(2.61, 3), (1.51, 3), (1.49, 0)])
def test_an_undecided_interval_fails_once_it_reaches_one_and_a_half(high, code):
    report = report_of(Scripted([spanning(0.42, high)] * 2 + [SAME] * 6))
    assert report["cases"][0]["verdict"] == "undecided"
    assert report["cases"][0]["interval"] == pytest.approx([0.42, high], 1e-3)
    assert report["exit_code"] == code
    assert ("2 cases may be 1.5 times slower" in report["conclusion"]) == (code == 3)


def test_a_wide_interval_within_a_wider_factor_passes():
    assert report_of(Scripted([spanning(0.42, 1.9)]), factor=2)["exit_code"] == 0


def test_a_wide_interval_gets_the_rest_of_the_budget_before_it_fails():
    wild = spanning(0.1, 10) + [0.5, 2] + [1] * 20
    report = report_of(Scripted([wild] + [SAME] * 7), budget=10)
    assert report["exit_code"] == 0


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize("interval", [(0.52, 0.56), (0.85, 0.99), (0.85, 1.09)])
def test_an_interval_below_the_factor_is_not_slower(interval, is_strict):
    report = report_of(Scripted([spanning(*interval)]), is_strict=is_strict)
    assert report["exit_code"] == 0
    assert report["conclusion"] == "Not slower, and perhaps faster: 1 case."
    assert [(x["verdict"], x["not_slower"]) for x in report["cases"]] == [("undecided", True)]
    for text in (as_text(report, ""), as_markdown(report, "")):
        assert "1 not slower" in text
        assert "undecided" not in text


def test_a_case_that_stalls_is_not_cleared_by_its_typical_call():
    report = report_of(Scripted([[[x] * 7 + [20] for x in spanning(0.85, 0.99)]]))
    assert report["exit_code"] == 1
    assert report["cases"][0]["in_some_calls"]


def test_nothing_was_compared_if_the_base_skips_every_case():
    assert report_of(Scripted([SKIP] * 3))["conclusion"] == (
        "Nothing was compared, because the base runs none of the cases. "
        "Skipped by the base, and not compared: 3 cases."
    )


def test_what_the_base_skips_is_counted_beside_what_was_compared():
    assert report_of(Scripted([SKIP, SKIP, SAME]))["conclusion"] == (
        "No regression was found. Skipped by the base, and not compared: 2 cases."
    )


def test_nothing_was_compared_if_every_case_is_new():
    contenders = Scripted([SKIP])
    contenders.is_new = lambda trial: True
    conclusion = report_of(contenders)["conclusion"]
    assert conclusion == "Nothing was compared, because the base runs none of the cases."


@pytest.mark.parametrize(
    ("loads", "is_busy"),
    [
        ([(0.1, 0.4)], True),
        ([(0.2, 0.4), (0.2, 0.4), (0, 0.4)], True),
        ([(0.06, 0.4)], False),
        ([(0.4, 0.4), (0, 0.1), (0, 0.1)], False),
        ([(0.01, 0.002)], False),
    ],
    ids=["a quarter", "most runs", "a little", "one burst", "one tick of the counter"],
)
def test_every_form_of_the_report_says_that_the_machine_was_busy(loads, is_busy):
    report = report_of(Scripted([SAME], loads))
    assert (report["exit_code"], report["cases"][0]["busy"]) == (0, is_busy)
    for text in (as_text(report, ""), as_markdown(report, ""), *report["warnings"]):
        assert ("The machine was busy during 1 case" in text) == is_busy


def test_loading_the_commands_does_not_import_scipy():
    code = "import sys, asv_paired.plugin as x; assert x.take_over() and 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tracker", check=True)


def test_only_the_projects_own_version_number_is_no_difference(tmp_path):
    def digests(name, version, requires=""):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (info := folder / f"lib/{name}-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{requires}")
        (info / "licenses").mkdir()
        (info / "licenses/LICENSE").touch()
        build = Build("", str(folder), str(folder / "lib"), (), "")
        return digest_of(build), digest_of(build, "My-Lib")

    first, second = digests("my_lib", "1.0"), digests("my_lib", "1.1.dev3")
    assert (first[0] == second[0], first[1] == second[1]) == (False, True)
    assert digests("my_lib", "1.0", "Requires-Dist: other")[1] != first[1]
    assert digests("other", "1.0")[1] != digests("other", "1.1")[1]

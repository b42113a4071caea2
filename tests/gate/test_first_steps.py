"""What a new project meets: attributes, mistakes in its configuration, progress and the summary."""

import re
import time

import pytest

from asv_paired import declared
from asv_paired.report import meter
from asv_paired.settings import Settings

SUITE = """
import toy

def track_parse(size): return toy.COST * size * 1e-6
track_parse.params, track_parse.param_names = [1000, 4000], ["size"]
track_parse.unit, track_parse.bytes_processed = "seconds", "size"

def track_rate(): return 100 / toy.COST
track_rate.unit, track_rate.higher_is_better = "ops/s", True

class Innocent:
    n_items_processed = 5
    def flops(self): pass
    def time_nothing(self): raise NotImplementedError
"""
TIMED = {"name": "a.time_b", "type": "time", "unit": "seconds"}
TIMED |= {"params": [["10", "np.int64(20)"], ["'x'"]], "param_names": ["size", "kind"]}


def ours(project, *arguments):
    status, output = project.call("asv_paired", *arguments)
    return status, " ".join(output.split())


@pytest.mark.parametrize(
    ("given", "amounts"), [("size", [10, 20]), (5, [5, 5]), ([1, 2.5], [1, 2.5])]
)
def test_an_amount_is_an_axis_a_number_or_a_list(given, amounts):
    assert declared.throughput(TIMED | {"items_processed": given}) == ("items/s", amounts)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"flops": "sise"}, "names no axis"),
        ({"flops": "kind"}, "no amount of work"),
        ({"flops": [1]}, "each of the 2 cases"),
        ({"flops": -1}, "no amount of work"),
        ({"flops": True}, "no amount of work"),
        ({"flops": 1, "bytes_processed": 1}, "has both"),
        ({"flops": 1, "unit": "bytes"}, "needs a time"),
        ({"higher_is_better": True}, "only a track_"),
        ({"higher_is_better": "no"}, "True or False"),
    ],
)
def test_a_mistake_names_its_benchmark(attributes, words):
    (message,) = Settings().mistakes([TIMED | attributes])
    assert message.startswith("In the benchmark a.time_b, ")
    assert words in message


def test_the_gate_and_the_summary_follow_the_attributes(guest):
    guest.write_suite(SUITE)
    guest.commit("COST = 1.25")
    output = guest.gate("cases.track", status=1)
    assert set(guest.verdicts.values()) == {"slower"}
    assert re.search(r"1.00 MB/s +800 kB/s", output)
    guest.gate("track_rate", commits=(guest.git("rev-parse", "HEAD"), "main"))
    assert guest.verdicts == {"track_rate": "faster"}
    guest.run("-b", "cases.track")
    status, summary = ours(guest, "summary")
    assert (status, "cases 3 3.12 ms 800 kB/s 800 kB/s" in summary) == (0, True), summary
    guest.write_suite(SUITE.replace("bytes_processed", "bytes_procesed"))
    assert "cases.track_parse, the attribute bytes_procesed" in guest.gate("cases", status=2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ('{"version": 1,\n"repo" "."}', "no valid JSON: line 2"),
        ("[]", "must hold an object"),
        ('{"version": 1, "repo": ".", "plugins": ".asv_paired"}', "must be a list"),
        ('{"version": 1, "repo": ".", "plugins": ["asv_paired"]}', 'write ".asv_paired"'),
        ('{"version": 1, "results_dir": 5}', "must be a text"),
        ('{"version": 1, "repo": "."}', "does not load the tracker"),
        ('{"version": 1, "plugins": [".asv_paired"]}', "repo"),
    ],
)
def test_a_mistake_in_the_configuration_gets_a_message(guest, text, words):
    (guest.path / "asv.conf.json").write_text(text)
    status, output = ours(guest, "check")
    assert (status, words in output, "Traceback" in output) == (1, True, False), output


def test_a_pattern_that_selects_nothing_is_named(guest):
    assert "No case matches exakt. The suite has exact." in guest.run("-b", "exakt", status=1)


def test_an_accepted_slowdown_keeps_its_ratio_in_its_group_and_in_noise(guest):
    noisy = "import random, toy\ndef track_x(n): return toy.COST * random.uniform(0.85, 1.15)\n"
    guest.write_suite(noisy + "track_x.params = [1, 2, 3, 4]")
    entry = "[[slowdown]]\npattern = 'cases'\nratio = 30\nreason = 'It is worth it.'"
    (guest.path / "accepted-slowdowns.toml").write_text(entry)
    guest.commit("COST = 8")
    guest.gate("cases", in_full=True, BENCH_BUDGET="1")
    assert set(guest.verdicts.values()) == {"accepted"}
    assert 6 < guest.report["groups"][0]["ratio"] < 11


def test_a_log_gets_lines_with_the_time_left(monkeypatch, capsys):
    assert meter.IN_A_LOG <= 30
    monkeypatch.setattr(meter, "IN_A_LOG", 0.01)
    printed, deadline = "", time.monotonic() + 20
    with meter.Meter("Measuring") as shown:
        shown.update(0.25, seconds_left=90)
        while printed.count("left\n") < 2 and time.monotonic() < deadline:
            printed += capsys.readouterr().out
    assert re.search(r"Measuring: 25%, \d+ s so far, about 1 min 30 s left\n", printed)
    assert "\033" not in printed

"""A branch that changes the suite, or what the suite defines, hides nothing by it."""

import re


def on_main(guest, source):
    guest.write_suite(source)
    guest.commit("# a suite")
    guest.git("branch", "--force", "main")


def test_a_benchmark_that_is_deleted_is_listed_and_in_the_headline(guest):
    suite = guest.path / "suite/exact.py"
    suite.write_text(suite.read_text().replace("[1, 2]", "[1]"))
    guest.commit("# nothing")
    output = guest.gate("exact")
    assert re.search(r"removed +track_cost\(2\)", output)
    assert output.endswith("Removed from the suite, and not compared: 1 case.\n")
    assert "Removed" in (guest.path / ".asv/comparison.md").read_text().splitlines()[0]
    assert [case["label"] for case in guest.report["removed"]] == ["track_cost(2)"]


def test_an_edit_that_the_base_cannot_run_is_in_the_headline(guest):
    on_main(guest, "import toy\ndef track_cost(): return toy.COST")
    guest.write_suite("import toy\ndef track_cost(): return toy.PRICE")
    guest.commit("PRICE = 2")
    assert guest.gate("cases").endswith("the base cannot run, and not compared: 1 case.\n")


def test_a_benchmark_that_the_head_withholds_is_newly_skipped(guest):
    on_main(
        guest,
        "import toy\nfrom asv_runner.benchmarks.mark import skip_benchmark_if\n"
        "@skip_benchmark_if(toy.COST > 1)\ndef track_some(): return 1",
    )
    guest.commit("COST = 2")
    guest.gate("cases", status=2)
    assert (guest.verdicts, guest.report["removed"]) == ({"track_some": "newly skipped"}, [])


def test_a_set_among_the_params_is_not_taken_for_removed(guest):
    on_main(guest, "def track_set(x): return 1\ntrack_set.params = [frozenset('abcdefgh')]")
    guest.commit("# nothing")
    output = guest.gate("cases", "-b", "mistyped")
    assert (list(guest.verdicts.values()), guest.report["removed"]) == (["unchanged"], [])
    assert "No case matches mistyped." in output

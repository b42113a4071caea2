"""The command beside each of the dashboard's alarms makes the gate say "slower"."""

import html
import json
import re
import shlex

from ..dashboard.project import Project as Results

SUITE = """
import toy

def track_cost(size): return toy.{} * size
track_cost.params, track_cost.param_names, track_cost.unit = [1, 2, 3, 4], ["size"], "seconds"
track_cost.version = "1"
"""
# At each commit, by family: a creep of 17% in steps of 2%, a family's step of 7%, and a large one.
COSTS = [
    {"creep": 1.02 ** min(max(x - 2, 0), 8), "small": 1 + 0.07 * (x > 4), "large": 1 + (x > 6)}
    for x in range(14)
]


def test_each_alarm_is_reproduced_by_its_command(guest):
    (guest.path / "suite/exact.py").unlink()
    for family in COSTS[0]:
        (guest.path / f"suite/{family}.py").write_text(SUITE.format(family))
    commits = [guest.commit("; ".join(f"{x} = {y}" for x, y in own.items())) for own in COSTS]
    guest.run("--bench", "just-discover")
    stored = Results.__new__(Results)
    stored.results = guest.path / ".asv/results"
    stored.benchmarks = json.loads((stored.results / "benchmarks.json").read_text())
    outcomes = [
        {f"{x}.track_cost": [float(y * size) for size in (1, 2, 3, 4)] for x, y in own.items()}
        for own in COSTS
    ]
    for commit, own in zip(commits, outcomes, strict=True):
        stored.store(commit, own)
        if commit != commits[0]:
            stored.link(commits[0], commit, outcomes[0], own)
    guest.asv("publish")
    overview = (guest.path / "html/index.html").read_text()
    commands = [html.unescape(x) for x in re.findall('"reproduce">.*<code>(.*)</code>', overview)]
    assert sorted(re.search(r"'(\w+)", x)[1] for x in commands) == sorted(COSTS[0])
    histories = (json.loads(x.read_text()) for x in guest.path.glob("html/data/*/*.json"))
    options = {z["factorOption"] for x in histories for y in x for z in y["changes"]}
    assert {command.rpartition("'")[2] for command in commands} == options
    for command in commands:
        # The toy has no environment of its own.
        guest.asv(*shlex.split(command)[1:], guest.existing, status=1)
        assert list(guest.verdicts.values()) == ["slower"]

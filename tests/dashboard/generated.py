"""A long history of the real suite on two machines, one with a GPU, in noise that was measured.

`python -m tests.dashboard.generated FOLDER COMMITS` makes one to look at, or to time publishing on.
"""

import functools
import json
import random
import re
import subprocess
import sys
from pathlib import Path

from asv_paired.cases import cases_of

from ..history.world import PAIRED_NOISE, raw_noise
from .project import Project
from .released import matching

ACCEPTED = "[[slowdown]]\npattern = 'relu10.*cpu'\nratio = 1.3\nreason = 'It keeps NaN.'"
WRONG = "failed: WrongAnswer: 12 of 1024 values differ"
MACHINES = ("desk", "gpu-box")
RELEASE = "559cb7a"


class Story:
    """What happens at which commit."""

    def __init__(self, count):
        shares = (0.2, 0.4, 0.55, 0.6, 0.7, 0.8)
        self.gain, self.creep, self.loss, self.repair, self.accepted, self.compiler = (
            int(share * count) for share in shares
        )
        self.gpu_loss, self.last = count - 10, count - 1

    def subject(self, number):
        named = {
            self.gain: "Pack the panels of B once",
            self.loss: "Check the ids in a pass of their own",
            self.repair: "Check the ids while summing",
            self.accepted: "Keep NaN in ReLU",
            self.gpu_loss: "Launch ReLU with a block for each row, so that its bounds check can go",
        }
        return named.get(number, f"Tidy up, part {number}")

    def ratio(self, case, number):
        ratios = {
            "matmul": 0.6 if number >= self.gain else 1,
            "elementwise": 1.02 ** min(max(number - self.creep, 0), 8),
            "segment_reduction": 1.5 if self.loss <= number < self.repair else 1,
        }
        if case.device == "gpu":
            return 3 if case.point == ("relu0", "gpu", "1") and number >= self.gpu_loss else 1
        if case.family == "relu" and case.point[0] == "relu10" and number >= self.accepted:
            return 1.3
        return ratios.get(case.family, 1)


def generate(path, count=200, pattern=""):
    (listed,) = map(json.loads, matching(RELEASE, "benchmarks.json"))
    benchmarks = {x: y for x, y in listed.items() if x != "version" and re.search(pattern, x)}
    project = Project(path, benchmarks)
    project.story = story = Story(count)
    project.hashes = _commit_all(project, story)
    project.git("remote", "add", "origin", "https://github.com/example/kernelops")
    for tag, number in {
        "v1.0": story.gain + 3,
        "v1.0.1": story.gain + 4,
        "v2.0": story.compiler,
    }.items():
        project.git("tag", tag, project.hashes[number])
    for machine in MACHINES:
        _measure(project, machine)
        _add_records(project, machine)
    return project


def _commit_all(project, story):
    script = ""
    for number in range(story.last + 1):
        subject, date = story.subject(number), 1_750_000_000 + 20_000 * number
        script += f"commit refs/heads/main\ncommitter test <test@example.invalid> {date} +0000\n"
        script += f"data {len(subject)}\n{subject}\n"
        if number == story.accepted:
            script += f"M 644 inline accepted-slowdowns.toml\ndata {len(ACCEPTED)}\n{ACCEPTED}\n"
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.path, input=script.encode(), check=True
    )
    return project.git("rev-list", "--reverse", "main").split()


def _measure(project, machine):
    """At its last commit, the desk has run only ReLU."""
    rng, story = random.Random(machine), project.story
    (stored,) = map(json.loads, matching(RELEASE, rf"/{RELEASE}[^/]*\.json$"))
    grids = {name: cases_of([benchmark]) for name, benchmark in project.benchmarks.items()}
    cases = [case for grid in grids.values() for case in grid]
    paired = {case.identity: rng.choice(PAIRED_NOISE) for case in cases}
    raw = {case: rng.choice(raw_noise()) for case in cases}
    twins = {(x.name, tuple(y.replace("gpu", "cpu") for y in x.point), x.device): x for x in cases}
    on_cpu = {x: twins[name, point, "cpu"].index for (name, point, _), x in twins.items()}

    def outcome(case, number, state=None):
        value = stored["results"][case.name][0][on_cpu[case]]
        if case.device == "gpu" and machine == "desk":
            return "skipped"
        if value != value:
            return None
        if (
            case.device == "gpu"
            and case.name.endswith("ReluGrad.track_time")
            and number == story.last
        ):
            return WRONG if case.index == 1 else value / 8 + 8e-6
        if not case.is_time:
            return float(value)
        value = value / 8 + 8e-6 if case.device == "gpu" else value
        return value * story.ratio(case, number) * (1 if state is None else raw[case][state][0])

    def outcomes(number, state=None):
        names = [x for x in grids if (machine, number) != ("desk", story.last) or "relu." in x]
        return {name: [outcome(case, number, state) for case in grids[name]] for name in names}

    def paired_runs(is_busy, case):
        return [x / 1000 for x in rng.choices(paired[case][is_busy], k=7)]

    first = outcomes(0)
    for number, commit in enumerate(project.hashes):
        compiler = "cc 12.2" if number < story.compiler else "cc 14.1"
        project.store(
            commit, outcomes(number, rng.randrange(3)), machine, 10**12 + number, compiler
        )
        if number:
            noise = functools.partial(paired_runs, number % 2)
            project.link(project.hashes[0], commit, first, outcomes(number), machine, noise)


def _add_records(project, machine):
    for kind in ("limits", "peers", "pipeline"):
        *_, text = matching(RELEASE, f"/{kind}/.")
        first, *lines = map(json.loads, text.splitlines())
        if kind == "limits":
            # As the gain has made the products faster than the real ones.
            lines[0] = {x: _scaled(y, 2) for x, y in lines[0].items()}
            gpu = {x: _scaled(y, 10) for x, y in lines[0].items()} | {"device": "gpu"}
            lines += [gpu] if machine == "gpu-box" else []
        project.record(kind, first | {"commit": project.hashes[-1]}, *lines, machine=machine)


def _scaled(value, factor):
    if isinstance(value, list):
        return [x * factor for x in value]
    return value * factor if isinstance(value, float) else value


if __name__ == "__main__":
    generate(Path(sys.argv[1]).absolute(), int(sys.argv[2]))

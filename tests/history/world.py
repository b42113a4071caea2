"""A branch with known times, linked by the real policy and schedule, in noise that was measured.

noise.json has, for each case of `make calibrate TRIALS=history`, its paired runs on the harmless
commits, in thousandths of a logarithm: first when quiet, and then beside a busy process.
Stored values get the noise of the results in format 1, whose commits have the same library.
"""

import functools
import json
import math
import random
from pathlib import Path

from asv_paired.cases import cases_of
from asv_paired.commands import linking
from asv_paired.git import Commit
from asv_paired.history import references
from asv_paired.history.changes import Watch
from asv_paired.history.detection import detect
from asv_paired.history.network import Network
from asv_paired.history.series import Series, _fill
from asv_paired.measure.comparison import Contenders, Rules, compare
from asv_paired.stats.trials import Trial
from asv_paired.store.links import RUN
from asv_paired.store.results import Result, Row

from ..dashboard.released import matching

HERE = Path(__file__).parent
PAIRED_NOISE = json.loads((HERE / "noise.json").read_text())
SAME_LIBRARY = ("d510d6a", "b5fdd5a", "559cb7a")


@functools.cache
def raw_noise():
    """For each case: each run's least sample and upper quartile, over the median of the least."""
    runs = []
    for text in matching("559cb7a", rf"/({'|'.join(SAME_LIBRARY)})[^/]*\.json$"):
        stored = json.loads(text)
        high = stored["result_columns"].index("stats_q_75")
        rows = ((x, y) for x, y in stored["results"].items() if x.endswith("track_time"))
        runs.append(
            {(x, i): z for x, y in rows for i, z in enumerate(zip(y[0], y[high], strict=True))}
        )
    cases = (
        [run[key] for run in runs]
        for key in runs[0]
        if all(run.get(key, [0, 0])[1] for run in runs)
    )
    return [[(x / sorted(case)[1][0], y / sorted(case)[1][0]) for x, y in case] for case in cases]


class Pair(Contenders):
    def __init__(self, cases, draw):
        super().__init__([Trial(case) for case in cases])
        self.draw = draw

    def run_round(self, due):
        for trial in due:
            values = [1], [self.draw(trial.subject)]
            sides = [{"kind": "done", "message": "", "values": x} for x in values]
            yield {"sides": sides, "seconds": 0.35}


class World:
    """truth(commit, case) is a case's real time at the commit of that number."""

    def __init__(self, seed, truth=lambda commit, case: 1, families=(8, 9, 22), unit="seconds"):
        self.rng, self.truth = random.Random(seed), truth
        fields = {"param_names": ["n"], "unit": unit, "version": "1"}
        self.cases = cases_of(
            fields | {"name": f"f{number}.Grid.track_time", "params": [list(map(str, range(size)))]}
            for number, size in enumerate(families)
        )
        self.grids = {x.name: [y for y in self.cases if y.name == x.name] for x in self.cases}
        self.paired = {case: self.rng.choice(PAIRED_NOISE) for case in self.cases}
        self.raw = {case: self.rng.choice(raw_noise()) for case in self.cases}
        self.results, self.links, self.broken = {}, [], set()
        self.raw_rng = random.Random(seed)  # so that no change to the gate alters a stored value

    def store(self, number):
        rows, state = {}, self.raw_rng.randrange(len(SAME_LIBRARY))
        for name, cases in self.grids.items():
            drawn = [(self.truth(number, x), self.raw[x][state]) for x in cases]
            if cases[0].is_time:
                drawn = [(x * math.exp(self.raw_rng.gauss(0, 0.03)), y) for x, y in drawn]
            else:
                drawn = [(x, (1.0, 1.0)) for x, _ in drawn]
            values, highs = ([x * y[side] for x, y in drawn] for side in (0, 1))
            rows[name] = Row("1", tuple(x.point for x in cases), values, highs)
        self.results[number] = Result(Path(), str(number), "env", {}, {}, rows, [])

    def store_as(self, number, values):
        """With no noise but that of these values, one for each case of the first family."""
        name, cases = next(iter(self.grids.items()))
        row = Row("1", tuple(case.point for case in cases), values, [None] * len(values))
        self.results[number] = Result(Path(), str(number), "env", {}, {}, {name: row}, [])

    def measure(self, *numbers):
        for number in numbers:
            self.store(number)
            self.link(number)
        return self

    def link(self, number, only_missing=False):
        series = self.series()
        place = sorted(self.results).index(number)
        nearest = references.neighbours(series, place, set(map(str, range(number))))
        tracks = references.linkable(series, place, only_missing)
        measure = functools.partial(self.compare, number)
        wanted = {x: references.candidates(series, x, nearest, only_missing) for x in tracks}
        if references.follow(wanted, measure) and references.is_long_link_due(self.links):
            series = self.series()
            wanted = {
                x: references.long_candidates(series, x, nearest, place) for x in series.tracks
            }
            references.follow(wanted, measure, most=1)

    def compare(self, head, reference, expected):
        if int(reference) in self.broken:
            return None

        def draw(case):
            noise = self.rng.choice(self.paired[case][head % 2]) / 1000
            return self.truth(head, case) / self.truth(int(reference), case) * math.exp(noise)

        pair = Pair([track.case for track in expected], draw)
        for trial, ratio in zip(pair.trials, expected.values(), strict=True):
            trial.expected = ratio
        budget = max(linking.BUDGET_PER_CASE * len(expected), linking.MIN_BUDGET)
        commits = reference, str(head)
        trials = compare(pair, Rules(linking.FACTOR, budget))
        self.links.append(linking.link_of(commits, commits, RUN, trials))
        return set(expected)

    def series(self):
        numbers = sorted(self.results)
        commits = [Commit(str(x), str(x - 1), "", "", x, True) for x in numbers]
        series = Series("", [self.results[x] for x in numbers], commits, Network(self.links))
        _fill(series, self.grids)
        return series

    def changes(self):
        series = self.series()
        return detect(series, series.on_branch, dict.fromkeys(series.tracks, Watch()))

    def errors(self):
        """Of each level against the first commit's, as a logarithm: by case, and then by commit."""
        numbers = sorted(self.results)
        found = []
        for track in self.series().tracks:
            pairs = zip(numbers, track.outcomes, strict=True)
            logs = [math.log(level / self.truth(number, track.case)) for number, level in pairs]
            found.append([log - logs[0] for log in logs])
        return found

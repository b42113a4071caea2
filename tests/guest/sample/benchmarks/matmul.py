"""Every other kind. The module's name is one that the tracker's first project has too."""

import subprocess

import meadow
from asv_runner.benchmarks.mark import SkipNotImplemented


def timeraw_import():
    return "import meadow"


class Sizes:
    def mem_list(self):
        return [0] * 1000 * meadow.COST

    def peakmem_words(self):
        meadow.words("grass " * 100_000)


class Counts:
    def track_cost(self):
        return meadow.COST

    def track_script(self):
        return int(subprocess.check_output(["meadow-cost"]))

    def track_depth(self):
        return meadow.DEPTH

    def track_major_version(self):
        return int(meadow.version.partition(".")[0])

    def track_errors(self):
        return 0

    def track_unready(self):
        raise SkipNotImplemented

    def track_rate(self):
        return 1000 / meadow.COST

    track_rate.unit, track_rate.higher_is_better = "ops/s", True
    track_depth.unit = "inches"

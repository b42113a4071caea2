"""Are there cliffs? Plots matmul against NumPy's while one size varies, into .asv/sweep-*.png."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import kernelops
from asv_paired.measure.calls import Ratio
from asv_paired.measure.worker import Pace

from ..peers.libraries import operands
from ..suite.harness.case import seeded
from ..suite.matmul import LAYOUTS, product
from ..timing import ratio_of

SIZES = [*range(1, 301), *(2**power + step for power in range(9, 13) for step in (-1, 0, 1))]
# The two sizes that stay fixed.
OTHERS = (24, 500)
PACE = Pace(warmup_seconds=0.001, run_seconds=0.005, max_run_seconds=0.02)


def measure(shape: str, dtype: str) -> Ratio:
    """NumPy's time over ours."""
    case = product(shape, dtype)
    inputs = seeded(case.inputs)
    return ratio_of(case.call(inputs), partial(np.matmul, *operands(case, inputs)), PACE)


def main(dtype: str) -> None:
    figure = Figure((16, 13), layout="constrained")
    figure.suptitle(
        f"matmul, {dtype}, {kernelops.get_config()['isa']}: kernelops solid, NumPy dotted"
    )
    rows = figure.subplots(2 * len(OTHERS), 3, sharex=True)
    for row, other in enumerate(OTHERS):
        for column, axis in enumerate("mkn"):
            rates, ratios = rows[2 * row, column], rows[2 * row + 1, column]
            for layout in LAYOUTS:
                shapes = [
                    f"{'x'.join(str(size if x == axis else other) for x in 'mkn')} {layout}"
                    for size in SIZES
                ]
                found = [measure(shape, dtype) for shape in shapes]
                ours, theirs = np.array([ratio.seconds for ratio in found]).T
                speed, low, high = np.array([ratio.estimate for ratio in found]).T
                flop = np.array([product(shape, dtype).work.flop for shape in shapes]) / 1e9
                (line,) = rates.plot(SIZES, flop / ours, label=layout, linewidth=1)
                rates.plot(SIZES, flop / theirs, ":", color=line.get_color(), linewidth=1)
                ratios.plot(SIZES, speed, color=line.get_color(), linewidth=1)
                ratios.fill_between(SIZES, low, high, color=line.get_color(), alpha=0.15, lw=0)
                mean, worst = np.exp(np.log(speed).mean()), speed.argmin()
                figures = f"mean {mean:.2f}x, worst {found[worst]} at {SIZES[worst]}"
                print(f"{axis} varies, others {other}, {layout}: {figures}", flush=True)
            rates.set(
                title=f"{axis} varies; the others are {other}", ylabel="GFLOP/s", xscale="log"
            )
            ratios.set(xlabel=axis, ylabel="NumPy's time over ours, 90% interval", ylim=(0, 4))
            ratios.axhline(1, color="black", linewidth=0.5)
    rows[0, 0].legend()
    path = Path(f".asv/sweep-{dtype}.png")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"The plot is {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "float32")

"""Does each product get its fastest plan? Give shapes, such as "8x512x512 NN float32, ..."."""

import sys

from asv_paired.measure.worker import Pace
from kernelops._cpu import plans

from ..peers.libraries import operands
from ..suite import matmul
from ..suite.harness.case import seeded
from ..timing import ratio_of

SHAPES = [
    f"{m}x{k}x{n} {layout} float32"
    for layout in ("NN", "NT")
    for k, n in [(300, 300), (1000, 1000), (200, 10_000), (10_000, 200)]
    for m in (1, 3, 6, 12, 24, 48)
]
PACE = Pace(run_seconds=0.02, min_slices=4)


def main() -> None:
    print("Each other plan's time over that of the chosen one:")
    for label in sys.argv[1].split(",") if sys.argv[1:] else SHAPES:
        shape, dtype = label.strip().rsplit(" ", 1)
        case = matmul.product(shape, dtype)
        a, b = operands(case, seeded(case.inputs))
        calls, chosen = plans.forced_calls(a, b), plans.plan_of(a, b)
        ours = calls.pop(chosen)
        print(f"{shape} {dtype}: {chosen}")
        for name, call in calls.items():
            print(f"  {name:<26} {ratio_of(ours, call, PACE)}", flush=True)


if __name__ == "__main__":
    main()

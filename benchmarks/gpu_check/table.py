"""The timed cases by family, beside their targets."""

import statistics
from typing import Any

from asv_paired.report.run_table import align

TARGETS = {
    "ReLU and add": "90% of a copy",
    "Segments and gradients": "1.5x; 70% of a copy",
    "Batched inverse to 32x32": "3x",
    "Matmul and other inverses": "0.95x",
}


def table(records: list[dict[str, Any]]) -> str:
    rows = [
        [
            "cases",
            "target",
            "count",
            "geometric mean",
            "worst",
            "unchecked",
            "of a copy, worst large",
        ]
    ]
    for family, target in TARGETS.items():
        if members := [x for x in records if x.get("family") == family]:
            ratios, unchecked, shares = (
                [x[key] for x in members if x[key]] for key in ("ratio", "unchecked", "share")
            )
            worst = f"{min(ratios):.2f}x" if ratios else "-"
            share = f"{min(shares):.0%}" if shares and "copy" in target else "-"
            rows.append(
                [family, target, str(len(members)), _mean(ratios), worst, _mean(unchecked), share]
            )
    return align(rows, left=2)


def _mean(ratios: list[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}x" if ratios else "-"

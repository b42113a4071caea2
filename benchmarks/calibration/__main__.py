"""Holds the gate and the history to their targets, on HEAD. All trials take about 90 minutes."""

import argparse
import contextlib
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv_paired.commands.calibrate import Finding
from asv_paired.folders import own_folder
from asv_paired.measure import guard

from .history import bench, docs, history
from .scratch import LOGS, PACKAGE, ROOT, Scratch, busy_process

HEADER = "kernelops/_native/core/index.h"
COMPARISONS = 1500
CHANGED = ("slower", "faster")


def identical(scratch: Scratch) -> Iterator[Finding]:
    """The first run starts from nothing: a new environment, and both builds compiled whole."""
    # The comment keeps the gate from seeing that the builds are the same.
    twin = scratch.commit_with({HEADER: "static_assert(true);", PACKAGE: "# A twin."})
    counts: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    run = groups = 0
    while (total := counts[False].total() + counts[True].total()) < COMPARISONS or run % 3:
        run, is_busy = run + 1, run % 3 == 2
        with busy_process() if is_busy else contextlib.nullcontext():
            report = scratch.compare(scratch.start, twin, log=LOGS / f"identical-{run}.log")
        counts[is_busy].update(x["verdict"] for x in report["cases"])
        groups += sum(x["verdict"] in CHANGED for x in report["groups"])
        if run == 1:
            minutes, limit = report["seconds"] / 60, 15 if _has_avx512() else 25
            yield Finding(
                f"the whole suite, from nothing: {minutes:.1f} min",
                f"at most {limit}",
                minutes <= limit,
            )
    false = sum(x[verdict] for x in counts.values() for verdict in CHANGED)
    figure = f"{false} of {total} cases and {groups} groups called slower or faster"
    yield Finding(figure, "at most 1", false + groups <= 1)
    quiet, busy = (x["undecided"] / x.total() for x in counts.values())
    figure = f"{quiet:.1%} undecided when quiet, {busy:.1%} beside a busy process"
    yield Finding(figure, "under 3% when quiet", quiet < 0.03)


def slowdown(scratch: Scratch) -> Iterator[Finding]:
    """Every product takes 20% longer. The whole suite runs."""
    report = _slowed(scratch, "matmul", 0, 0.2, "slowdown")
    inside = [x["verdict"] == "slower" for x in report["cases"] if "matmul" in x["family"]]
    is_met = sum(inside) >= 0.95 * len(inside) and report["exit_code"] == 1
    yield Finding(
        f"{sum(inside)} of {len(inside)} cases flagged, exit {report['exit_code']}",
        "95%, exit 1",
        is_met,
    )
    outside = _changed_outside(report, "matmul")
    yield Finding(f"{outside} flagged outside the family", "0", not outside)


def drift(scratch: Scratch) -> Iterator[Finding]:
    """Every inverse takes 7% longer. That family runs, with --factor 1.03."""
    options = ("--factor", "1.03", "--bench", "^matrix_inverse")
    runs = [
        _slowed(scratch, "matrix_inverse", 0, 0.07, f"drift-{x}", *options) for x in range(1, 6)
    ]
    flagged = sum(x["exit_code"] == 1 and x["groups"][0]["verdict"] == "slower" for x in runs)
    yield Finding(f"the family flagged in {flagged} runs of 5", "at least 4", flagged >= 4)


def gain(scratch: Scratch) -> Iterator[Finding]:
    """ReLU takes half as long."""
    report = _slowed(scratch, "relu", 1, 0, "gain", "--bench", "^relu")
    yield _all_are(report, "faster", 0)


def idleness(scratch: Scratch) -> Iterator[Finding]:
    """ReLU works at its first call alone."""
    head = scratch.plant("relu", "idle")
    report = scratch.compare(scratch.start, head, "--bench", "^relu", log=LOGS / "idleness.log")
    for case in report["cases"]:
        if (case["after"]["error"] or "").startswith("WrongAnswer"):
            case["verdict"] = "a wrong answer"
    yield _all_are(report, "a wrong answer", 2)


def gross(scratch: Scratch) -> Iterator[Finding]:
    """`add` takes three times as long, and `relu_grad` does not. CI runs this one."""
    report = _slowed(
        scratch, "add", 0, 2, "gross", "--factor", "1.5", "--bench", "^elementwise.*'32x32"
    )
    verdicts = sorted((x["label"].partition("(")[0], x["verdict"]) for x in report["cases"])
    is_met = verdicts[:2] == [("Add", "slower")] * 2 and verdicts[2][1] not in CHANGED
    figure = f"{', '.join(map(' '.join, verdicts))}, exit {report['exit_code']}"
    yield Finding(figure, "Add alone slower, exit 1", is_met and report["exit_code"] == 1)


def _slowed(
    scratch: Scratch, operation: str, before: float, after: float, name: str, *options: str
) -> dict[str, Any]:
    base, head = (scratch.plant(operation, "slowed", share) for share in (before, after))
    return scratch.compare(base, head, *options, log=LOGS / f"{name}.log")


def _all_are(report: dict[str, Any], verdict: str, code: int) -> Finding:
    hits, actual = [x["verdict"] == verdict for x in report["cases"]], report["exit_code"]
    figure = f"{sum(hits)} of {len(hits)} cases called {verdict}, exit {actual}"
    return Finding(figure, f"all, exit {code}", all(hits) and actual == code)


def _changed_outside(report: dict[str, Any], family: str) -> int:
    entries = report["cases"] + report["groups"]
    return sum(x["verdict"] in CHANGED and family not in x["family"] for x in entries)


def _has_avx512() -> bool:
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512bw" in cpu.read_text()


GATE_TRIALS = (identical, slowdown, drift, gain, idleness, gross)
TRIALS = {x.__name__: x for x in (*GATE_TRIALS, docs, history, bench)}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(TRIALS)}; all by default")
    names = parser.parse_args().trials or list(TRIALS)
    if unknown := set(names) - set(TRIALS):
        parser.error(f"there is no trial {', '.join(unknown)}; choose from {', '.join(TRIALS)}")
    LOGS.mkdir(parents=True, exist_ok=True)
    print(f"Each comparison's output goes to {LOGS}", flush=True)
    missed = False
    with guard.exclusive(own_folder(ROOT)), tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder, "kernelops"))
        if "identical" not in names:
            scratch.share_builds()
        for name in filter(names.__contains__, TRIALS):
            for finding in TRIALS[name](scratch):
                print(finding.line(name), flush=True)
                missed |= not finding.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

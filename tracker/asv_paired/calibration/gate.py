"""The trials of the gate."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from .. import asv_compat
from ..cases import Case, group_names
from ..machine import usable_cores
from ..measure.faults import Fault, pad
from ..measure.pacing import WARMUP_SECONDS
from ..stats.trials import MIN_GROUP, Trial
from ..stats.verdicts import FASTER, SLOWER, UNCHANGED, UNDECIDED
from .bench import Bench, Finding, busy_process, list_cases

MAX_FLAGGED, MAX_UNDECIDED, MIN_CAUGHT = 0.001, 0.03, 0.95
# The slowdown that MIN_CAUGHT applies to, and smaller ones whose detection is only reported.
SLOWDOWN, SMALLER = 0.2, (0.12, 0.15)
LAZY_IMPORT_SECONDS, LONG_CALL_SECONDS = 0.005, 0.01
# A scheduler lets a process run for about 3 ms. One such call fits in that, and two do not.
INTERRUPTED_CALL_SECONDS = 0.002
CHANGED = (SLOWER, FASTER)


def identical(bench: Bench) -> Iterator[Finding]:
    verdicts, groups = _without_faults(bench, bench.identical_count)
    yield _few_flagged(verdicts, groups)
    share = verdicts[UNDECIDED] / verdicts.total()
    yield Finding(f"{share:.1%} undecided", f"under {MAX_UNDECIDED:.0%}", share < MAX_UNDECIDED)


def busy(bench: Bench) -> Iterator[Finding]:
    """Like `identical`, on half as many cases, while a process takes a core now and then."""
    with busy_process():
        verdicts, groups = _without_faults(bench, bench.identical_count / 2)
    yield _few_flagged(verdicts, groups)
    yield Finding(f"{verdicts[UNDECIDED] / verdicts.total():.1%} undecided")


def slowed(bench: Bench) -> Iterator[Finding]:
    def finding(share: float) -> Finding:
        trials = bench.planted(lambda _: (Fault(), Fault(share)), SLOWER)
        return _caught(trials, f"{share:.0%} slower")

    yield finding(SLOWDOWN)
    yield from (Finding(finding(share).figure) for share in SMALLER)


def first_call(bench: Bench) -> Iterator[Finding]:
    """A lazy import is no slowdown, and hides none."""
    lazy = Fault(first_call=LAZY_IMPORT_SECONDS)
    verdicts = Counter(x.verdict for x in bench.planted(lambda _: (Fault(), lazy), UNCHANGED))
    flagged = verdicts[SLOWER] + verdicts[FASTER]
    figure = f"{flagged} of {verdicts.total()} cases flagged, with a slow first call on the head"
    yield Finding(figure, "none", not flagged)
    trials = bench.planted(lambda _: (lazy, Fault(SLOWDOWN)), SLOWER)
    yield _caught(trials, f"{SLOWDOWN:.0%} slower, with a slow first call on the base")


def late(bench: Bench) -> Iterator[Finding]:
    """The slowdown starts three quarters of the way through asv's warm-up."""

    def plant(case: Case) -> tuple[Fault, Fault]:
        given = case.benchmark.get("warmup_time", -1)
        return Fault(), Fault(SLOWDOWN, after=0.75 * (WARMUP_SECONDS if given < 0 else given))

    yield _caught(bench.planted(plant, SLOWER), f"{SLOWDOWN:.0%} slower from a late call on")


def long_calls(bench: Bench) -> Iterator[Finding]:
    """Slow down calls so long that each fills a slice, so the builds share less noise."""
    padding = _padding_for(LONG_CALL_SECONDS)
    trials = bench.planted(
        lambda _: (Fault(padding=padding), Fault(SLOWDOWN, padding=padding)), SLOWER
    )
    yield _caught(
        trials, f"{SLOWDOWN:.0%} slower, in calls of {1000 * LONG_CALL_SECONDS:g} ms or more"
    )


def coverage(bench: Bench) -> Iterator[Finding]:
    """The head does its work two or three times, in calls that the scheduler interrupts."""
    padding = _padding_for(INTERRUPTED_CALL_SECONDS)
    true = {case: 2 + place % 2 for place, case in enumerate(bench.timed)}

    def plant(case: Case) -> tuple[Fault, Fault]:
        return Fault(padding=padding), Fault(padding=padding, repeats=true[case])

    def holds(trial: Trial[Case]) -> bool:
        found = trial.estimate
        return found is not None and found.low <= true[trial.subject] <= found.high

    # Each process is busy half of the time, so the last number keeps all cores busy on average.
    for count in (0, 1, 2 * usable_cores()):
        with busy_process(count):
            trials = bench.planted(plant, SLOWER)
        held, busy = sum(map(holds, trials)), sum(x.was_busy for x in trials)
        silent = sum(not (holds(x) or x.was_busy) for x in trials)
        figure = (
            f"with {count} busy beside it, {held} of {len(trials)} intervals hold the true ratio, "
            f"{busy} are marked as busy, and {silent} do neither"
        )
        if count:
            yield Finding(figure, "1 in 10 does neither, at most", 10 * silent <= len(trials))
        else:
            yield Finding(figure, "none is marked", not busy)


def drift(bench: Bench) -> Iterator[Finding]:
    """A group is 7% slower throughout, and the gate has --factor 1.03."""
    if members := largest_group(bench.timed)[: bench.slowed_count // 5 + MIN_GROUP]:
        runs = [bench.gate(members, lambda _: (Fault(), Fault(0.07)), 1.03) for _ in range(5)]
        flagged = sum(any(x.verdict == SLOWER for x in run.groups) for run in runs)
        yield Finding(f"a group 7% slower, flagged in {flagged} runs of 5", "4", flagged >= 4)


def gain(bench: Bench) -> Iterator[Finding]:
    trials = bench.gate(bench.timed[:8], lambda _: (Fault(1), Fault())).trials
    count = sum(trial.verdict == FASTER for trial in trials)
    figure = f"{count} of {len(trials)} cases called faster, at half the time"
    yield Finding(figure, "all", count == len(trials))


def gross(bench: Bench) -> Iterator[Finding]:
    """Half of a few cases take three times as long. Any machine can tell, so CI can run this."""
    cases, planted = bench.timed[:8], bench.timed[:8:2]
    trials = bench.gate(cases, lambda x: (Fault(), Fault(2 * (x in planted))), 1.5).trials
    changed = {trial.subject: trial.verdict for trial in trials if trial.verdict in CHANGED}
    caught = sum(changed.get(case) == SLOWER for case in planted)
    figure = f"{caught} of {len(planted)} cases caught, and {len(changed) - caught} others flagged"
    yield Finding(figure, "those alone", changed == dict.fromkeys(planted, SLOWER))


def largest_group(cases: Sequence[Case]) -> list[Case]:
    names = group_names(cases)
    ((name, count),) = Counter(x for own in names.values() for x in set(own)).most_common(1)
    if count < MIN_GROUP:
        asv_compat.warn(f"A trial is left out: no group has {MIN_GROUP} cases.")
        return []
    return [case for case in cases if name in names[case]]


def _padding_for(seconds: float) -> int:
    count = 100_000
    return round(count * seconds / min(pad(count) for _ in range(20)))


def _without_faults(bench: Bench, count: float) -> tuple[Counter[str], int]:
    """The verdicts of at least that many cases, and the number of groups that were flagged."""
    verdicts, groups = Counter[str](), 0
    while verdicts.total() < count:
        pair = bench.gate(bench.cases, None)
        verdicts.update(trial.verdict for trial in pair.trials if trial.estimate)
        groups += sum(group.verdict in CHANGED for group in pair.groups)
        asv_compat.info(f"{verdicts.total()} of {count:g} identical cases")
        list_cases([trial for trial in pair.trials if trial.verdict in CHANGED])
    return verdicts, groups


def _few_flagged(verdicts: Counter[str], groups: int) -> Finding:
    flagged = verdicts[SLOWER] + verdicts[FASTER]
    figure = f"{flagged} of {verdicts.total()} cases and {groups} groups flagged"
    return Finding(figure, "at most 1 in 1,000", flagged + groups <= MAX_FLAGGED * verdicts.total())


def _caught(trials: Sequence[Trial[Case]], fault: str) -> Finding:
    verdicts = Counter(trial.verdict for trial in trials)
    ratio = statistics.median(x.estimate.ratio for x in trials if x.estimate)
    figure = (
        f"{verdicts[SLOWER]} of {len(trials)} cases caught and {verdicts[UNDECIDED]} undecided, "
        f"{fault}, measured as {ratio:.2f} at the median"
    )
    return Finding(figure, f"{MIN_CAUGHT:.0%}", verdicts[SLOWER] >= MIN_CAUGHT * len(trials))

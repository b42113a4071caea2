"""Is anything wrong? The overview's headline, and its entries for the changes."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..accepted import Acceptance
from ..history.changes import OPEN, UNCONFIRMED, Change, Member, by_track
from ..history.series import Series
from ..programs import spelled
from ..report.units import counted, digits, listed
from ..stats.shifts import CASE_THRESHOLD
from ..stats.verdicts import HALF_WIDTH, Estimate
from ..store.results import QUICK, kind_of
from ..surroundings import differences
from .views import View


@dataclass
class Entry:
    """The cases of one machine that have changed over the same commits, and are in one state."""

    view: View
    state: str
    changes: list[Change]
    members: list[Member]  # the largest first

    @property
    def series(self) -> Series:
        assert self.view.series
        return self.view.series

    @property
    def size(self) -> float:
        return abs(self.members[0].current_size)

    @property
    def lacks_links(self) -> bool:
        return any(not x.is_linked and x.members[0].track.case.is_time for x in self.changes)

    @property
    def command(self) -> str:
        """The gate over all commits of the change, on its largest case."""
        change, member = self.changes[0], self.members[0]
        base, head = (self.series.commits[x].hash[:8] for x in (change.start, change.end))
        options = f"--bench '{member.track.case.pattern}'{factor_option(member)}"
        return spelled(f"asv continuous {base} {head} {options}")

    @property
    def differences(self) -> list[str]:
        found = (x for y in self.changes for x in differing_tools(self.series, y))
        return list(dict.fromkeys(found))

    @property
    def accepted(self) -> list[Acceptance]:
        return list(dict.fromkeys(x for member in self.members for x in member.accepted))

    @property
    def groups(self) -> dict[str, Estimate]:
        """Each by the median of the cases that are listed, as Compare gives it."""
        found = {}
        for change in (x for x in self.changes if x.group):
            sizes = [abs(x.size) for x in change.members if x.state == self.state]
            if 2 * len(sizes) > len(change.members):
                size, margin = statistics.median(sizes), HALF_WIDTH * change.error
                found[change.group] = Estimate(*(math.exp(size + x * margin) for x in (0, -1, 1)))
        return found


class Headline(NamedTuple):
    is_alarm: bool
    text: str


def entries(view: View) -> list[Entry]:
    """The newest first."""
    alike = defaultdict(list)
    for change in reversed(view.changes):
        kind = change.is_creep, change.is_of_surroundings
        for state in dict.fromkeys(member.state for member in change.members):
            alike[state, change.start, change.end, kind].append(change)
    found = []
    for (state, *_), changes in alike.items():
        members = (x for change in changes for x in change.members if x.state == state)
        found.append(
            Entry(view, state, changes, sorted(members, key=lambda x: -abs(x.current_size)))
        )
    return found


def factor_option(member: Member) -> str:
    """To show a small change, the gate needs a factor well below its size."""
    half = abs(member.size) / 2
    return f" --factor {max(math.exp(half), 1.01):.2f}" if half < CASE_THRESHOLD else ""


def differing_tools(series: Series, change: Change) -> list[str]:
    """Between the runs on either side of a change of the surroundings, which has one case."""
    if not change.is_of_surroundings:
        return []
    case = change.members[0].track.case
    return differences(*(series.surroundings(case, x) for x in (change.start, change.end)))


def open_regressions(views: Sequence[View]) -> list[Entry]:
    """Of all machines, the largest first."""
    found = (x for view in views if view.watched_as for x in entries(view) if x.state == OPEN)
    return sorted(found, key=lambda entry: -entry.size)


def unlinked(series: Series) -> int:
    """The number of commits that have times and no link, where they could have one."""
    timed = [track for track in series.tracks if track.case.is_time]
    if len(series.on_branch) < 2 or series.results[-1].mode == QUICK:
        return 0
    bare = (x for x in series.on_branch if not any(track.fitted.levels[x] for track in timed))
    return sum(any(isinstance(track.raw[x], float) for track in timed) for x in bare)


def headline(views: Sequence[View], problems: Sequence[str]) -> Headline:
    """For all machines. An all-clear says what it could not see."""
    watched = {view: view.series for view in views if view.watched_as and view.series}
    if not watched:
        return Headline(False, "There is no result to judge yet.")
    troubles = {view.watched_as: list(_troubles(view, series)) for view, series in watched.items()}
    newest = max(series.newest.place for series in watched.values())
    dates = {
        view.watched_as: f", which stops at {series.newest.hash[:8]},"
        for view, series in watched.items()
        if series.newest.place < newest
    }
    if said := [f"{x}{dates.get(x, '')} has {listed(y)}" for x, y in troubles.items() if y]:
        return Headline(True, f"Something is wrong: {'; '.join(said)}.")
    where = listed(list(troubles)) if len(troubles) < 4 else f"any of {len(troubles)} machines"
    doubts = [x for y, z in watched.items() if (x := _doubt(y, z, newest, len(watched) > 1))]
    doubts += ["Some results are left out."] if problems else []
    has_history = any(len(series.on_branch) > 1 for series in watched.values())
    good = "No regression is open and no case fails" if has_history else "No case fails"
    return Headline(False, " ".join([f"{good} on {where}.", *doubts]))


def _troubles(view: View, series: Series) -> Iterator[str]:
    if regressions := open_regressions([view]):
        speed = regressions[0].members[0].current_speed
        size = f" of up to {digits(1 / speed)}×" if speed else ""
        yield counted(len(regressions), "open regression") + size
    if series.failures:
        yield counted(len(series.failures), "failed case")
    yield from view.extras.alarms


def _unconfirmed_losses(changes: Sequence[Change]) -> int:
    """The number of cases. The end of a faster streak is no loss."""
    nets = (
        sum(x.size for _, x in own if x.state == UNCONFIRMED) for own in by_track(changes).values()
    )
    return sum(size >= CASE_THRESHOLD for size in nets)


def _doubt(view: View, series: Series, newest: int, is_named: bool) -> str:
    name = f"The machine {view.watched_as}" if is_named else "This machine"
    if not series.counts["measured"]:
        return f"{name} has no case with a value."
    if len(series.on_branch) < 2:
        return f"{name} has measured one commit, so no change can show yet."
    if count := _unconfirmed_losses(view.changes):
        return f"{name} has {counted(count, 'case')} with a slowdown that is not confirmed yet."
    if series.newest.place < newest:
        return f"{name} stops at {series.newest.hash[:8]}."
    if count := sum(kind_of(x.latest) == "skipped" and bool(x.measured) for x in series.tracks):
        return f"{name} now skips {counted(count, 'case')}."
    if view.muted:
        return f"{name} has {counted(len(view.muted), 'case')} that asv.conf.json mutes."
    if series.results[-1].mode == QUICK:
        return f"{name} has only quick timings."
    if count := unlinked(series):
        return (
            f"{name} has not timed {counted(count, 'commit')} side by side with another, "
            "so small changes there cannot be seen."
        )
    return ""

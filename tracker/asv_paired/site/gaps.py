"""Why a case has no value, and how it gets one."""

from collections import Counter
from collections.abc import Iterable

from ..cases import DEFAULT_DEVICE
from ..history.series import Series, Track
from ..programs import spelled
from ..store.results import kind_of

# Each follows a number of cases. A page fills in the fields.
MEASURE = "`asv run '{commit}^!'{bench}`"
USUAL = {
    "skipped": "skipped. A benchmark declines to run where a commit lacks something that it needs.",
    "unmeasured": f"unmeasured, because no run has selected them. To measure them, run {MEASURE}.",
}


class Gaps:
    def __init__(self, series: Series) -> None:
        self._series = series
        self._devices = {DEFAULT_DEVICE, *(x.case.device for x in series.tracks if x.has_ever_run)}

    def expected(self, track: Track) -> str:
        """The reason, for a case that an ordinary run on this machine is not meant to measure."""
        case = track.case
        if track.has_ever_run:
            return ""
        if case.device not in self._devices:
            return (
                f"for the device {case.device}, which no run has found on this machine. "
                "Run the suite on a machine that has one."
            )
        if case.index in case.benchmark.get("absent", ()):
            return "not meant for this machine, as the benchmark declares."
        if words := [x for x in case.benchmark.get("on_request", ()) if x in case.point]:
            run = f"`asv run '{{commit}}^!' --bench '{'.*'.join(words)}'`"
            return spelled(f"run only on request. To measure them, run {run}.")
        return ""

    def counts(self, tracks: Iterable[Track], place: int | None = None) -> Counter[str]:
        """By the kind of the outcome at that commit, or of the latest; without expected gaps."""
        own = (track for track in tracks if not self.expected(track))
        return Counter(kind_of(x.latest if place is None else x.outcomes[place]) for x in own)

    def reasons(self) -> list[tuple[int, str]]:
        """Of the latest outcomes: the number of cases with each reason."""
        kinds = ((x, kind_of(x.latest)) for x in self._series.tracks)
        found = Counter(self.expected(x) or USUAL[y] for x, y in kinds if y in USUAL)
        commit = self._series.newest.hash[:8]
        return [
            (count, text.replace("{commit}", commit).replace("{bench}", ""))
            for text, count in found.most_common()
        ]

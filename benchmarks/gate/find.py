"""`asv find`: bisects with duels, since times taken minutes apart cannot be compared."""

import math
import statistics
from collections.abc import Callable
from typing import Any

from ..report import asv_internals, git
from ..report.asv_internals import UserError
from .arena import Arena, BuildError, open_arena
from .comparison import Comparison, Rules
from .evidence import FASTER, SLOWER
from .trials import trials_of

# Smaller changes are not worth a search.
FACTOR = 1.03
ROUNDS, BUDGET_SECONDS = 8, 20


class Search:
    def __init__(self, arena: Arena, benchmarks: Any, invert: bool) -> None:
        self._arena, self._benchmarks, self._sign = arena, benchmarks, -1 if invert else 1

    def compare(self, base: str, head: str, budget: float = 0) -> Comparison:
        builds = [self._arena.build(base), self._arena.build(head)]
        comparison = Comparison(trials_of(self._benchmarks), Rules(FACTOR, budget, ROUNDS))
        comparison.run(lambda: self._arena.referee(builds), lambda message: None)
        return comparison

    def change(self, base: str, head: str) -> float | None:
        """The mean over the cases, in the direction that is sought. None if no case ran on both."""
        try:
            found = [x.estimate for x in self.compare(base, head).trials if x.estimate]
        except BuildError:
            found = []
        if not found:
            return None
        ratio = statistics.geometric_mean(x.ratio for x in found)
        asv_internals.info(f"{base[:8]}..{head[:8]}: {ratio:.2f}")
        return self._sign * math.log(ratio)

    def narrow(self, commits: list[str]) -> tuple[str, str]:
        """Return two neighbours among the commits that can be measured."""
        while len(commits) > 2:
            middle = len(commits) // 2
            first = self.change(commits[0], commits[middle])
            second = self.change(commits[middle], commits[-1])
            if first is None or second is None:
                broken = middle if first == second else 0 if first is None else -1
                asv_internals.warn(
                    f"{commits.pop(broken)[:8]} cannot be measured, and is left out."
                )
            else:
                commits = commits[: middle + 1] if first > second else commits[middle:]
        return commits[0], commits[1]


def find(stock: Callable[..., Any], conf: Any, args: Any) -> int:
    commits = git.git("rev-list", "--first-parent", "--reverse", *args.range.split(), "--").split()
    # A range leaves its start out, yet its first commit may be the one.
    commits[:0] = filter(None, [git.commit_of(f"{commit}^") for commit in commits[:1]])
    if len(commits) < 2:
        raise UserError(f"{args.range} has no commit with a parent.")
    with open_arena(conf, args) as arena:
        try:
            benchmarks = arena.discover([args.bench], [arena.build(commits[-1])])
            if not benchmarks:
                raise UserError(f"No case matches {args.bench}.")
            search = Search(arena, benchmarks, args.invert)
            base, head = search.narrow(commits)
            last = search.compare(base, head, BUDGET_SECONDS)
        except BuildError as error:
            raise UserError(f"An end of the range did not build:\n{error}") from None
    verdict, noun = (FASTER, "improvement") if args.invert else (SLOWER, "regression")
    judged: list[Any] = [*last.trials, *last.groups]
    title = git.git("log", "-1", "--format=%h %s", "--abbrev=8", head)
    if not (found := [x.estimate for x in judged if x.verdict == verdict]):
        asv_internals.warn(f"No {noun} is confirmed. The search ended at {title}")
        return 1
    ratio, low, high = (min if args.invert else max)(found)
    asv_internals.info(f"Greatest {noun} found: {title}")
    asv_internals.info(
        f"It takes {ratio:.2f} ({low:.2f} to {high:.2f}) times as long as {base[:8]}"
    )
    return 0

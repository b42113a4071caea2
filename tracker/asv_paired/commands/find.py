"""`asv find`: bisects with paired runs, since times taken minutes apart cannot be compared."""

import contextlib
import math
import re
import statistics
from collections.abc import Callable
from typing import Any

from .. import asv_compat, git
from ..asv_compat import UserError
from ..measure.builds import BuildError, Builds, open_builds, resolve
from ..measure.comparison import Comparison, Rules
from ..stats.trials import trials_of
from ..stats.verdicts import FASTER, SLOWER, Estimate

# Smaller changes are not worth a search.
FACTOR = 1.03
ROUNDS, BUDGET_SECONDS = 8, 20


class Search:
    def __init__(self, builds: Builds, benchmarks: Any, invert: bool) -> None:
        self._builds, self._benchmarks, self._sign = builds, benchmarks, -1 if invert else 1

    def compare(self, base: str, head: str, budget: float = 0) -> Comparison:
        folders = [self._builds.build(base), self._builds.build(head)]
        comparison = Comparison(trials_of(self._benchmarks), Rules(FACTOR, budget, ROUNDS))
        comparison.run(lambda: self._builds.coordinator(folders), lambda message: None)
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
        asv_compat.info(f"{base[:8]}..{head[:8]}: {ratio:.2f}")
        return self._sign * math.log(ratio)

    def narrow(self, commits: list[str]) -> tuple[str, str]:
        """Return two neighbours among the commits that can be measured."""
        while len(commits) > 2:
            middle = len(commits) // 2
            first = self.change(commits[0], commits[middle])
            second = self.change(commits[middle], commits[-1])
            if first is None or second is None:
                broken = middle if first == second else 0 if first is None else -1
                asv_compat.warn(f"{commits.pop(broken)[:8]} cannot be measured, and is left out.")
            else:
                commits = commits[: middle + 1] if first > second else commits[middle:]
        return commits[0], commits[1]

    def trace(self, commits: list[str]) -> tuple[str, str, Estimate | None]:
        """The commit with the greatest change, the one before it, and the change if confirmed."""
        base, head = self.narrow(commits)
        last = self.compare(base, head, BUDGET_SECONDS)
        judged: list[Any] = [*last.trials, *last.groups]
        verdict, greatest = (SLOWER, max) if self._sign > 0 else (FASTER, min)
        found = greatest((x.estimate for x in judged if x.verdict == verdict), default=None)
        if found and len(merged := _chain(f"{head}^..{head}^2")) > 1:
            with contextlib.suppress(BuildError):
                if (inner := self.trace(merged))[2]:
                    return inner
        return base, head, found


def _chain(*revisions: str) -> list[str]:
    """A range leaves its start out, yet its first commit may be the one."""
    commits = git.git("rev-list", "--first-parent", "--reverse", *revisions, "--").split()
    return [*filter(None, [git.commit_of(f"{commit}^") for commit in commits[:1]]), *commits]


def find(stock: Callable[..., Any], conf: Any, args: Any) -> int:
    ends = re.fullmatch(r"(\S*[^.\s])\.\.([^.\s]\S*)", args.range)
    commits = _chain(*(["..".join(map(resolve, ends.groups()))] if ends else args.range.split()))
    if len(commits) < 2:
        raise UserError(f"{args.range} has no commit with a parent.")
    with open_builds(conf, args) as builds:
        try:
            benchmarks = builds.discover([args.bench], [builds.build(commits[-1])])
            if not benchmarks:
                raise UserError(f"No case matches {args.bench}.")
            base, head, found = Search(builds, benchmarks, args.invert).trace(commits)
        except BuildError as error:
            raise UserError(f"An end of the range did not build:\n{error}") from None
    noun = "improvement" if args.invert else "regression"
    title = git.git("log", "-1", "--format=%h %s", "--abbrev=8", head)
    if not found:
        asv_compat.warn(f"No {noun} is confirmed. The search ended at {title}")
        return 1
    ratio, low, high = found
    asv_compat.info(f"Greatest {noun} found: {title}")
    asv_compat.info(f"It takes {ratio:.2f} ({low:.2f} to {high:.2f}) times as long as {base[:8]}")
    return 0

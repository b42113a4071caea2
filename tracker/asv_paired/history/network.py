"""The links of one environment on one machine, as a network of builds."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ..stats.levels import Edge, Level, fit
from ..store.links import RUN, Identity, Link


class Network:
    """Commits whose builds are identical are one node, named by one of them."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.links = links
        self._identical_builds: dict[str, set[str]] = {}
        for link in links:
            if link.is_identical and link.base != link.head:
                identical = self._identical_builds.setdefault(link.base, {link.base})
                if link.head not in identical:
                    joining = self._identical_builds.get(link.head, {link.head})
                    identical |= joining
                    self._identical_builds |= dict.fromkeys(joining, identical)
        names = {id(identical): commit for commit, identical in self._identical_builds.items()}
        self._nodes = {
            commit: names[id(identical)] for commit, identical in self._identical_builds.items()
        }
        self._edges: dict[Identity, list[Edge]] = defaultdict(list)
        for link in links:
            if (base := self.node(link.base)) != (head := self.node(link.head)):
                for identity, logs in link.logs.items():
                    if logs:
                        self._edges[identity].append(Edge(base, head, logs))

    def node(self, commit: str) -> str:
        return self._nodes.get(commit, commit)

    def levels(self, identity: Identity) -> dict[str, Level]:
        """A case's level at each node."""
        alone = {node: Level(0, 0, 0, node) for node in set(self._nodes.values())}
        return alone | self._fitted.get(identity, {})

    @cached_property
    def _fitted(self) -> dict[Identity, dict[str, Level]]:
        return dict(zip(self._edges, fit(list(self._edges.values())), strict=True))

    def references(self, identity: Identity) -> list[str]:
        """The reference commit of each link that a run has made for the case, oldest first."""
        return [x.base for x in self.links if x.source == RUN and x.logs.get(identity)]

    def commit_built_as(self, digest: str) -> str | None:
        for link in self.links:
            if digest in link.digests:
                return (link.base, link.head)[link.digests.index(digest)]
        return None

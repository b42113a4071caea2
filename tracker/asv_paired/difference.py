"""What differs between the two sides of a comparison: the code, its surroundings, or both."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Difference:
    """How the sides differ in one environment. Pairs have the base first, then the head."""

    environment: str
    code: bool
    # In words: the commands that made the builds, and what the builds then run with.
    commands: list[str]
    at_run_time: list[str]
    # The keys of asv.conf.json whose change the two sides really reflect.
    followed: Collection[str]
    # By a package's name: the installed version, and what the project's own metadata asks for.
    packages: Sequence[Mapping[str, str]]
    required: Sequence[Mapping[str, str]]
    # Modules that one side has installed over the other's version, so that both use the same.
    replaced: Collection[str]

    @property
    def surroundings(self) -> list[str]:
        return self.commands + self.at_run_time

    @property
    def sentence(self) -> str:
        code = "The code differs" if self.code else "The code is the same"
        if not self.surroundings:
            return f"{code}, and both sides have the same build commands and packages."
        verb = "so do its surroundings" if self.code else "its surroundings differ"
        return f"{code}, and {verb}: {', '.join(self.surroundings)}."

    def as_json(self) -> dict[str, Any]:
        return {x: getattr(self, x) for x in ("environment", "code", "surroundings", "sentence")}

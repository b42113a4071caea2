"""The labels of a benchmark's parameters. Benchmark environments import this file too."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

# As the default `repr` prints it. Six digits keep a text such as "read at 0x10" whole.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def stable_labels(params: Sequence[Sequence[str]]) -> list[list[str]]:
    """Make labels equal in every process. asv drops a value's address, but no nested ones."""
    return [_numbered([without_addresses(label) for label in axis]) for axis in params]


def _numbered(labels: list[str]) -> list[str]:
    """Append a number to each repeated label, as asv does."""
    uses, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        numbered.append(f"{label} ({seen[label]})" if uses[label] > 1 else label)
        seen[label] += 1
    return numbered

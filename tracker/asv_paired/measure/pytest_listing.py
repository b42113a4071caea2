"""pytest's tests as entries of benchmarks.json: a function is a benchmark, and its ids an axis."""

from __future__ import annotations

import functools
import hashlib
import numbers
import os
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from .listing import AMOUNTS, source_of

# pytest-benchmark's name for the fixture and the mark, and pytest-codspeed's own.
NAMES = ("benchmark", "codspeed_benchmark")
WORK_MARK = "throughput"
# What `extra_info` or that mark may call each of the tracker's attributes.
AMOUNT_NAMES = {x: name for name in AMOUNTS for x in (name, name.removesuffix("_processed"))}
# asv's default for a `time_` benchmark.
ROUNDS = 2


def uses_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in NAMES)


def by_node(items: Iterable[pytest.Item], root: str) -> dict[str, list[pytest.Function]]:
    """Group the benchmarks among `items` by node, which is pytest's test id without parameters."""
    found: dict[str, list[pytest.Function]] = {}
    for item in items:
        is_marked = any(map(item.get_closest_marker, NAMES))
        if isinstance(item, pytest.Function) and item.parent and (is_marked or uses_fixture(item)):
            scopes = item.parent.nodeid.split("::")[1:]
            node = "::".join([os.path.relpath(item.path, root), *scopes, item.originalname])
            found.setdefault(node, []).append(item)
    return found


def params_of(items: Sequence[pytest.Function]) -> list[list[str]]:
    """A test's ids as one axis, since they need not form a grid. Labels are quoted as in asv."""
    if items[0].name == items[0].originalname:
        return []
    return [[f"'{item.name[len(item.originalname) + 1 : -1]}'" for item in items]]


def entries(tests: Mapping[str, Sequence[pytest.Function]], root: str) -> list[dict[str, Any]]:
    families = _family_names({node.partition("::")[0] for node in tests})
    files = {str(items[0].path) for items in tests.values()}
    loaded = (str(getattr(module, "__file__", "")) for module in list(sys.modules.values()))
    helpers = [x for x in loaded if x.startswith(root) and "site-packages" not in x]
    is_in_helper = any(_sets_extra_info(file) for file in helpers if file not in files)
    listed = []
    for node, items in tests.items():
        (file, *scopes), first, params = node.split("::"), items[0], params_of(items)
        code, amounts = textwrap.dedent(source_of(first.function)).strip(), _marked_amounts(items)
        is_in_file = _sets_extra_info(str(first.path))
        entry = {
            "name": ".".join([families[file], *scopes]),
            "pytest_node": node,
            "type": "time",
            "unit": "seconds",
            "params": params,
            "param_names": ["id"] * len(params),
            "rounds": ROUNDS,
            "code": code,
            # Hash the code without decorators, so adding a case keeps the others' history.
            "version": hashlib.sha256(code[code.find("def ") :].encode()).hexdigest(),
            "may_declare_work": uses_fixture(first)
            and not amounts
            and (is_in_file or is_in_helper),
        }
        limits = list(map(_timeout_of, items))
        listed.append(entry | amounts | ({"timeout": max(limits)} if all(limits) else {}))
    return listed


def amounts_in(extra_info: Mapping[str, Any]) -> dict[str, float]:
    """The amounts of work in `extra_info`, by our names. Values that are no numbers are ignored."""
    return {
        name: float(extra_info[key])
        for key, name in AMOUNT_NAMES.items()
        if isinstance(extra_info.get(key), numbers.Real)
    }


def _marked_amounts(items: Sequence[pytest.Function]) -> dict[str, list[Any]]:
    """The mark's value is a number, or the name of an argument that `parametrize` fills."""
    amounts: dict[str, list[Any]] = {}
    for place, item in enumerate(items):
        if not (mark := item.get_closest_marker(WORK_MARK)):
            continue
        if mark.args or len(mark.kwargs) != 1 or not mark.kwargs.keys() <= AMOUNT_NAMES.keys():
            raise ValueError(
                f"In {item.nodeid}, the mark {WORK_MARK} takes one of bytes=, items= and flops="
            )
        ((key, value),) = mark.kwargs.items()
        if isinstance(value, str) and hasattr(item, "callspec"):
            value = item.callspec.params.get(value, value)
        # Keep any other value as text, so that the tracker can report the mistake.
        value = float(value) if isinstance(value, numbers.Real) else str(value)[:50]
        amounts.setdefault(AMOUNT_NAMES[key], [0] * len(items))[place] = value
    return amounts


def _family_names(files: Iterable[str]) -> dict[str, str]:
    """Name each family by its file, or by its path if two files clash. A name has no dot."""
    stems = {file: Path(file).stem for file in files}
    uses = Counter(stems.values())
    names = {x: y if uses[y] == 1 else x.removesuffix(".py") for x, y in stems.items()}
    return {file: re.sub(r"[./]", "_", name) for file, name in names.items()}


@functools.cache
def _sets_extra_info(file: str) -> bool:
    return (
        file.endswith(".py") and os.path.isfile(file) and b"extra_info" in Path(file).read_bytes()
    )


def _timeout_of(item: pytest.Function) -> float:
    """The limit in pytest-timeout's mark. Its own clock would run while a worker is stopped."""
    mark = item.get_closest_marker("timeout")
    given = mark and (mark.args[0] if mark.args else mark.kwargs.get("timeout"))
    return float(given or 0)

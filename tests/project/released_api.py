"""Describes the public API. Run as a script on a release, it prints that release's JSON file."""

import inspect
import json
import re
import sys
from pathlib import Path

import kernelops
import kernelops.runtime


def _parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[x.name, x.kind.name, None if x.default is x.empty else repr(x.default)] for x in found]


def _members(prefix, owner, names):
    for name in names:
        value, path = getattr(owner, name), f"{prefix}.{name}"
        yield path, _parameters(value) if inspect.isfunction(value) else None
        if inspect.isclass(value):
            yield from _members(path, value, [x for x in dir(value) if _is_public(x)])


def _is_public(name):
    return not name.startswith("_") or name in ("__enter__", "__exit__", "__init__")


def describe(root):
    names = {}
    for module in (kernelops, kernelops.runtime):
        names |= _members(module.__name__, module, module.__all__)
    targets = " ".join(re.findall(r"^\.PHONY:(.*)", (root / "Makefile").read_text(), re.M)).split()
    return {"names": names, "config": list(kernelops.get_config()), "make": targets}


if __name__ == "__main__":
    json.dump(describe(Path.cwd()), sys.stdout)

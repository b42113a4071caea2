"""Describes the public API.

Run as a script in a release's checkout, it prints that release's JSON file: the part of the API
that its docs show. Nothing else is promised.
"""

import ast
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
        is_ours = inspect.isroutine(value) and name != "__exit__"  # Only Python calls that.
        yield path, _parameters(value) if is_ours else None
        if inspect.isclass(value):
            yield from _members(path, value, [x for x in vars(value) if _is_public(x)])


def _is_public(name):
    return not name.startswith("_") or name in ("__enter__", "__exit__", "__init__")


def _of_torch(root):
    """From the source, since importing it needs PyTorch."""
    sources = (x.read_text() for x in (root / "kernelops/torch").glob("*.py"))
    for node in (node for source in sources for node in ast.parse(source).body):
        if isinstance(node, ast.FunctionDef) and _is_public(node.name):
            stub = f"from __future__ import annotations\ndef f({ast.unparse(node.args)}): pass"
            exec(stub, scope := {})
            yield f"kernelops.torch.{node.name}", _parameters(scope["f"])


def describe(root):
    names = dict(_of_torch(root))
    for module in (kernelops, kernelops.runtime):
        names |= _members(module.__name__, module, module.__all__)
    targets = " ".join(re.findall(r"^\.PHONY:(.*)", (root / "Makefile").read_text(), re.M)).split()
    return {"names": names, "make": targets}


def _shown(root):
    """The API, less each name that stands in no code of the docs."""
    pages = "\n".join(x.read_text() for x in [root / "README.md", *root.glob("docs/*.md")])
    code = " ".join(re.findall(r"(?sm)```.*?```|`[^`]+`|^## \w+$", pages))
    for start, choices, end in re.findall(r"(\w+)\{([\w,]+)\}(\w*)", code):
        code += "".join(f" {start}{choice}{end}" for choice in choices.split(","))
    words, api = set(re.findall(r"\w+", code)), describe(root)

    def is_shown(path):
        *owners, name = path.split(".")
        if name == "__init__":
            return f"{owners[-1]}(" in code
        return owners[-1] in words and (name in words or name in ("__enter__", "__exit__"))

    names = {path: x for path, x in api["names"].items() if is_shown(path)}
    return {"names": names, "make": [x for x in api["make"] if f"make {x}" in code]}


if __name__ == "__main__":
    api = _shown(Path.cwd())
    rows = ",\n".join(f"{json.dumps(x)}: {json.dumps(y)}" for x, y in api["names"].items())
    sys.stdout.write(f'{{\n"make": {json.dumps(api["make"])},\n"names": {{\n{rows}\n}}}}\n')

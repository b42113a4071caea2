"""The kernelops of the measured commit, and what that commit lacks of today's."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import re
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .config import Skipped

CHECKOUT = Path(__file__).resolve().parents[3]


class Lacking(Skipped, NotImplementedError):
    """The commit is older than something that the case uses. asv and the gate take it as a skip."""


class _OnFirstUse:
    """Stands for `import kernelops`, which would come before the gate has chosen a build.

    Without that import, two builds can read the very same pages of input.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # asv and pytest look for their marks on a module's every name.
            raise AttributeError(name)
        module = importlib.import_module("kernelops")
        if not hasattr(module, name) and importlib.util.find_spec(f"kernelops.{name}"):
            importlib.import_module(f"kernelops.{name}")
        vars(self)[name] = found = getattr(module, name)  # A timed call then pays nothing for it.
        return found


kernelops: Any = _OnFirstUse()


def find(name: str) -> Any:
    """What a name such as "relu" or "runtime.Device" stands for."""
    return functools.reduce(getattr, name.split("."), _OnFirstUse())


@contextlib.contextmanager
def skipping_what_is_newer() -> Iterator[None]:
    """A name that the commit lacks is a skip if today's source has it. Otherwise it is a typo."""
    try:
        yield
    except AttributeError as error:
        owner = error.obj if isinstance(error.obj, type | types.ModuleType) else type(error.obj)
        is_module = isinstance(owner, types.ModuleType)
        home = owner.__name__ if is_module else owner.__module__
        name = f"{owner.__name__}.{error.name}"
        if home.partition(".")[0] == "kernelops" and name in _todays_names():
            raise Lacking(f"this commit has no {name}") from None
        raise
    except TypeError as error:
        call = re.match(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'", str(error))
        if call and f"{call[1]}({call[2]}=)" in _todays_names():
            raise Lacking(f"this commit's {call[1]} has no {call[2]}") from None
        raise


@functools.cache
def _todays_names() -> set[str]:
    """Parse this checkout for names like "kernelops.relu", "Segments.mean" and "relu(out=)"."""
    names = set()
    for path in (CHECKOUT / "kernelops").rglob("*.py"):
        body = ast.parse(path.read_bytes()).body
        if path.name == "__init__.py":
            package = ".".join(path.parent.relative_to(CHECKOUT).parts)
            imports = (x for node in body if isinstance(node, ast.ImportFrom) for x in node.names)
            names |= {package, *(f"{package}.{x.asname or x.name}" for x in imports)}
        scopes = {f"{x.name}.": x.body for x in body if isinstance(x, ast.ClassDef)} | {"": body}
        for scope, nodes in scopes.items():
            for node in (x for x in nodes if isinstance(x, ast.FunctionDef)):
                arguments = (*node.args.args, *node.args.kwonlyargs)
                names |= {scope + node.name, *(f"{scope}{node.name}({x.arg}=)" for x in arguments)}
    return names

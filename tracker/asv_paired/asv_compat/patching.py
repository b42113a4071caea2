"""How something in asv is replaced, for as long as one command runs."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

Replacement: TypeAlias = contextlib.AbstractContextManager[None]


@contextlib.contextmanager
def replace(owner: Any, name: str, new: Any) -> Iterator[None]:
    old = vars(owner)[name]
    setattr(owner, name, new)
    try:
        yield
    finally:
        setattr(owner, name, old)

"""The state that a pickle holds. Its set of fields names its format."""

from pickle import UnpicklingError
from typing import Any

from ..._version import __version__


def check_state(state: Any, kind: str, *formats: set[str]) -> None:
    """Each format may also have the field "labels"."""
    if not (isinstance(state, dict) and set(state) - {"labels"} in formats):
        raise UnpicklingError(
            f"this pickle of a {kind} has a format that kernelops {__version__} does not know; "
            "a newer version may have written it, so upgrade kernelops"
        )

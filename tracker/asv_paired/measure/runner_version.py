"""The asv_runner whose private API we have tested. This file also runs in the environment."""

from __future__ import annotations

from importlib import metadata

TESTED_RUNNER = "0.3.2"


def require_tested() -> None:
    """Raise for any other version, which might silently time calls in another way."""
    if (found := metadata.version("asv_runner")) != TESTED_RUNNER:
        raise ImportError(
            f"asv-paired is tested with asv_runner {TESTED_RUNNER}, and this environment has "
            f"{found}. Remove any other pin from the matrix, and delete the environment's folder. "
            f"In an environment of your own, run: pip install asv_runner=={TESTED_RUNNER}"
        )

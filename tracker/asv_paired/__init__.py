"""Paired measurements for asv: a gate, a bisection, a history and a dashboard.

Benchmark environments import this file too, and they have no asv.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .settings import Settings


def fits_asv() -> bool:
    """Return whether asv is supported. A plugin asks before importing more than `settings`."""
    from . import plugin

    return plugin.take_over()


def setup(settings: Settings | None = None) -> None:
    """asv calls this for `"plugins": [".asv_paired"]`. A project's own plugin gives settings."""
    from . import plugin

    plugin.install(settings)

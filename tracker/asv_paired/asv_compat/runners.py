"""Which asv_runner a new environment gets."""

from typing import Any

from asv.environment import Environment

KEY = "pip+asv_runner"


def install_runner(version: str) -> None:
    """Install this version unless the matrix pins one. No environment's name changes."""
    stock = Environment.__init__

    def start(self: Any, *arguments: Any) -> None:
        stock(self, *arguments)
        self._base_requirements[KEY] = self._base_requirements[KEY] or f"=={version}"

    Environment.__init__ = start

"""A place in a stream: just after one of its operations."""

from collections.abc import Callable
from queue import SimpleQueue

from ._future import Fault


class Marker:
    """It holds no array and no future, so it may be kept for any length of time."""

    __slots__ = ("_listeners", "fault", "is_passed", "is_settled")

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.is_passed = False  # The work is done, and `fault` is final.
        self.is_settled = False  # Its future is finished too, and the stream has let go of it.
        self._listeners: list[Callable[[None], None]] = []

    def settle(self) -> None:
        self.is_passed = self.is_settled = True
        while self._listeners:
            self._listeners.pop()(None)

    def listen(self, ring: Callable[[None], None]) -> None:
        """Call `ring` once or twice, when this has settled. Each side writes, and then reads."""
        self._listeners.append(ring)
        if self.is_settled:
            ring(None)

    def wait(self) -> None:
        if not self.is_settled:
            bell: SimpleQueue[None] = SimpleQueue()
            self.listen(bell.put)
            bell.get()

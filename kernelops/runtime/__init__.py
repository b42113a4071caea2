"""Streams and an event manager, which run the same program on the CPU and on a GPU."""

from ._context import warn_if_in_callback
from ._device import Device
from ._events import EventManager
from ._stream import Stream

__all__ = ["Device", "EventManager", "Stream", "warn_if_in_callback"]

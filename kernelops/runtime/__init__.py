"""Streams and an event manager, which run the same program on the CPU and on a GPU.

Ctrl-C can raise in a caller's thread at the start of any Python function, after any call and at the
end of a loop's body. So the code that callers run keeps three rules. Its locks and queues are those
written in C, never a `Condition` or an `Event`, whose `with` can end with the lock held. What must
happen together is plain assignments, and then at most one call. A cleanup is safe to repeat.
"""

from ._context import warn_if_in_callback
from ._device import Device
from ._events import EventManager
from ._stream import Stream

__all__ = ["Device", "EventManager", "Stream", "warn_if_in_callback"]

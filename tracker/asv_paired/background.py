"""Work on a second core, in a fork that sees all that this process has computed."""

import contextlib
import io
import multiprocessing
import pickle
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .errors import UserError

R = TypeVar("R")


@contextlib.contextmanager
def in_background(
    work: Callable[[], R], shared: Iterable[object] = ()
) -> Iterator[Callable[[], R]]:
    """Run `work` in a fork, and yield a getter. The result refers to `shared` without copies."""
    context, by_id = multiprocessing.get_context("fork"), {id(x): x for x in shared}
    receiver, sender = context.Pipe(duplex=False)

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return id(value) if id(value) in by_id else None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return by_id[number]

    def run() -> None:
        outcome: tuple[R | None, Exception | None]
        try:
            outcome = work(), None
        except KeyboardInterrupt:
            return
        except UserError as error:
            outcome = None, error
        except Exception:
            outcome = None, RuntimeError(traceback.format_exc())
        (Pickler if by_id else pickle.Pickler)(buffer := io.BytesIO()).dump(outcome)
        sender.send_bytes(buffer.getbuffer())

    def result() -> R:
        value: R
        value, error = Unpickler(io.BytesIO(receiver.recv_bytes())).load()
        if error:
            raise error
        return value

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        yield result
    finally:
        child.kill()
        child.join()
        receiver.close()

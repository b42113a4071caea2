"""One point of a grid: its inputs, its call, its check and its work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Inputs: TypeAlias = Callable[[np.random.Generator], tuple[Any, ...]]


@dataclass(frozen=True)
class Work:
    """What one call does. Throughput is `amount` over time; the rest gives the machine's floor."""

    amount: float
    unit: Literal["FLOP", "B", "items", "callbacks", "rounds"]
    flop: float
    read: float
    written: float


@dataclass(frozen=True)
class Case:
    """``kernelops.<operation>(*inputs(rng), **options)``. Declaring one allocates nothing.

    `check` takes the result and then the inputs, and raises `WrongAnswer`. `harder` gives inputs
    of the same shape that are checked too, where the timed ones would let a fault through.
    """

    operation: str
    inputs: Inputs
    check: Callable[..., None]
    work: Work
    options: Mapping[str, Any] = field(default_factory=dict)
    harder: Inputs | None = None
    threads: int | None = None
    # The names of the last inputs, which are passed by keyword.
    keywords: tuple[str, ...] = ()
    # The dtype in which `pack_matrix` stores the last input, before the call is timed.
    packed_as: str | None = None
    # For a job that is no single function of kernelops: it turns the inputs into the call to time,
    # and `operation` only says what that computes. A commit without the name `needs` skips it.
    program: "Callable[..., partial[Any]] | None" = None
    needs: str = ""
    # The libraries that `make peers` holds it against, where those are not the usual ones.
    peers: tuple[str, ...] | None = None

    @property
    def export(self) -> str:
        """The name in kernelops that `call` is given."""
        return self.needs or self.operation

    def bind(self, inputs: tuple[Any, ...]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments of the call, by position and by name."""
        if self.packed_as:
            import kernelops

            inputs = (*inputs[:-1], kernelops.pack_matrix(inputs[-1], dtype=self.packed_as))
        cut = len(inputs) - len(self.keywords)
        return inputs[:cut], {**self.options, **dict(zip(self.keywords, inputs[cut:], strict=True))}

    def call(self, operation: Callable[..., Any], inputs: tuple[Any, ...]) -> "partial[Any]":
        if self.program:
            return self.program(*inputs)
        arguments, options = self.bind(inputs)
        return partial(operation, *arguments, **options)

    def verify(self, result: Any, fetch: Callable[[Any], Array], inputs: tuple[Any, ...]) -> None:
        """`fetch` brings an array to the host. A result may be a tuple of them."""
        self.check(
            tuple(map(fetch, result)) if isinstance(result, tuple) else fetch(result), *inputs
        )


def seeded(inputs: Inputs, seed: int = 0) -> tuple[Any, ...]:
    return inputs(np.random.default_rng(seed))


def dimensions(label: str) -> tuple[int, ...]:
    """Read a label such as "8x512x512"."""
    return tuple(map(int, label.split("x")))


def uniform(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32") -> Array:
    """Random numbers of both signs, made without a temporary array."""
    array = np.empty(shape, dtype)
    reals = array.reshape(-1).view(array.real.dtype)
    rng.random(out=reals, dtype=reals.dtype)
    reals -= 0.5
    return array

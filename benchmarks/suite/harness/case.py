"""One point of a grid: its inputs, its call, its check and its work."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from .library import find

Array: TypeAlias = NDArray[Any]
Inputs: TypeAlias = Callable[[np.random.Generator], tuple[Any, ...]]
Unit: TypeAlias = Literal["FLOP", "B", "items", "callbacks", "rounds"]


@dataclass(frozen=True)
class Work:
    """What one call does. Throughput is `amount` over time; the rest gives the machine's floor."""

    amount: float
    unit: Unit
    flop: float
    read: float
    written: float

    def __post_init__(self) -> None:
        if self.unit not in get_args(Unit):
            raise ValueError(
                f"the unit of a Work must be one of {get_args(Unit)}, not {self.unit!r}"
            )
        if not (self.amount > 0 and min(self.flop, self.read, self.written) >= 0):
            raise ValueError(f"{self} needs an amount above 0, and no figure below 0")


@dataclass(frozen=True)
class Case:
    """The timed call is ``operation(*inputs(rng), **options)``. Declaring one allocates nothing.

    `operation` is any function, or the name of one in kernelops. `check` takes the result and then
    the inputs, and raises `WrongAnswer`.
    """

    operation: str | Callable[..., Any]
    inputs: Inputs
    check: Callable[..., None]
    work: Work
    options: Mapping[str, Any] = field(default_factory=dict)
    # Inputs of the same shape that are checked too, where the timed ones would let a fault through.
    harder: Inputs | None = None
    threads: int | None = None
    # Turns the inputs into the call's arguments before the clock starts, as in packing weights.
    prepare: Callable[..., tuple[Any, ...]] | None = None
    # For `make peers`: the job that the other libraries are given, where `operation` is no name;
    # and those libraries, where they are not the usual ones.
    job: str = ""
    peers: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not self.job and isinstance(self.operation, str):
            object.__setattr__(self, "job", self.operation)

    def call(self, inputs: tuple[Any, ...]) -> "partial[Any]":
        function = find(self.operation) if isinstance(self.operation, str) else self.operation
        arguments = self.prepare(*inputs) if self.prepare else inputs
        return partial(function, *arguments, **self.options)

    def verify(self, result: Any, fetch: Callable[[Any], Array], inputs: tuple[Any, ...]) -> None:
        """`fetch` brings an array to the host. A result may be a tuple of them."""
        self.check(
            tuple(map(fetch, result)) if isinstance(result, tuple) else fetch(result), *inputs
        )


def seeded(inputs: Inputs, seed: int = 0) -> tuple[Any, ...]:
    return inputs(np.random.default_rng(seed))


def dimensions(label: str) -> tuple[int, ...]:
    """Read a label such as "8x512x512", "1000x16>100" or "64x32/2"."""
    return tuple(map(int, re.split("[x>/]", label)))


def uniform(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32") -> Array:
    """Random numbers of both signs, made without a temporary array."""
    array = np.empty(shape, dtype)
    reals = array.reshape(-1).view(array.real.dtype)
    rng.random(out=reals, dtype=reals.dtype)
    reals -= 0.5
    return array

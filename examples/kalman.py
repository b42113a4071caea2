"""Tracks many objects in the plane, each with a Kalman filter of its position and velocity."""

from collections.abc import Callable

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko

MOVE = np.eye(4) + 0.1 * np.eye(4, k=2)
OBSERVE = np.eye(2, 4)
DRIFT = 0.001 * np.eye(4)


def with_kernelops(x: Array, p: Array, seen: Array, noise: Array) -> tuple[Array, Array]:
    x = ko.matmul(x, MOVE.T)
    p = ko.add(ko.matmul(ko.matmul(MOVE, p), MOVE.T), DRIFT)
    cross = ko.matmul(p, OBSERVE.T)
    gain = ko.matmul(cross, ko.matrix_inverse(ko.add(ko.matmul(OBSERVE, cross), noise)))
    x += ko.matmul(gain, (seen - ko.matmul(x, OBSERVE.T))[..., None])[..., 0]
    p -= ko.matmul(gain, cross, transpose_b=True)
    return x, p


def with_numpy(x: Array, p: Array, seen: Array, noise: Array) -> tuple[Array, Array]:
    x = x @ MOVE.T
    p = MOVE @ p @ MOVE.T + DRIFT
    cross = p @ OBSERVE.T
    gain = cross @ np.linalg.inv(OBSERVE @ cross + noise)
    x += (gain @ (seen - x @ OBSERVE.T)[..., None])[..., 0]
    p -= gain @ cross.swapaxes(1, 2)
    return x, p


def main() -> None:
    count, steps = (100, 20) if is_small(__doc__) else (10_000, 100)
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((count, 4))
    # Each sensor has a spread of its own, at an angle of its own.
    spread = 0.3 * np.eye(2) + rng.uniform(-0.1, 0.1, (count, 2, 2))
    noise, sightings = spread @ spread.swapaxes(1, 2), []
    for _ in range(steps):
        truth = truth @ MOVE.T
        sightings.append(truth[:, :2] + (spread @ rng.standard_normal((count, 2, 1)))[..., 0])

    def track(step: Callable[[Array, Array, Array, Array], tuple[Array, Array]]) -> Array:
        x, p = np.zeros((count, 4)), np.tile(np.eye(4), (count, 1, 1))
        for seen in sightings:
            x, p = step(x, p, seen, noise)
        return x

    errors = [np.std(x[:, :2] - truth[:, :2]) for x in (sightings[-1], track(with_kernelops))]
    print(f"{count:,} filters cut the error of a position from {errors[0]:.2f} to {errors[1]:.2f}.")
    compare(lambda: track(with_kernelops), lambda: track(with_numpy), tolerance=1e-9)


if __name__ == "__main__":
    main()

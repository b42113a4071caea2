"""Tracks many objects in the plane, each with a Kalman filter of its position and velocity."""

from collections.abc import Callable

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko

MOVE = np.eye(4) + 0.1 * np.eye(4, k=2)
OBSERVE = np.eye(2, 4)
DRIFT = 0.001 * np.eye(4)
LOST = 3
State = tuple[Array, Array, Array]


def with_kernelops(x: Array, p: Array, seen: Array, noise: Array) -> State:
    """Return the new means and covariances, and the log-likelihood of what each filter saw."""
    x = ko.matmul(x, MOVE.T)
    p = ko.add(ko.matmul(ko.matmul(MOVE, p), MOVE.T), DRIFT)
    cross, surprise = ko.matmul(OBSERVE, p), (seen - ko.matmul(x, OBSERVE.T))[..., None]
    spread = ko.add(ko.matmul(cross, OBSERVE.T), noise)
    # A filter whose spread is singular gets NaN, and the others go on.
    weighed = ko.matrix_solve(spread, surprise, on_singular="nan")
    gain = ko.matrix_solve(spread, cross, on_singular="nan")
    x += ko.matmul(cross, weighed, transpose_a=True)[..., 0]
    p -= ko.matmul(cross, gain, transpose_a=True)
    distance = ko.matmul(surprise, weighed, transpose_a=True)[:, 0, 0]
    return x, p, likelihood(distance, ko.slogdet(spread).logabsdet)


def with_numpy(x: Array, p: Array, seen: Array, noise: Array) -> State:
    x = x @ MOVE.T
    p = MOVE @ p @ MOVE.T + DRIFT
    cross, surprise = OBSERVE @ p, (seen - x @ OBSERVE.T)[..., None]
    spread = cross @ OBSERVE.T + noise
    with np.errstate(invalid="ignore"):
        signs, logarithms = np.linalg.slogdet(spread)
    spread[signs == 0] = np.nan  # One singular matrix would end the whole batch.
    solved = np.linalg.solve(spread, np.concatenate([surprise, cross], axis=2))
    x += (cross.swapaxes(1, 2) @ solved[..., :1])[..., 0]
    p -= cross.swapaxes(1, 2) @ solved[..., 1:]
    return x, p, likelihood((surprise * solved[..., :1]).sum(axis=(1, 2)), logarithms)


def likelihood(distance: Array, log_determinant: Array) -> Array:
    result: Array = -(distance + log_determinant) / 2 - np.log(2 * np.pi)
    return result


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

    def track(step: Callable[[Array, Array, Array, Array], State]) -> Array:
        """Each filter's last state, and then its mean log-likelihood."""
        x, p, total = np.zeros((count, 4)), np.tile(np.eye(4), (count, 1, 1)), np.zeros(count)
        for turn, seen in enumerate(sightings):
            if turn == steps // 2:  # A few filters lose their way along one line.
                p[:LOST] = 1e20
            x, p, own = step(x, p, seen, noise)
            total += own
        return np.column_stack([x, total / steps])

    found = track(with_kernelops)
    is_kept = np.isfinite(found).all(axis=1)
    errors = [np.std((x[:, :2] - truth[:, :2])[is_kept]) for x in (sightings[-1], found)]
    print(f"{count:,} filters cut the error of a position from {errors[0]:.2f} to {errors[1]:.2f}.")
    print(f"The mean log-likelihood is {found[is_kept, 4].mean():.2f}.")
    print(f"{count - is_kept.sum()} filters became singular, and spoiled no other.")
    compare(lambda: track(with_kernelops)[LOST:], lambda: track(with_numpy)[LOST:], tolerance=1e-9)


if __name__ == "__main__":
    main()

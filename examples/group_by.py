"""A group-by with missing values: each sensor's readings, and how far the highest stands out."""

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko


def with_kernelops(sensors: Array, readings: Array) -> Array:
    s = ko.Segments(sensors)
    means, variances = s.mean(readings, skipna=True), s.var(readings, ddof=1, skipna=True)
    peaks = s.argmax(readings, skipna=True)
    return summary(s.count(readings), means, variances, readings[peaks])


def with_numpy(sensors: Array, readings: Array) -> Array:
    present = ~np.isnan(readings)
    ids, values = sensors[present], readings[present]
    counts = np.bincount(ids)
    means = np.bincount(ids, values) / counts
    variances = np.bincount(ids, (values - means[ids]) ** 2) / (counts - 1)
    highest = np.full(len(counts), -np.inf)
    np.maximum.at(highest, ids, values)
    return summary(counts, means, variances, highest)


def summary(counts: Array, means: Array, variances: Array, highest: Array) -> Array:
    return np.stack([np.log(counts), means, (highest - means) / np.sqrt(variances)])


def main() -> None:
    count, size = (20, 5000) if is_small(__doc__) else (10_000, 5_000_000)
    rng = np.random.default_rng(0)
    sensors = (rng.random(size) ** 2 * count).astype(int)
    readings = rng.normal(rng.uniform(10, 30, count)[sensors], 2)
    readings[rng.random(size) < 0.1] = np.nan
    print(f"{size:,} readings of {count:,} sensors, and a tenth of them missing.")
    compare(
        lambda: with_kernelops(sensors, readings),
        lambda: with_numpy(sensors, readings),
        tolerance=1e-12,
    )


if __name__ == "__main__":
    main()

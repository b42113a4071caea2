"""Calls that must pass mypy. `make lint` checks this file."""

import numpy as np

import kernelops as ko


def numpys_integers_are_counts(count: np.int64) -> None:
    data, ids = np.ones((3, 2)), np.array([0, 0, 1])
    ko.segment_sum(data, ids, num_segments=count)
    ko.unsorted_segment_max(data, ids, num_segments=count)
    ko.sparse_segment_mean(data, ids, ids, num_segments=count)
    ko.sparse_segment_mean_grad(data, ids, ids, output_dim0=count)
    ko.sparse_segment_sum_grad_compact(data, ids, ids, output_dim0=count)
    ko.set_num_threads(count)

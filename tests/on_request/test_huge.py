"""`make test-huge`: arrays past 2^31 elements. It needs 18 GiB of memory."""

import numpy as np

import kernelops as ko

from ..library.support import assert_same

WIDTH = 16
ROWS = 2**31 // WIDTH + 48


def test_offsets_and_counts_past_two_to_the_31():
    table = np.zeros((ROWS, WIDTH), "f")
    table[0], table[-2], table[-1] = 1, -5, 3
    flat, ones, last = table.reshape(-1), np.ones(WIDTH, "f"), np.array([ROWS - 1] * 2, "int32")
    ko.relu(table, out=table)
    ko.relu_grad(flat, flat, out=flat)
    ko.add(flat, flat, out=flat)
    assert_same(table[[0, -2, -1], -1], np.array([2, 0, 6], "f"))

    assert ko.matmul(flat, flat) == 40 * WIDTH
    assert_same(ko.matmul(table, table, transpose_a=True), np.full((WIDTH, WIDTH), 40, "f"))
    assert_same(ko.matmul(table, np.ones((WIDTH, 2), "f"))[-2:, 1], np.array([0, 6 * WIDTH], "f"))

    ids = np.zeros(ROWS, "int32")
    ids[-1] = 1
    for operation in (ko.segment_sum, ko.unsorted_segment_sum, ko.unsorted_segment_max):
        assert_same(operation(table, ids), np.stack([2 * ones, 6 * ones]))
    assert_same(ko.sparse_segment_sum(table, last, ids[:2], weights=ones[:2])[0], 12 * ones)

    # More than 2^31 ids. Their zeros are never written, and so take no memory.
    ids = np.zeros(flat.size, "int32")
    ids[-1] = 1
    for operation in (ko.segment_mean, ko.unsorted_segment_mean):
        np.testing.assert_allclose(
            operation(flat, ids), [(8 * WIDTH - 6) / (flat.size - 1), 6], 1e-6
        )
    index = np.array([flat.size - 1])
    assert ko.sparse_segment_sum(flat, index, ids[:1]) == 6

    ko.sparse_segment_sum_grad(ones[None], last, ids[:2], ROWS, out=table)
    assert (table[0, 0], table[-1, -1], np.count_nonzero(flat)) == (0, 2, WIDTH)

    matrices = table.reshape(-1, 4, 4)
    matrices[:] = 2 * np.eye(4)
    matrices[-1] *= 2
    inverses = ko.matrix_inverse(matrices)
    assert_same(inverses[[0, -2, -1], 3, 3], np.array([0.5, 0.5, 0.25], "f"))
    del inverses
    ko.matmul(np.arange(ROWS, dtype="f")[:, None], ones[None], out=table)
    assert table[-1, -1] == np.float32(ROWS - 1)

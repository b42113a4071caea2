"""What a user reads: messages and signatures."""

import inspect

import numpy as np
import pytest

import kernelops as ko

from .calls import COMPACT, OPERATIONS


@pytest.mark.parametrize("stray", [2**50, 2**63 - 2])
def test_a_stray_id_is_named(cpu_isa, stray):
    data, ids = np.ones((3, 2)), np.array([0, 1, stray])
    for call in (
        lambda: ko.segment_sum(data, ids),
        lambda: ko.unsorted_segment_max(data, ids),
        lambda: ko.sparse_segment_mean(data, [0, 1, 2], ids),
    ):
        with pytest.raises(MemoryError, match=rf"segment_ids\[2\] = {stray}"):
            call()


@pytest.mark.parametrize("name", OPERATIONS + COMPACT)
def test_help_opens_with_a_short_signature(name):
    assert len(str(inspect.signature(getattr(ko, name)))) < 280

"""What a user reads: warnings, messages, signatures and types."""

import inspect
import warnings

import numpy as np
import pytest

import kernelops as ko

from .calls import COMPACT, OPERATIONS, arguments
from .support import assert_same


class Metres(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


class Labelled(np.ndarray):
    pass


@pytest.mark.parametrize("name", OPERATIONS + COMPACT)
def test_a_subclass_with_its_own_arithmetic_gets_a_warning_at_the_callers_line(cpu_isa, name):
    operation, (first, *others) = getattr(ko, name), arguments(name)
    with pytest.warns(UserWarning, match="is a Metres, which has arithmetic of its own") as seen:
        operation(first.view(Metres), *others)
    assert [x.filename for x in seen] == [__file__]
    with pytest.warns(UserWarning, match="holds a Metres"):
        operation(list(first.view(Metres)), *others)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        operation(first.view(Labelled), *others)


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


def test_a_sum_of_integers_keeps_their_dtype_and_wraps(isa):
    assert_same(ko.segment_sum(np.ones(200, "int8"), np.zeros(200, int)), np.int8([-56]))


@pytest.mark.parametrize("name", OPERATIONS + COMPACT)
def test_help_opens_with_a_short_signature(name):
    assert len(str(inspect.signature(getattr(ko, name)))) < 280

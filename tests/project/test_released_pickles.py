"""What a release has pickled still opens, and what a later one pickles gets a clear error."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import kernelops as ko


def released(name):
    return pickle.loads(
        (Path(__file__).with_name("pickles-d08a6bf") / f"{name}.pickle").read_bytes()
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_packed_matrices(dtype):
    packed, matrix = released(f"packed-{dtype}"), np.arange(40 * 48).reshape(40, 48) % 17 - 8
    assert (packed.shape, packed.dtype.name) == ((40, 48), dtype)
    assert (packed.unpack().astype(float) == matrix).all()
    assert (ko.matmul(np.eye(40, dtype="f"), packed) == matrix).all()


def test_segments():
    assert released("segments").sum([1, 2, 4, 8]).tolist() == [2, 0, 9, 0]
    assert released("segments-from-offsets").sum([1, 2, 4, 8]).tolist() == [1, 0, 14]


def test_offsets_are_pickled_as_offsets():
    s = ko.Segments.from_offsets([0, 0, 10**7])
    assert s.sum(np.broadcast_to(1, 10**7)).tolist() == [0, 10**7]
    assert len(pickled := pickle.dumps(s)) < 1000
    assert pickle.loads(pickled).sizes.tolist() == [0, 10**7]


@pytest.mark.parametrize("made", [ko.Segments([0]), ko.pack_matrix([[1.0]])])
def test_an_unknown_format(made, monkeypatch):
    for state in ({"other": 1}, {**made.__getstate__(), "scales": 1}, [1]):
        monkeypatch.setattr(type(made), "__getstate__", lambda _, state=state: state)
        with pytest.raises(pickle.UnpicklingError, match=f"{type(made).__name__}.*upgrade"):
            pickle.loads(pickle.dumps(made))

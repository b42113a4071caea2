import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import kernelops as ko

from .support import COMPLEX, FLOATS, REALS, assert_same, random, seeds, widen

dtypes = st.sampled_from(FLOATS) | st.sampled_from(REALS)
lengths = st.integers(0, 300) | st.integers(30_000, 300_000)


@given(seeds, lengths, st.integers(0, 17), dtypes)
def test_relu_and_its_gradient(backend, rng, length, offset, dtype):
    x, grad = random(rng, (2, length + offset), dtype)[:, offset:]
    zero = x.dtype.type(0)
    assert_same(ko.relu(x), np.where(widen(x) > 0, x, zero))
    assert_same(ko.relu_grad(grad, x), np.where(widen(x) > 0, grad, zero))


@given(seeds, lengths, st.sampled_from(FLOATS + COMPLEX))
def test_add_rounds_correctly(backend, rng, length, dtype):
    a, b = random(rng, (2, length), dtype)
    assert_same(ko.add(a, b), a + b)
    np.testing.assert_allclose(ko.add(a, b), widen(a) + widen(b), rtol=np.finfo(dtype).eps)


@given(seeds, mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=7), dtypes, dtypes)
def test_add_broadcasts_and_promotes(isa, rng, shapes, dtype_a, dtype_b):
    a, b = map(random, [rng] * 2, shapes.input_shapes, [dtype_a, dtype_b])
    with np.errstate(over="ignore"):
        dtype = np.result_type(a, b)
        assert_same(ko.add(a, b), np.asarray(np.add(a, b, dtype=dtype)))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
@pytest.mark.parametrize("width", [1, 2, 3, 16, 37, 700, 5000, 70_000])
def test_add_a_row_to_every_row(backend, rng, dtype, width):
    matrix, row = random(rng, (200_000 // width, width), dtype), random(rng, width, dtype)
    assert_same(ko.add(matrix, row), matrix + row)
    assert_same(ko.add(row[np.newaxis], matrix), matrix + row)
    expected = matrix + matrix[0]
    assert_same(ko.add(matrix, matrix[0], out=matrix), expected)


def test_results_past_the_caches(tuned, rng):
    x, y = rng.random((2, 9_000_001), np.float32) - 0.5
    assert_same(ko.relu(x), np.maximum(x, 0))
    assert_same(ko.relu_grad(y, x), np.where(x > 0, y, np.float32(0)))
    assert_same(ko.add(x, y, out=np.empty(len(x) + 1, x.dtype)[1:]), x + y)


@pytest.mark.parametrize("dtype", ["float16", *FLOATS])
def test_nan_and_negative_zero_at_every_length_and_position(isa, dtype):
    for length in range(1, 71):
        for place in range(length):
            x = np.full(length, -0.0, dtype)
            x[place] = np.nan
            result = ko.relu(x)
            assert np.isnan(result[place])
            assert np.delete(result, place).tobytes() == bytes((length - 1) * x.itemsize)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_is_zero_even_where_it_comes_in_infinite(isa, dtype):
    grad = np.array([np.inf, -np.inf, np.nan, 1, np.inf] * 9, dtype)
    features = np.array([0, -1, -0.0, np.nan, 1] * 9, dtype)
    assert_same(ko.relu_grad(grad, features), np.array([0, 0, 0, 0, np.inf] * 9, dtype))


def test_python_numbers_take_the_precision_of_the_array(isa):
    assert_same(ko.add(np.ones(3, "f"), 0.5), np.full(3, 1.5, "f"))
    assert_same(ko.add(1, np.ones(3, "int8")), np.full(3, 2, "int8"))
    assert_same(ko.add(1, 2.5), np.array(3.5))
    assert_same(ko.relu(-2), np.array(0))


def test_promotion_of_the_gradient(isa):
    assert_same(ko.relu_grad(np.ones(2, "f"), np.array([1.0, -1.0])), np.array([1.0, 0.0]))


def test_errors(isa):
    with pytest.raises(ValueError, match=r"same shape, not \(2, 3\) and \(3,\)"):
        ko.relu_grad(np.ones((2, 3)), np.ones(3))
    with pytest.raises(ValueError, match=r"a \(2, 3\) and b \(2,\) do not broadcast"):
        ko.add(np.ones((2, 3)), np.ones(2))
    with pytest.raises(ValueError, match=r"^b = 10* does not fit"):
        ko.add(np.ones(3), 10**400)
    with pytest.raises(TypeError, match="x must be real"):
        ko.relu(np.ones(2, "F"))

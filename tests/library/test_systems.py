"""Solutions and determinants, and what all three operations make of singular matrices."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .support import assert_same, random, seeds, widen
from .test_inverse import TUNED, each_dtype, each_shape, shuffled

sizes = st.integers(1, 9) | st.integers(1, 70)


def solve(a, **options):
    return ko.matrix_solve(a, np.ones(a.shape[-1], a.dtype), **options)


each_operation = pytest.mark.parametrize(
    "operation", [lambda a, **x: ko.matrix_inverse(a, **x), solve], ids=["inverse", "solve"]
)


def with_condition(rng, batch, n, dtype, singular_values):
    left, _, right = np.linalg.svd(
        widen(random(rng, (batch, n, n), dtype)).astype("D" if "c" in dtype else "d")
    )
    return (left * singular_values @ right).astype(dtype)


@given(
    seeds,
    sizes,
    st.integers(0, 40),
    st.sampled_from([1, 1, 3, 6, 100]),
    st.sampled_from(TUNED),
    st.booleans(),
)
def test_solutions_and_determinants(isa, rng, n, batch, columns, dtype, adjoint):
    a = shuffled(rng, min(batch, 200_000 // (n * n * (n + columns))), n, dtype)
    b, eps = random(rng, (len(a), n, columns), dtype), np.finfo(dtype).eps
    wide = a.astype(np.promote_types(dtype, "d"))
    x = ko.matrix_solve(a, b, adjoint)
    expected = np.linalg.solve(wide.swapaxes(1, 2).conj() if adjoint else wide, b)
    assert x.dtype == dtype
    np.testing.assert_allclose(x, expected, 0, 30 * eps)
    signs, logarithms = ko.slogdet(a)
    assert (signs.dtype, logarithms.dtype) == (a.dtype, a.real.dtype)
    np.testing.assert_allclose((signs, logarithms), np.linalg.slogdet(wide), 0, 8 * n * eps)


@each_dtype
@pytest.mark.parametrize(("batch", "n"), [(200, 3), (60, 12), (40, 32), (6, 70), (2, 300)])
def test_residuals_are_within_four_times_lapacks(native_isa, rng, dtype, batch, n):
    gesv = pytest.importorskip("scipy.linalg").get_lapack_funcs("gesv", dtype=dtype)
    for condition in (10, 1e-3 / np.finfo(dtype).eps):
        a = with_condition(rng, batch, n, dtype, np.geomspace(1, 1 / condition, n))
        b = a @ random(rng, (batch, n, 2), dtype)
        found = ko.matrix_solve(a, b), np.array([gesv(*x)[2] for x in zip(a, b, strict=True)])
        ours, theirs = (np.abs(widen(a) @ widen(x) - b).mean() for x in found)
        assert ours <= 4 * theirs


@pytest.mark.parametrize("n", [3, 13])
@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [((), (5,)), ((1,), (2, 5)), ((4,), ()), ((4, 1), (3,)), ((2, 3), None), ((), None)],
)
def test_batches_broadcast_as_in_numpy(isa, rng, n, of_a, of_b):
    a = shuffled(rng, int(np.prod(of_a)), n, "float32").reshape(*of_a, n, n)
    b = rng.random(n) if of_b is None else rng.random((*of_b, n, 2))
    expected = (
        np.linalg.solve(a, b[:, None])[..., 0]
        if of_b is None
        else np.linalg.solve(a, np.broadcast_to(b, (*np.broadcast_shapes(of_a, of_b), n, 2)))
    )
    np.testing.assert_allclose(ko.matrix_solve(a, b), expected, 0, 1e-14, strict=True)
    out = np.empty(expected.shape)
    assert ko.matrix_solve(a, b, out=out) is out
    np.testing.assert_allclose(out, expected, 0, 1e-14)


@each_shape
@pytest.mark.parametrize(
    ("dtype", "scale"), [("d", 1e200), ("D", 1e-200), ("f", 1e30), ("F", 1e-25)]
)
def test_a_determinant_does_not_overflow(isa, rng, batch, n, dtype, scale):
    a = shuffled(rng, batch, n, np.dtype(dtype).name)
    (signs, logarithms), found = ko.slogdet(a), ko.slogdet((widen(a) * scale).astype(dtype))
    np.testing.assert_allclose(found[0], signs, 0, 1e-4)
    np.testing.assert_allclose(found[1], logarithms + n * np.log(scale), 1e-6)


def test_determinants_of_odd_matrices(isa):
    assert_same(np.array(ko.slogdet(np.ones((2, 0, 0)))), np.float64([[1, 1], [0, 0]]))
    assert_same(np.array(ko.slogdet(np.ones((0, 2, 2), "f"))), np.ones((2, 0), "f"))
    assert_same(np.array(ko.slogdet(np.int8([[0, 1], [1, 0]]))), np.float64([-1, 0]))
    assert_same(np.array(ko.slogdet(np.eye(2, dtype="e"))), np.float16([1, 0]))
    assert np.isnan(ko.slogdet(np.array([[np.inf, 0], [0, 1]]))).all()
    # Single precision loses this one, whose determinant is 2**-23.
    close = np.float32([[1, 1], [1, 1 + 2**-23]])
    np.testing.assert_allclose(ko.slogdet(close), [1, -23 * np.log(2)], 1e-6)


@each_operation
@each_dtype
@pytest.mark.parametrize("batch", [(), (2,), (20,)])
@pytest.mark.parametrize(
    "matrix",
    [
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[0.3, 0.7, 0.1], [0.6, 0.4, 0.9], [0.3, 0.7, 0.1]],
        [[3, 2, 1], [2, 2, 0], [1, 0, 1]],
        [[-45, 0, 0], [54, 0, 0], [63, -15, -5]],
        [[-18, 0, 0], [-101, -40, 15], [81, 0, 0]],
        [[9, 0, 0], [-2, 0, 0], [-30, 12, -28]],
        [[36, 0, 4], [54, -42, 56], [-45, 0, -5]],
        [[-45, 54, 63], [0, 0, -15], [0, 0, -5]],
    ],
)
def test_a_singular_matrix_that_rounding_hides(isa, operation, dtype, batch, matrix):
    a = np.tile(np.array(matrix, dtype), (*batch, 1, 1))
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        operation(a)
    signs, logarithms = ko.slogdet(a)
    assert (signs == 0).all()
    assert (logarithms == -np.inf).all()


@each_operation
@given(seeds, sizes, st.sampled_from([1, 3, 19]), st.sampled_from(TUNED), st.sampled_from([1, 0.4]))
def test_all_singular_matrices_are_found_and_spoil_no_other(
    isa, operation, rng, n, batch, dtype, density
):
    a = shuffled(rng, batch, n, dtype)
    expected, places = operation(a), np.unique(rng.integers(0, batch, 3))
    factors = rng.integers(-9, 10, (2, len(places), n, n - 1))
    factors *= rng.random(factors.shape) < density
    scales = 2.0 ** rng.integers(-3, 4, (len(places), n, 1))
    a[places], expected[places] = factors[0] @ factors[1].swapaxes(1, 2) * scales, np.nan
    with pytest.raises(np.linalg.LinAlgError, match=rf"^a\[{places[0]}\] ") as caught:
        operation(a)
    assert_same(np.array(pickle.loads(pickle.dumps(caught.value)).indices), places[None])
    assert_same(operation(a, on_singular="nan"), expected)
    assert_same(np.flatnonzero(ko.slogdet(a)[0] == 0), places)


def test_the_places_are_those_of_a(isa):
    a = np.tile(np.eye(2), (3, 1, 1, 1))
    a[0, 0], a[2, 0] = [[1, 1], [1, 1 + 4e-15]], 1  # An earlier warning does not hide the error.
    with pytest.raises(np.linalg.LinAlgError, match=r"^a\[2, 0\] is singular") as caught:
        ko.matrix_solve(a, np.ones((5, 1, 4, 2, 1)))
    assert_same(a[caught.value.indices], np.ones((1, 2, 2)))
    with pytest.raises(np.linalg.LinAlgError, match=r"^a is singular") as caught:
        ko.matrix_inverse(a[2, 0])
    assert caught.value.indices == ()


@each_dtype
@each_shape
def test_a_badly_scaled_matrix_is_not_singular(isa, rng, dtype, batch, n):
    """A covariance in mixed units."""
    factors = random(rng, (batch, n, 3 * n), dtype)
    correlation = factors @ factors.swapaxes(1, 2).conj()
    units = (2.0 ** rng.integers(-25, 25, n)).astype(dtype)
    a, tolerance = correlation * units * units[:, None], 2000 * np.finfo(dtype).eps
    expected = ko.matrix_inverse(correlation)
    found = ko.matrix_inverse(a) * units * units[:, None]
    np.testing.assert_allclose(found, expected, 0, tolerance * np.abs(expected).max())
    np.testing.assert_allclose(
        ko.matrix_solve(a, units) * units,
        expected.sum(2),
        0,
        n * tolerance * np.abs(expected).max(),
    )
    assert np.isfinite(ko.slogdet(a)[1]).all()
    assert_same(
        ko.matrix_inverse(np.diag([1, 2.0**-70]).astype(dtype)), np.diag([1, 2.0**70]).astype(dtype)
    )


@each_operation
@each_dtype
@each_shape
def test_a_result_with_a_few_digits_warns(isa, operation, rng, dtype, batch, n):
    a = shuffled(rng, batch, n, dtype)
    a[-1] = np.eye(n)
    a[-1, :2, :2] = [[1, 1], [1, 1 + 16 * np.finfo(dtype).eps]]
    with pytest.warns(ko.IllConditionedWarning, match=rf"^a\[{batch - 1}\] is nearly") as seen:
        assert np.isfinite(operation(a)).all()
    assert [warning.filename for warning in seen] == [__file__]


@pytest.mark.parametrize(("n", "dtype", "above"), [(70, "d", 3), (20, "f", 11)])
def test_a_triangular_system_that_substitution_solves_exactly(cpu_isa, n, dtype, above):
    a, ones = (np.eye(n) + above * np.eye(n, k=1)).astype(dtype), np.ones((n, 1), dtype)
    assert_same(ko.matrix_solve(a, (a @ ones)[:, 0]), ones[:, 0])
    assert_same(ko.matrix_solve(a.T, a @ ones, adjoint=True), ones)


def test_the_kernel_matrix_of_a_gaussian_process_keeps_its_few_digits(isa):
    t = np.linspace(0, 1, 200)
    a = np.exp(-((t[:, None] - t) ** 2) / 0.1) + 1e-12 * np.eye(200)
    np.testing.assert_allclose(ko.slogdet(a), np.linalg.slogdet(a), 1e-4)
    with pytest.warns(ko.IllConditionedWarning):
        assert np.isfinite(solve(a)).all()


@pytest.mark.parametrize("batch", [(), (9,)])
def test_overflow_and_infinity_on_the_way(cpu_isa, batch):
    def tiled(x, dtype="d"):
        return np.tile(np.array(x, dtype), (*batch, 1, 1))

    np.testing.assert_allclose(ko.slogdet(tiled(np.diag([1e-310, 1])))[1], np.log(1e-310))
    huge = ko.slogdet(tiled([[3e38, 3e38], [-3e38, 3e38]], "f"))
    np.testing.assert_allclose(huge.logabsdet, np.log(18e76), 1e-6)
    found = ko.matrix_solve(tiled([[2, 1], [1, 3]]), np.array([np.inf, 1]))
    assert (found == [np.inf, -np.inf]).all()


def test_bad_arguments(isa):
    a = np.tile(np.eye(2), (3, 1, 1))
    for b, words in [
        (np.ones((3, 2)), r"the 2 rows of a.*b\[\.\.\., None\]"),
        (np.ones((4, 2, 1)), "do not broadcast"),
        (np.ones(()), "b must have at least one axis"),
    ]:
        with pytest.raises(ValueError, match=words):
            ko.matrix_solve(a, b)
    with pytest.raises(ValueError, match="on_singular must be"):
        solve(a, on_singular="ignore")
    with pytest.raises(ValueError, match="a must be square"):
        ko.slogdet(np.ones((2, 3)))


def test_labels_must_agree():
    pd = pytest.importorskip("pandas")
    a = pd.DataFrame(np.eye(2), ["x", "y"], ["u", "v"])
    assert ko.matrix_solve(a, pd.Series([1, 2], ["x", "y"])).tolist() == [1, 2]
    with pytest.raises(ValueError, match="different labels"):
        ko.matrix_solve(a, pd.Series([1, 2], ["y", "x"]))

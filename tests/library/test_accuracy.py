"""Speed costs no accuracy: errors are held to those of NumPy's BLAS and of SciPy's LAPACK."""

import numpy as np
import pytest
from scipy import linalg

import kernelops as ko

from .support import COMPLEX, FLOATS, random, widen


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("positive", [False, True], ids=["signed", "positive"])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        *[(1, 24, 300), (1, 200, 200), (1, 3000, 700), (300, 5000, 1), (8, 1000, 300)],
        *[
            (20, 30, 20),
            (20, 250, 20),
            (12, 200, 500),
            (100, 2000, 100),
            (3, 30_000, 40),
            (24, 50_000, 24),
        ],
        (4, 1_000_000, 5),
    ],
)
def test_a_product_is_within_twice_the_error_of_numpy(native_isa, rng, m, k, n, positive, dtype):
    a, b = (
        np.abs(x).astype(dtype) + x / 8 if positive else x
        for x in (random(rng, (m, k), dtype), random(rng, (k, n), dtype))
    )
    exact = widen(a) @ widen(b)
    for first in (a, a.copy("F")):
        for second in (b, b.copy("F")):
            ours, theirs = (
                np.linalg.norm(f(first, second) - exact) for f in (ko.matmul, np.matmul)
            )
            assert ours <= 2 * theirs


def hard_matrices(rng, kind, count, n, dtype):
    a = random(rng, (count, n, n), np.result_type(dtype, "float64"))
    condition = np.finfo(dtype).eps ** -0.55
    if kind == "ill-conditioned":
        left, _, right = np.linalg.svd(a)
        a = left * np.geomspace(1, 1 / condition, n) @ right
    elif kind == "nearly low rank":
        a = a[:, :, :2] @ a[:, :2] + (a + 3 * n**0.5 * np.eye(n)) / condition**0.5
    elif kind == "hilbert":
        a = linalg.hilbert(n) + (np.eye(n) + a / (4 * n**0.5)) / condition
    elif kind == "shuffled":
        a = np.stack([rng.permutation(matrix / (4 * n**0.5) + np.eye(n)) for matrix in a])
    elif kind == "badly scaled":
        a = a * 10 ** rng.uniform(-3, 3, (count, n, 1)) * 10 ** rng.uniform(-3, 3, (count, 1, n))
    return a.astype(dtype)


@pytest.mark.filterwarnings("ignore::kernelops.IllConditionedWarning")
@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
@pytest.mark.parametrize(
    "kind", ["random", "ill-conditioned", "nearly low rank", "hilbert", "shuffled", "badly scaled"]
)
def test_an_inverse_is_within_four_times_the_residual_of_lapack(native_isa, rng, kind, dtype):
    for count, n in [(32, 4), (16, 16), (16, 31), (5, 50), (1, 420 if dtype == "float32" else 110)]:
        a = hard_matrices(rng, kind, count, n, dtype)
        getrf, getri = linalg.get_lapack_funcs(("getrf", "getri"), (a,))
        inverses = (
            np.stack([getri(*getrf(matrix)[:2], lwork=64 * n)[0] for matrix in a]),
            ko.matrix_inverse(a),
            np.stack([ko.matrix_inverse(matrix) for matrix in a]),
        )
        # One small matrix's residual is a matter of luck, for LAPACK too.
        theirs, *ours = (
            np.log(np.linalg.norm(widen(x) @ widen(a) - np.eye(n), axis=(1, 2))).mean()
            for x in inverses
        )
        assert np.exp(max(ours) - theirs) <= 4

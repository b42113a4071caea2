"""Every reduction and gradient against a wider reference, on random shapes and ids."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelops as ko

from .conftest import ISAS
from .support import (
    COMPLEX,
    FLOATS,
    REALS,
    assert_repeated,
    assert_same,
    assert_within,
    random,
    seeds,
    widen,
)

UFUNCS = {"max": np.maximum, "min": np.minimum, "prod": np.multiply}
SUMS = ["sum", "mean", "sqrt_n"]


def draw_ids(rng, count, segments, skew):
    if skew == "uniform":
        return rng.integers(0, segments, count)
    if skew == "single":
        return np.full(count, segments // 2)
    return rng.permutation(segments)[(rng.zipf(1.3, count) - 1) % segments]


@st.composite
def problems(draw, dtypes=FLOATS):
    """Data, unsorted ids and a count of segments, from tiny up to enough for several threads."""
    rng = draw(seeds)
    width = draw(st.integers(1, 5) | st.integers(1, 70) | st.integers(1, 300) | st.just(4500))
    most = 200_000 // width
    count = int(rng.integers(most // 2, most)) if draw(st.booleans()) else draw(st.integers(0, 70))
    segments = 1 + int(count * draw(st.sampled_from([0.0001, 0.01, 0.3, 1, 3])))
    ids = draw_ids(rng, count, segments, draw(st.sampled_from(["uniform", "zipf", "single"])))
    data = random(rng, (count, width), draw(st.sampled_from(dtypes)))
    return rng, data, ids.astype(draw(st.sampled_from(["int32", "int64"]))), segments


def conditioned(data, reduction):
    """Keep long products away from overflow."""
    if reduction == "prod" and data.dtype.kind in "fc":
        return (np.exp(data * 0.002) * np.where(data.real > 1, -1, 1)).astype(data.dtype)
    return data


def scale(counts, reduction):
    counts = np.maximum(counts, 1).astype(np.longdouble)[:, np.newaxis]
    return {"mean": counts, "sqrt_n": np.sqrt(counts)}.get(reduction, 1)


def scatter(ufunc, rows, ids, segments, start):
    table = np.full((segments, rows.shape[1]), start, rows.dtype)
    columns = np.arange(rows.shape[1])
    ufunc.at(table.reshape(-1), (ids[:, np.newaxis] * len(columns) + columns).ravel(), rows.ravel())
    return table


def check(result, reduction, rows, ids, segments, fill=0):
    """Hold `result` to the reduction of `rows`, to a few roundings of the sum of magnitudes."""
    counts = np.bincount(ids, minlength=segments)
    exact = reduction in ("max", "min") or result.dtype.kind in "iu"
    rows = rows.astype(result.dtype) if exact else widen(rows)
    ufunc = UFUNCS.get(reduction, np.add)
    start = {"max": np.min, "min": np.max}.get(reduction)
    expected = scatter(
        ufunc, rows, ids, segments, start(rows, initial=0) if start else ufunc.identity
    )
    expected[counts == 0] = fill
    if exact:
        return assert_same(result, expected)
    info = np.finfo(result.dtype)
    if reduction == "prod":
        bound = np.abs(expected) * 2 * (counts[:, np.newaxis] + 1)
    else:
        # float64 has nothing wider to sum in, so its error may grow with the length.
        growth = 8 + (np.sqrt(counts)[:, np.newaxis] if info.bits == 64 else 0)
        bound = growth * scatter(np.add, np.abs(rows), ids, segments, 0) / scale(counts, reduction)
    expected = expected / scale(counts, reduction)
    return assert_within(result, expected, bound * info.eps + info.smallest_subnormal)


def check_sorted(problem, reduction):
    _, data, ids, segments = problem
    data, ids = conditioned(data, reduction), np.sort(ids)
    result = getattr(ko, f"segment_{reduction}")(data, ids, segments)
    check(result, reduction, data, ids, segments, fill=reduction == "prod")
    return result


def check_unsorted(problem, reduction):
    rng, data, ids, segments = problem
    data, kept = conditioned(data, reduction), rng.random(len(ids)) > rng.choice([0, 0.2])
    fill = {"fill_value": 7} if reduction in ("max", "min") else {}
    operation = getattr(ko, f"unsorted_segment_{reduction}")
    result = operation(data, np.where(kept, ids, -1 - ids), segments, **fill)
    check(result, reduction, data[kept], ids[kept], segments, 7 if fill else reduction == "prod")
    return result


def check_sparse(problem, reduction):
    rng, data, ids, segments = problem
    indices = rng.integers(0, max(len(data), 1), len(ids)).astype(rng.choice(["int32", "int64"]))
    result = getattr(ko, f"sparse_segment_{reduction}")(data, indices, np.sort(ids), segments)
    check(result, reduction, data[indices], np.sort(ids), segments)
    return result


def check_gradient(problem, reduction):
    rng, grad, indices, rows = problem
    used = max(int(len(grad) * rng.choice([0.01, 0.8])), 1)
    ids = rng.integers(0, used, len(indices)).astype(rng.choice(["int32", "int64"]))
    ids = np.sort(ids) if rng.random() < 0.5 else ids
    result = getattr(ko, f"sparse_segment_{reduction}_grad")(grad, indices, ids, rows)
    terms = grad[ids]
    if reduction != "sum":
        terms = widen(terms) / scale(np.bincount(ids)[ids], reduction)
    check(result, "sum", terms, indices, rows)
    return result


CHECKS = [
    *[(check_sorted, name) for name in ["sum", "mean", *UFUNCS]],
    *[(check_unsorted, name) for name in [*SUMS, *UFUNCS]],
    *[(family, name) for family in (check_sparse, check_gradient) for name in SUMS],
]


@pytest.mark.parametrize("family", [check_sorted, check_unsorted, check_sparse, check_gradient])
@given(problem=problems(), data=st.data())
def test_tuned_dtypes(backend, family, problem, data):
    reduction = data.draw(st.sampled_from([name for check, name in CHECKS if check is family]))
    assert family(problem, reduction).dtype == problem[1].dtype


@pytest.mark.parametrize("dtype", REALS + COMPLEX)
def test_every_dtype(isa, rng, dtype):
    data, ids = random(rng, (90, 3), dtype), rng.integers(0, 9, 90) * 2
    for family, reduction in CHECKS:
        if data.dtype.kind != "c" or reduction not in ("max", "min"):
            result = family((rng, data, ids, 20), reduction)
            like = {"sqrt_n": "mean"}.get(reduction, reduction)
            assert result.dtype == getattr(data[:1], like)().dtype


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_width(tuned, rng, dtype):
    for width in [*range(1, 71), 127, 128, 129, 255, 257, 1030]:
        ids = np.concatenate([draw_ids(rng, 30, 20, "uniform"), np.full(70, 5)])
        for family, reduction in CHECKS:
            if reduction in ("mean", "max"):
                family((rng, random(rng, (100, width), dtype), ids, 23), reduction)


@pytest.mark.parametrize(
    ("count", "width", "segments"),
    [(300_000, 1, 2_500_000), (50, 2, 300_000), (90_000, 128, 90_000), (40, 60_000, 3)],
)
def test_large_results_and_very_wide_rows(tuned, rng, count, width, segments):
    data = rng.integers(-9, 9, (count, width)).astype("f")
    ids = rng.integers(0, segments, count)
    expected = scatter(np.add, data, ids, segments, 0)
    order = np.argsort(ids)
    assert_same(ko.unsorted_segment_sum(data, ids, segments), expected)
    assert_same(ko.segment_sum(data[order], ids[order], segments), expected)
    assert_same(ko.sparse_segment_sum(data, order, ids[order], segments), expected)
    assert_same(ko.sparse_segment_mean_grad(data, ids, np.arange(count), segments), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int16"])
def test_large_data_in_fortran_order(isa, rng, dtype):
    data = rng.integers(-3, 3, (20_000, 9, 15)).astype(dtype, order="F")
    ids = np.sort(rng.integers(0, 500, len(data)))
    expected = scatter(np.add, data.reshape(len(data), -1).astype("f"), ids, 500, 0)
    expected = expected.reshape(500, 9, 15).astype(data[:0].sum().dtype)
    assert_same(ko.segment_sum(data, ids, 500), expected)
    assert_same(ko.unsorted_segment_sum(data, ids, 500), expected)
    assert_same(ko.sparse_segment_sum(data, [7, 9], [0, 1]), data[[7, 9]].astype(expected.dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [9, 16, 31])
def test_totals_that_are_kept_in_the_result(tuned, rng, dtype, width):
    data, ids = random(rng, (20_000, width), dtype), draw_ids(rng, 20_000, 9000, "zipf")
    with ko.num_threads(1):
        out = ko.unsorted_segment_mean(data, ids, 9000)
    check(out, "mean", data, ids, 9000)
    with ko.num_threads(5):
        expected = out.copy()
        assert_repeated(
            "unsorted", ko.unsorted_segment_mean(data, ids, 9000), out, tuned not in ISAS
        )
        ids[-1] = 9000
        with pytest.raises(IndexError, match=r"segment_ids\[19999\]"):
            ko.unsorted_segment_mean(data, ids, 9000, out=out)
    assert_same(out, expected)

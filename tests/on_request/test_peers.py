"""`make test-peers`: against TensorFlow and PyTorch, and on their arrays and JAX's."""

from collections import Counter

import jax.numpy as jnp
import joblib
import numpy as np
import pytest
import tensorflow as tf
import torch
from jax.experimental.sparse import BCOO

import kernelops as ko

from ..library.calls import COMPACT, OPERATIONS, arguments
from ..library.support import assert_same, random
from ..library.test_other_libraries import check_read_in_place

CALLS = 10_000
t = torch.from_numpy


def size(rng, most=40):
    return int(np.exp(rng.uniform(0, np.log(most + 1))))


def sizes(rng, axes, most):
    return [size(rng, most) for _ in range(rng.integers(axes + 1))]


def elementwise(rng, name, dtype):
    x = random(rng, sizes(rng, 3, 20), dtype)
    y = random(rng, x.shape[rng.integers(x.ndim + 1) * (name == "add") :], dtype)
    if name == "relu":
        return ko.relu(x), tf.nn.relu(x), torch.relu(t(x))
    if name == "add":
        return ko.add(x, y), tf.add(x, y), t(x) + t(y)
    theirs = torch.ops.aten.threshold_backward(t(x), t(y), 0)
    return ko.relu_grad(x, y), tf.raw_ops.ReluGrad(gradients=x, features=y), theirs


def matmul(rng, name, dtype):
    batch, (m, k, n) = sizes(rng, 2, 4), (size(rng, 90) for _ in range(3))
    operands, turned, flags = [], [], {}
    for letter, matrix in (("a", (m, k)), ("b", (k, n))):
        turn = rng.choice(["", "transpose", "adjoint"])
        flags |= {f"{turn}_{letter}": True} if turn else {}
        own = [rng.choice([1, x, x]) for x in batch]
        operands.append(x := random(rng, (*own, *matrix[:: -1 if turn else 1]), dtype))
        turned.append({"": t(x), "transpose": t(x).mT, "adjoint": t(x).mH}[turn])
    return ko.matmul(*operands, **flags), tf.matmul(*operands, **flags), torch.matmul(*turned)


def matrix_inverse(rng, name, dtype):
    n, adjoint = size(rng, 70), bool(rng.integers(2))
    a = random(rng, (*sizes(rng, 2, 5), n, n), dtype)
    a += (6 * n**0.5 * np.eye(n, dtype=dtype))[rng.permutation(n)]
    if name == "matrix_solve":
        b = random(rng, (*a.shape[:-1], size(rng, 9)), dtype)
        theirs = torch.linalg.inv(t(a).mH if adjoint else t(a)) @ t(b)
        return ko.matrix_solve(a, b, adjoint), tf.linalg.solve(a, b, adjoint), theirs
    theirs = torch.linalg.inv(t(a).mH if adjoint else t(a))
    return ko.matrix_inverse(a, adjoint), tf.linalg.inv(a, adjoint), theirs


def torch_reduce(rows, ids, count, reduction, empty):
    """PyTorch's reduction. What an empty segment holds, and sqrt_n, are TensorFlow's alone."""
    rows, ids = rows[t(ids >= 0)], t(ids[ids >= 0]).long()
    spread = (-1, *[1] * (rows.ndim - 1))
    kind = {"max": "amax", "min": "amin", "sqrt_n": "sum"}.get(reduction, reduction)
    result = rows.new_full((count, *rows.shape[1:]), empty)
    result = result.scatter_reduce(
        0, ids.view(spread).expand_as(rows), rows, kind, include_self=False
    )
    if reduction == "sqrt_n":
        result = result / torch.bincount(ids, minlength=count).clamp(min=1).to(
            rows.dtype
        ).sqrt().view(spread)
    return result


def segments(rng, name, dtype):
    family, reduction = name.split("segment_")
    rows, count = size(rng, 300), size(rng, 50)
    data = random(rng, (rows, *sizes(rng, 2, 12)), dtype)
    data = (1 + data / 50).astype(dtype) if reduction == "prod" else data
    ids = rng.integers(-bool(family), count, rows).astype(rng.choice(["int32", "int64"]))
    args, empty = (data, ids, count), int(reduction == "prod")
    if not family:
        ids.sort()
        args, count = args[:2], ids[-1] + 1
    elif reduction in ("max", "min"):
        empty = float(getattr(np.finfo(dtype), "min" if reduction == "max" else "max"))
    theirs = torch_reduce(t(data), ids, count, reduction, empty)
    return getattr(ko, name)(*args), getattr(tf.math, name)(*args), theirs


def sparse(rng, name, dtype):
    """The gradients are held to each library's automatic differentiation."""
    reduction = name.removeprefix("sparse_segment_").partition("_grad")[0]
    rows, count, length = size(rng, 200), size(rng, 50), size(rng, 300)
    data = random(rng, (rows, size(rng, 70)), dtype)
    indices, ids = rng.integers(0, rows, length), np.sort(rng.integers(0, count, length))
    weighs = reduction == "sum" and rng.random() < 0.5
    options = {"weights": random(rng, length, dtype)} if weighs else {}
    table, tensor = tf.constant(data), t(data).requires_grad_()
    with tf.GradientTape() as tape:
        tape.watch(table)
        if weighs:
            terms = tf.gather(table, indices) * options["weights"][:, None]
            first = tf.math.unsorted_segment_sum(terms, ids, count)
        else:
            first = getattr(tf.sparse, f"segment_{reduction}")(
                table, indices, ids, num_segments=count
            )
    if reduction == "sqrt_n":
        second = torch_reduce(tensor[t(indices)], ids, count, reduction, 0)
    else:
        offsets, weights = t(ids.searchsorted(np.arange(count))), options and t(options["weights"])
        second = torch.nn.functional.embedding_bag(
            t(indices),
            tensor,
            offsets,
            mode=reduction,
            per_sample_weights=weights if weighs else None,
        )
    if "grad" not in name:
        return getattr(ko, name)(data, indices, ids, count, **options), first, second.detach()
    grad = random(rng, (count, data.shape[1]), dtype)
    ours = getattr(ko, name)(grad, indices, ids, rows, **options)
    first = tf.convert_to_tensor(tape.gradient(first, table, tf.constant(grad))).numpy()
    second = torch.autograd.grad(second, tensor, t(grad))[0].numpy()
    if name not in COMPACT:
        return ours, first, second
    kernel = getattr(tf.raw_ops, f"SparseSegment{reduction.title().replace('_', '')}GradV2")
    theirs, used = kernel(
        grad=grad, indices=tf.constant(indices), segment_ids=ids, dense_output_dim0=rows
    )
    assert_same(ours[1], used.numpy())
    return ours[0], first[used] if weighs else theirs, second[used]


def test_random_calls_agree():
    counts, names = Counter(), OPERATIONS + COMPACT
    for seed in range(CALLS):
        rng, name = np.random.default_rng(seed), names[seed % len(names)]
        has_complex = name in ("matmul", "matrix_inverse", "matrix_solve", "add")
        dtype = np.dtype(rng.choice(["f", "d", *["F", "D"] * has_complex]))
        family = sparse if "sparse" in name else segments if "segment" in name else elementwise
        family = matrix_inverse if "matrix" in name else matmul if name == "matmul" else family
        ours, *theirs = family(rng, name, dtype)
        tolerance = 100 * np.finfo(dtype).eps
        scale = np.abs(ours[np.abs(ours) < 1e30]).max(initial="matrix" not in name)
        for result in theirs:
            result = np.asarray(result.resolve_conj() if torch.is_tensor(result) else result)
            message = f"{name}, seed {seed}"
            np.testing.assert_allclose(
                ours, result, tolerance, tolerance * scale, err_msg=message, strict=True
            )
        counts[name] += 1
    assert set(counts) == {*OPERATIONS, *COMPACT}


@pytest.mark.parametrize("wrap", [torch.tensor, jnp.asarray, tf.constant, tf.Variable])
def test_their_arrays_are_read_in_place(wrap):
    check_read_in_place(wrap)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: torch.tensor(x).bfloat16(),
        lambda x: torch.tensor(x.T.copy()).bfloat16().T,
        lambda x: jnp.asarray(x, "bfloat16"),
        lambda x: tf.constant(x, tf.bfloat16),
    ],
)
def test_their_bfloat16(wrap):
    x = np.arange(-6, 6, dtype="float32").reshape(3, 4)
    assert ko.matmul(x.T, wrap(x)).tolist() == (x.T @ x).tolist()
    for result, expected in [
        (ko.matmul(wrap(x.T), wrap(x)), x.T @ x),
        (ko.relu(wrap(x)), np.maximum(x, 0)),
    ]:
        assert (result.dtype.name, result.tolist()) == ("bfloat16", expected.tolist())
    assert ko.add(wrap(x), x).tolist() == (x + x).tolist()


def test_tensors_that_are_more_than_their_memory():
    z = torch.tensor([1 + 2j])
    assert ko.add(z.conj(), 0).tolist() == [1 - 2j]
    assert ko.add(z.conj().imag, 0).tolist() == [-2]
    for tensor, cause in [
        (torch.ones(2, requires_grad=True), "requires gradients"),
        (torch.nn.Parameter(torch.ones(2)), "requires gradients"),
        (torch.ones(2).to_sparse(), "[sS]parse"),
        (torch.ones(2, device="meta"), "meta|device"),
        (torch.masked.masked_tensor(torch.ones(2), torch.ones(2) > 0), "mask"),
        (torch.ones(2).to_mkldnn(), "[mM]kldnn"),
        (BCOO.fromdense(jnp.ones(2)), "sparse"),
        (tf.sparse.from_dense([1.0]), "sparse"),
        (tf.IndexedSlices(tf.ones(1), tf.constant([0])), "sparse"),
        (tf.ragged.constant([[1.0], [1.0, 2.0]]), "Ragged"),
        (tf.constant(["a"]), "string"),
        (tf.Variable(["a"]), "string"),
        (tf.constant([1], tf.qint8), "qint8"),
    ]:
        with pytest.raises(TypeError, match=f"^x .*({cause})"):
            ko.relu(tensor)


@pytest.mark.parametrize("wrap", [torch.tensor, jnp.asarray, tf.constant])
def test_their_scalars_and_their_arrays_as_out(wrap):
    assert ko.segment_max([1.0], [0], wrap(2), fill_value=wrap(7.0)).tolist() == [1, 7]
    with pytest.raises(TypeError, match=r"^num_segments must be an integer"):
        ko.segment_sum([1.0], [0], wrap(2.0))
    with pytest.raises(TypeError, match=r"^out must"):
        ko.relu([1.0], out=wrap([0.0]))


def test_joblibs_workers_share_the_cores():
    jobs = joblib.cpu_count()
    assert set(joblib.Parallel(jobs)(joblib.delayed(ko.get_num_threads)() for _ in range(4))) == {1}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_tensor_under_torch_compile(name):
    operation, args = getattr(ko, name), arguments(name)

    @torch.compile(backend="eager")
    def compiled(*given):
        return torch.from_dlpack(operation(given[0] * 1, *given[1:])) * 1

    torch.compiler.reset()
    tensors = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in args]
    np.testing.assert_array_equal(compiled(*tensors).numpy(), operation(*args))

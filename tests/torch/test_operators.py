"""The operators of `kernelops.torch`, and `Segments` against pandas and PyTorch."""

import doctest
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import kernelops as ko
import kernelops.torch as kt

from ..library.support import output_of
from ..project.test_examples import ROOT

IDS = torch.tensor([2, 0, -1, 2, 4, 0, 2])
INDICES = torch.tensor([1, 1, 0, 3, 2, 0, 1])
OFFSETS = torch.tensor([0, 3, 3, 5])
BY_ID, BY_INDEX = ko.Segments(IDS, 6), ko.Segments(INDICES)
BY_OFFSET = ko.Segments.from_offsets([0, 3, 3, 7])
# Each takes floats of these shapes.
CALLS = {
    "sum": (lambda x: kt.segment_sum(x, IDS, 6), [(7, 3)]),
    "weighted": (lambda x, w: kt.segment_sum(x, IDS, 6, weights=w), [(7, 3), (7,)]),
    "heads": (lambda x, w: kt.segment_sum(x, IDS, 6, INDICES, w), [(4, 2, 8), (7, 2)]),
    "broadcast": (lambda x, w: kt.segment_sum(x, IDS, 6, INDICES, w), [(4, 2, 3), (7, 1, 3)]),
    "mean": (lambda x: kt.segment_mean(x, IDS, 6, INDICES), [(4, 3)]),
    "max": (lambda x: kt.segment_max(x, IDS, 6), [(7, 3)]),
    "min": (lambda x: kt.segment_min(x, IDS, 6, INDICES), [(4,)]),
    "softmax": (lambda x: kt.segment_softmax(x, IDS, 6), [(7, 2)]),
    "logsumexp": (lambda x: kt.segment_logsumexp(x, IDS // 2, 3), [(7, 2)]),
    "expand": (lambda x: kt.segment_expand(x, IDS), [(5, 2)]),
    "prepared": (lambda x, w: kt.segment_sum(x, BY_ID, None, BY_INDEX, w), [(4, 3), (7,)]),
    "prepared max": (lambda x: kt.segment_max(x, BY_OFFSET, indices=BY_INDEX), [(5, 3)]),
    "prepared expand": (lambda x: kt.segment_expand(x, BY_ID), [(6, 2)]),
    "bag": (lambda x: kt.embedding_bag(INDICES, x, OFFSETS, padding_idx=0), [(4, 3)]),
    "max bag": (lambda x: kt.embedding_bag(INDICES, x, OFFSETS, mode="max"), [(4, 3)]),
    "weighted bag": (
        lambda x, w: kt.embedding_bag(INDICES, x, OFFSETS, mode="sum", per_sample_weights=w),
        [(4, 3), (7,)],
    ),
}
each_call = pytest.mark.parametrize("name", CALLS)


def inputs_of(name, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(x, generator=generator).to(dtype).requires_grad_() for x in CALLS[name][1]]


def with_gradients(function, inputs):
    result = function(*inputs)
    upstream = torch.linspace(-1, 1, result.numel()).view(result.shape).to(result.dtype)
    return [result, *torch.autograd.grad(result, inputs, upstream)]


@each_call
def test_first_and_second_gradients(name):
    assert torch.autograd.gradcheck(CALLS[name][0], inputs_of(name, torch.float64))
    assert torch.autograd.gradgradcheck(CALLS[name][0], inputs_of(name, torch.float64))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(dtype):
    ops = torch.ops.kernelops
    x, w, table = (
        torch.randn(y, dtype=dtype, requires_grad=True) for y in [(7, 2, 8), (7, 2), (6, 2, 8)]
    )
    methods = ("mean", "max", "softmax", "shares")
    calls = [(ops.segment_reduce, (x, IDS, 6, y, None, None, "")) for y in methods]
    calls += [
        (ops.segment_reduce, (x, IDS, 6, "sum", INDICES, w, "")),
        (ops.segment_reduce, (table, INDICES, 7, "transposed", IDS, w, "")),
        (ops.segment_reduce, (x[:0].detach(), IDS[:0], 0, "sum", None, None, "")),
        (ops.segment_reduce, (x.detach(), IDS, 6, "argmin", None, None, "")),
        (ops.segment_expand, (table, IDS)),
        (ops.segment_dots, (table, IDS, x, INDICES, 2)),
        (ops.segment_sizes, (6, IDS)),
        (ops.bag_ids, (OFFSETS, 7, False)),
    ]
    for operator, arguments in calls:
        torch.library.opcheck(operator, arguments)


@each_call
@pytest.mark.parametrize("dynamic", [False, True])
def test_one_compiled_graph(name, dynamic):
    torch.compiler.reset()
    backend = "inductor" if name in ("prepared", "max bag") and not dynamic else "aot_eager"
    function, inputs = CALLS[name][0], inputs_of(name)
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend=backend)
    torch.testing.assert_close(with_gradients(compiled, inputs), with_gradients(function, inputs))


@each_call
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(name, dtype):
    function, inputs = CALLS[name][0], inputs_of(name)

    def mixed(x, *rest):
        with torch.autocast("cpu", dtype):
            result = function(x.to(dtype), *rest)
        assert result.dtype == (
            torch.float32 if rest or name in ("softmax", "logsumexp") else dtype
        )
        return result.float()

    results, expected = (with_gradients(x, inputs) for x in (mixed, function))
    torch.testing.assert_close(results, expected, atol=0.04, rtol=0.02)


def test_bfloat16_has_gradients_and_the_package_imports_no_torch():
    program = """
        import sys, kernelops
        assert "torch" not in sys.modules
        import torch, kernelops.torch as kt
        x = torch.ones(3, 16, dtype=torch.bfloat16, requires_grad=True)
        for call in (kt.segment_sum, kt.segment_mean, kt.segment_max, kt.segment_softmax):
            call(x, torch.tensor([1, 0, 1]), 2).sum().backward()
        print(x.grad.dtype, x.grad[:, 0].tolist())
    """
    assert output_of(program) == "torch.bfloat16 [2.5, 3.0, 1.5]"


@pytest.mark.parametrize("seed", range(150))
def test_bags_agree_with_pytorch(seed):
    rng = np.random.default_rng(seed)
    rows, width, bags, length = (int(x) for x in rng.integers(1, [50, 70, 9, 60]))
    indices, mode = (
        torch.tensor(rng.integers(0, rows, (bags, length))),
        ["sum", "mean", "max"][seed % 3],
    )
    options = {"mode": mode, "padding_idx": [None, 0, -1][rng.integers(3)]}
    if seed % 2:
        indices, options["include_last_offset"] = indices.flatten(), bool(rng.integers(2))
        ends = [len(indices)] * options["include_last_offset"]
        options["offsets"] = torch.tensor([0, *np.sort(rng.integers(0, len(indices), bags)), *ends])
    shapes = [(rows, width), *[indices.shape] * (seed % 4 < 2 and mode == "sum")]
    inputs = [torch.tensor(rng.normal(size=x), requires_grad=True) for x in shapes]
    ours, theirs = (
        with_gradients(
            lambda x, w=None, bag=bag: bag(indices, x, per_sample_weights=w, **options), inputs
        )
        for bag in (kt.embedding_bag, functional.embedding_bag)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("seed", range(60))
def test_segments_agree_with_pandas_and_pytorch(seed):
    rng = np.random.default_rng(seed)
    size, count, width = (int(np.exp(rng.uniform(0, x))) for x in (10, 6, 3))
    ids, x = (rng.random(size) ** 3 * count).astype(int), rng.normal(1e3, 1, (size, width)).round(1)
    s, t = ko.Segments(ids, count), torch.tensor(x)
    positions = torch.tensor(ids)[:, None].expand(-1, width)
    for ours, theirs in [("sum", "sum"), ("mean", "mean"), ("max", "amax"), ("min", "amin")]:
        expected = t.new_zeros(count, width).scatter_reduce(
            0, positions, t, theirs, include_self=False
        )
        np.testing.assert_allclose(getattr(s, ours)(x, fill_value=0), expected, 1e-12)
    rows = ids == ids[0]
    np.testing.assert_allclose(s.softmax(x)[rows], t[rows].softmax(0), 1e-12)
    np.testing.assert_allclose(s.logsumexp(x)[ids[0]], t[rows].logsumexp(0), 1e-12)

    x[rng.random(x.shape) < 0.3] = np.nan
    groups = pd.DataFrame(x).groupby(pd.Categorical.from_codes(ids, range(count)), observed=False)
    for name in ("sum", "mean", "max", "min", "count"):
        np.testing.assert_allclose(getattr(s, name)(x, skipna=True), groups.agg(name), 1e-12)
    np.testing.assert_allclose(s.var(x, skipna=True, ddof=1), groups.var(), 1e-9, 1e-20)
    column = pd.Series(x[:, 0]).dropna()
    first = column.groupby(ids[column.index]).idxmax().reindex(range(count), fill_value=-1)
    np.testing.assert_array_equal(s.argmax(x[:, 0], skipna=True), first)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: kt.segment_sum(x, IDS, 4), IndexError, r"ids\[4\] = 4"),
        (lambda x: kt.segment_sum(x.long(), IDS, 6), TypeError, "data must hold floats"),
        (lambda x: kt.segment_sum(x, IDS.tolist(), 6), TypeError, "ids must be a tensor"),
        (
            lambda x: kt.embedding_bag(INDICES, x[:3], OFFSETS),
            IndexError,
            r"input\[3\] = 3.*weight",
        ),
        (lambda x: kt.segment_sum(x, IDS), TypeError, "num_segments is needed"),
        (lambda x: kt.segment_sum(x, BY_ID, 7), ValueError, "ids has 6 segments"),
        (lambda x: kt.segment_sum(x, BY_INDEX, indices=BY_ID), IndexError, r"indices\[2\] = -1"),
        (lambda x: kt.segment_sum(x[:2], BY_ID, indices=BY_INDEX), IndexError, "rows of data is 2"),
        (lambda x: kt.segment_sum(x[:2], BY_ID), ValueError, "7 ids, but data has 2"),
        (lambda x: kt.segment_sum(x, BY_ID, weights=x.T), ValueError, "weights must have"),
        (lambda x: kt.segment_sum(x.to_sparse(), BY_ID), TypeError, "data must be a dense"),
        (lambda x: kt.segment_expand(x[:2], IDS), IndexError, "the length of rows is 2"),
        (lambda x: kt.EmbeddingBag(3, 2, max_norm=1), NotImplementedError, "max_norm"),
        (lambda x: kt.EmbeddingBag(3, 2, scale_grad_by_freq=True), NotImplementedError, "by_freq"),
        (lambda x: kt.embedding_bag(INDICES, x, OFFSETS + 5), ValueError, "past the 7 indices"),
        (lambda x: kt.embedding_bag(INDICES, x, OFFSETS + 1), ValueError, "start at 0"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(torch.ones(7, 2))


def test_forward_mode_and_a_mix_of_devices_are_refused():
    x = torch.ones(7)
    with pytest.raises(NotImplementedError, match="no forward mode"):
        torch.func.jvp(lambda y: kt.segment_sum(y, IDS, 6), (x,), (x,))
    with pytest.raises(ValueError, match="data is on cpu, but ids is on meta"):
        kt.segment_sum(x, IDS.to("meta"), 6)


def test_a_dropped_row_gets_no_gradient_from_a_log_likelihood():
    x = torch.arange(7.0, requires_grad=True)
    kt.segment_softmax(x, IDS, 6).log()[IDS >= 0].sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad[2] == 0


@pytest.mark.parametrize("compiles", [False, True])
def test_a_segments_is_not_checked_again_and_may_die_first(monkeypatch, compiles):
    def aggregate(x, by_target, by_source):
        return kt.segment_mean(x, by_target, indices=by_source)

    torch.compiler.reset()
    x = torch.arange(8.0).view(4, 2).requires_grad_()
    run = torch.compile(aggregate, fullgraph=True, backend="aot_eager") if compiles else aggregate
    for turn in range(3):
        ids, indices = IDS.roll(turn), INDICES.roll(-turn)
        expected = with_gradients(lambda y, a=ids, b=indices: kt.segment_mean(y, a, 6, b), [x])
        prepared = ko.Segments(ids, 6), ko.Segments(indices, 4)
        with monkeypatch.context() as patch, torch._dynamo.config.patch(error_on_recompile=True):
            patch.delattr(type(BY_ID._ids), "copy")
            found = with_gradients(lambda y, both=prepared: run(y, *both), [x])
        torch.testing.assert_close(found, expected)
    result = run(x, ko.Segments(ids, 6), ko.Segments(indices, 4))
    torch.testing.assert_close(with_gradients(lambda y: result, [x]), expected)


@pytest.mark.parametrize("name", ["prepared", "prepared max"])
def test_a_compiled_segments_serves_in_inference_mode(name):
    torch.compiler.reset()
    function, inputs = CALLS[name][0], [x.detach() for x in inputs_of(name)]
    with torch.inference_mode():
        found = torch.compile(function, fullgraph=True, backend="aot_eager")(*inputs)
    torch.testing.assert_close(found, function(*inputs))


def test_a_segments_that_is_older_than_the_import_serves_in_a_compiled_graph():
    program = """
        import kernelops as ko
        old = ko.Segments([1, 0, 1]), ko.Segments.from_offsets([0, 1, 3])
        import torch, kernelops.torch as kt
        run = torch.compile(kt.segment_sum, fullgraph=True, backend="aot_eager")
        print([run(torch.arange(3.0), x).tolist() for x in old])
        with torch.inference_mode():
            print([run(torch.arange(3.0), x).tolist() for x in old])
    """
    assert output_of(program).splitlines() == ["[[1.0, 2.0], [0.0, 3.0]]"] * 2


@pytest.mark.parametrize("shape", [(1,), (3,), (40,), (2, 8), (3, 5)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_two_segments_give_what_their_tensors_do(shape, dtype):
    """They put the edges in order once, and the kernels then find each weight by its position."""
    torch.manual_seed(0)
    ids, indices = torch.randint(-2, 300, (5000,)), torch.randint(200, (5000,))
    shapes = (200, *shape), (5000, *shape[:-1])
    inputs = [torch.randint(-2, 3, x).to(dtype).requires_grad_() for x in shapes]
    both = ko.Segments(ids, 300), ko.Segments(indices, 200)
    for call in (
        lambda a, b, x, w: kt.segment_sum(x, a, 300, b, w),
        lambda a, b, x, w: kt.segment_max(x, a, 300, b) * w.max(),
    ):
        found, expected = (
            with_gradients(partial(call, *x), inputs) for x in (both, (ids, indices))
        )
        torch.testing.assert_close(
            found, expected, rtol=0.02, atol=0.1 * (dtype.itemsize == 2) + 1e-4
        )


def test_the_layout_of_a_graphs_state_changes_no_bit():
    ends = [ko.Segments(torch.randint(3000, (50_000,)), 3000) for _ in range(2)]
    state, weights = torch.randn(3000, 16), torch.rand(50_000)
    sums = [
        kt.segment_sum(x, ends[0], None, ends[1], weights) for x in (state, state.T.contiguous().T)
    ]
    assert torch.equal(*sums)


def test_a_segment_of_minus_infinity_has_a_gradient_of_zero():
    x = torch.tensor([-torch.inf, 1.5, -torch.inf], requires_grad=True)
    totals = kt.segment_logsumexp(x, torch.tensor([0, 1, 0]), 2)
    total = kt.segment_logsumexp(totals, torch.tensor([0, 0]), 1)
    (grad,) = torch.autograd.grad(total, x, create_graph=True)
    assert grad.tolist() == [0, 1, 0]
    assert torch.autograd.grad(grad[1], x)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_gradient_of_weights_reads_only_the_used_rows(dtype):
    table = torch.arange(4.0, dtype=dtype).expand(2**40, 4)  # No memory could hold a copy.
    weights = torch.ones(7, dtype=dtype, requires_grad=True)
    kt.segment_sum(table, IDS, 6, INDICES << 30, weights).sum().backward()
    assert weights.grad.tolist() == [6, 6, 0, 6, 6, 6, 6]


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.SparseAdam])
@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize("padding_idx", [None, 1])
def test_the_module_trains_as_pytorchs_does(optimizer, mode, padding_idx):
    torch.manual_seed(0)
    options = {"mode": mode, "sparse": True, "padding_idx": padding_idx}
    theirs = torch.nn.EmbeddingBag(9, 5, **options)
    ours = kt.EmbeddingBag.from_pretrained(torch.zeros(9, 5), freeze=False, **options)
    ours.load_state_dict(theirs.state_dict())
    for bag in (ours, theirs):
        step = optimizer(bag.parameters(), lr=0.1)
        for turn in range(3):
            step.zero_grad()
            (
                bag(INDICES + turn, OFFSETS).square().sum() + bag(INDICES[:6].view(2, 3)).sum()
            ).backward()
            step.step()
    assert type(ours) is kt.EmbeddingBag
    torch.testing.assert_close(ours.weight, theirs.weight)
    torch.testing.assert_close(ours.weight.grad.coalesce(), theirs.weight.grad.coalesce())


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_a_sparse_gradient_is_the_dense_one_also_when_compiled(mode):
    def bags(sparse, x):
        return 2 * kt.embedding_bag(INDICES, x, OFFSETS, mode=mode, sparse=sparse)

    torch.compiler.reset()
    inputs, compiled = inputs_of("bag"), torch.compile(bags, backend="aot_eager")
    _, dense = with_gradients(lambda x: bags(False, x), inputs)
    _, sparse = with_gradients(lambda x: compiled(True, x), inputs)
    assert sparse.is_sparse
    torch.testing.assert_close(sparse.to_dense(), dense)


def test_large_calls_run_on_pytorchs_threads_and_survive_a_fork():
    program = """
        import os, torch, kernelops as ko, kernelops.torch as kt
        torch.set_num_threads(2), ko.set_num_threads(2)
        x, ids = torch.ones(100_000, 16) + 1, torch.arange(100_000) % 7
        threads = len(os.listdir("/proc/self/task"))
        total = kt.segment_sum(x, ids, 7).numpy().sum()
        print(total, len(os.listdir("/proc/self/task")) - threads, flush=True)
        if os.fork() == 0:
            print(kt.segment_sum(x, ids, 7).numpy().sum(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(program).split() == ["3.2e+06", "0", "3.2e+06"]


def test_a_traced_graph_holds_no_constant_result():
    graph = make_fx(lambda x, ids: kt.segment_sum(x, ids, 6))(torch.ones(7), IDS)
    assert graph(torch.arange(7.0), INDICES).tolist() == [7, 7, 4, 3, 0, 0]


WRITERS = {
    "relu": lambda x, out: ko.relu(x, out=out),
    "relu_grad": lambda x, out: ko.relu_grad(x, x, out=out),
    "add": lambda x, out: ko.add(x, x, out=out),
    "matmul": lambda x, out: ko.matmul(x, x, out=out),
    "solve": lambda x, out: ko.matrix_solve(x, x, out=out),
    "inverse": lambda x, out: ko.matrix_inverse(x, out=out),
    "function": lambda x, out: ko.segment_sum(x, [0, 1], out=out),
    "gradient": lambda x, out: ko.sparse_segment_sum_grad(x, [1], [0], 2, out=out),
    "method": lambda x, out: ko.Segments([1, 0]).median(x, out=out),
    "expand": lambda x, out: ko.Segments([1, 0]).expand(x, out=out),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autograd_learns_that_out_was_written(name, dtype):
    x, write = torch.tensor([[2, -1], [0, 4]], dtype=dtype), WRITERS[name]
    out = torch.nn.Parameter(torch.ones(2, 2, dtype=dtype))
    loss = out.square().sum()
    with pytest.raises(TypeError, match=r"out requires gradients.*no_grad"):
        write(x, out)
    with torch.no_grad():
        assert write(x, out) is out
    assert out.tolist() == write(x, None).astype(float).tolist()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="out is expanded"):
        write(x, x[0].clone().expand(2, 2))


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Run an example in this process: a new one would take longer to import than to run."""

    def run(name):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr("sys.argv", [name, "--small"])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_examples_of_the_docs_and_the_training_loop(run_example):
    assert doctest.testmod(kt._functions)[:] == (0, 7)
    assert doctest.testmod(kt._bags)[:] == (0, 4)
    failed, tried = doctest.testfile(str(Path(ROOT, "docs/torch.md")), module_relative=False)
    assert (failed, tried > 3) == (0, True)
    assert "The results agree" in run_example("graph_attention.py")


class ThreadCounts(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return ko.get_num_threads()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_of_a_data_loader_has_one_thread(method):
    with ko.num_threads(2):
        loader = torch.utils.data.DataLoader(
            ThreadCounts(), num_workers=1, multiprocessing_context=method
        )
        assert [int(x) for x in loader] == [1]

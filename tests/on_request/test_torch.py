"""`make test-peers`: `kernelops.torch`, and `Segments` against pandas and PyTorch."""

import doctest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import kernelops as ko
import kernelops.torch as kt

from ..library.support import output_of
from ..project.test_examples import ROOT, run

IDS = torch.tensor([2, 0, -1, 2, 4, 0, 2])
INDICES = torch.tensor([1, 1, 0, 3, 2, 0, 1])
OFFSETS = torch.tensor([0, 3, 3, 5])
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
    calls = [(ops.segment_reduce, (x, IDS, 6, y, None, None)) for y in ("mean", "max", "softmax")]
    calls += [
        (ops.segment_reduce, (x, IDS, 6, "sum", INDICES, w)),
        (ops.segment_reduce, (x[:0].detach(), IDS[:0], 0, "sum", None, None)),
        (ops.segment_expand, (table, IDS)),
        (ops.segment_dots, (x, INDICES, table, IDS, 2)),
        (ops.segment_positions, (x.detach(), IDS, 6, "min", None)),
        (ops.segment_sizes, (IDS, 6)),
        (ops.bag_ids, (OFFSETS, 7, False)),
    ]
    for operator, arguments in calls:
        torch.library.opcheck(operator, arguments)


@each_call
@pytest.mark.parametrize("dynamic", [False, True])
def test_one_compiled_graph(name, dynamic):
    torch.compiler.reset()
    backend = "inductor" if name in ("heads", "max bag") and not dynamic else "aot_eager"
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
    places = torch.tensor(ids)[:, None].expand(-1, width)
    for ours, theirs in [("sum", "sum"), ("mean", "mean"), ("max", "amax"), ("min", "amin")]:
        expected = t.new_zeros(count, width).scatter_reduce(
            0, places, t, theirs, include_self=False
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
        (lambda x: kt.embedding_bag(INDICES, x[:3], OFFSETS), IndexError, r"\[3\] = 3"),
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


def test_the_examples_of_the_docs_and_the_training_loop():
    assert doctest.testmod(kt._functions)[:] == (0, 9)
    failed, tried = doctest.testfile(str(Path(ROOT, "docs/torch.md")), module_relative=False)
    assert (failed, tried > 3) == (0, True)
    assert "The results agree" in run(ROOT / "examples/graph_attention.py", "--small").stdout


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

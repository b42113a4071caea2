from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ...suite.harness import Case
from . import Formulations, Segments, compact, operands, packed_as, training

VERSION = torch.__version__
_ALL_THREADS = torch.get_num_threads()
torch.set_grad_enabled(False)


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    tensors = tuple(_tensor(x) if isinstance(x, np.ndarray) else x for x in inputs)
    if tensors[0].is_cpu:
        # After torch.set_num_threads, PyTorch's batched inverse fails inside MKL.
        threadpool_limits(min(case.threads or _ALL_THREADS, _ALL_THREADS), "openmp")
    x = tensors[0]
    match case.job:
        case "relu":
            return {"relu": partial(torch.relu, x)}
        case "relu_grad":
            return {"threshold": partial(torch.ops.aten.threshold_backward.default, *tensors, 0)}
        case "add":
            return {"add": partial(torch.add, *tensors)}
        case "matmul" if packed_as(case) in ("float16", "bfloat16"):
            # PyTorch cannot multiply mixed dtypes, so the activations are converted untimed.
            a, b = (y.to(getattr(torch, str(packed_as(case)))) for y in tensors)
            linear = partial(torch.nn.functional.linear, a, b.mT.contiguous())
            return {"mm": partial(torch.mm, a, b), "linear": linear}
        case "matmul":
            a, b = operands(case, tensors)
            ways: Formulations = {"mm": partial(torch.mm if a.ndim == 2 else torch.bmm, a, b)}
            if a.shape[-1] == 1:
                ways["mul"] = partial(torch.mul, a, b)
            return ways
        case "matrix_solve":
            return {"solve_ex": lambda: torch.linalg.solve_ex(*tensors)[0]}
        case "slogdet":
            return {"slogdet": partial(torch.linalg.slogdet, x)}
        case "matrix_inverse":
            a = x.mH if case.options else x
            return {"inv_ex": lambda: torch.linalg.inv_ex(a)[0]}
        case "sparse_segment_mean_grad_compact":
            return {"index_add": partial(compact, torch.unique, _index_add, tensors)}
        case "sparse_segment_mean_grad" | "sparse_segment_sum_grad":
            wide = (x, tensors[1].long(), *tensors[2:])
            return {
                "index_add": partial(_index_add, *wide),
                "embedding_bag": partial(_backward, *tensors),
            }
        case "half_bags":
            bags = partial(torch.embedding_bag, *tensors, False, 0, False, None, True)
            return {"embedding_bag": lambda: bags()[0]}
        case "embedding_step":
            return {"sparse SGD": _sgd_step(*tensors)}
        case "SGD" | "SparseAdam":
            return {"sparse": training.bag_step(torch.nn.EmbeddingBag, case.job, *tensors)}
        case "aggregation_by_csr":
            product = training.by_csr(tensors[2], tensors[3], tensors[4], x)
            return {"CSR": partial(training.both_ways, product, *tensors[:2])}
        case "aggregation_by_index_add":
            adding = partial(training.by_index_add, *tensors[2:])
            return {"index_add": partial(training.both_ways, adding, *tensors[:2])}
        case "attention_step":
            step = partial(training.attention_step, training.attend_with_torch, *tensors)
            return {"index_add": step}
    return _reductions(Segments.of(case, tensors))


def fetch(result: Any) -> Any:
    if result.dtype == torch.bfloat16:
        from ml_dtypes import bfloat16  # The GPU check runs without it too.

        return result.view(torch.int16).numpy().view(bfloat16)
    return result.detach().numpy()


def _tensor(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def _sgd_step(table: Any, indices: Any, ids: Any, grad: Any) -> Any:
    """PyTorch's users have the bags' offsets already, so finding them is not timed."""
    offsets = torch.searchsorted(ids, torch.arange(len(grad), device=ids.device))
    return training.bag_step(torch.nn.EmbeddingBag, "SGD", table, indices.long(), offsets, grad)


def _index_add(grad: Any, indices: Any, ids: Any, rows: int, weights: Any = None) -> Any:
    if weights is None:
        spread = (grad / torch.bincount(ids)[:, None]).index_select(0, ids)
    else:
        spread = grad.index_select(0, ids).mul_(weights[:, None])
    return grad.new_zeros(rows, grad.shape[1]).index_add_(0, indices, spread)


def _backward(grad: Any, indices: Any, ids: Any, rows: int, weights: Any = None) -> Any:
    sizes = torch.bincount(ids).to(ids.dtype)
    return torch.ops.aten._embedding_bag_dense_backward(
        grad, indices, ids, sizes, sizes, rows, False, int(weights is None), weights
    )


def _reductions(s: Any) -> Formulations:
    width, wide_ids = s.data.shape[1], s.ids.long()
    segments = torch.arange(s.count + 1, dtype=s.ids.dtype)
    indices = torch.arange(len(s.ids), dtype=s.ids.dtype) if s.indices is None else s.indices

    def rows() -> Any:
        taken = s.data if s.indices is None else s.data.index_select(0, s.indices)
        return taken if s.weights is None else taken.mul_(s.weights[:, None])

    def offsets() -> Any:
        return torch.searchsorted(s.ids, segments, out_int32=s.ids.dtype == torch.int32)

    def finish(result: Any) -> Any:
        if s.reduction == "mean":
            result /= torch.bincount(s.ids, minlength=s.count).clamp_(min=1)[:, None]
        return result

    def scatter() -> Any:
        is_max = s.reduction == "max"
        result = s.data.new_full((s.count, width), torch.finfo(s.data.dtype).min if is_max else 0)
        where = wide_ids[:, None].expand(-1, width)
        return finish(result.scatter_reduce_(0, where, rows(), "amax" if is_max else "sum"))

    ways: Formulations = {"scatter_reduce": scatter}
    if s.reduction != "max":
        ways["index_add"] = lambda: finish(
            s.data.new_zeros(s.count, width).index_add_(0, wide_ids, rows())
        )
    if s.is_sorted:
        mode = ("sum", "mean", "max").index(s.reduction)
        ways["embedding_bag"] = lambda: torch.embedding_bag(
            s.data, indices, offsets(), False, mode, False, s.weights, True
        )[0]
        ways["segment_reduce"] = lambda: torch.segment_reduce(
            rows(), s.reduction, offsets=offsets(), unsafe=True
        )
    return ways

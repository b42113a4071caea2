"""Fast kernels for NumPy and CuPy arrays: matmul, ReLU, segment reductions and linear systems.

These rules hold for every operation.

- Results own their data, and one without axes is a 0-d array. On the CPU, `relu`, `relu_grad` and
  `add` keep their inputs' order of axes in memory. All other results are in C order.
- `out` may have any strides. An error in the arguments leaves it unchanged. It may be a tensor of
  PyTorch's, which is then returned, and autograd learns that it has changed. If that tensor
  requires gradients, make the call under ``torch.no_grad()``.
- A wrong type is a `TypeError`, a wrong shape or order a `ValueError`, an id or index out of range
  an `IndexError`, and a number that does not fit the dtype that you chose an `OverflowError`.
- Sums, products and extremes of integers never pass through floats. Complex numbers have no `relu`,
  `max` or `min`. No floating-point mode of the process is changed.
- A frame's columns meet in the dtype to which NumPy promotes them. If that would change a value,
  such as a 64-bit integer beside floats, it is a `ValueError`. Times with a zone are read in UTC.
- Integers with a null become float64, and are a `ValueError` if that would round one. A null among
  ids or indices is a `TypeError`.
- Labels agree if their values do, so ``Int64`` may meet ``int64``. A `Segments` and a
  `PackedMatrix` remember the labels of what they were made from.
- A function computes all of a Dask array that it is given, and `Segments` refuses one.
- Under `torch.compile`, a call breaks the graph and runs as usual. Under `torch.jit.trace`, a
  tensor is a `TypeError`, because the trace would keep the result as a constant.
"""

from . import _threadpoolctl as _threadpoolctl
from ._config import get_config, show_config
from ._cpu.memory import release_memory
from ._ops.conditioning import IllConditionedWarning
from ._ops.elementwise import add, relu, relu_grad
from ._ops.inverse import matrix_inverse, matrix_solve, slogdet
from ._ops.matmul import matmul
from ._ops.packed_matrix import PackedMatrix, pack_matrix
from ._ops.segment.gradients import (
    sparse_segment_mean_grad,
    sparse_segment_mean_grad_compact,
    sparse_segment_sqrt_n_grad,
    sparse_segment_sqrt_n_grad_compact,
    sparse_segment_sum_grad,
    sparse_segment_sum_grad_compact,
)
from ._ops.segment.segments_class import Segments
from ._ops.segment.sorted import segment_max, segment_mean, segment_min, segment_prod, segment_sum
from ._ops.segment.sparse import sparse_segment_mean, sparse_segment_sqrt_n, sparse_segment_sum
from ._ops.segment.unsorted import (
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sqrt_n,
    unsorted_segment_sum,
)
from ._threads import get_num_threads, num_threads, set_num_threads
from ._version import __version__

__all__ = [
    "IllConditionedWarning",
    "PackedMatrix",
    "Segments",
    "__version__",
    "add",
    "get_config",
    "get_num_threads",
    "matmul",
    "matrix_inverse",
    "matrix_solve",
    "num_threads",
    "pack_matrix",
    "release_memory",
    "relu",
    "relu_grad",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "set_num_threads",
    "show_config",
    "slogdet",
    "sparse_segment_mean",
    "sparse_segment_mean_grad",
    "sparse_segment_mean_grad_compact",
    "sparse_segment_sqrt_n",
    "sparse_segment_sqrt_n_grad",
    "sparse_segment_sqrt_n_grad_compact",
    "sparse_segment_sum",
    "sparse_segment_sum_grad",
    "sparse_segment_sum_grad_compact",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]

import os
from pathlib import Path

import pytest

from .support import output_of

LEAKS = """
    import contextlib, gc, pathlib, pickle, sys, numpy as np, kernelops as ko
    from functools import partial
    from tests.library.calls import OPERATIONS, arguments
    from tests.library.reference import METHODS
    good, rare, watched = [], [], [None, True, False, np.dtype("f"), np.dtype("q")]
    for name in [*OPERATIONS, "sparse_segment_mean_grad_compact"]:
        operation, args = getattr(ko, name), arguments(name, rows=4, width=4)
        good.append(partial(operation, *args))
        rare += [partial(operation, first, *args[1:]) for first in ("x", args[0].tolist())]
        if name in OPERATIONS:
            out = operation(*args)
            good.append(partial(operation, *args, out=out))
            rare.append(partial(operation, *args, out=out[1:]))
            watched.append(out)
        if "segment" in name:
            rare.append(partial(operation, args[0], args[1] + 9, *args[2:]))
        watched += [x for x in args if isinstance(x, np.ndarray)]
    good.append(partial(ko.sparse_segment_sum, *args, weights=watched[5][0]))
    x, ids, offsets = np.ones((4, 40), "f"), np.array([2, 0, -1, 2]), np.array([0, 1, 4])
    s, packed, integers = ko.Segments(ids), ko.pack_matrix(x, dtype="float16"), np.int8(100 * x)
    good += [partial(ko.Segments, ids), partial(s.mean, x), partial(ko.matmul, x[:, :4], packed)]
    rare += [partial(getattr(s, name), x, skipna=True) for name in METHODS]
    rare += [
        lambda: (s.sizes, s.expand(x[:3]), s.sum(x, weights=x[:, 0]), s.sum(x.T, axis=1)),
        lambda: ko.Segments(ids, 99).sum(x, out=np.zeros((99, 40), "f"), accumulate=True),
        lambda: ko.Segments(np.tile(ids, 9), 999).sum(np.ones((36, 99), "f")),  # It sorts them.
        lambda: pickle.loads(pickle.dumps([s, ko.Segments.from_offsets(offsets), packed])),
        partial(ko.Segments, ids, 1),
        partial(s.max, integers),
        partial(s.sum, integers, dtype="int8"),
        partial(ko.pack_matrix, x, dtype="bfloat16"),
        partial(ko.pack_matrix, 1e9 * x, dtype="float16"),
    ]
    rare += [partial(ko.slogdet, np.eye(2)), partial(ko.slogdet, np.ones((2, 2), "f"))]
    rare += [partial(s.median, x), partial(ko.matmul, x, ko.pack_matrix(x.T, dtype="int8"))]
    watched += [x, ids, offsets, s, packed, integers]
    rare += [partial(ko.matrix_inverse, np.zeros((2, 2))), partial(ko.relu, np.ones(20_000))]

    def state(calls):
        for _ in range(calls // (20 * len(good) + len(rare)) + 1):
            for call in 20 * good:
                call()
            for call in rare:
                with contextlib.suppress(TypeError, ValueError, IndexError, OverflowError):
                    call()
        sys._clear_type_cache()  # It keeps up to 4,096 names of attributes.
        gc.collect()
        # ru_maxrss starts at the peak of the parent, and would hide any growth below that.
        statm = pathlib.Path("/proc/self/statm")
        memory = 4 * int(statm.read_text().split()[1]) if statm.exists() else 0
        return np.array([memory, sys.getallocatedblocks(), *map(sys.getrefcount, watched)])

    state(50_000)
    states = [state(calls) for calls in (0, 333_000, 333_000, 334_000)]
    # A leak shows in every third, and a pool that grows once does not. In a third, each call is
    # made over 250 times.
    kibibytes, blocks = np.diff(states, axis=0).min(axis=0)[:2]
    references = list((states[-1] - states[0])[2:])
    assert kibibytes < 170 and blocks < 100, (kibibytes, blocks)
    assert max(map(abs, references[:5])) < 200 and not any(references[5:]), references
"""


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds freed memory")
def test_a_million_calls_leak_no_memory_and_no_reference():
    output_of(f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})\nif True:{LEAKS}")

"""Throws random arguments at the native entry points. The NumPy path says what is right."""

import contextlib
import math
import warnings

import numpy as np

import kernelops as ko
from kernelops._cpu import native
from kernelops._ops.segment.rules import Function
from kernelops._types import DROPS_NEGATIVES, SORTED

from .support import COMPLEX, FLOATS, LAYOUTS

REDUCTIONS = ["sum", "mean", "sqrt_n", "prod", "max", "min"]
JUNK = [None, "x", -1, 0, 2**62, 2**70, 1.5, True, [], np.ones(()), np.ones((0, 3)), np.int8(3)]
REFUSALS = (TypeError, ValueError, IndexError, MemoryError)


class Fuzzer:
    """Each maker returns a public function, its arguments, and the entry point's form of it."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = self.pick(FLOATS * 4 + COMPLEX + ["float16", "int32"])

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, share):
        return self.rng.random() < share

    def size(self, most=70):
        return 0 if self.chance(0.01) else int(math.exp(self.rng.uniform(0, math.log(most + 1))))

    def shape(self, axes, most):
        return tuple(self.size(most) for _ in range(self.rng.integers(axes + 1)))

    def values(self, shape, dtype=None):
        """Small integers, whose sums are exact in any order."""
        values = self.rng.integers(-2, 3, shape).astype(dtype or self.dtype)
        return np.asarray(values + 1j * values[()] ** 2 if values.dtype.kind == "c" else values)

    def ids(self, shape, limit, is_sorted=False):
        ids = self.rng.integers(0, max(limit // self.pick([1, 1, 9]), 1), shape)
        ids = np.sort(ids) if is_sorted else ids
        if ids.size and self.chance(0.15):
            ids.flat[self.pick([0, -1, ids.size // 2])] = self.pick([-1, limit, -(2**63), 2**62, 0])
        return ids.astype(
            self.pick(["int32", "int64"] * 8 + ["uint8", "uint64"])
            if limit < 99 and ids.min(initial=0) >= 0
            else self.pick(["int32", "int64"])
        )

    def elementwise(self):
        name, shape = self.pick(["relu", "relu_grad", "add"]), (*self.shape(2, 20), self.size(900))
        other = shape[self.rng.integers(len(shape) + 1) :] if name == "add" else shape
        args = [self.values(shape), self.values(other)][: 1 + (name != "relu")]
        return getattr(ko, name), args, getattr(native.extension, name)

    def product(self):
        m, k, n = self.rng.permutation(
            [self.size(), self.size(300), self.size(self.pick([9, 900]))]
        )
        batch = self.shape(2, 50) if m * k * n < 500 else self.shape(1, 3)
        flags = [self.chance(x) for x in (0.4, 0.4, 0.1, 0.1)]
        args = []
        for rows, columns, turned in ((m, k, flags[0] or flags[2]), (k, n, flags[1] or flags[3])):
            own = [1 if self.chance(0.2) else x for x in batch[self.pick([0, 0, 1]) :]]
            matrix = (columns, rows) if turned else (rows, columns)
            args.append(self.values((k,) if self.chance(0.1) else (*own, *matrix)))

        def matmul(a, b, *flags, out):
            names = ["transpose_a", "transpose_b", "adjoint_a", "adjoint_b"]
            return ko.matmul(a, b, **dict(zip(names, flags, strict=True)), out=out)

        return matmul, args + flags, native.extension.matmul

    def inverse(self):
        n = self.size(150)
        a = self.values((*self.shape(2, 12 if n < 45 else 2), n, n))
        a += (6 * n * np.eye(n)[self.rng.permutation(n)]).astype(a.dtype)

        name, sides = "matrix_inverse", []
        if self.chance(0.5):
            shape = (n,) if self.chance(0.3) else (*a.shape[:-1], self.size(120 if n < 20 else 9))
            name, sides = "matrix_solve", [self.values(shape).real.astype(a.dtype)]

        def entry(*args):
            return (answer := getattr(native.extension, name)(*args, 0.0)) and answer[0]

        return getattr(ko, name), [a, *sides, self.chance(0.5)], entry

    def rows(self):
        row = self.shape(2, 12) if self.chance(0.5) else (self.size(3000),)
        count = self.size(max(self.pick([2000, 400_000]) // max(math.prod(row), 1), 2))
        return row, count, self.size(2 * count + 1)

    def reduction(self):
        (row, count, segments), is_sorted = self.rows(), self.chance(0.5)
        name = self.pick([x for x in REDUCTIONS if x != "sqrt_n" or not is_sorted])
        lead = (count,) if is_sorted or self.chance(0.8) else (self.size(9), count // 9)
        data = self.values((*lead, *row))
        data = np.sign(data.real).astype(data.dtype) if name == "prod" else data
        fill = self.pick([None, 7, -np.inf]) if name in ("max", "min") else None
        entry = native.extension.reduce_sorted if is_sorted else native.extension.reduce_unsorted
        public = getattr(ko, f"{'' if is_sorted else 'unsorted_'}segment_{name}")
        function = Function(name, SORTED if is_sorted else DROPS_NEGATIVES)
        options = {} if fill is None else {"fill_value": fill}
        return (
            lambda *args, out: public(*args, **options, out=out),
            [data, self.ids(lead, segments, is_sorted), self.pick([segments, None])],
            lambda *args: entry(function, *args[:3], fill, args[3]),
        )

    def sparse(self):
        (row, count, segments), forward = self.rows(), self.chance(0.5)
        name, rows = self.pick(["sum", *REDUCTIONS[:3]]), self.size(count + 1)
        data = self.values((rows, *row))
        pairs = [self.ids(count, rows), self.ids(count, segments, forward)][:: 1 if forward else -1]
        weighs = name == "sum" and self.chance(0.7)
        args = [data, *pairs, segments, *[self.values(count, data.real.dtype)] * weighs]
        entry = native.extension.reduce_sparse if forward else native.extension.sparse_gradient
        public = getattr(ko, f"sparse_segment_{name}{'' if forward else '_grad'}")
        return (
            lambda *x, out: public(*x[:4], **{"weights": x[4]} if weighs else {}, out=out),
            args,
            lambda *x: entry(Function(name, SORTED), *x[:4], x[4] if weighs else None, x[-1]),
        )

    def ranks(self):
        limit = self.size(self.pick([300, 2**31, 2**62]))

        def public(ids, limit, out):
            places = np.arange(np.size(ids))
            return ko.sparse_segment_sum_grad_compact(places + 1.0, ids, places, limit)[1]

        def entry(ids, limit, out):
            if answer := native.extension.rank_ids(ids, limit):
                assert np.array_equal(answer[0][answer[1]], ids)
            return answer and answer[0]

        return public, [self.ids(self.size(50_000), limit), limit], entry

    def disturb(self, value):
        # One number is a valid id for all of the data, and would make a result of gigabytes.
        is_many_ids = np.size(value) > 50 and value.dtype.kind in "iu"
        if self.chance(0.01) and not is_many_ids:
            return self.pick(JUNK)
        if not (isinstance(value, np.ndarray) and value.size and value.ndim) or self.chance(0.7):
            return value
        if self.chance(0.1):
            return self.pick([value[1:], value[..., :-1], value[None], value.real.astype("d")])
        if self.chance(0.15):
            return np.broadcast_to(self.pick([value[:1], value[..., :1]]), value.shape)
        return self.pick(list(LAYOUTS.values()))(value)

    def make_out(self, args, expected):
        """It may move one of `args` into a buffer that the two share."""
        if self.chance(0.5):
            return None
        like = expected if expected is not None else np.asarray(args[0])
        place = self.rng.integers(len(args))
        if (
            like.dtype.kind not in "fci"
            or not isinstance(args[place], np.ndarray)
            or self.chance(0.6)
        ):
            return self.disturb(np.full(like.shape, 9, like.dtype))
        arg = args[place]
        starts = [16 * self.pick([0, 0, 1, x.nbytes // 32]) for x in (like, arg)]
        buffer = np.zeros(max(starts[0] + arg.nbytes, starts[1] + like.nbytes), np.uint8)
        args[place] = np.ndarray(arg.shape, arg.dtype, buffer, starts[0])
        args[place][...] = arg
        return np.ndarray(like.shape, like.dtype, buffer, starts[1])

    def run(self):
        """Return whether the entry point answered."""
        makers = [self.elementwise, self.product, self.inverse, self.reduction, self.sparse]
        maker = self.pick(makers * 2 + [self.reduction, self.sparse, self.ranks])
        public, args, entry = maker()
        args = list(map(self.disturb, args))
        with on_isa("numpy"), warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                expected = public(*args, out=None)
            except (np.linalg.LinAlgError, ko.IllConditionedWarning):
                with on_isa(self.pick(native.available_isas()[:-1])):
                    return entry(*args, None) is not None
            except REFUSALS:
                expected = None
        out = None if maker == self.ranks else self.make_out(args, expected)
        arrays = [x for x in (*args, out) if isinstance(x, np.ndarray)]
        before = [x.tobytes() for x in arrays]
        with on_isa(self.pick(native.available_isas()[:-1])), ko.num_threads(self.pick([1, 2, 5])):
            answer = result = entry(*args, out)
            for array, content in zip(arrays, before, strict=True):
                is_written = (
                    answer is not None and out is not None and np.may_share_memory(array, out)
                )
                assert is_written or array.tobytes() == content
            if answer is None:
                try:
                    result = public(*args, out=out)
                except REFUSALS:
                    assert expected is None or out is not None
                    return False
        assert expected is not None
        assert out is None or result is out
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        # An average's gradient adds rounded terms, and float64 has nothing wider to add them in.
        is_long = maker == self.sparse and result.real.dtype == "float64"
        roundings = 200 + is_long * np.size(args[1 % len(args)])
        tolerance = roundings * np.finfo(result.dtype).eps if result.dtype.kind in "fc" else 0
        scale = np.abs(expected[np.abs(expected) < 1e30]).max(initial=0) + (
            "inv" not in maker.__name__
        )
        np.testing.assert_allclose(result, expected, tolerance, tolerance * scale)
        return answer is not None


@contextlib.contextmanager
def on_isa(isa):
    previous = native.isa
    native.select(isa)
    try:
        yield
    finally:
        native.select(previous)

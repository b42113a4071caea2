"""Throws random arguments at `Segments` and its entry points. The NumPy path says what is right."""

from types import SimpleNamespace

import numpy as np

import kernelops as ko
from kernelops._cpu import native
from kernelops._ops.segment.rules import RULES, OutcomeTable

from .fuzzer import JUNK, REFUSALS, Fuzzer, on_isa
from .reference import METHODS

DTYPES = ["f", "f", "f", "d", "d", "e", "?", "int8", "int32", "int64", "uint64", "F"]


class SegmentsFuzzer(Fuzzer):
    def __init__(self, seed):
        super().__init__(seed)
        self.dtype = self.pick(DTYPES)

    def data(self, shape, may_miss):
        """Sums and products of these are exact in any order."""
        lowest = 0 if np.dtype(self.dtype).kind in "bu" else -1
        values = np.asarray(self.rng.choice([lowest, 1], shape)).astype(self.dtype)
        if may_miss and values.dtype.kind in "fc":
            values[self.rng.random(shape) < 0.1] = np.nan
        return values

    def method(self):
        row, count, segments = self.rows()
        segments *= self.pick([1, 1, 1, 1, 7]) if np.prod(row) < 20 else 1
        name, ids = (
            self.pick([*METHODS, "sum", "sum", "expand"]),
            self.ids(count, segments, self.chance(0.4)),
        )
        options, rows = {}, segments if name == "expand" else count
        if name != "expand":
            options["skipna"] = self.chance(0.4)
            if self.chance(0.3):
                rows = self.size(count + 1)
                options["indices"] = self.disturb(self.ids(count, rows))
        if name == "sum" and self.chance(0.5):
            shape = (count, *row[: self.rng.integers(3)])
            options["weights"] = self.disturb(
                self.values(shape, self.pick(["f", "d", "e", "int32"]))
            )
        data = self.disturb(self.data((rows, *row), self.chance(0.3)))
        by_offsets = self.chance(0.3) and ids.dtype.kind == "i" and (np.diff(ids) >= 0).all()
        offsets = np.searchsorted(ids, np.arange(segments + 1)) if by_offsets else None

        def call():
            s = ko.Segments.from_offsets(offsets) if by_offsets else ko.Segments(ids, segments)
            return getattr(s, name)(data, **options)

        return call

    def update(self):
        row, count, segments = self.rows()
        rows = self.size(count + 1)
        grad, table = (
            self.values((x, *row), self.pick(["f", self.dtype])) for x in (rows, segments)
        )
        args = [self.disturb(x) for x in (grad, self.ids(count, segments), self.ids(count, rows))]
        return lambda: ko.sparse_segment_sum_grad(
            *args, segments, out=table.copy(), accumulate=True, scale=-2
        )

    def raw_call(self):
        """Arguments that no check has seen. A sanitizer is the judge."""
        row, count, segments = self.rows()
        self.dtype = self.pick(["f", "d", self.dtype])
        keys, indices = self.ids(count, segments, self.chance(0.5)), self.ids(count, count)
        x, table = self.values((count, *row)), self.values((segments, *row))
        pairs = np.stack([self.ids(count, segments, True), indices], 1).astype("int64")
        offsets = np.append(self.ids(segments, count, True).astype("int64"), count)
        source, order = self.pick([(keys, x) for x in range(3)] + [(offsets, 3)])
        ids = SimpleNamespace(source=self.disturb(source), order=order, segments=segments)
        ids.keys, ids.positions = self.disturb(keys), self.pick([None, None, self.disturb(indices)])
        ids.is_own, ids.sort = self.chance(0.5), lambda: self.disturb(pairs)
        weights = self.pick([None, None, self.values((count, *row[:1]))])
        out = np.zeros(table.shape, self.pick([x.dtype, x.dtype, "d", "int64"]))
        code, fill = int(self.rng.integers(10)) * self.chance(0.6), self.pick([0, 0.0, 0.0])
        terms = [ids, x, self.pick([None, indices]), weights, self.chance(0.3), 1.0]
        name, args = self.pick(
            [("reduce_checked", [code, *terms, self.chance(0.2), fill, out])] * 5
            + [("reduce_prepared", [OutcomeTable(self.pick(list(RULES)), 0), *terms])] * 2
            + [
                ("copy_transposed", [np.moveaxis(x, 0, -1)]),
                ("copy_keys", [keys]),
                ("keys_of_offsets", [offsets]),
                ("sort_keys", [keys, segments]),
                ("expand_rows", [table, table[:1].copy(), keys, x]),
                ("normalise_rows", [self.chance(0.5), x, table, keys, x]),
                (
                    "dot_rows",
                    [
                        x,
                        self.pick([None, indices]),
                        table,
                        keys,
                        np.zeros((count, *row[:1]), x.dtype),
                    ],
                ),
                ("add_rows", [x, keys, 0.5, table]),
            ]
        )
        args = [self.disturb(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        if self.chance(0.1) and name != "sort_keys":
            first = 2 * name.startswith("reduce")  # Those two are ours, and never a caller's.
            args[self.rng.integers(first, len(args))] = self.pick(JUNK)
        try:
            return bool(getattr(native.extension, name)(*args) is True)
        except IndexError:
            assert name == "add_rows"
            return False

    def run(self):
        """Return whether the call gave a result."""
        isa, threads = self.pick(native.available_isas()[:-1]), self.pick([1, 2, 5])
        if self.chance(0.4):
            with on_isa(isa), ko.num_threads(threads):
                return self.raw_call()
        call, outcomes = self.pick([self.method] * 6 + [self.update])(), []
        for name in ("numpy", isa):
            with on_isa(name), ko.num_threads(threads):
                try:
                    outcomes.append(call())
                except REFUSALS as error:
                    outcomes.append(repr(error))
        expected, result = outcomes
        if isinstance(expected, str) or isinstance(result, str):
            assert str(result) == str(expected)
            return False
        tolerance = 4 * np.finfo(result.dtype).eps if result.dtype.kind in "fc" else 0
        if result.real.dtype == "d":  # There is nothing wider to sum in.
            tolerance *= 10_000
        if result.real.dtype == "f":
            tolerance *= 8
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, tolerance, tolerance)
        return True

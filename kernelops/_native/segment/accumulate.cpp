// Adds a tile of rows to a table of totals that the caller keeps. Python feeds it what no other
// kernel reads in one call: data that needs converting, complex parts, and rows of several strides.
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Long enough that a contiguous column is read a page or more at a time. The keys stay in L1.
constexpr Index kBatch = 2048;
// Contiguous columns are read this many at once, to use a whole cache line of totals.
constexpr Index kColumns = 8;

// Unsigned arithmetic wraps, and signed would be undefined.
template <class Op, class Total>
INLINE Total combine(Total total, Total x) {
  if constexpr (std::is_floating_point_v<Total> && Op::kRounds) {
    return Op::apply(total, x);
  } else if constexpr (Op::kRounds) {
    return Total(Op::apply(std::uint64_t(total), std::uint64_t(x)));
  } else {
    const Total best = (Op::kIdentity < 0 ? x > total : x < total) ? x : total;
    return x != x ? x : best;
  }
}

template <class Op, class Total, class T>
INLINE Total reduce_run(Total total, const T* data, Index count, Index stride) {
  Index i = 0;
  if constexpr (std::is_floating_point_v<T>) {  // The compiler may not reorder these itself.
    constexpr int L = kLanes<Total>;
    using V = Vec<Total>;
    if (stride == 1 && count >= L) {
      V even = splat<V>(Total(Op::kIdentity));
      V odd = even;
      const auto at = [&](Index place) { return convert<V>(load<Vec<T, L>>(data + place)); };
      for (; i + 2 * L <= count; i += 2 * L) {
        even = Op::apply(even, at(i));
        odd = Op::apply(odd, at(i + L));
      }
      if (i + L <= count) {
        even = Op::apply(even, at(i));
        i += L;
      }
      const V all = reduce_lanes(Op::apply(even, odd), [](V a, V b) { return Op::apply(a, b); });
      total = combine<Op>(total, all[0]);
    }
  } else if (stride == 1) {
    for (; i < count; ++i) total = combine<Op>(total, Total(data[i]));
  }
  for (; i < count; ++i) total = combine<Op>(total, Total(data[i * stride]));
  return total;
}

// A batch's keys. They are a checked copy, since another thread may write to the caller's.
struct Batch {
  Index count, runs;
  Index keys[kBatch];
  std::int32_t starts[kBatch + 1];  // of the runs, where those are long
  bool has_long_runs;

  bool read(const Accumulation& p, Index begin) {
    count = min(kBatch, p.count - begin);
    read_ids(p.keys, begin, count, keys);
    if (!all_below(keys, count, p.segments, true)) return false;
    Index changes = 0;
    for (Index i = 1; i < count; ++i) changes += keys[i] != keys[i - 1];
    runs = changes + 1;
    has_long_runs = runs * tuning::kLongRun <= count;
    if (has_long_runs) find_starts();
    return true;
  }

  void find_starts() {
    Index found = 1;
    Index i = 1;
    starts[0] = 0;
    for (; i + kLanes<Index> <= count; i += kLanes<Index>) {
      for (unsigned bits = differences(keys + i, keys + i - 1); bits; bits &= bits - 1)
        starts[found++] = std::int32_t(i + __builtin_ctz(bits));
    }
    for (; i < count; ++i) {
      if (keys[i] != keys[i - 1]) starts[found++] = std::int32_t(i);
    }
    starts[found] = std::int32_t(count);
  }

  void add_to(Index* __restrict counts) const {
    if (has_long_runs) {
      for (Index run = 0; run < runs; ++run) {
        if (keys[starts[run]] >= 0) counts[keys[starts[run]]] += starts[run + 1] - starts[run];
      }
    } else {
      for (Index i = 0; i < count; ++i) {
        if (keys[i] >= 0) ++counts[keys[i]];
      }
    }
  }
};

template <class Op, class Total, class T>
void add_batch(const Accumulation& p, const Batch& batch, Index begin) {
  const Index width = p.width;
  const Index down = p.row_stride;
  const Index right = p.column_stride;
  const Index count = batch.count;
  const T* __restrict const data = static_cast<const T*>(p.data) + begin * down;
  Total* __restrict const totals = static_cast<Total*>(p.totals);
  const bool by_columns = width < 4 || max(down, -down) < max(right, -right);
  const Index block = by_columns ? kColumns : width;
  for (Index first = 0; first < width; first += block) {
    const Index end = min(first + block, width);
    const auto each_row = [&](const auto& add) INLINED {
      for (Index i = 0; i < count; ++i) {
        if (batch.keys[i] >= 0) add(batch.keys[i], data + i * down);
      }
    };
    if (by_columns && batch.has_long_runs) {
      for (Index j = first; j < end; ++j) {
        for (Index run = 0; run < batch.runs; ++run) {
          const Index start = batch.starts[run];
          const Index key = batch.keys[start];
          if (key < 0) continue;
          Total& total = totals[key * width + j];
          const T* const column = data + start * down + j * right;
          total = reduce_run<Op>(total, column, batch.starts[run + 1] - start, down);
        }
      }
    } else if (width == 1) {
      each_row([&](Index key, const T* x) { totals[key] = combine<Op>(totals[key], Total(*x)); });
    } else {
      const auto add_rows = [&](auto step) INLINED {
        each_row([&](Index key, const T* row) INLINED {
          Total* const to = totals + key * width;
          for (Index j = first; j < end; ++j) to[j] = combine<Op>(to[j], Total(row[j * step]));
        });
      };
      right == 1 ? add_rows(Constant<1>()) : add_rows(right);
    }
  }
}

using AddBatch = void (*)(const Accumulation&, const Batch&, Index);

template <class T>
AddBatch choose(const Accumulation& p) {
  if (p.reduction == Reduction::kMax) return add_batch<Extreme<true>, T, T>;
  if (p.reduction == Reduction::kMin) return add_batch<Extreme<false>, T, T>;
  const bool multiplies = p.reduction == Reduction::kProd;
  if constexpr (std::is_floating_point_v<T>) {
    return multiplies ? add_batch<Product, double, T> : add_batch<Sum, double, T>;
  } else {
    using U = std::make_unsigned_t<T>;  // It has the same bits, and so halves the code.
    if (multiplies) return add_batch<Product, U, U>;
    if constexpr (sizeof(T) < 8) {
      if (p.widens) return add_batch<Sum, std::int64_t, T>;
    }
    return add_batch<Sum, U, U>;
  }
}

// In the order of Number.
constexpr AddBatch (*kChoosers[])(const Accumulation&) = {
    choose<std::int8_t>,  choose<std::int16_t>,  choose<std::int32_t>,  choose<std::int64_t>,
    choose<std::uint8_t>, choose<std::uint16_t>, choose<std::uint32_t>, choose<std::uint64_t>,
    choose<float>,        choose<double>};

}  // namespace

bool accumulate(const Accumulation& p) {
  const AddBatch add = kChoosers[int(p.number)](p);
  Batch batch;
  for (Index begin = 0; begin < p.count; begin += kBatch) {
    if (!batch.read(p, begin)) return false;
    if (p.counts) batch.add_to(p.counts);
    add(p, batch, begin);
  }
  return true;
}

}  // namespace kernelops::KERNELOPS_ISA

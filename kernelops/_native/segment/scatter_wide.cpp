// Reductions over keys in any order, for wide rows and a result that fits the caches. The input is
// read in order. Each stretch of it, fixed by the shape, has a table of totals in the data's own
// precision; a float32 total moves on to double precision every kRowsPerSum rows. Where there are
// more threads than tables, each takes a range of a table's keys.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/key_range.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using tuning::kRowsPerSum;

template <class T, class Op>
class WideScatter {
  static constexpr Index L = kLanes<T>;
  static constexpr bool kSpills = Op::kRounds && sizeof(T) == 4;

 public:
  explicit WideScatter(const FloatProblem<T>& p)
      : p_(p), ld_(round_up(p.width, L)), slots_(round_up(p.segments, 16)) {
    // A table must repay its clearing and merging. A power of two divides evenly among threads.
    const Index tasks = p.count * p.width * kSize<T> / tuning::kTaskBytes;
    const Index fitting = tuning::kAllTablesBytes / (3 * slots_ * ld_ * kSize<T>);
    const Index max_tables =
        min(min(tasks, fitting), max(earned_tables(p.count, p.segments, 2), 2));
    while (2 * tables_ <= max_tables) tables_ *= 2;
    parts_ = max(min(thread_count(), tasks) / tables_, 1);
    totals_.resize(tables_ * slots_ * ld_ * kSize<T>);
    if (kSpills) spills_.resize(tables_ * slots_ * ld_ * kSize<double>);
    counts_.resize(tables_ * slots_ * kSize<Count>);
  }

  bool run() {
    const KeyRanges ranges(p_, parts_, kLineBytes / kSize<Count>);
    const auto fill = [&](Index task) {
      return fill_table(task % tables_, ranges, task / tables_);
    };
    if (ranges.has_bad_id || !parallel_all(tables_ * ranges.count, fill)) return false;
    const Index step = ceil_div(tuning::kTaskBytes, (tables_ + 1) * ld_ * kSize<T>);
    parallel_ranges(p_.segments, step, [&](Index key, Index end) {
      for (; key < end; ++key) write_result(key);
    });
    return true;
  }

 private:
  bool fill_table(Index table, const KeyRanges& ranges, Index range) {
    const Index first_key = ranges.starts[range];
    const Index span = ranges.starts[range + 1] - first_key;
    const Index first_slot = table * slots_ + first_key;
    fill(totals_.as<T>() + first_slot * ld_, span * ld_, T(Op::kIdentity));
    fill(counts_.as<Count>() + first_slot, span, Count(0));
    const auto add = [&](const KeptRows<T>& kept) {
      with_constant<1, 3>(ld_ / L, [&](auto n) { add_rows<n() % 3>(first_slot, kept); });
    };
    const auto start = [&](Index stretch) {
      return ranges.find(range, p_.count * stretch / tables_);
    };
    return for_rows_of_keys<Op>(ranges.problem(p_), start(table), start(table + 1), first_key, span,
                                add);
  }

  // A row is N vectors; N = 0 stands for any number. The last one overlaps its neighbour in the
  // data, but not in the table.
  template <int N>
  void add_rows(Index first_slot, const KeptRows<T>& kept) const {
    using V = Vec<T>;
    const auto [rows, slots, weights, count, ahead] = kept;
    const T* const data = p_.data;
    const Index stride = p_.stride;
    const Index ld = N ? N * L : ld_;
    const Index last = p_.width - L;
    T* const table = totals_.as<T>() + first_slot * ld;
    Count* const counts = counts_.as<Count>() + first_slot;
    for (Index i = 0; i < count; ++i) {
      const T* row = data + rows[i] * stride;
      const T* next_row = data + rows[i + ahead] * stride;
      T* totals = table + slots[i] * ld;
      T* next_totals = table + slots[i + ahead] * ld;
      const T weight = Op::kWeighted ? weights[i] : 1;
      const auto add = [&](Index to, Index from) INLINED {
        if (N == 0) {
          prefetch(next_row + from, 0);
          prefetch(next_totals + to, 0);
        }
        store(totals + to, Op::apply(load<V>(totals + to), load<V>(row + from) * weight));
      };
      for (Index column = 0; column < ld - L; column += L) add(column, column);
      add(ld - L, last);
      const Count seen = ++counts[slots[i]];
      if (kSpills && __builtin_expect(seen % kRowsPerSum == 0, 0)) {
        spill<Op>(totals, spills_.as<double>() + (first_slot + slots[i]) * ld, ld,
                  seen == kRowsPerSum);
      }
    }
  }

  void write_result(Index key) const {
    constexpr int D = kLanes<double>;
    using Wide = Vec<double>;
    const Count* const counts = counts_.as<Count>() + key;
    const Index width = p_.width;
    const Index ld = ld_;
    const Index step = slots_;
    const Index end = tables_ * slots_;
    T* const out = p_.out + key * width;
    Index count = 0;
    for (Index at = 0; at < end; at += step) count += counts[at];
    if (!count) return fill(out, width, p_.fill);
    const bool divides = is_average(p_.reduction);
    const double by = divisor(p_.reduction, double(count));
    const T* const totals = totals_.as<T>() + key * ld;
    const double* const spills = kSpills ? spills_.as<double>() + key * ld : nullptr;
    for (Index j = 0; j < ld; j += D) {
      Wide total = splat<Wide>(Op::kIdentity);
      for (Index at = 0; at < end; at += step) {
        total = Op::apply(total, convert<Wide>(load<Vec<T, D>>(totals + at * ld + j)));
        if (kSpills && counts[at] >= kRowsPerSum)
          total = Op::apply(total, load<Wide>(spills + at * ld + j));
      }
      store(out + (j < ld - L ? j : j + width - ld),
            convert<Vec<T, D>>(divides ? total / by : total));
    }
  }

  const FloatProblem<T>& p_;
  const Index ld_, slots_;
  Index tables_ = 1, parts_;
  Scratch totals_, spills_, counts_;
};

}  // namespace

bool suits_wide_scatter(const SegmentProblem& p) {
  const Index row_bytes = p.width * bytes_of(p.number);
  const Index table_bytes = round_up(p.segments, 16) * round_up(row_bytes, kVectorBytes);
  // There must be room for two tables, each with its double-precision totals.
  return row_bytes >= kVectorBytes && p.count <= UINT32_MAX &&
         p.count >= tuning::kRowsPerTableRow * max(p.segments, 16) &&
         6 * table_bytes <= tuning::kAllTablesBytes;
}

template <class T>
bool scatter_wide(const FloatProblem<T>& p) {
  return with_operator(p, [&](auto op) { return WideScatter<T, decltype(op)>(p).run(); });
}

template bool scatter_wide(const FloatProblem<float>&);
template bool scatter_wide(const FloatProblem<double>&);

}  // namespace kernelops::KERNELOPS_ISA

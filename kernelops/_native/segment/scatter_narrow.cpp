// Reductions over keys in any order, for narrow rows. Each stretch of the input,
// fixed by the shape, is scattered into a table of totals of its own; the tables are then merged.
// Where there are more threads than tables, each takes a range of a table's keys.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using Count = std::uint32_t;
using Slot = std::uint32_t;

// Rows that a task must skip go to one of these spare slots, which costs less than a branch.
constexpr Slot kSpareSlots = 16;
constexpr Index kReplicas = 4;

// Sums and products are kept in double precision.
template <class T, class Op>
using Total = std::conditional_t<Op::kRounds, double, T>;

// A table row is whole vectors; the last one overlaps its neighbour in the data, not in the table.
template <class A>
Index table_ld(Index width) {
  return with_lanes<kLanes<A>>(width, [&](auto lanes) { return round_up(width, lanes()); });
}

template <class T, class A>
struct Batch {
  const T* rows;
  Index stride, width;
  const Slot* slots;
  Index count;
  A* table;
  Count* counts;
};

// A row is N vectors of L columns; N = 0 stands for any number.
template <class T, class Op, int L, int N>
void scatter_rows(const Batch<T, Total<T, Op>>& batch) {
  using A = Total<T, Op>;
  using V = Vec<A, L>;
  const auto [rows, stride, width, slots, count, table, counts] = batch;
  const Index last = N == 1 ? 0 : width - L;
  const Index ld = N ? N * L : round_up(width, L);
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) {
    const T* row = rows + i * stride;
    A* totals = table + slots[i] * ld;
    const auto add = [=](Index to, Index from) {
      store(totals + to, Op::apply(load<V>(totals + to), convert<V>(load<Vec<T, L>>(row + from))));
    };
    // Any other first column shows in the total, so only this one needs marking as seen.
    if (!Op::kRounds && __builtin_expect(row[0] == T(Op::kIdentity), 0)) counts[slots[i]] = 1;
    for (Index column = 0; column < ld - L; column += L) add(column, column);
    add(ld - L, last);
  }
}

// Reads keys as slots: their offset from `first` within `span`, or else a spare slot after that.
// Returns false if a key is too large, or negative where that is no way to drop a row.
template <class I>
bool read_slots(const I* keys, Index count, Index segments, bool drops, Slot first, Slot span,
                const Slot* replicas, Slot* __restrict slots) {
  using U = std::make_unsigned_t<I>;
  U negative = 0;
  U too_large = 0;
  for (Slot i = 0; i < Slot(count); ++i) {
    const U key = U(keys[i]);
    negative |= key;
    too_large |= (U(segments - 1) - key) & ~key;
    const Slot slot = (Slot(key) - first) | -Slot(key >> (8 * sizeof(U) - 1));
    const Slot spare = span + i % kSpareSlots;
    slots[i] = (slot < spare ? slot : spare) + replicas[i];
  }
  return I(too_large) >= 0 && (drops || I(negative) >= 0);
}

template <class T, class Op>
class Scatter {
  using A = Total<T, Op>;

 public:
  explicit Scatter(const Segments<T>& p)
      : p_(p), ld_(table_ld<A>(p.width)), counted_(is_average(p.reduction) || !Op::kRounds) {
    const Index table_bytes = p.segments * (ld_ * kSize<A> + (counted_ ? kSize<Count> : 0));
    const Index bytes = p.count * (p.width * kSize<T> + 32);
    replicas_ =
        table_bytes <= tuning::kReplicatedTableBytes && p.count > 64 * p.segments ? kReplicas : 1;
    // A table must earn its clearing and merging. Powers of two share out evenly.
    const Index max_tables =
        min(min(tuning::kMaxTables, bytes / (2 * tuning::kTaskBytes)),
            min(tuning::kAllTablesBytes / table_bytes,
                max(p.count / (32 * replicas_ * p.segments), 2 * p.count >= p.segments ? 2 : 1)));
    while (2 * tables_ <= max_tables) tables_ *= 2;
    const Index parts = clamp(
        min(thread_count() / tables_, table_bytes / tuning::kScatterTableBytes), 1, p.segments);
    span_ = ceil_div(p.segments, parts);
    parts_ = ceil_div(p.segments, span_);
    slots_ = round_up(replicas_ * (span_ + kSpareSlots), 16);
    totals_.resize(tables_ * parts_ * slots_ * ld_ * kSize<A>);
    if (counted_) counts_.resize(tables_ * parts_ * slots_ * kSize<Count>);
    kernel_ = with_lanes<kLanes<A>>(p.width, [&](auto lanes) {
      constexpr int L = lanes();
      if constexpr (L == kLanes<A>) {
        if (ld_ > 2 * L) return scatter_rows<T, Op, L, 0>;
      }
      return ld_ == L ? scatter_rows<T, Op, L, 1> : scatter_rows<T, Op, L, 2>;
    });
  }

  bool run() {
    bool valid = true;
    parallel_for(tables_ * parts_, [&](Index task) {
      if (!fill_table(task / parts_, task % parts_))
        __atomic_store_n(&valid, false, __ATOMIC_RELAXED);
    });
    if (!valid) return false;
    const Index step = ceil_div(tuning::kTaskBytes, tables_ * replicas_ * ld_ * kSize<A>);
    for (Index part = 0; part < parts_; ++part) {
      parallel_ranges(min(span_, p_.segments - part * span_), step,
                      [&](Index begin, Index end) { write_results(part, begin, end); });
    }
    return true;
  }

 private:
  Index first_slot(Index table, Index part) const { return (table * parts_ + part) * slots_; }

  bool fill_table(Index table, Index part) {
    alignas(64) Index rows[kIdBatch];
    alignas(64) Slot slots[kIdBatch], replicas[kIdBatch];
    alignas(64) T gathered[kIdBatch * max(kLanes<T>, tuning::kScatterRowBytes / kSize<T>)];
    A* const totals = totals_.as<A>() + first_slot(table, part) * ld_;
    Count* const counts = counted_ ? counts_.as<Count>() + first_slot(table, part) : nullptr;
    fill(totals, slots_ * ld_, A(Op::kIdentity));
    if (counts) std::memset(counts, 0, slots_ * sizeof(Count));
    const Index end = p_.count * (table + 1) / tables_;
    for (Index i = 0; i < min(kIdBatch, p_.count); ++i)
      replicas[i] = Slot((i & (replicas_ - 1)) * (span_ + kSpareSlots));
    for (Index at = p_.count * table / tables_; at < end; at += kIdBatch) {
      const Index count = min(kIdBatch, end - at);
      const auto read = [&](auto key) {
        return read_slots(static_cast<const decltype(key)*>(p_.keys.data) + at, count, p_.segments,
                          p_.grouping == Grouping::kUnsorted, Slot(part * span_), Slot(span_),
                          replicas, slots);
      };
      if (!(p_.keys.format == Ids::kInt32 ? read(std::int32_t()) : read(std::int64_t())))
        return false;
      if (p_.rows.format == Ids::kCounting) {
        kernel_({p_.data + at * p_.stride, p_.stride, p_.width, slots, count, totals, counts});
      } else {
        read_ids(p_.rows, at, count, rows);
        if (!all_below(rows, count, p_.data_rows)) return false;
        gather_rows(p_, at, rows, count, gathered);
        kernel_({gathered, p_.width, p_.width, slots, count, totals, counts});
      }
      if (is_average(p_.reduction)) {
        for (Index i = 0; i < count; ++i) ++counts[slots[i]];
      }
    }
    return true;
  }

  // Merges slots [begin, end) of all tables into the first, and writes them out.
  void write_results(Index part, Index begin, Index end) {
    const Index first = first_slot(0, part) + begin;
    const Index count = end - begin;
    A* const totals = totals_.as<A>() + first * ld_;
    Count* const counts = counted_ ? counts_.as<Count>() + first : nullptr;
    for (Index copy = 1; copy < tables_ * replicas_; ++copy) {
      const Index other =
          first_slot(copy / replicas_, 0) + copy % replicas_ * (span_ + kSpareSlots);
      const A* __restrict more = totals + other * ld_;
      for (Index i = 0, size = count * ld_; i < size; ++i)
        totals[i] = Op::apply(totals[i], more[i]);
      if (counts) {
        for (Index i = 0; i < count; ++i) counts[i] += counts[other + i];
      }
    }
    T* const out = p_.out + (part * span_ + begin) * p_.width;
    const T empty = p_.fill;
    if (!Op::kRounds) {
      for_each_result(out, totals, count, [&](Index i, const A* row, auto total) {
        const bool unseen = (row[0] == A(Op::kIdentity)) & (counts[i] == 0);
        return unseen ? splat<decltype(total)>(empty) : total;
      });
    } else if (counts) {
      const Reduction reduction = p_.reduction;
      for_each_result(out, totals, count, [&](Index i, const A*, auto total) {
        return total / A(divisor(reduction, counts[i] + (counts[i] == 0)));
      });
    } else {
      for_each_result(out, totals, count, [](Index, const A*, auto total) { return total; });
    }
  }

  template <class Finish>
  void for_each_result(T* __restrict out, const A* totals, Index count, const Finish& finish) {
    with_lanes<kLanes<A>>(p_.width, [&](auto lanes) {
      constexpr int L = lanes();
      const Index width = L == 1 ? 1 : p_.width;
      const Index ld = L == 1 ? 1 : ld_;
      for (Index i = 0; i < count; ++i) {
        for (Index column = 0; column < ld; column += L) {
          const A* row = totals + i * ld;
          const Vec<A, L> total = finish(i, row, load<Vec<A, L>>(row + column));
          store(out + i * width + min(column, width - L), convert<Vec<T, L>>(total));
        }
      }
    });
  }

  const Segments<T>& p_;
  const Index ld_;
  const bool counted_;
  Index tables_ = 1, replicas_, parts_, span_, slots_;
  Scratch totals_, counts_;
  void (*kernel_)(const Batch<T, A>&);
};

}  // namespace

template <class T>
bool suits_narrow_scatter(const Segments<T>& p) {
  const Index row_bytes = p.width * kSize<T>;
  const Index slot_bytes = table_ld<double>(p.width) * kSize<double> + kSize<Count>;
  const Index table_bytes = (p.segments + kSpareSlots) * slot_bytes;
  if (p.count > UINT32_MAX || p.segments > min(16 * p.count, INT32_MAX)) return false;
  if (row_bytes > tuning::kScatterRowBytes) {
    return p.width < kLanes<T> && table_bytes <= tuning::kScatterTableBytes &&
           p.count >= 16 * (p.segments + kSpareSlots);
  }
  return table_bytes <= tuning::kAllTablesBytes || slot_bytes <= 3 * row_bytes;
}

template <class T>
bool scatter_narrow(const Segments<T>& p) {
  return with_operator(p, [&](auto op) { return Scatter<T, Unweighted<decltype(op)>>(p).run(); });
}

template bool suits_narrow_scatter(const Segments<float>&);
template bool suits_narrow_scatter(const Segments<double>&);
template bool scatter_narrow(const Segments<float>&);
template bool scatter_narrow(const Segments<double>&);

}  // namespace kernelops::KERNELOPS_ISA

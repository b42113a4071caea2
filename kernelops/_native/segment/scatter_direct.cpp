// Reductions over keys in any order, where a key has too few rows to pay for a table or a sort. The
// result itself holds the totals, and each thread takes a range of its keys. The few keys with many
// rows get a second total in double precision.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/key_range.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using tuning::kRowsPerSum;

template <class T, class Op>
class DirectScatter {
  static constexpr bool kSpills = Op::kRounds;

 public:
  explicit DirectScatter(const FloatProblem<T>& p)
      : ranges_(p, count_threads(p), granule(p)),
        p_(ranges_.problem(p)),
        ld_(round_up(p.width, kLineBytes / kSize<double>)),
        counts_(p.segments * kSize<Count> + ranges_.count * kLineBytes),
        positions_(kSpills ? p.segments * kSize<Count> : 0),
        spills_(kSpills ? min(p.count / kRowsPerSum, p.segments) * ld_ * kSize<double> : 0) {}

  bool run() {
    return !ranges_.has_bad_id &&
           parallel_all(ranges_.count, [&](Index range) { return reduce(range); });
  }

 private:
  static Index count_threads(const FloatProblem<T>& p) {
    const Index bytes = (p.count + p.segments) * p.width * kSize<T>;
    return clamp(bytes / tuning::kTaskBytes, 1, thread_count());
  }

  // Key ranges start at multiples of this. That gives them whole cache lines where possible and,
  // with many keys, keeps the table of partition_by_key small.
  static Index granule(const FloatProblem<T>& p) { return p.segments > 1 << 18 ? 16 : 2; }

  bool reduce(Index range) {
    const Index first = ranges_.starts[range];
    const Index end = ranges_.starts[range + 1];
    // The counts are indexed by key, with a cache line between two ranges against false sharing.
    Count* const counts = counts_.as<Count>() + range * (kLineBytes / kSize<Count>);
    fill(p_.out + first * p_.width, (end - first) * p_.width, T(Op::kIdentity));
    fill(counts + first, end - first, Count(0));
    return with_lanes<kLanes<T>>(p_.width, [&](auto lanes) {
      constexpr int L = int(max(lanes(), kChunk<T>));
      const auto add = [&](const KeptRows<T>& kept) {
        p_.width == L ? add_rows<L, true>(first, counts + first, kept)
                      : add_rows<L, false>(first, counts + first, kept);
      };
      const bool valid = for_rows_of_keys<Op>(
          p_, ranges_.find(range, 0), ranges_.find(range, p_.count), first, end - first, add);
      if (valid) finish<L>(first, end, counts);
      return valid;
    });
  }

  // The last vector of a row may overlap its neighbour, so it is computed before that is stored.
  template <int L, class Compute>
  INLINE static void update(T* totals, Index width, const Compute& compute) {
    const Vec<T, L> last = compute(width - L);
    for (Index column = 0; column < width - L; column += L) store(totals + column, compute(column));
    store(totals + width - L, last);
  }

  template <int L, bool OneVector>
  [[gnu::noinline]] void add_rows(Index first, Count* counts, const KeptRows<T>& kept) {
    using V = Vec<T, L>;
    const auto [rows, slots, weights, count, ahead] = kept;
    const Index stride = p_.stride;
    const Index width = OneVector ? L : p_.width;
    const T* const data = p_.data;
    T* const out = p_.out + first * width;
    // An input that cannot stay in L3 would only push the result out of it.
    const bool streams = !is_gathered(p_) && exceeds_l3(p_.count * width * kSize<T>, 1);
    const auto prefetch_input = [streams](const T* from, Index bytes) INLINED {
      streams ? prefetch<kNonTemporal>(from, bytes) : prefetch(from, bytes);
    };
    for (Index i = 0; i < count; ++i) {
      const T* row = data + rows[i] * stride;
      const T* next_row = data + rows[i + ahead] * stride;
      T* totals = out + slots[i] * width;
      T* next_totals = out + slots[i + ahead] * width;
      const T weight = Op::kWeighted ? weights[i] : 1;
      prefetch(counts + slots[i + ahead], 0);
      prefetch_input(next_row + width, -1);
      prefetch(next_totals + width, -1);
      update<L>(totals, width, [&](Index column) INLINED {
        prefetch_input(next_row + column, 0);
        prefetch(next_totals + column, 0);
        return Op::apply(load<V>(totals + column), load<V>(row + column) * weight);
      });
      const Count seen = ++counts[slots[i]];
      if (kSpills && __builtin_expect(seen % kRowsPerSum == 0, 0)) {
        if (seen == kRowsPerSum)
          positions_.as<Count>()[first + slots[i]] =
              __atomic_fetch_add(&used_, 1, __ATOMIC_RELAXED);
        spill<Op>(totals, spills_of(first + slots[i]), width, seen == kRowsPerSum);
      }
    }
  }

  double* spills_of(Index key) const {
    return spills_.as<double>() + positions_.as<Count>()[key] * ld_;
  }

  template <int L>
  void finish(Index key, Index end, const Count* counts) const {
    using V = Vec<T, L>;
    const Index width = p_.width;
    const Reduction reduction = p_.reduction;
    const bool divides = is_average(reduction);
    const bool fills = p_.fill != T(Op::kIdentity);
    for (T* totals = p_.out + key * width; key < end; ++key, totals += width) {
      const Count count = counts[key];
      if (kSpills && count >= kRowsPerSum) {
        const double* spills = spills_of(key);
        const double by = divides ? divisor(reduction, count) : 1;
        for (Index j = 0; j < width; ++j)
          totals[j] = T(Op::apply(spills[j], double(totals[j])) / by);
      } else if (fills && !count) {
        update<L>(totals, width, [empty = splat<V>(p_.fill)](Index) { return empty; });
      } else if (divides) {
        const T by = T(divisor(reduction, double(max(count, 1))));
        update<L>(totals, width, [=](Index column) { return load<V>(totals + column) / by; });
      }
    }
  }

  const KeyRanges ranges_;
  const FloatProblem<T> p_;
  const Index ld_;
  const Scratch counts_, positions_, spills_;
  alignas(64) Count used_ = 0;
};

}  // namespace

bool suits_direct_scatter(const SegmentProblem& p) {
  const Index row_bytes = p.width * bytes_of(p.number);
  return row_bytes >= tuning::kScatterRowBytes && row_bytes <= tuning::kDirectRowBytes &&
         p.count >= p.segments && p.count < tuning::kRowsPerTableRow * p.segments &&
         p.count <= UINT32_MAX;
}

template <class T>
bool scatter_direct(const FloatProblem<T>& p) {
  return with_operator(p, [&](auto op) { return DirectScatter<T, decltype(op)>(p).run(); });
}

template bool scatter_direct(const FloatProblem<float>&);
template bool scatter_direct(const FloatProblem<double>&);

}  // namespace kernelops::KERNELOPS_ISA

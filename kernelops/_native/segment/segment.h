// What the ways of reducing segments share: the operators, and the divisor of an average.
#pragma once

#include "core/problems.h"
#include "segment/tuning.h"
#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {

// A problem as the tuned kernels read it: rows of floats that are contiguous, and stored as S.
template <class S>
struct FloatProblem : SegmentLayout {
  using T = Accumulator<S>;
  const S* data;
  const T* weights;
  T* out;
  S* half_out;  // takes the place of `out` where the result is rounded to half precision
  T fill;       // the value of an empty segment

  explicit FloatProblem(const SegmentProblem& p)
      : SegmentLayout(p),
        data(static_cast<const S*>(p.data)),
        weights(static_cast<const T*>(p.weights)),
        out(is_half(p.out_number) ? nullptr : static_cast<T*>(p.out)),
        half_out(is_half(p.out_number) ? static_cast<S*>(p.out) : nullptr),
        fill(T(p.fill)) {}
};

struct Sum {
  static constexpr double kIdentity = 0;
  static constexpr bool kRounds = true, kWeighted = false;
  template <class V>
  INLINE static V apply(V total, V x) {
    return total + x;
  }
};

struct WeightedSum : Sum {
  static constexpr bool kWeighted = true;
};

// Each head of a row has a weight of its own.
struct HeadedSum : WeightedSum {};

struct Product {
  static constexpr double kIdentity = 1;
  static constexpr bool kRounds = true, kWeighted = false;
  template <class V>
  INLINE static V apply(V total, V x) {
    return total * x;
  }
};

template <bool Highest>
struct Extreme {
  static constexpr double kIdentity = Highest ? -__builtin_inf() : __builtin_inf();
  static constexpr bool kRounds = false, kWeighted = false;
  template <class V>
  INLINE static V apply(V total, V x) {
    if constexpr (std::is_arithmetic_v<V>) {  // Compilers would branch.
      using Chunk = Vec<V, kChunk<V>>;
      return apply(splat<Chunk>(total), splat<Chunk>(x))[0];
    } else {
      const V best = (Highest ? x > total : x < total) ? x : total;  // keeps a NaN in `total`
      return x != x ? x : best;
    }
  }
};

template <class Op>
using Unweighted = std::conditional_t<Op::kWeighted, Sum, Op>;

template <class T, class Visit>
auto with_operator(const FloatProblem<T>& p, const Visit& visit) {
  switch (p.reduction) {
    case Reduction::kProd:
      return visit(Product());
    case Reduction::kMax:
      return visit(Extreme<true>());
    case Reduction::kMin:
      return visit(Extreme<false>());
    default:
      return p.weights ? visit(WeightedSum()) : visit(Sum());
  }
}

INLINE bool is_average(Reduction reduction) {
  return reduction == Reduction::kMean || reduction == Reduction::kSqrtN;
}

INLINE bool is_spread(Reduction reduction) {
  return reduction == Reduction::kVariance || reduction == Reduction::kDeviation;
}

// Whether the result depends on the rows' positions: first, last, argmax and argmin.
INLINE bool reads_positions(Reduction reduction) { return reduction >= Reduction::kFirst; }

// What an average divides the sum of `count` rows by.
INLINE double divisor(Reduction reduction, double count) {
  return reduction == Reduction::kSqrtN ? __builtin_sqrt(count) : count;
}

// The most tables that `count` rows pay for, if merging a slot costs `merge_cost` rows.
INLINE Index earned_tables(Index count, Index slots, Index merge_cost) {
  const Index rows = count / (slots * merge_cost);
  return max(min(rows / tuning::kRowsPerKeyOfFewTables, tuning::kFewTables),
             min(rows / tuning::kRowsPerKeyOfTable, tuning::kMaxTables));
}

// Bit i is set if keys[i] differs from the key before it, for `count` <= 64. Reads whole vectors.
INLINE std::uint64_t run_starts(const Index* keys, Index count) {
  std::uint64_t starts = 0;
  for (Index i = 0; i < count; i += kLanes<Index>)
    starts |= std::uint64_t(differences(keys + i, keys + i - 1)) << i;
  return starts & ~std::uint64_t(0) >> (64 - count);
}

INLINE bool is_gathered(const SegmentLayout& p) {
  return p.rows.format != Ids::kCounting || p.positions.format != Ids::kCounting;
}

// Reads the rows of `count` keys from `at` on, and their positions too if the keys have been
// sorted. Returns false if one is out of range.
INLINE bool read_rows(const SegmentLayout& p, Index at, Index count, Index* positions,
                      Index* rows) {
  if (p.positions.format == Ids::kCounting) {
    read_ids(p.rows, at, count, rows);
  } else {
    read_ids(p.positions, at, count, positions);
    if (!all_below(positions, count, p.position_count)) return false;
    p.has_sorted_rows ? read_ids(p.rows, at, count, rows)
                      : gather_ids(p.rows, positions, count, rows);
  }
  return p.rows.format == Ids::kCounting || all_below(rows, count, p.data_rows);
}

// The weights of what read_rows has read, in `buffer` if need be; or null. There is one head.
template <class S, class T>
const T* read_weights(const FloatProblem<S>& p, Index at, const Index* positions, const Index* rows,
                      Index count, T* buffer) {
  if (!p.weights) return nullptr;
  if (!p.weighs_rows && p.positions.format == Ids::kCounting) return p.weights + at;
  const Index* const picks = p.weighs_rows ? rows : positions;
  for (Index i = 0; i < count; ++i) buffer[i] = p.weights[picks[i]];
  return buffer;
}

bool ids_are_valid(const SegmentLayout& problem);

// Sets each data row's weight to 1 / divisor(its number of uses). Returns false on a bad row.
template <class T>
bool weigh_by_uses(const SegmentProblem& problem, T* weights);

// All kernels below return false on a bad id. The first three are tuned for sums, products and
// extremes of floats. reduce_runs takes sorted keys, run by run.
template <class S>
bool reduce_runs(const FloatProblem<S>& problem);
// Takes keys in any order, through tables of totals, and checks all ids before it writes.
template <class T>
bool scatter_wide(const FloatProblem<T>& problem);
// Takes keys in any order and accumulates in the result, so a bad id may leave that changed.
template <class T>
bool scatter_direct(const FloatProblem<T>& problem);

// These take any reduction of any number in any layout: see generic.h. The first takes sorted keys.
// The other two take any order, and check all ids before they write.
bool reduce_generic_runs(const SegmentProblem& problem);
bool reduce_generic_in_tables(const SegmentProblem& problem);
// With several `stretches`, it rounds exactly as that many tables would.
bool reduce_generic_in_buckets(const SegmentProblem& problem, Index stretches = 1);

bool suits_direct_scatter(const SegmentProblem& problem);
bool suits_wide_scatter(const SegmentProblem& problem);
bool suits_tables(const SegmentProblem& problem);
bool suits_buckets(const SegmentProblem& problem);

}  // namespace kernelops::KERNELOPS_ISA

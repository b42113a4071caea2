// What the ways of reducing segments share: the operators, and the divisor of an average.
#pragma once

#include "core/problems.h"
#include "segment/tuning.h"
#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {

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
auto with_operator(const Segments<T>& p, const Visit& visit) {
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

// What an average divides the sum of `count` rows by.
INLINE double divisor(Reduction reduction, double count) {
  return reduction == Reduction::kSqrtN ? __builtin_sqrt(count) : count;
}

// The weights of the `rows` at the places from `at` on, in `buffer` if need be; or null.
template <class T>
const T* read_weights(const Segments<T>& p, Index at, const Index* rows, Index count, T* buffer) {
  if (!p.weights) return nullptr;
  if (!p.weighs_rows) return p.weights + at;
  for (Index i = 0; i < count; ++i) buffer[i] = p.weights[rows[i]];
  return buffer;
}

// Copies such rows, if narrow, next to each other, times their weights.
template <class T>
void gather_rows(const Segments<T>& problem, Index at, const Index* rows, Index count, T* to);

// These return false on a bad id. The first takes sorted keys, run by run.
template <class T>
bool reduce_runs(const Segments<T>& problem);
// These take keys in any order, through tables of totals, and check all ids before they write.
template <class T>
bool scatter_narrow(const Segments<T>& problem);
template <class T>
bool scatter_wide(const Segments<T>& problem);
// This one keeps its totals in the result, so a bad id may have changed that.
template <class T>
bool scatter_direct(const Segments<T>& problem);

template <class T>
bool suits_direct_scatter(const Segments<T>& problem);
template <class T>
bool suits_narrow_scatter(const Segments<T>& problem);
template <class T>
bool suits_wide_scatter(const Segments<T>& problem);

}  // namespace kernelops::KERNELOPS_ISA

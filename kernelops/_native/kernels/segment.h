// What the two ways of reducing segments share: the operators, and the divisor of an average.
#pragma once

#include "core/problems.h"
#include "kernels/tuning.h"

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
    const V best = (Highest ? x > total : x < total) ? x : total;  // keeps a NaN in `total`
    return x != x ? x : best;
  }
};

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

// Reduces sorted keys run by run. Returns false on a bad id.
template <class T>
bool reduce_runs(const Segments<T>& problem);

template <class T>
bool suits_scatter(const Segments<T>& problem);
// Reduces keys in any order through tables of totals. Returns false on a bad id, with `out`
// unchanged.
template <class T>
bool scatter(const Segments<T>& problem);

}  // namespace kernelops::KERNELOPS_ISA

// The exponential of a vector, within 2 units in the last place.
#pragma once

#include "simd/vector.h"

namespace kernelops::KERNELOPS_ISA {

// x = n ln 2 + r, with |r| at most ln 2 / 2. Then exp(x) is 2^n times a Taylor series in r.
template <class T>
INLINE Vec<T> exp(Vec<T> x) {
  using V = Vec<T>;
  using B = Vec<Bits<T>>;
  constexpr bool kSingle = sizeof(T) == 4;
  // The next term is below a tenth of a unit in the last place.
  constexpr int kDegree = kSingle ? 7 : 13;
  // Beyond these the result is 0, or infinite.
  constexpr T kLowest = kSingle ? -104 : -746;
  constexpr T kHighest = kSingle ? 89 : 710;
  // The first part has so few bits that n times it is exact.
  constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  constexpr T kLn2Low = T(kSingle ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33);

  // Masked softmax scores lie far below kLowest. Zero them first: underflow is slow on Intel.
  const B vanishes = x < kLowest;
  x = vanishes ? V{} : x;
  x = x > kHighest ? splat<V>(kHighest) : x;
  const V shifted = x * T(0x1.71547652b82fep0) + kRounder<T>;
  const V n = shifted - kRounder<T>;
  const V r = x - n * kLn2High - n * kLn2Low;

  double coefficient = 1;
  UNROLL for (int power = 2; power <= kDegree; ++power) { coefficient /= power; }
  V series = splat<V>(T(coefficient));
  UNROLL for (int power = kDegree; power > 0; --power) {
    coefficient *= power;
    series = series * r + (power > 2 ? T(coefficient) : T(1));
  }

  // Two factors, since 2^n itself is out of range where the result is subnormal or nearly infinite.
  using U = Vec<std::make_unsigned_t<Bits<T>>>;
  const U biased = U(shifted) - U(splat<V>(kRounder<T>)) + 2 * kExponentBias<T>;
  const U first = biased >> 1;
  const V result = series * V(first << kFractionBits<T>) * V((biased - first) << kFractionBits<T>);
  return vanishes ? V{} : result;
}

}  // namespace kernelops::KERNELOPS_ISA

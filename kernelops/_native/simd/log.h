// The natural logarithm of vectors of positive, normal numbers.
#pragma once

#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {

// The e for which x / 2^e lies from 1 up to 2, or the nearest whose 2^-e is a normal number.
template <class T>
INLINE Vec<Bits<T>> exponent_of(Vec<T> x) {
  using Integers = Vec<Bits<T>>;
  using Unsigned = Vec<std::make_unsigned_t<Bits<T>>>;
  const Integers exponent = Integers(Unsigned(x) >> kFractionBits<T>) - kExponentBias<T>;
  return exponent < kExponentBias<T> ? exponent : splat<Integers>(Bits<T>(kExponentBias<T> - 1));
}

template <class T>
INLINE Vec<T> two_to_minus(Vec<Bits<T>> exponent) {
  return Vec<T>((kExponentBias<T> - exponent) << kFractionBits<T>);
}

// The logarithm of x * 2^exponent, by the series of 2 atanh((x - 1) / (x + 1)).
template <class T>
INLINE Vec<T> log(Vec<T> x, Vec<Bits<T>> exponent) {
  using V = Vec<T>;
  const Vec<Bits<T>> own = exponent_of<T>(x * T(__builtin_sqrt(2.0)));
  x *= two_to_minus<T>(own);
  const V s = (x - 1) / (x + 1);
  V series{};
  UNROLL for (int odd = sizeof(T) == 4 ? 9 : 21; odd > 0; odd -= 2) {
    series = series * (s * s) + T(2) / T(odd);
  }
  const V magic = splat<V>(kRounder<T>);
  const V whole = V(Vec<Bits<T>>(magic) + own + exponent) - magic;
  return whole * T(__builtin_log(2.0)) + s * series;
}

}  // namespace kernelops::KERNELOPS_ISA

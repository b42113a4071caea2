// The 16-bit floats. They are only stored: a kernel widens them to float32 as it loads them.
#pragma once

#include "simd/vector.h"

namespace kernelops::KERNELOPS_ISA {

struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};

template <class S>
constexpr bool kIsHalf = std::is_same_v<S, Float16> || std::is_same_v<S, BFloat16>;

// The type in which numbers that are stored as S are accumulated.
template <class S>
using Accumulator = std::conditional_t<kIsHalf<S>, float, S>;

// As many 16-bit floats as a vector has float32 lanes, and the bits of those floats.
using HalfBits = Vec<std::uint16_t, kLanes<float>>;
using FloatBits = Vec<std::uint32_t>;

constexpr std::uint32_t kFloatSign = 0x80000000, kFloatInfinity = 0x7f800000;
// float32 has 13 more bits of fraction than float16, and a bias of 127 against 15.
constexpr int kExtraFractionBits = 13;
constexpr std::uint32_t kExtraBias = (127 - 15) << 23;
constexpr std::uint32_t kSmallestNormalFloat16 = kExtraBias + (1 << 23);

INLINE FloatBits zero_extend(HalfBits bits) {
#if defined(__AVX512F__)  // GCC 12 would extend half a vector at a time.
  return FloatBits(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(bits)));
#elif defined(__AVX2__) && !EMULATED
  return FloatBits(_mm256_cvtepu16_epi32(__m128i(bits)));
#else
  return convert<FloatBits>(bits);
#endif
}

// The high 16 bits of each lane must be 0.
INLINE HalfBits truncate_to_16_bits(FloatBits bits) {
#if defined(__AVX2__) && !defined(__AVX512F__) && !EMULATED  // GCC 12 would mask them first.
  return HalfBits(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(bits)),
                                   _mm256_extracti128_si256(__m256i(bits), 1)));
#else
  return convert<HalfBits>(bits);
#endif
}

INLINE Vec<float> widen(HalfBits bits, BFloat16) { return Vec<float>(zero_extend(bits) << 16); }

INLINE Vec<float> widen(HalfBits bits, Float16) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, __m256i(bits));
#elif defined(__F16C__) && !EMULATED
  return _mm256_cvtph_ps(__m128i(bits));
#else
  using Signed = Vec<std::int32_t>;
  const FloatBits wide = zero_extend(bits);
  const Signed magnitude = Signed(wide & 0x7fff);
  const FloatBits normal = (FloatBits(magnitude) << kExtraFractionBits) + kExtraBias;
  const FloatBits subnormal = FloatBits(convert<Vec<float>>(magnitude) * 0x1p-24f);
  const FloatBits finite = magnitude < 0x0400 ? subnormal : normal;
  const FloatBits all = magnitude >= 0x7c00 ? normal | kFloatInfinity : finite;
  return Vec<float>(all | (wide << 16 & kFloatSign));
#endif
}

// Drops the lowest Dropped bits, and rounds to nearest, with ties to even.
template <int Dropped>
INLINE FloatBits round_off(FloatBits bits) {
  return (bits + ((1 << (Dropped - 1)) - 1) + (bits >> Dropped & 1)) >> Dropped;
}

INLINE HalfBits narrow(Vec<float> x, BFloat16) {
  // Rounding could carry a NaN's fraction into its sign.
  const FloatBits quiet_nan = FloatBits(x) >> 16 | 0x40;
  return truncate_to_16_bits(x != x ? quiet_nan : round_off<16>(FloatBits(x)));
}

INLINE HalfBits narrow(Vec<float> x, Float16) {
#if defined(__AVX512F__)
  return HalfBits(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__) && !EMULATED
  return HalfBits(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#else
  const FloatBits bits = FloatBits(x) & ~kFloatSign;
  const Vec<float> magnitude = Vec<float>(bits);
  const FloatBits normal = round_off<kExtraFractionBits>(bits - kExtraBias);
  // Floats from 0.5 on are 2^-24 apart, as float16's subnormals are, so this addition rounds.
  const FloatBits subnormal = FloatBits(magnitude + 0.5f) & 0x7ff;
  FloatBits half = bits < kSmallestNormalFloat16 ? subnormal : normal;
  half = magnitude >= 0x1p16f ? splat<FloatBits>(0x7c00u) : half;
  half = x != x ? splat<FloatBits>(0x7e00u) : half;
  return convert<HalfBits>(half | (FloatBits(x) >> 16 & 0x8000));
#endif
}

// Loads a vector of accumulators from numbers that are stored as S.
template <class S>
INLINE Vec<Accumulator<S>> load_widened(const S* from) {
  if constexpr (kIsHalf<S>) {
    return widen(load<HalfBits>(from), S());
  } else {
    return load<Vec<S>>(from);
  }
}

template <class S>
INLINE void store_narrowed(S* to, Vec<Accumulator<S>> value) {
  if constexpr (kIsHalf<S>) {
    store(to, narrow(value, S()));
  } else {
    store(to, value);
  }
}

}  // namespace kernelops::KERNELOPS_ISA

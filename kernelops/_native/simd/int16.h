// Products of pairs of 16-bit integers, summed in 32 bits. One instruction does twice the
// multiply-adds of a float32 FMA.
#pragma once

#include "core/cpu_profile.h"
#include "simd/vector.h"

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace kernelops::KERNELOPS_ISA {

// As a factor, each lane is a pair of int16.
using Pairs = Vec<std::int32_t>;

// A vector of pairs, from pairs of int8.
INLINE Pairs load_int8_pairs(const std::int16_t* from) {
  using Bytes [[maybe_unused]] = Vec<std::int8_t, kVectorBytes / 2>;
#if defined(__AVX512F__)
  return Pairs(_mm512_cvtepi8_epi16(__m256i(load<Bytes>(from))));
#elif defined(__AVX2__) && !EMULATED
  return Pairs(_mm256_cvtepi8_epi16(__m128i(load<Bytes>(from))));
#elif defined(__SSE2__) && !EMULATED
  const __m128i bytes = _mm_cvtsi64_si128(load<long long>(from));
  return Pairs(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
#else
  return Pairs(convert<Vec<std::int16_t> >(load<Bytes>(from)));
#endif
}

// setup.py defines KERNELOPS_NO_VNNI where the assembler is too old for the instruction.
#if defined(__AVX2__) && !EMULATED && !defined(KERNELOPS_NO_VNNI)
constexpr bool kMayHaveVnni = true;
#else
constexpr bool kMayHaveVnni = false;
#endif

INLINE bool has_vnni() { return kVectorBytes == 64 ? kCpu.has_avx512_vnni : kCpu.has_avx_vnni; }

// sum += x[0] * y[0] + x[1] * y[1] in each lane, exactly: so with VNNI the bits are the same.
template <bool Vnni>
INLINE void add_pair_products(Pairs& sum, Pairs x, Pairs y) {
#if defined(__AVX512F__)
  if constexpr (Vnni) asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  if constexpr (!Vnni) sum += Pairs(_mm512_madd_epi16(__m512i(x), __m512i(y)));
#elif defined(__AVX2__) && !EMULATED
  if constexpr (Vnni) asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
  if constexpr (!Vnni) sum += Pairs(_mm256_madd_epi16(__m256i(x), __m256i(y)));
#elif defined(__SSE2__) && !EMULATED
  sum += Pairs(_mm_madd_epi16(__m128i(x), __m128i(y)));
#elif defined(__ARM_NEON)
  const int16x8_t a = int16x8_t(x), b = int16x8_t(y);
  sum += Pairs(vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#else
  const auto low = [](Pairs pairs) { return Pairs(Vec<std::uint32_t>(pairs) << 16) >> 16; };
  sum += low(x) * low(y) + (x >> 16) * (y >> 16);
#endif
#if defined(__SSE2__) && !EMULATED
  asm("" : "+v"(sum));  // Without this, the compiler reassociates the sums and spills.
#endif
}

}  // namespace kernelops::KERNELOPS_ISA

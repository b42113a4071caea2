// The vector type that all kernels are written over, and the few operations that need intrinsics.
#pragma once

#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "core/index.h"

// The checks of ASan and UBSan would be copied with each inlined call, which slows that build.
#if defined(__SANITIZE_ADDRESS__)
#define INLINE inline
#define INLINED
#else
#define INLINE [[gnu::always_inline]] inline
#define INLINED __attribute__((always_inline))  // for lambdas
#endif
// Arrays of vectors stay in registers only if the loops over them are unrolled in full.
#define UNROLL _Pragma("GCC unroll 32")

namespace kernelops::KERNELOPS_ISA {

// KERNELOPS_EMULATE_AVX512 gives the AVX2 build the widths and tiles of AVX-512, slowly, so that a
// machine without it can test them.
#if defined(__AVX2__) && !defined(__AVX512F__) && defined(KERNELOPS_EMULATE_AVX512)
#define EMULATED 1
#else
#define EMULATED 0
#endif

#if defined(__AVX512F__) || EMULATED
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 32;
#else
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 16;
#endif
constexpr int kLineBytes = 64;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int L>
struct VectorOf {
  typedef T type __attribute__((vector_size(L * sizeof(T))));
};
template <class T>
struct VectorOf<T, 1> {
  using type = T;
};
template <class T, int L = kLanes<T>>
using Vec = typename VectorOf<T, L>::type;

// The integer as wide as T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
template <class T>
constexpr Bits<T> kExponentBias = std::numeric_limits<T>::max_exponent - 1;
// Numbers of this size are 1 apart, so adding it rounds, and leaves the integer in the low bits.
template <class T>
constexpr T kRounder = T(Bits<T>(3) << (kFractionBits<T> - 1));

template <int N>
using Constant = std::integral_constant<int, N>;

// Returns choose(Constant<value>()), for a value from Low to High.
template <int Low, int High, class Choose>
INLINE auto with_constant(Index value, const Choose& choose) {
  if constexpr (Low < High) {
    if (value > Low) return with_constant<Low + 1, High>(value, choose);
  }
  return choose(Constant<Low>());
}

// Returns choose(Constant<L>()), for the largest power of two L that is at most `limit` and Max.
template <int Max, class Choose>
INLINE auto with_lanes(Index limit, const Choose& choose) {
  if constexpr (Max > 1) {
    if (limit < Max) return with_lanes<Max / 2>(limit, choose);
  }
  return choose(Constant<Max>());
}

template <class V, class T>
INLINE V load(const T* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V, class T>
INLINE void store(T* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <class V, class T>
INLINE V splat(T value) {
  return value - V{};  // x - 0 is x for every x; x + 0 is not, for -0
}

// sum += x * y, in place and in the order written. Left to itself, the compiler spills a tile
// that fills the registers.
template <class V>
INLINE void multiply_add(V& sum, V x, V y) {
#if defined(__FMA__) && !EMULATED
  if constexpr (sizeof(sum[0]) == 4) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  } else {
    asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  }
#else
  sum += x * y;
#endif
}

// Hides a pointer's origin. The compiler then steps it, instead of spilling one for each row.
template <class T>
INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

template <class To, class From>
INLINE To convert(From value) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<To>(value);
#if defined(__AVX512F__)  // GCC 12 would do these two conversions half a vector at a time
  } else if constexpr (std::is_same_v<From, Vec<float, 8>> && std::is_same_v<To, Vec<double>>) {
    return _mm512_maskz_cvtps_pd(0xff, value);
#endif
#if defined(__AVX2__)
  } else if constexpr (std::is_same_v<From, Vec<float, 4>> && std::is_same_v<To, Vec<double, 4>>) {
    return _mm256_cvtps_pd(value);
#endif
  } else {
    return __builtin_convertvector(value, To);
  }
}

template <class T>
INLINE bool is_aligned(const T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % kVectorBytes == 0;
}

// The number of elements before the next aligned vector.
template <class T>
INLINE Index elements_to_aligned(const T* pointer) {
  return -reinterpret_cast<std::uintptr_t>(pointer) % kVectorBytes / sizeof(T);
}

// The caches that a prefetch fills. A non-temporal line is dropped after its use, and so displaces
// nothing in L3.
enum Locality { kNonTemporal = 0, kToL2 = 2, kToL1 = 3 };

// The address need not be valid.
template <Locality To = kToL1>
INLINE void prefetch(const void* base, Index bytes) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, To);
}

// Stores an aligned vector without reading its line into the caches first. A task that
// does so must end with fence_non_temporal_stores().
template <class T>
INLINE void store_non_temporal(T* to, Vec<T> value) {
  assert(is_aligned(to));
#if EMULATED
  store(to, value);
#elif defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), __m512i(value));
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), __m256i(value));
#elif defined(__SSE2__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), __m128i(value));
#else
  store(to, value);
#endif
}

INLINE void fence_non_temporal_stores() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

template <class T>
INLINE void fill(T* to, Index count, T value, bool non_temporal = false) {
  Index i = 0;
  if (non_temporal) {
    for (const Index head = min(count, elements_to_aligned(to)); i < head; ++i) to[i] = value;
    for (; i + kLanes<T> <= count; i += kLanes<T>) store_non_temporal(to + i, splat<Vec<T>>(value));
  }
  for (; i < count; ++i) to[i] = value;
}

}  // namespace kernelops::KERNELOPS_ISA

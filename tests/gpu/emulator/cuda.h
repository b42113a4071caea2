// As much of CUDA as the kernels use, for a host compiler. There is no shared memory and no
// __syncthreads: a kernel that needs them does not compile until they are added here.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

using std::fabs, std::ilogb, std::ldexp, std::memcpy, std::sqrt;

struct Dimension {
  unsigned x;
};
extern Dimension threadIdx, blockIdx, blockDim, gridDim;

extern "C" unsigned long long atomics_run;
// Returns null, or what went wrong.
extern "C" const char* run_grid(void (*thread)(const long long*), const long long* arguments,
                                unsigned blocks, unsigned threads, bool backwards, bool flushes);

// Each waits until all 32 lanes have come to the same `site`.
unsigned __shfl_sync(unsigned mask, unsigned value, int lane, int site = __builtin_LINE());
unsigned __ballot_sync(unsigned mask, int vote, int site = __builtin_LINE());
unsigned __match_any_sync(unsigned mask, unsigned long long value, int site = __builtin_LINE());

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

// Only one thread runs at a time.
template <class T>
T atomicAdd(T* slot, T x) {
  ++atomics_run;
  return std::exchange(*slot, *slot + x);
}
template <class T>
T atomicOr(T* slot, T x) {
  return std::exchange(*slot, *slot | x);
}
template <class T>
T atomicMax(T* slot, T x) {
  return std::exchange(*slot, *slot > x ? *slot : x);
}

// A parameter as the launch code sees it: 'i' for Index, 'd' for double, or else the size of what
// a pointer points at, which is 0 for void.
template <class T>
constexpr char kind_of() {
  if constexpr (std::is_void_v<std::remove_pointer_t<T>>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return sizeof(std::remove_pointer_t<T>);
  } else {
    static_assert(std::is_same_v<T, long long> || std::is_same_v<T, double>);
    return std::is_same_v<T, double> ? 'd' : 'i';
  }
}

struct Entry {
  void (*thread)(const long long*);
  const char* kinds;
  long count;
};

template <auto Kernel, class... P, std::size_t... I>
Entry entry_of(void (*)(P...), std::index_sequence<I...>) {
  static const char kinds[] = {kind_of<P>()...};
  return {[](const long long* words) { Kernel(__builtin_bit_cast(P, words[I])...); }, kinds,
          sizeof...(P)};
}

template <auto Kernel, class... P>
Entry entry_of(void (*kernel)(P...)) {
  return entry_of<Kernel>(kernel, std::index_sequence_for<P...>());
}

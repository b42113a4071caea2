// A column times a row. All its time goes into the stores, so it writes c row by row, in aligned
// vectors: a store that spans two cache lines costs twice.
#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, int Parts, bool NonTemporal>
void write_rows(const Block<T>& p) {
  using V = Vec<T>;
  constexpr Index L = kLanes<T>;
  const ComplexSigns<T> signs(p);
  const T* const b = p.b.data;
  const Index width = p.n * Parts;
  for (Index row = 0; row < p.m; ++row) {
    const T* const a = p.a.data + row * p.a.outer;
    T* const c = p.c + row * p.ldc;
    const V real = Parts == 2 ? a[0] * signs.plain : splat<V>(a[0]);
    const V imaginary = a[Parts - 1] * signs.times_i;
    const auto product = [&](V y) INLINED {
      V sum{};
      multiply_add(sum, real, y);
      if constexpr (Parts == 2) multiply_add(sum, imaginary, flip<1>(y));
      return sum;
    };
    if (width < L) {
      const FirstLanes<T> few(width);
      few.store(c, product(few.load(b)));
      continue;
    }
    // The unaligned ends overlap the body.
    Index j = elements_to_aligned(c) / Parts * Parts;
    if (j) store(c, product(load<V>(b)));
#pragma GCC unroll 4
    for (; j + L <= width; j += L) {
      if (!NonTemporal) prefetch(c + j, tuning::kStorePrefetchBytes);
      const V x = product(load<V>(b + j));
      NonTemporal ? store_non_temporal(c + j, x) : store(c + j, x);
    }
    if (j < width) store(c + width - L, product(load<V>(b + width - L)));
  }
}

}  // namespace

template <class T>
void multiply_rank_one(const Block<T>& p) {
  assert(p.k == 1 && p.b.outer == p.parts);
  with_parts<T>(p.parts, [&](auto parts) {
    if (p.write != Write::kSetNonTemporal) return write_rows<T, parts(), false>(p);
    write_rows<T, parts(), true>(p);
    fence_non_temporal_stores();
  });
}

template void multiply_rank_one(const Block<float>&);
template void multiply_rank_one(const Block<double>&);

}  // namespace kernelops::KERNELOPS_ISA

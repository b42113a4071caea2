// A micro-kernel with up to 14 rows, for products whose time goes into reading b. It is given a
// strip of a as MR numbers for each step along k, and a Walk, which reads b and prefetches it.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
struct TallTile {
  const T* a;
  T* c;
  Index ldc, width;  // only a tile of one vector may be narrower than its vectors
  Index depth, kc;
  bool adds;
};

template <class T, int MR, int NV>
INLINE void write_tall_tile(Vec<T> (&accumulators)[MR][NV], T* c, Index ldc, Index width,
                            bool adds) {
  constexpr int L = kLanes<T>;
  const auto write = [&](const auto& get, const auto& put) INLINED {
    UNROLL for (int i = 0; i < MR; ++i, c = opaque(c + ldc)) {
      UNROLL for (int j = 0; j < NV; ++j) {
        put(c + j * L, adds ? accumulators[i][j] + get(c + j * L) : accumulators[i][j]);
      }
    }
  };
  if (NV == 1 && width < L) {
    const FirstLanes<T> ragged(width);
    write([&](T* from) { return ragged.load(from); },
          [&](T* to, Vec<T> v) { ragged.store(to, v); });
  } else {
    write([](T* from) { return load<Vec<T>>(from); }, [](T* to, Vec<T> v) { store(to, v); });
  }
}

template <class T, class Walk, int MR, int NV>
[[gnu::noinline]] void tall_micro_kernel(const TallTile<T>& tile, const Walk& start) {
  using V = Vec<T>;
  static_assert(MR * NV + min(MR, NV) + 1 <= kRegisters);
  Walk b = start;
  const T* a = tile.a;
  for (Index done = 0; done < tile.depth; done += tile.kc) {
    V accumulators[MR][NV];
    UNROLL for (int i = 0; i < MR * NV; ++i) { accumulators[i / NV][i % NV] = V{}; }
    const auto step = [&](int l) INLINED {
      add_outer_product<multiply_add<V>>(
          accumulators, [&](int i) INLINED { return a[l * MR + i]; },
          [&](int j) INLINED { return b.template get<NV>(l, j); });
    };
    Index left = min(tile.kc, tile.depth - done);
    for (; left >= 2; left -= 2) {
      b.template prefetch_two_steps<NV>();
      step(0);
      step(1);
      a = opaque(a + 2 * MR);
      b.advance(2);
    }
    if (left) {
      step(0);
      a += MR;
      b.advance(1);
    }
    write_tall_tile<T>(accumulators, tile.c, tile.ldc, tile.width, tile.adds || done);
  }
}

// Walk::has_width says which numbers of vectors a tile may have.
template <class T, class Walk>
using TallKernel = void (*)(const TallTile<T>&, const Walk&);

template <class T, class Walk>
TallKernel<T, Walk> tall_kernel(Index rows, Index nr_vectors) {
  assert(Walk::has_width(nr_vectors) && rows <= tuning::max_tall_mr(nr_vectors));
  return with_constant<1, tuning::kMaxNrVectors>(
      nr_vectors, [&](auto vectors) -> TallKernel<T, Walk> {
        constexpr int NV = vectors();
        if constexpr (Walk::has_width(NV)) {
          return with_constant<1, tuning::max_tall_mr(NV)>(
              rows,
              [](auto mr) -> TallKernel<T, Walk> { return tall_micro_kernel<T, Walk, mr(), NV>; });
        }
        return nullptr;
      });
}

// The widest tile of at most `limit` vectors.
template <class Walk>
INLINE Index widest_tile(Index limit) {
  while (limit > 1 && !Walk::has_width(limit)) --limit;
  return max(limit, 1);
}

// The widest tile that covers m rows in `strips` strips.
template <class Walk>
INLINE Index widest_tile_for(Index m, Index strips) {
  Index vectors = widest_tile<Walk>(tuning::kMaxNrVectors);
  while (vectors > 2 && strips * tuning::max_tall_mr(vectors) < m)
    vectors = widest_tile<Walk>(vectors - 1);
  return vectors;
}

// Lays out the strips of a, one after the other, as the micro-kernel reads them.
template <class T, class S>
void pack_strips(const Block<T, S>& p, const Strips& strips, T* packed) {
  const T* a = p.a.data;
  for (Index strip = 0; strip < strips.count; ++strip) {
    const Index rows = strips.rows_of(strip);
    if (p.a.inner == 1) {
      transpose(a, p.a.outer, packed, rows, rows, p.k, 1);
    } else {
      for (Index l = 0; l < p.k; ++l) convert_row(a + l * p.a.inner, packed + l * rows, rows);
    }
    a += rows * p.a.outer;
    packed += rows * p.k;
  }
}

}  // namespace kernelops::KERNELOPS_ISA

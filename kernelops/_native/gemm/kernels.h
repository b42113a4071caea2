// The engines that multiply one block on one thread. All inner loops are real: an engine turns a
// complex product into a real one as it packs. No engine's rounding depends on where a block's
// rows or columns were cut, so threads may cut them anywhere.
#pragma once

#include "core/problems.h"
#include "gemm/tuning.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {

enum class Write { kSet, kAdd, kStream };

// c, of m rows and n columns, receives a times b.
template <class T>
struct Block {
  Factor<T> a, b;
  T* c;
  Index c_row;
  Index m, k, n, parts;
  Write write = Write::kSet;  // only multiply_blocked takes another
  Index whole_n = n;          // before threads cut it

  Block rows(Index first, Index count) const {
    Block cut = *this;
    cut.a.data += first * a.outer, cut.c += first * c_row, cut.m = count;
    return cut;
  }
  Block columns(Index first, Index count) const {
    Block cut = *this;
    cut.b.data += first * b.outer, cut.c += first * parts, cut.n = count;
    return cut;
  }
  Block depths(Index first, Index count) const {
    Block cut = *this;
    cut.a.data += first * a.inner, cut.b.data += first * b.inner, cut.k = count;
    return cut;
  }
};

// Any block. It packs b, a piece at a time, and passes the rows of a over each piece.
template <class T>
void multiply_blocked(const Block<T>& block);
// b contiguous along n, and the rows of one tile, or a few more. They read b once, in order, and
// pack none of it.
template <class T>
void multiply_streamed(const Block<T>& block);
template <class T>
void multiply_held(const Block<T>& block);
// Few rows, and b contiguous along k: dot products. Columns may be cut at multiples of 4 only.
template <class T>
void multiply_dots(const Block<T>& block);
// Batches with adjacent results: small products, set up once for all, or tiny ones, one in each
// lane.
template <class T>
void multiply_small(const Block<T>& first, const BatchAxis& batch);
template <class T>
void multiply_lanes(const Block<T>& first, const BatchAxis& batch);

template <class T>
INLINE bool is_small(const Block<T>& p) {
  return p.k * p.parts <= tuning::kChain &&
         (p.m + p.n * p.parts) * p.k * p.parts * kSize<T> <= tuning::kSmallBytes;
}

// The length of the fewest equal pieces of `size` that are at most about `limit` long.
INLINE Index even_step(Index size, Index limit, Index multiple = 1) {
  return size <= limit ? size : round_up(ceil_div(size, ceil_div(size, limit)), multiple);
}

// Cuts m rows into the fewest strips of at most `most_rows`. The first `tall` have one row more.
struct Strips {
  Index count = 1, rows, tall = 0;
  INLINE Strips(Index m, Index max_rows) : rows(m) {
    if (m > max_rows) count = ceil_div(m, max_rows), rows = m / count, tall = m % count;
  }
};

// Moves the block's a to rows that are contiguous along k.
template <class T>
INLINE void pack_rows(Block<T>& p, T* packed, Index ld) {
  if (p.a.inner != p.parts) {
    transpose(p.a.data, p.a.inner, packed, ld, p.k, p.m, p.parts);
  } else {
    for (Index row = 0; row < p.m; ++row)
      std::memcpy(packed + row * ld, p.a.data + row * p.a.outer, p.k * p.parts * sizeof(T));
  }
  p.a = {packed, ld, p.parts, p.a.conjugate};
}

// A leading dimension for rows of `size` reals: whole cache lines, and an odd number, which spreads
// the rows over all of a cache's sets.
template <class T>
INLINE Index padded(Index size) {
  constexpr Index line = kLineBytes / kSize<T>;
  return size <= kLanes<T> ? kLanes<T> : (ceil_div(size, line) | 1) * line;
}

}  // namespace kernelops::KERNELOPS_ISA

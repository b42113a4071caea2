// The kernels that multiply one block on one thread. All inner loops are real: a kernel makes a
// complex product a real one as it packs. No kernel's rounding depends on where a block's rows or
// columns were cut, so threads may cut them anywhere.
#pragma once

#include "core/gemm.h"
#include "gemm/tuning.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {

enum class Write { kSet, kAdd, kSetNonTemporal };

// A Layout with its data.
template <class S>
struct Factor {
  const S* data;
  Index outer, inner;
  bool conjugate = false;
};

// c receives a times b. b is stored as S, and everything else has the accumulators' type T.
template <class T, class S = T>
struct Block {
  static_assert(std::is_same_v<T, Accumulator<S>>);

  Factor<T> a;
  Factor<S> b;
  T* c;
  Index ldc;
  Index m, k, n, parts;
  Write write = Write::kSet;       // only the blocked, dot and axpy kernels add
  Index c_step = parts;            // the stride of c along n; kernels need `parts`
  Index whole_m = m, whole_n = n;  // m and n before the split into tasks
  const T* bias = nullptr;         // added to each row, by the packed kernel alone

  INLINE Block rows(Index first, Index count) const {
    Block cut = *this;
    cut.a.data += first * a.outer;
    cut.c += first * ldc;
    cut.m = count;
    return cut;
  }
  INLINE Block columns(Index first, Index count) const {
    Block cut = *this;
    cut.b.data += first * b.outer;
    cut.c += first * c_step;
    if (bias) cut.bias += first;
    cut.n = count;
    return cut;
  }
  INLINE Block depths(Index first, Index count) const {
    Block cut = *this;
    cut.a.data += first * a.inner;
    cut.b.data += first * b.inner;
    if (first) cut.bias = nullptr;
    cut.k = count;
    return cut;
  }
};

// Any block. It packs b into L2, a block at a time, and runs the micro-kernel over each.
template <class T, class S>
void multiply_blocked(const Block<T, S>& block);
// Few rows, and b contiguous along n. These read b once, in order, and pack none of it.
template <class T, class S>
void multiply_axpy(const Block<T, S>& block);
template <class T, class S>
void multiply_c_stationary(const Block<T, S>& block);
template <class T, class S>
void multiply_b_stationary(const Block<T, S>& block);
// Few rows, and b contiguous along k. Columns may be cut at multiples of kDotNr only.
template <class T, class S>
void multiply_dot(const Block<T, S>& block);
// k is 1, and b contiguous.
template <class T>
void multiply_rank_one(const Block<T>& block);
// b in panels. Columns may be cut at multiples of kPanelColumns only.
template <class T, class S>
void multiply_packed(const Block<T, S>& block);
// Batches whose results are contiguous. multiply_small shares one set-up among all the products.
// multiply_interleaved gives each tiny product one lane.
template <class T, class S>
void multiply_small(const Block<T, S>& first, const BatchAxis& batch);
template <class T>
void multiply_interleaved(const Block<T>& first, const BatchAxis& batch);

#define INSTANTIATE_FOR_EACH_STORAGE(kernel, ...)                    \
  template void kernel(const Block<float>&, ##__VA_ARGS__);          \
  template void kernel(const Block<double>&, ##__VA_ARGS__);         \
  template void kernel(const Block<float, Float16>&, ##__VA_ARGS__); \
  template void kernel(const Block<float, BFloat16>&, ##__VA_ARGS__)

// Whether k is at most KC, and both factors fit L1.
template <class T, class Shape>
INLINE bool is_small(const Shape& p) {
  const Index depth = p.k * p.parts;
  return depth <= tuning::kKc && (p.m + p.n * p.parts) * depth * kSize<T> <= tuning::kL1Bytes;
}

// The length of the fewest equal pieces of `size` that are at most about `limit` long.
INLINE Index even_step(Index size, Index limit, Index multiple = 1) {
  return size <= limit ? size : round_up(ceil_div(size, ceil_div(size, limit)), multiple);
}

// Cuts m rows evenly into the fewest strips of at most `max_rows`, so that no last one is thin.
struct Strips {
  Index count = 1;
  Index rows;
  Index tall = 0;  // the first `tall` strips have one row more

  INLINE Strips(Index m, Index max_rows) : rows(m) {
    if (m <= max_rows) return;
    count = ceil_div(m, max_rows);
    rows = m / count;
    tall = m % count;
  }
  INLINE Index rows_of(Index strip) const { return strip < tall ? rows + 1 : rows; }
};

// Calls add(sums[i][j], a_at(i), b_at(j)) for a whole tile: an outer product. The tile's shorter
// side stays in registers; the longer is loaded one at a time.
template <auto add, class V, int MR, int NV, class Column, class Row>
INLINE void add_outer_product(V (&sums)[MR][NV], const Column& a_at, const Row& b_at) {
  if constexpr (NV <= MR) {
    V row[NV];
    UNROLL for (int j = 0; j < NV; ++j) { row[j] = b_at(j); }
    UNROLL for (int i = 0; i < MR; ++i) {
      const V x = splat<V>(a_at(i));
      UNROLL for (int j = 0; j < NV; ++j) { add(sums[i][j], x, row[j]); }
    }
  } else {
    V column[MR];
    UNROLL for (int i = 0; i < MR; ++i) { column[i] = splat<V>(a_at(i)); }
    UNROLL for (int j = 0; j < NV; ++j) {
      const V y = b_at(j);
      UNROLL for (int i = 0; i < MR; ++i) { add(sums[i][j], column[i], y); }
    }
  }
}

// Moves the block's a to rows that are contiguous along k.
template <class T, class S>
INLINE void pack_a(Block<T, S>& p, T* packed, Index ld) {
  if (p.a.inner != p.parts) {
    transpose(p.a.data, p.a.inner, packed, ld, p.k, p.m, p.parts);
  } else {
    for (Index row = 0; row < p.m; ++row)
      std::memcpy(packed + row * ld, p.a.data + row * p.a.outer, p.k * p.parts * sizeof(T));
  }
  p.a = {packed, ld, p.parts, p.a.conjugate};
}

// Moves accumulators, whose rows are padded to whole vectors, on to c.
template <class T>
INLINE void flush_accumulators(const T* accumulators, Index ld, T* c, Index ldc, Index rows,
                               Index width, bool adds) {
  for (Index row = 0; row < rows; ++row, accumulators += ld, c += ldc) {
    for_each_vector<T>(width, [=](Index j, auto get, auto put) {
      const Vec<T> sum = load<Vec<T>>(accumulators + j);
      put(c + j, adds ? get(c + j) + sum : sum);
    });
  }
}

// A leading dimension for rows of `size` reals: whole cache lines, and an odd number, which spreads
// the rows over all of a cache's sets.
template <class T>
INLINE Index padded(Index size) {
  constexpr Index line = kLineBytes / kSize<T>;
  return size <= kLanes<T> ? kLanes<T> : (ceil_div(size, line) | 1) * line;
}

// A complex product is Re(a) b + Im(a) (i b). These factors make a stored vector x of b into
// b = x * plain, and into i b = flip<1>(x) * times_i, with both operands' conjugations.
template <class T>
struct ComplexSigns {
  T a, b;
  Vec<T> plain, times_i;

  template <class S>
  INLINE explicit ComplexSigns(const Block<T, S>& p)
      : a(p.a.conjugate ? -1 : 1),
        b(p.b.conjugate ? -1 : 1),
        plain(alternate<Vec<T>>(T(1), b)),
        times_i(alternate<Vec<T>>(-a * b, a)) {}
};

// Calls body(Constant<parts>()). Half precision is never complex.
template <class S, class Body>
INLINE void with_parts(Index parts, const Body& body) {
  assert(parts == 1 || !kIsHalf<S>);
  with_constant<1, kIsHalf<S> ? 1 : 2>(parts, body);
}

}  // namespace kernelops::KERNELOPS_ISA

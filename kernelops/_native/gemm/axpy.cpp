// Few rows against a b that is contiguous along n. A few rows of b at a time are read in order,
// and added into sums that stay in the cache. The real and the imaginary parts of a complex a are
// rows of their own, whose sums are combined at the end.
#include "core/blocks.h"
#include "gemm/micro_kernel.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Adds D long rows of b, times numbers that stay in registers, to each of R rows of sums.
template <class T, int R, int D>
void add_long_rows(const T* a, Index a_step, const T* b, Index b_step, Index width, T* sums,
                   Index ld) {
  using V = Vec<T>;
  V x[D][R];
  UNROLL for (int i = 0; i < D * R; ++i) x[i / R][i % R] = splat<V>(a[i / R * a_step + i % R]);
  for_each_vector<T>(width, [&](Index j, auto get, auto) INLINED {
    V sum[R];
    UNROLL for (int d = 0; d < D; ++d) {
      const V y = get(b + d * b_step + j);
      UNROLL for (int i = 0; i < R; ++i) {
        if (d == 0) sum[i] = x[0][i] * y;
        if (d > 0) multiply_add(sum[i], x[d][i], y);
      }
    }
    UNROLL for (int i = 0; i < R; ++i)
        store(sums + i * ld + j, load<V>(sums + i * ld + j) + sum[i]);
  });
}

template <class T, int R, int D>
void accumulate_long_rows(const Block<T>& p, T* sums, Index ld) {
  fill(sums, R * ld, T(0));
  for (Index done = 0, step; done < p.k; done += step) {
    step = done + D <= p.k ? D : done + 2 <= p.k ? 2 : 1;
    (step == D   ? add_long_rows<T, R, D>
     : step == 2 ? add_long_rows<T, R, 2>
                 : add_long_rows<T, R, 1>)(p.a.data + done * p.a.inner, p.a.inner,
                                           p.b.data + done * p.b.inner, p.b.inner, p.n * p.parts,
                                           sums, ld);
  }
}

// a is contiguous along m.
template <class T>
void accumulate(const Block<T>& p, Index chain, T* sums, Index ld) {
  const Index rows = p.m * p.parts, width = p.n * p.parts, vectors = tuning::tile_vectors(rows);
  const Tiling<T> tiling(rows, width, vectors);
  Strip<T> strip;
  strip.a_row = 1, strip.a_step = p.a.inner, strip.c = sums, strip.c_row = ld;
  strip.b_step = p.b.inner, strip.b_tile = vectors * kLanes<T>;
  strip.ahead_tiles = width, strip.ahead_step = p.b.inner * kSize<T>,
  strip.ahead_tile = strip.b_tile * kSize<T>;
  // The processor follows long rows by itself, but not the jump to the next short ones.
  const Index lead =
      width * kSize<T> <= tuning::kShortRowBytes ? chain * strip.ahead_step : kLineBytes;
  for (Index done = 0; done < p.k; done += chain) {
    strip.a = p.a.data + done * p.a.inner, strip.b = p.b.data + done * p.b.inner;
    strip.depth = min(chain, p.k - done), strip.write = done ? Write::kAdd : Write::kSet;
    strip.ahead = Index(strip.b) + lead;
    tiling(strip);
  }
}

template <class T>
void write_sums(const Block<T>& p, const T* sums, Index ld) {
  using V = Vec<T>;
  const T a_sign = p.a.conjugate ? -1 : 1, b_sign = p.b.conjugate ? -1 : 1;
  const V plain = alternate<V>(T(1), b_sign), turned = alternate<V>(-a_sign * b_sign, a_sign);
  const bool complex = p.parts == 2, adds = p.write == Write::kAdd;
  for (Index row = 0; row < p.m; ++row, sums += p.parts * ld)
    for_each_vector<T>(p.n * p.parts, [=, c = p.c + row * p.c_row](Index j, auto get, auto put) {
      V sum = load<V>(sums + j);
      if (complex) sum = sum * plain + flip<1>(load<V>(sums + ld + j)) * turned;
      put(c + j, adds ? get(c + j) + sum : sum);
    });
}

}  // namespace

template <class T>
void multiply_streamed(const Block<T>& p) {
  const Index rows = p.m * p.parts, width = p.n * p.parts;
  // Eight long rows fit a cache's ways at any stride. Short rows need more to hide a call.
  const Index row_bytes = p.whole_n * p.parts * kSize<T>;
  const bool long_rows = row_bytes > tuning::kShortRowBytes;
  const Index chain = long_rows ? 8 : p.k <= 512 || row_bytes > 256 ? 16 : 32;
  const Index deep = even_step(p.k, 64 * chain, 3 * chain);
  const Index across = even_step(width, tuning::kSumsBytes / kSize<T> / rows, 24 * kLanes<T>);
  const Index ld = padded<T>(across);
  const bool packs_a = p.a.outer != p.parts;
  T* const sums = static_cast<T*>(thread_workspace(rows * (ld + packs_a * deep) * kSize<T>));
  for (Index done = 0; done < p.k; done += deep) {
    Block<T> piece = p.depths(done, min(deep, p.k - done));
    piece.write = done ? Write::kAdd : Write::kSet;
    if (packs_a) {
      T* const packed = sums + rows * ld;
      transpose(piece.a.data, p.a.outer, packed, rows, p.m, piece.k, p.parts);
      piece.a = {packed, p.parts, rows, p.a.conjugate};
    }
    for (Index column = 0; column < width; column += across) {
      const int shift = p.parts == 2;
      const Block<T> part = piece.columns(column >> shift, min(across, width - column) >> shift);
      if (long_rows && rows <= 2) {
        (rows == 1 ? accumulate_long_rows<T, 1, 8> : accumulate_long_rows<T, 2, 6>)(part, sums, ld);
      } else {
        accumulate(part, chain, sums, ld);
      }
      write_sums(part, sums, ld);
    }
  }
}

template void multiply_streamed(const Block<float>&);
template void multiply_streamed(const Block<double>&);

}  // namespace kernelops::KERNELOPS_ISA

// More rows than one tile has, against a b that is contiguous along n. A tile of b is held in
// registers while all rows of a and their sums pass it. So b is loaded once and in order, whatever
// its stride, and none of it is packed. Of a complex b, the registers also hold i times b.
#include "core/blocks.h"
#include "gemm/kernels.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T>
struct Held {
  const T* a;
  Index a_row, rows;
  const T* b;
  Index b_step, ahead;
  T* sums;
  Index ld;
  Vec<T> plain, turned;
};

// Tiles of D rows of reals and N vectors, from `column` to `end`.
template <class T, int Parts, int D, int N, bool Ragged>
INLINE void held_tiles(const Held<T>& h, Index column, Index end) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>;
  const FirstLanes<T> ragged(Ragged ? end - column : 0);
  const Index a_row = h.a_row, ld = h.ld, b_step = h.b_step, ahead = h.ahead;
  const T* const a_end = h.a + h.rows * a_row;
  for (; column < end; column += N * L) {
    V held[D][N];
    const T* b = h.b + column;
    UNROLL for (int d = 0; d < D; d += Parts) {
      UNROLL for (int byte = 0; byte < N * kVectorBytes; byte += kLineBytes)
          prefetch(b, ahead + byte);
      UNROLL for (int j = 0; j < N; ++j) {
        const V x = Ragged ? ragged.load(b) : load<V>(b + j * L);
        held[d][j] = Parts == 2 ? x * h.plain : x;
        if constexpr (Parts == 2) held[d + 1][j] = flip<1>(x) * h.turned;
      }
      b = opaque(b + b_step);
    }
    T* sums = h.sums + column;
    const T* a = h.a;
    do {
      V sum[N];
      UNROLL for (int j = 0; j < N; ++j) sum[j] = load<V>(sums + j * L);
      UNROLL for (int d = 0; d < D; ++d) {
        const V x = splat<V>(a[d]);
        UNROLL for (int j = 0; j < N; ++j) multiply_add(sum[j], x, held[d][j]);
      }
      UNROLL for (int j = 0; j < N; ++j) store(sums + j * L, sum[j]);
      sums += ld;
    } while ((a += a_row) != a_end);
  }
}

template <class T, int Parts, int D, int N>
[[gnu::noinline]] void held_rows(const Held<T>& h, Index width) {
  constexpr Index L = kLanes<T>;
  const Index wide = width / (N * L) * (N * L), whole = width / L * L;
  held_tiles<T, Parts, D, N, false>(h, 0, wide);
  held_tiles<T, Parts, D, 1, false>(h, wide, whole);
  held_tiles<T, Parts, D, 1, true>(h, whole, width);
}

template <class T, int Parts>
void multiply_held(const Block<T>& p) {
  constexpr int D = tuning::kHeldRows, N = tuning::kHeldVectors;
  using V = Vec<T>;
  constexpr Index kStep = D / Parts, kTile = N * kLanes<T>;
  const Index deep = even_step(p.k, tuning::kChain / 2, kStep), width = p.n * Parts;
  const Index across = even_step(width, tuning::kSumsBytes / (p.m * kSize<T>), kTile);
  const T a_sign = p.a.conjugate ? -1 : 1, b_sign = p.b.conjugate ? -1 : 1;
  Held<T> h;
  h.plain = alternate<V>(T(1), b_sign), h.turned = alternate<V>(-a_sign * b_sign, a_sign);
  h.a_row = padded<T>(deep * Parts), h.rows = p.m, h.ld = padded<T>(across), h.b_step = p.b.inner;
  h.sums = static_cast<T*>(thread_workspace(p.m * (h.ld + h.a_row) * kSize<T>));
  T* const packed = h.sums + p.m * h.ld;
  h.ahead = kStep * h.b_step * kSize<T> + kLineBytes - 1;
  for (Index done = 0; done < p.k; done += deep) {
    Block<T> piece = p.depths(done, min(deep, p.k - done));
    pack_rows(piece, packed, h.a_row);
    for (Index column = 0; column < width; column += across) {
      const Index size = min(across, width - column);
      fill(h.sums, p.m * h.ld, T(0));
      for (Index at = 0; at < piece.k;) {
        h.a = packed + at * Parts, h.b = piece.b.data + at * h.b_step + column;
        const bool whole = at + kStep <= piece.k;
        whole ? held_rows<T, Parts, D, N>(h, size) : held_rows<T, Parts, Parts, N>(h, size);
        at += whole ? kStep : 1;
      }
      for (Index row = 0; row < p.m; ++row)
        for_each_vector<T>(size, [done, sums = h.sums + row * h.ld,
                                  c = p.c + row * p.c_row + column](Index j, auto get, auto put) {
          put(c + j, done ? get(c + j) + load<V>(sums + j) : load<V>(sums + j));
        });
    }
  }
}

}  // namespace

template <class T>
void multiply_held(const Block<T>& p) {
  p.parts == 1 ? multiply_held<T, 1>(p) : multiply_held<T, 2>(p);
}

template void multiply_held(const Block<float>&);
template void multiply_held(const Block<double>&);

}  // namespace kernelops::KERNELOPS_ISA

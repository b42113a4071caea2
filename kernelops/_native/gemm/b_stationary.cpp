// The kernel for more rows than one micro-kernel has, with b contiguous along n. A tile of b stays
// in registers while all rows of a and their accumulators stream through L1. So b is loaded once
// and in order, whatever its stride, and is never packed. For a complex b, the registers also hold
// i times b.
#include "core/blocks.h"
#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// One pass along a few rows of b.
template <class T, class S>
struct Pass {
  ComplexSigns<T> signs;
  const T* a = nullptr;
  Index lda = 0, rows = 0;
  const S* b = nullptr;
  Index ldb = 0, prefetch_bytes = 0;
  T* accumulators = nullptr;
  Index ld = 0;
};

// Tiles of Depth rows of reals and NV vectors, from `column` to `end`.
template <class T, class S, int Parts, int Depth, int NV, bool Ragged>
INLINE void pass_tiles(const Pass<T, S>& pass, Index column, Index end) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>;
  const FirstLanes<T> ragged(Ragged ? end - column : 0);
  const Index lda = pass.lda;
  const Index ldb = pass.ldb;
  const Index ld = pass.ld;
  const Index prefetch_bytes = pass.prefetch_bytes;
  const T* const a_end = pass.a + pass.rows * lda;
  for (; column < end; column += NV * L) {
    V tile[Depth][NV];
    const S* b = pass.b + column;
    UNROLL for (int d = 0; d < Depth; d += Parts) {
      UNROLL for (int byte = 0; byte < NV * L * kSize<S>; byte += kLineBytes) {
        prefetch(b, prefetch_bytes + byte);
      }
      UNROLL for (int j = 0; j < NV; ++j) {
        const V x = Ragged ? ragged.load(b) : load_widened(b + j * L);
        tile[d][j] = Parts == 2 ? x * pass.signs.plain : x;
        if constexpr (Parts == 2) tile[d + 1][j] = flip<1>(x) * pass.signs.times_i;
      }
      b = opaque(b + ldb);
    }
    T* accumulators = pass.accumulators + column;
    const T* a = pass.a;
    do {
      V row[NV];
      UNROLL for (int j = 0; j < NV; ++j) { row[j] = load<V>(accumulators + j * L); }
      UNROLL for (int d = 0; d < Depth; ++d) {
        const V x = splat<V>(a[d]);
        UNROLL for (int j = 0; j < NV; ++j) { multiply_add(row[j], x, tile[d][j]); }
      }
      UNROLL for (int j = 0; j < NV; ++j) { store(accumulators + j * L, row[j]); }
      accumulators += ld;
      a += lda;
    } while (a != a_end);
  }
}

template <class T, class S, int Parts, int Depth>
[[gnu::noinline]] void run_pass(const Pass<T, S>& pass, Index width) {
  constexpr int NV = tuning::kStationaryVectors;
  constexpr Index L = kLanes<T>;
  const Index tiled = width / (NV * L) * (NV * L);
  const Index whole = width / L * L;
  pass_tiles<T, S, Parts, Depth, NV, false>(pass, 0, tiled);
  pass_tiles<T, S, Parts, Depth, 1, false>(pass, tiled, whole);
  pass_tiles<T, S, Parts, Depth, 1, true>(pass, whole, width);
}

template <class T, class S, int Parts>
void multiply_k_blocks(const Block<T, S>& p) {
  constexpr Index kPassRows = tuning::kStationaryDepth / Parts;
  constexpr Index NR = tuning::kStationaryVectors * kLanes<T>;
  const Index width = p.n * Parts;
  const Index kc = even_step(p.k, tuning::kKc / 2, kPassRows);
  const Index nc = even_step(width, tuning::kAccumulatorBytes / (p.m * kSize<T>), NR);
  Pass<T, S> pass{ComplexSigns<T>(p)};
  pass.lda = padded<T>(kc * Parts);
  pass.rows = p.m;
  pass.ldb = p.b.inner;
  pass.prefetch_bytes = kPassRows * pass.ldb * kSize<S> + kLineBytes - 1;  // the next pass
  pass.ld = padded<T>(nc);
  pass.accumulators = static_cast<T*>(thread_workspace(p.m * (pass.ld + pass.lda) * kSize<T>));
  T* const packed_a = pass.accumulators + p.m * pass.ld;
  for (Index done = 0; done < p.k; done += kc) {
    Block<T, S> block = p.depths(done, min(kc, p.k - done));
    pack_a(block, packed_a, pass.lda);
    for (Index column = 0; column < width; column += nc) {
      const Index size = min(nc, width - column);
      fill(pass.accumulators, p.m * pass.ld, T(0));
      for (Index at = 0; at < block.k;) {
        pass.a = packed_a + at * Parts;
        pass.b = block.b.data + at * pass.ldb + column;
        if (at + kPassRows <= block.k) {
          run_pass<T, S, Parts, tuning::kStationaryDepth>(pass, size);
          at += kPassRows;
        } else {
          run_pass<T, S, Parts, Parts>(pass, size);
          ++at;
        }
      }
      flush_accumulators(pass.accumulators, pass.ld, p.c + column, p.ldc, p.m, size, done > 0);
    }
  }
}

}  // namespace

template <class T, class S>
void multiply_b_stationary(const Block<T, S>& p) {
  assert(p.b.outer == p.parts);
  with_parts<S>(p.parts, [&](auto parts) { multiply_k_blocks<T, S, parts()>(p); });
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_b_stationary);

}  // namespace kernelops::KERNELOPS_ISA

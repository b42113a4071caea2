// The dot GEMV, and its form for a few rows: b is contiguous along k, and a tile of dot products
// stays in registers. A complex row of a is used twice, as it is and with its parts exchanged,
// which gives the real and the imaginary part.
#include "core/blocks.h"
#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

constexpr int NR = tuning::kDotNr;

// Sums each accumulator across its lanes, into c.
template <class T, int Parts, int Rows, bool Lone>
INLINE void write_dots(const Vec<T> (&accumulators)[Rows * Parts][NR], T* c, Index ldc, bool adds) {
  constexpr int E = kChunk<T>;
  UNROLL for (int row = 0; row < Rows; ++row, c += ldc) {
    if constexpr (Lone) {
      UNROLL for (int part = 0; part < Parts; ++part) {
        const Vec<T>* ways = accumulators[row * Parts + part];
        c[part] = sum_lanes((ways[0] + ways[1]) + (ways[2] + ways[3])) + (adds ? c[part] : 0);
      }
    } else {
      UNROLL for (int j = 0; j < NR * Parts; j += E) {
        Vec<T> group[E];
        UNROLL for (int e = 0; e < E; ++e) {
          group[e] = accumulators[row * Parts + e % Parts][(j + e) / Parts];
        }
        store(c + j, adds ? sum_each(group) + load<Vec<T, E>>(c + j) : sum_each(group));
      }
    }
  }
}

// Multiplies `Rows` rows by the first `columns` columns, NR at a time. A Lone tile has one column,
// with NR partial sums. With Prefetches, each step prefetches two columns `prefetch_bytes` ahead.
template <class T, class S, int Parts, int Rows, bool Lone, bool Prefetches>
[[gnu::noinline]] void dot_tiles(const Block<T, S>& p, const T* a_first, const S* b_first, T* c,
                                 Index columns, Index prefetch_bytes) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>;
  constexpr int MR = Rows * Parts;
  constexpr int kColumns = Lone ? 1 : NR;
  assert(columns % kColumns == 0);
  const Index lda = p.a.outer;
  const Index ldb = p.b.outer;
  for (Index column = 0; column < columns; column += kColumns) {
    V accumulators[MR][NR];
    UNROLL for (int i = 0; i < MR * NR; ++i) { accumulators[i / NR][i % NR] = V{}; }
    const T* a = a_first;
    const S* b = b_first + column * ldb;
    const auto step = [&](auto get, int way = 0) INLINED {
      V x[MR];
      UNROLL for (int i = 0; i < MR; ++i) {
        x[i] = i % Parts ? flip<1>(x[i - i % Parts]) : get(a + i / Parts * lda);
      }
      UNROLL for (int j = 0; j < kColumns; ++j) {
        const V y = get(b + j * ldb);
        if constexpr (MR == 1) {  // The compiler can fold the load into the FMA.
          accumulators[0][j + way] += x[0] * y;
        } else {
          UNROLL for (int i = 0; i < MR; ++i) { multiply_add(accumulators[i][j + way], x[i], y); }
        }
      }
      if constexpr (Prefetches) {
        prefetch<kToL2>(b, prefetch_bytes);
        prefetch<kToL2>(b + ldb, prefetch_bytes);
      }
      a += L;
      b += L;
    };
    const auto whole = [](const auto* from) INLINED { return load_widened(from); };
    Index left = p.k * Parts;
    for (; Lone && left >= NR * L; left -= NR * L) {
      UNROLL for (int way = 0; way < NR; ++way) { step(whole, way); }
    }
    for (; left >= L; left -= L) step(whole);
    if (left)
      step([rest = FirstLanes<T>(left)](const auto* from) INLINED { return rest.load(from); });

    if constexpr (Parts == 2) {
      const ComplexSigns<T> s(p);
      const V signs[] = {alternate<V>(T(1), -s.a * s.b), alternate<V>(s.a, s.b)};
      UNROLL for (int i = 0; i < MR * NR; ++i) {
        accumulators[i / NR][i % NR] *= signs[i / NR % 2];
      }
    }
    write_dots<T, Parts, Rows, Lone>(accumulators, c + column * Parts, p.ldc,
                                     p.write == Write::kAdd);
  }
}

// Multiplies each tile's columns of b by all rows of a while those columns are in L1.
template <class T, class S, int Parts, bool Lone>
INLINE void pass_columns(const Block<T, S>& p, Index begin, Index end) {
  constexpr int kMaxRows = tuning::kDotMr / Parts;
  constexpr Index kColumns = Lone ? 1 : NR;
  const Strips strips(p.m, kMaxRows);
  const Index together = strips.count == 1 ? end - begin : kColumns;
  for (Index column = begin; column < end; column += together) {
    for (Index strip = 0, row = 0; strip < strips.count; ++strip) {
      const T* a = p.a.data + row * p.a.outer;
      const S* b = p.b.data + column * p.b.outer;
      T* c = p.c + row * p.ldc + column * Parts;
      // Several strips leave memory idle between tiles, so they take turns to prefetch the next.
      const bool prefetches = !Lone && strips.count > 1;
      const Index ahead = (NR + strip % 2 * NR / 2) * p.b.outer * kSize<S>;
      with_constant<1, kMaxRows>(strips.rows_of(strip), [&](auto rows) {
        if (prefetches)
          return dot_tiles<T, S, Parts, rows(), Lone, !Lone>(p, a, b, c, together, ahead);
        dot_tiles<T, S, Parts, rows(), Lone, false>(p, a, b, c, together, 0);
      });
      row += strips.rows_of(strip);
    }
  }
}

template <class T, class S, int Parts>
void multiply_k_blocks(const Block<T, S>& p) {
  const bool reads_b_once = p.m * Parts <= tuning::kDotMr && p.a.inner == Parts;
  const Index bytes =
      reads_b_once ? min(tuning::kLongDotBytes, tuning::kL1Bytes / p.m) : tuning::kDotBytes;
  const Index k_block = even_step(p.k, bytes / (Parts * kSize<T>), kLineBytes / kSize<T>);
  const Index lda = padded<T>(k_block * Parts);
  const Index tiled = p.n / NR * NR;
  // Packing aligns the rows, which pays once they are used often.
  const bool packs = p.a.inner != Parts || p.n >= (p.m == 1 ? 128 : 32);
  T* const packed = packs ? static_cast<T*>(thread_workspace(p.m * lda * kSize<T>)) : nullptr;
  for (Index done = 0; done < p.k; done += k_block) {
    Block<T, S> block = p.depths(done, min(k_block, p.k - done));
    if (done) block.write = Write::kAdd;
    if (packs) pack_a(block, packed, lda);
    if (tiled) pass_columns<T, S, Parts, false>(block, 0, tiled);
    if (tiled < p.n) pass_columns<T, S, Parts, true>(block, tiled, p.n);
  }
}

}  // namespace

template <class T, class S>
void multiply_dot(const Block<T, S>& p) {
  assert(p.b.inner == p.parts);
  with_parts<S>(p.parts, [&](auto parts) { multiply_k_blocks<T, S, parts()>(p); });
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_dot);

}  // namespace kernelops::KERNELOPS_ISA

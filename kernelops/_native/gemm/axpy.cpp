// The axpy GEMV, and its form for a few rows: b is contiguous along n. A few rows of b at a time
// are read in order, and added into accumulators that stay in L1. The real and the imaginary parts
// of a complex a are rows of their own, whose accumulators are combined at the end.
#include "core/blocks.h"
#include "gemm/micro_kernel.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Adds Depth rows of b, times numbers that stay in registers, to each of MR rows of accumulators.
template <class T, class S, int MR, int Depth>
void add_long_rows(const T* a, Index a_step, const S* b, Index ldb, Index width, T* accumulators,
                   Index ld) {
  static_assert(MR <= 2);
  using V = Vec<T>;
  V x[Depth][MR];
  UNROLL for (int i = 0; i < Depth * MR; ++i) {
    x[i / MR][i % MR] = splat<V>(a[i / MR * a_step + i % MR]);
  }
  for_each_vector<T>(width, [&](Index j, auto get, auto) INLINED {
    // The sums are not an array: with 16 registers, GCC would store it after every multiply-add.
    V y = get(b + j);
    V first = x[0][0] * y;
    V second = x[0][MR - 1] * y;
    UNROLL for (int d = 1; d < Depth; ++d) {
      y = get(b + d * ldb + j);
      multiply_add(first, x[d][0], y);
      if constexpr (MR == 2) multiply_add(second, x[d][1], y);
    }
    first += load<V>(accumulators + j);
    if constexpr (MR == 2) store(accumulators + ld + j, load<V>(accumulators + ld + j) + second);
    store(accumulators + j, first);
  });
}

template <class T, class S, int MR, int Depth>
void accumulate_long_rows(const Block<T, S>& p, T* accumulators, Index ld) {
  fill(accumulators, MR * ld, T(0));
  Index done = 0;
  const auto add_while_they_last = [&](auto depth) {
    for (; done + depth() <= p.k; done += depth()) {
      add_long_rows<T, S, MR, depth()>(p.a.data + done * p.a.inner, p.a.inner,
                                       p.b.data + done * p.b.inner, p.b.inner, p.n * p.parts,
                                       accumulators, ld);
    }
  };
  add_while_they_last(Constant<Depth>());
  add_while_they_last(Constant<2>());
  add_while_they_last(Constant<1>());
}

// Accumulates like accumulate_long_rows, but through the micro-kernel, `kc` rows of b at a time.
template <class T>
void accumulate_tiles(const Block<T>& p, Index kc, T* accumulators, Index ld) {
  const Index rows = p.m * p.parts;
  const Index width = p.n * p.parts;
  const Index nr_vectors = tuning::max_nr_vectors(rows);
  const Tiling<T> tiling(rows, width, nr_vectors);
  Strip<T> strip;
  strip.lda = 1;
  strip.a_step = p.a.inner;
  strip.ldb = p.b.inner;
  strip.b_tile = nr_vectors * kLanes<T>;
  strip.c = accumulators;
  strip.ldc = ld;
  // The hardware prefetcher follows long rows, but not the jump to the next `kc` short rows.
  const bool are_short = width * kSize<T> <= tuning::kShortRowBytes;
  const Index lead = are_short ? kc * strip.ldb : kLineBytes / kSize<T>;
  for (Index done = 0; done < p.k; done += kc) {
    strip.a = p.a.data + done * p.a.inner;
    strip.b = p.b.data + done * p.b.inner;
    strip.depth = min(kc, p.k - done);
    strip.write = done ? Write::kAdd : Write::kSet;
    strip.prefetch = {strip.b + lead, width, strip.b_tile, strip.ldb};
    tiling(strip);
  }
}

template <class T, class S>
void accumulate(const Block<T, S>& p, bool has_long_rows, Index kc, T* accumulators, Index ld) {
  const Index rows = p.m * p.parts;
  assert(p.a.outer == p.parts);
  if constexpr (!kIsHalf<S>) {
    if (!has_long_rows || rows > 2) return accumulate_tiles(p, kc, accumulators, ld);
  }
  if (rows == 1) return accumulate_long_rows<T, S, 1, 8>(p, accumulators, ld);
  assert(rows == 2);
  accumulate_long_rows<T, S, 2, 6>(p, accumulators, ld);
}

template <class T, class S>
void write_c(const Block<T, S>& p, const T* accumulators, Index ld) {
  using V = Vec<T>;
  const ComplexSigns<T> signs(p);
  const bool is_complex = p.parts == 2;
  const bool adds = p.write == Write::kAdd;
  for (Index row = 0; row < p.m; ++row, accumulators += p.parts * ld) {
    T* c = p.c + row * p.ldc;
    for_each_vector<T>(p.n * p.parts, [=](Index j, auto get, auto put) {
      V sum = load<V>(accumulators + j);
      if (is_complex)
        sum = sum * signs.plain + flip<1>(load<V>(accumulators + ld + j)) * signs.times_i;
      put(c + j, adds ? get(c + j) + sum : sum);
    });
  }
}

// Eight long rows fit L1's ways at any stride. Short rows need a larger KC to amortise a call.
INLINE Index choose_kc(Index k, Index row_bytes) {
  if (row_bytes > tuning::kShortRowBytes) return 8;
  return k <= 512 || row_bytes > 256 ? 16 : 32;
}

}  // namespace

template <class T, class S>
void multiply_axpy(const Block<T, S>& p) {
  assert(p.b.outer == p.parts);
  const Index rows = p.m * p.parts;
  const Index width = p.n * p.parts;
  const Index row_bytes = p.whole_n * p.parts * kSize<T>;
  const Index kc = choose_kc(p.k, row_bytes);
  // An accumulator adds 64 sums of KC before it goes to c. Blocks end on whole steps and tiles.
  const Index k_block = even_step(p.k, 64 * kc, 3 * kc);
  const Index nc = even_step(width, tuning::kAccumulatorBytes / kSize<T> / rows, 24 * kLanes<T>);
  const Index ld = padded<T>(nc);
  const bool packs_a = p.a.outer != p.parts;
  const Index a_size = packs_a ? rows * k_block : 0;
  T* const accumulators = static_cast<T*>(thread_workspace((rows * ld + a_size) * kSize<T>));
  const auto numbers = [&](Index reals) { return p.parts == 2 ? reals / 2 : reals; };
  for (Index done = 0; done < p.k; done += k_block) {
    Block<T, S> block = p.depths(done, min(k_block, p.k - done));
    if (done) block.write = Write::kAdd;
    if (packs_a) {
      T* const packed = accumulators + rows * ld;
      transpose(block.a.data, p.a.outer, packed, rows, p.m, block.k, p.parts);
      block.a = {packed, p.parts, rows, p.a.conjugate};
    }
    for (Index column = 0; column < width; column += nc) {
      const Block<T, S> part = block.columns(numbers(column), numbers(min(nc, width - column)));
      accumulate(part, row_bytes > tuning::kShortRowBytes, kc, accumulators, ld);
      write_c(part, accumulators, ld);
    }
  }
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_axpy);

}  // namespace kernelops::KERNELOPS_ISA

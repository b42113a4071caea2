// One or two strips of real rows, against a b that is contiguous along n and is read in place. A
// tile of c stays in registers through KC rows of b. Those rows are few enough for the processor to
// follow each as a stream, and the tiles run along them.
#include "core/blocks.h"
#include "gemm/tall_tile.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, class S>
struct RowWalk {
  const S* b;
  Index ldb;
  // Every second step prefetches the tile's lines at these distances into L2.
  Index first_prefetch_bytes, second_prefetch_bytes;
  Index width;  // of a tile of one vector

  static constexpr bool has_width(Index vectors) { return vectors <= 4; }

  template <int NV>
  INLINE Vec<T> get(int row, int j) const {
    if (NV == 1 && width < kLanes<T>) return FirstLanes<T>(width).load(b + row * ldb);
    return load_widened(b + row * ldb + j * kLanes<T>);
  }

  template <int NV>
  INLINE void prefetch_two_steps() const {
    UNROLL for (int byte = 0; byte < NV * kLanes<T> * kSize<S>; byte += kLineBytes) {
      prefetch<kToL2>(b, first_prefetch_bytes + byte);
      prefetch<kToL2>(b, second_prefetch_bytes + byte);
    }
  }

  INLINE void advance(Index steps) { b = opaque(b + steps * ldb); }
};

// p.c is the buffer of accumulators, and `a` holds the packed strips.
template <class T, class S>
void pass_rows(const Block<T, S>& p, const T* a, const Strips& strips, Index nr_vectors) {
  using Walk = RowWalk<T, S>;
  constexpr Index kc = tuning::kInPlaceKc;
  const Index nr = nr_vectors * kLanes<T>;
  const Index lead = tuning::kInPlacePrefetchBytes / kSize<S>;
  const TallKernel<T, Walk> whole[] = {tall_kernel<T, Walk>(strips.rows_of(0), nr_vectors),
                                       tall_kernel<T, Walk>(strips.rows, nr_vectors)};
  assert(strips.count <= 2);
  TallTile<T> tile = {a, p.c, p.ldc, 0, kc, kc, false};
  Walk walk;
  walk.ldb = p.b.inner;
  for (Index done = 0; done < p.k; done += kc) {
    tile.depth = min(kc, p.k - done);
    tile.adds = done > 0;
    for (Index column = 0; column < p.n; column += tile.width) {
      const Index vectors = column + nr <= p.n ? nr_vectors : max((p.n - column) / kLanes<T>, 1);
      tile.width = min(vectors * kLanes<T>, p.n - column);
      walk.width = tile.width;
      walk.b = p.b.data + done * walk.ldb + column;
      // Near the end of these rows, prefetch the start of the next KC rows instead.
      const bool wraps = column + lead >= p.n;
      const Index ahead = wraps ? kc * walk.ldb + min(lead - p.n, 0) : lead;
      for (Index strip = 0, row = 0; strip < strips.count; ++strip) {
        const Index rows = strips.rows_of(strip);
        // Two strips prefetch alternate rows of b, so that memory is busy during both.
        walk.first_prefetch_bytes = (ahead + strip * walk.ldb) * kSize<S>;
        walk.second_prefetch_bytes =
            strips.count == 1 ? (ahead + walk.ldb) * kSize<S> : walk.first_prefetch_bytes;
        tile.a = a + row * p.k + done * rows;
        tile.c = p.c + row * p.ldc + column;
        (vectors == nr_vectors ? whole[strip] : tall_kernel<T, Walk>(rows, vectors))(tile, walk);
        row += rows;
      }
    }
  }
}

}  // namespace

template <class T, class S>
void multiply_c_stationary(const Block<T, S>& p) {
  assert(p.parts == 1 && p.b.outer == 1);
  const Index nr_vectors =
      widest_tile_for<RowWalk<T, S>>(p.m, ceil_div(p.m, tuning::max_tall_mr(2)));
  const Strips strips(p.m, tuning::max_tall_mr(nr_vectors));
  // An accumulator adds up 32 sums of KC products before it is added to c.
  const Index k_block = even_step(p.k, 32 * tuning::kInPlaceKc, tuning::kInPlaceKc);
  const Index nc =
      even_step(p.n, tuning::kInPlaceAccumulatorBytes / (p.m * kSize<T>), nr_vectors * kLanes<T>);
  const Index ld = padded<T>(nc);
  T* const accumulators = static_cast<T*>(thread_workspace(p.m * (ld + k_block) * kSize<T>));
  T* const packed_a = accumulators + p.m * ld;
  for (Index done = 0; done < p.k; done += k_block) {
    const Block<T, S> block = p.depths(done, min(k_block, p.k - done));
    pack_strips(block, strips, packed_a);
    for (Index column = 0; column < p.n; column += nc) {
      Block<T, S> part = block.columns(column, min(nc, p.n - column));
      part.c = accumulators;
      part.ldc = ld;
      pass_rows(part, packed_a, strips, nr_vectors);
      flush_accumulators(accumulators, ld, p.c + column, p.ldc, p.m, part.n, done > 0);
    }
  }
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_c_stationary);

}  // namespace kernelops::KERNELOPS_ISA

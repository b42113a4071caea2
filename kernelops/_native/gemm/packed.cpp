// The GEMM on a b that was packed beforehand. Each panel is one stream through memory, and the
// accumulators stay in registers along it.
//
//   for each MC rows, and each k block:     pack that block of a, strip by strip, into L2
//     for each NR columns:                  their panels come from memory once
//       for each strip of MR rows:          each prefetches its share of the next columns
//         for each KC:                      the micro-kernel
#include "core/blocks.h"
#include "gemm/tall_tile.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, class S>
struct PanelWalk {
  static constexpr int kPanelVectors = kPanelColumns / kLanes<T>;
  static constexpr Index kRowBytes = kPanelColumns * kSize<S>;

  const S* b;
  Index panel_stride;
  Index prefetch_bytes;  // into L1, along the tile's own panels
  // Every second step also prefetches a line of each of the next tile's panels into L2.
  const char* next;
  Index next_bytes_per_step;

  // A tile lies within one panel, or starts at one.
  static constexpr bool has_width(Index vectors) {
    return vectors == 3 ? kPanelVectors == 1 : (vectors & (vectors - 1)) == 0;
  }

  template <int NV>
  INLINE Vec<T> get(int row, int j) const {
    return load_widened(b + j / kPanelVectors * panel_stride + row * kPanelColumns +
                        j % kPanelVectors * kLanes<T>);
  }

  template <int NV>
  INLINE void prefetch_two_steps() const {
    constexpr int kPanels = ceil_div(NV, kPanelVectors);
    UNROLL for (int panel = 0; panel < kPanels; ++panel) {
      UNROLL for (int byte = 0; byte < 2 * kRowBytes; byte += kLineBytes) {
        prefetch(b + panel * panel_stride, prefetch_bytes + byte);
      }
      // The widest tile has too little arithmetic to hide these extra prefetches.
      if (NV < tuning::kMaxNrVectors) prefetch<kToL2>(next, panel * panel_stride * kSize<S>);
    }
  }

  INLINE void advance(Index steps) {
    b = opaque(b + steps * kPanelColumns);
    next += steps * next_bytes_per_step;
  }
};

template <class T, class S>
void pass_columns(const Block<T, S>& p, const T* a, const Strips& strips, Index nr_vectors,
                  Index kc) {
  using Walk = PanelWalk<T, S>;
  const auto b_at = [&](Index column) {
    return p.b.data + column / kPanelColumns * kPanelColumns * p.b.outer + column % kPanelColumns;
  };
  TallTile<T> tile = {a, p.c, p.ldc, 0, p.k, kc, p.write == Write::kAdd || p.bias};
  Walk walk;
  walk.panel_stride = kPanelColumns * p.b.outer;
  walk.prefetch_bytes = kCpu.panel_prefetch_bytes;
  // A single strip prefetches only the start of the next panels, beyond its L1 prefetches' reach.
  const Index share =
      strips.count > 1 ? p.k * Walk::kRowBytes / strips.count : 2 * walk.prefetch_bytes;
  walk.next_bytes_per_step = min(ceil_div(share, p.k), kLineBytes / 2);
  for (Index column = 0; column < p.n; column += tile.width) {
    nr_vectors = widest_tile<Walk>(min(nr_vectors, (p.n - column) / kLanes<T>));
    tile.width = min(nr_vectors * kLanes<T>, p.n - column);
    tile.a = a;
    tile.c = p.c + column;
    walk.b = b_at(column);
    const Index next_column = round_up(column + tile.width, kPanelColumns);
    const S* const next = next_column < p.n ? b_at(next_column) : walk.b;
    for (Index strip = 0; strip < strips.count; ++strip) {
      const Index rows = strips.rows_of(strip);
      walk.next = reinterpret_cast<const char*>(next) + strip * share;
      for (Index i = 0; p.bias && i < rows; ++i)
        convert_row(p.bias + column, tile.c + i * p.ldc, tile.width);
      tall_kernel<T, Walk>(rows, nr_vectors)(tile, walk);
      tile.a += rows * p.k;
      tile.c += rows * p.ldc;
    }
  }
}

}  // namespace

template <class T, class S>
void multiply_packed(const Block<T, S>& p) {
  using Walk = PanelWalk<T, S>;
  assert(p.parts == 1 && p.b.inner == kPanelColumns);
  // One strip reads b only once. With several, three-vector tiles have the fewest loads per FMA.
  const bool is_one_strip = p.m <= tuning::max_tall_mr(2);
  const Index nr_vectors = is_one_strip ? widest_tile_for<Walk>(p.m, 1) : widest_tile<Walk>(3);
  const Index mc = even_step(p.m, tuning::kPackedMc);
  const Index kc = p.whole_m == 1 ? tuning::kVectorKc : even_step(p.k, tuning::kKc, 2);
  // Half of L2 holds the block of a and, if several strips read them, two tiles of b.
  const Index b_columns = is_one_strip ? 0 : 2 * nr_vectors * kLanes<T>;
  const Index depth_that_fits = kCpu.l2_bytes / 2 / (mc * kSize<T> + b_columns * kSize<S>);
  const Index k_block = even_step(p.k, max(depth_that_fits, kc), kc);
  const bool packs_a = p.m > 1 || p.a.inner != 1;
  T* const packed = packs_a ? static_cast<T*>(thread_workspace(mc * k_block * kSize<T>)) : nullptr;
  for (Index row = 0; row < p.m; row += mc) {
    const Block<T, S> rows = p.rows(row, min(mc, p.m - row));
    const Strips strips(rows.m, tuning::max_tall_mr(nr_vectors));
    for (Index done = 0; done < p.k; done += k_block) {
      Block<T, S> block = rows.depths(done, min(k_block, p.k - done));
      if (done) block.write = Write::kAdd;
      if (packs_a) pack_strips(block, strips, packed);
      pass_columns(block, packs_a ? packed : block.a.data, strips, nr_vectors, kc);
    }
  }
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_packed);

}  // namespace kernelops::KERNELOPS_ISA

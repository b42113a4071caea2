// The general engine. A piece of b is packed into L2, and strips of a pass
// over it from where they lie. A complex product becomes a real one of twice the depth and width,
// whose b has two rows for each of its own: b, and i times b.
#include "core/blocks.h"
#include "core/caches.h"
#include "gemm/micro_kernel.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Lays b out as panels of `panel` reals across, `ld` apart.
template <class T>
void pack(const Block<T>& p, Index panel, Index ld, T* packed) {
  using V = Vec<T>;
  const Index parts = p.parts, width = p.n * parts;
  const T a_sign = p.a.conjugate ? -1 : 1, b_sign = p.b.conjugate ? -1 : 1;
  const V plain = alternate<V>(T(1), b_sign), turned = alternate<V>(-a_sign * b_sign, a_sign);
  const auto copy_rows = [&](const T* from, Index step, Index count, Index size, T* to) {
    for_each_vector<T>(size, [=](Index j, auto load, auto) {
      if (parts == 1) {
        for (Index i = 0; i < count; ++i) store(to + i * panel + j, load(from + i * step + j));
        return;
      }
      for (Index i = 0; i < count; ++i) {
        const V x = load(from + i * step + j);
        store(to + 2 * i * panel + j, x * plain);
        store(to + (2 * i + 1) * panel + j, flip<1>(x) * turned);
      }
    });
  };
  if (p.b.outer == parts) {
    const Index group = 8;
    for (Index depth = 0; depth < p.k; depth += group) {
      T* to = packed + depth * parts * panel;
      const Index count = min(group, p.k - depth);
      for (Index column = 0; column < width; column += panel, to += ld) {
        const T* from = p.b.data + depth * p.b.inner + column;
        for (Index i = 0; i < (depth + group < p.k ? count : 0); ++i)
          for (Index j = 0; j < panel; j += kLineBytes / kSize<T>)
            prefetch(from, ((i + group) * p.b.inner + j) * kSize<T>);
        copy_rows(from, p.b.inner, count, min(panel, width - column), to);
      }
    }
    return;
  }
  const Index columns = panel / parts;
  for (Index first = 0; first < p.n; first += columns, packed += ld) {
    const Index count = min(columns, p.n - first);
    transpose(p.b.data + first * p.b.outer, p.b.outer, packed, parts * panel, count, p.k, parts);
    if (parts == 2) copy_rows(packed, 2 * panel, p.k, 2 * count, packed);
  }
}

// The width of a panel in vectors: the best tile's, unless b is narrow or a is short.
template <class T>
Index panel_vectors(Index m, Index width) {
  const Index vectors = ceil_div(width, kLanes<T>);
  if (m <= tuning::tile_rows(3)) return min(vectors, tuning::tile_vectors(m));
  if (vectors <= 3) return vectors;
  // A last panel of one vector would run at half speed.
  if (vectors < 16 && vectors % tuning::kPanelVectors == 1 && vectors % 3 != 1) return 3;
  return tuning::kPanelVectors;
}

// Passes the rows of a, which are contiguous along k or are read one real at a time, over b.
template <class T>
void pass_rows(const Block<T>& p, Strip<T> strip, Index vectors, Index chain) {
  const Index depth = p.k * p.parts, width = p.n * p.parts;
  const Strips strips(p.m, tuning::tile_rows(vectors));
  const Tiling<T> short_tiling(strips.rows, width, vectors);
  const Tiling<T> tall_tiling =
      strips.tall ? Tiling<T>(strips.rows + 1, width, vectors) : short_tiling;
  const T* const b = strip.b;
  strip.a_row = p.a.outer, strip.a_step = p.parts == 2 ? 1 : p.a.inner, strip.c_row = p.c_row;
  // Rows that would share a few sets of L1 are copied apart.
  constexpr Index kNearPitch = tuning::kChain + kLineBytes / kSize<T>;
  alignas(64) T near[tuning::tile_rows(1) * kNearPitch];
  const bool copies =
      strip.a_step == 1 && p.a.outer * kSize<T> % 2048 == 0 && width >= 16 * kLanes<T>;
  if (copies) strip.a_row = kNearPitch;
  // Tile t prefetches row t of the next strip.
  strip.ahead_step = kSize<T>, strip.ahead_tile = p.a.outer * kSize<T>;
  for (Index index = 0, row = 0; index < strips.count; ++index) {
    const bool tall = index < strips.tall;
    const Index rows = strips.rows + tall;
    strip.c = p.c + row * p.c_row, strip.write = p.write;
    for (Index done = 0; done < depth; done += chain, strip.write = Write::kAdd) {
      strip.a = p.a.data + row * p.a.outer + done * strip.a_step, strip.b = b + done * strip.b_step;
      strip.depth = min(chain, depth - done);
      strip.ahead = Index(strip.a) + rows * strip.ahead_tile;
      strip.ahead_tiles = index + 1 < strips.count ? rows : 0;
      if (copies) {
        for (Index i = 0; i < rows; ++i)
          std::memcpy(near + i * kNearPitch, strip.a + i * p.a.outer, strip.depth * sizeof(T));
        strip.a = near;
      }
      (tall ? tall_tiling : short_tiling)(strip);
    }
    row += rows;
  }
}

}  // namespace

template <class T>
void multiply_blocked(const Block<T>& p) {
  if (is_small(p)) return multiply_small(p, {1, 0, 0});
  const Index parts = p.parts, depth = p.k * parts, width = p.n * parts;
  const Index vectors = panel_vectors<T>(p.m, width), panel = vectors * kLanes<T>;
  const Index chain = even_step(depth, tuning::kChain, 2);
  const auto span = [&](const Factor<T>& f) { return p.k * max(f.inner, -f.inner) * kSize<T>; };
  // Rows of b that already lie as `padded` would lay them gain little from packing.
  const bool laid_out = is_aligned(p.b.data) && p.b.inner == padded<T>(p.b.inner);
  const bool b_suits = span(p.b) <= (laid_out ? kL2Bytes / 2 : tuning::kSmallBytes) ||
                       p.m <= 2 * tuning::tile_rows(vectors);
  const bool packs_b = parts == 2 || p.b.outer != 1 || !b_suits;
  const bool packs_a = p.a.inner != parts && (parts == 2 || span(p.a) > tuning::kSmallBytes);
  Strip<T> strip;
  strip.b_step = packs_b ? panel : p.b.inner, strip.b_tile = panel, strip.b = p.b.data;
  // A transposed a is packed anew for each piece of b, which is then better wide than near.
  const Index room = (packs_a ? tuning::kWidePieceBytes : kL2Bytes / 2) / kSize<T>;
  if (!packs_a && !packs_b && depth * width <= room) return pass_rows(p, strip, vectors, chain);

  const Index across = round_up(even_step(width, max(room / chain, panel), panel), panel);
  // A narrow b is packed deeper, so that the rows of a are read in long runs.
  const Index deep =
      depth == chain || packs_a ? chain : min(depth, max(room / (across * chain), 1) * chain);
  const Index a_ld = padded<T>(deep),
              a_rows =
                  packs_a ? even_step(p.m, tuning::kPackedRows, tuning::tile_rows(vectors)) : p.m;
  if (packs_b) strip.b_tile = round_up(deep * panel, kLineBytes / kSize<T>) + kLineBytes / kSize<T>;
  const Index b_size = packs_b ? across / panel * strip.b_tile : 0;
  T* const packed_b =
      static_cast<T*>(thread_workspace((b_size + packs_a * a_rows * a_ld) * kSize<T>));
  T* const packed_a = packed_b + b_size;
  for (Index column = 0; column < width; column += across)
    for (Index done = 0; done < depth; done += deep) {
      const int shift = parts == 2;
      Block<T> piece = p.columns(column >> shift, min(across, width - column) >> shift)
                           .depths(done >> shift, min(deep, depth - done) >> shift);
      if (done) piece.write = Write::kAdd;
      if (packs_b) pack(piece, panel, strip.b_tile, packed_b);
      strip.b = packs_b ? packed_b : piece.b.data;
      for (Index row = 0; row < p.m; row += a_rows) {
        Block<T> rows = piece.rows(row, min(a_rows, p.m - row));
        if (packs_a) pack_rows(rows, packed_a, a_ld);
        pass_rows(rows, strip, vectors, chain);
      }
    }
}

template <class T>
void multiply_small(const Block<T>& first, const BatchAxis& batch) {
  const Index depth = first.k * first.parts, width = first.n * first.parts;
  const Index vectors = panel_vectors<T>(first.m, width), panel = vectors * kLanes<T>;
  const bool packs_a = first.parts == 2 && first.a.inner != 2,
             packs_b = first.parts == 2 || first.b.outer != 1;
  const Index b_size = packs_b * depth * round_up(width, panel);
  T* const packed =
      packs_a || packs_b
          ? static_cast<T*>(thread_workspace((b_size + packs_a * first.m * depth) * kSize<T>))
          : nullptr;
  const Strips strips(first.m, tuning::tile_rows(vectors));
  const Tiling<T> short_tiling(strips.rows, width, vectors);
  const Tiling<T> tall_tiling =
      strips.tall ? Tiling<T>(strips.rows + 1, width, vectors) : short_tiling;
  Strip<T> strip{};
  strip.a_row = packs_a ? depth : first.a.outer,
  strip.a_step = first.parts == 2 ? 1 : first.a.inner;
  strip.b_step = packs_b ? panel : first.b.inner, strip.b_tile = packs_b ? depth * panel : panel;
  strip.c = first.c, strip.c_row = first.c_row, strip.depth = depth, strip.write = first.write;
  Block<T> p = first;
  for (Index i = 0; i < batch.size; ++i) {
    p.a = first.a, p.a.data += i * batch.a_step, p.b.data = first.b.data + i * batch.b_step;
    if (packs_a) pack_rows(p, packed + b_size, depth);
    if (packs_b && (batch.b_step || !i)) pack(p, panel, strip.b_tile, packed);
    strip.a = p.a.data, strip.b = packs_b ? packed : p.b.data;
    for (Index index = 0; index < strips.count; ++index) {
      const bool tall = index < strips.tall;
      (tall ? tall_tiling : short_tiling)(strip);
      strip.a += (strips.rows + tall) * strip.a_row, strip.c += (strips.rows + tall) * strip.c_row;
    }
  }
}

template void multiply_small(const Block<float>&, const BatchAxis&);
template void multiply_small(const Block<double>&, const BatchAxis&);
template void multiply_blocked(const Block<float>&);
template void multiply_blocked(const Block<double>&);

}  // namespace kernelops::KERNELOPS_ISA

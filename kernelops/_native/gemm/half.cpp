// The kernel's b, the large factor, is read as it is stored and widened in registers. The small
// factor and the result pass through float32 buffers, a tile at a time.
#include "gemm/half.h"

#include "core/blocks.h"
#include "gemm/tasks.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Short rows stay adjacent: padding would multiply their memory.
INLINE Index buffer_ld(Index length) { return length < 256 ? length : padded<float>(length); }

INLINE bool lies_along_k(const Layout& layout, Index size, Index depth) {
  return layout.inner == 1 && (layout.outer != 1 || depth >= size);
}

// A tile of the small factor in float32, with the same axis contiguous.
Factor<float> widened(const void* data, const Layout& layout, Index offset, Index size, Index depth,
                      Scratch& buffer) {
  if (!is_half(layout.storage))
    return {static_cast<const float*>(data) + offset, layout.outer, layout.inner};
  const bool along_k = lies_along_k(layout, size, depth);
  const Index rows = along_k ? size : depth;
  const Index length = along_k ? depth : size;
  const Index ld = buffer_ld(length);
  buffer.resize(rows * ld * kSize<float>);
  with_storage(layout.storage, [&](auto number) {
    const auto* from = static_cast<const decltype(number)*>(data) + offset;
    convert_rows(from, along_k ? layout.outer : layout.inner, buffer.as<float>(), ld, rows, length);
  });
  const Index step = rows == 1 ? 1 : ld;
  return {buffer.as<float>(), along_k ? step : 1, along_k ? 1 : step};
}

struct Extent {
  Index m, k, n;
};

// Halves the longer side of each buffer until it fits.
Extent choose_tile(const Gemm& p, GemmPlan plan) {
  constexpr Index kRoom = tuning::kConvertedBytes / kSize<float>;
  Extent tile = {p.shape.m, p.shape.k, p.shape.n};
  const auto fit = [](Index& x, Index& y) {
    while (x * y > kRoom) {
      Index& longer = x > y ? x : y;
      longer = round_up(ceil_div(longer, 2), tuning::kTileMultiple);
    }
  };
  const Layout& small = plan.transposed ? p.shape.b : p.shape.a;
  if (is_half(small.storage)) fit(plan.transposed ? tile.n : tile.m, tile.k);
  const bool cuts_rows_of_c = tile.k < p.shape.k || tile.n < p.shape.n;
  if (is_half(p.c_storage) || cuts_rows_of_c) fit(tile.m, tile.n);
  return tile;
}

// Multiplies the parts of a and b that start at `at`, into a contiguous `c`.
void multiply_tile(const Gemm& p, Offsets at, Extent size, float* c, GemmPlan plan, Index threads) {
  const GemmShape& s = p.shape;
  Scratch buffer;
  const Factor<float> small = plan.transposed ? widened(p.b, s.b, at.b, size.n, size.k, buffer)
                                              : widened(p.a, s.a, at.a, size.m, size.k, buffer);
  const Layout& layout = plan.transposed ? s.a : s.b;
  const Index cycles = estimate_cycles<float>(size.m, size.k, size.n, 1);
  with_storage(layout.storage, [&](auto number) {
    using S = decltype(number);
    const S* data =
        plan.transposed ? static_cast<const S*>(p.a) + at.a : static_cast<const S*>(p.b) + at.b;
    const Factor<S> large = {data, layout.outer, layout.inner};
    multiply(oriented(plan, small, large, c, size.m, size.k, size.n, 1), plan, cycles, threads);
  });
}

Layout dense_floats(const Layout& layout, Index size, Index depth) {
  if (lies_along_k(layout, size, depth)) return {Number::kFloat, size == 1 ? 1 : depth, 1, false};
  return {Number::kFloat, 1, depth == 1 ? 1 : size, false};
}

// Widens `count` matrices to float32, in the layout that dense_floats returns.
void widen_matrices(const void* data, const Layout& layout, Index offset, Index size, Index depth,
                    Index step, Index count, float* to) {
  const bool along_k = lies_along_k(layout, size, depth);
  const Index rows = along_k ? size : depth;
  const Index length = along_k ? depth : size;
  const Index ld = along_k ? layout.outer : layout.inner;
  with_storage(layout.storage, [&](auto number) {
    const auto* from = static_cast<const decltype(number)*>(data) + offset;
    if (rows == 1 || ld == length)
      return convert_rows(from, step, to, rows * length, count, rows * length);
    for (Index i = 0; i < count; ++i)
      convert_rows(from + i * step, ld, to + i * rows * length, length, rows, length);
  });
}

}  // namespace

GemmShape widened_shape(const GemmShape& s) {
  return {s.m, s.k, s.n, 1, dense_floats(s.a, s.m, s.k), dense_floats(s.b, s.n, s.k), s.batch};
}

void multiply_tiny_half_precision(const Gemm& p, Offsets at, BatchAxis run, GemmPlan plan,
                                  void (*multiply_floats)(const Gemm&, GemmPlan)) {
  const GemmShape& s = p.shape;
  const Index a_size = s.m * s.k;
  const Index b_size = s.k * s.n;
  const Index c_size = s.m * s.n;
  const Index group = min(run.size, tuning::kWidenedGroup / (a_size + b_size + c_size));
  const Scratch buffer(group * (a_size + b_size + c_size) * kSize<float>);
  float* const a = buffer.as<float>();
  float* const b = a + group * a_size;
  float* const c = b + group * b_size;
  BatchAxis axis = {0, run.a_step ? a_size : 0, run.b_step ? b_size : 0};
  const Gemm floats = {widened_shape(s), a, b, c, Number::kFloat, &axis, 1};
  for (Index done = 0; done < run.size; done += group) {
    const Offsets first = at.after(done, run, s);
    axis.size = min(group, run.size - done);
    widen_matrices(p.a, s.a, first.a, s.m, s.k, run.a_step, run.a_step ? axis.size : 1, a);
    widen_matrices(p.b, s.b, first.b, s.n, s.k, run.b_step, run.b_step ? axis.size : 1, b);
    multiply_floats(floats, plan);
    with_storage(p.c_storage, [&](auto number) {
      convert_row(c, static_cast<decltype(number)*>(p.c) + first.c, axis.size * c_size);
    });
  }
}

void multiply_half_precision(const Gemm& p, Offsets at, GemmPlan plan, Index threads) {
  const GemmShape& s = p.shape;
  const Extent tile = choose_tile(p, plan);
  const Index tile_bytes = tile.m * tile.n * kSize<float>;
  const bool writes_in_place = !is_half(p.c_storage) && tile.n == s.n;
  const Scratch buffer(writes_in_place ? 0 : tile_bytes);
  const Scratch partial(tile.k < s.k ? tile_bytes : 0);
  for (Index row = 0; row < s.m; row += tile.m) {
    for (Index column = 0; column < s.n; column += tile.n) {
      const Index m = min(tile.m, s.m - row);
      const Index n = min(tile.n, s.n - column);
      const Index c_offset = at.c + row * s.n + column;
      float* const c = writes_in_place ? static_cast<float*>(p.c) + c_offset : buffer.as<float>();
      for (Index done = 0; done < s.k; done += tile.k) {
        Offsets start;
        start.a = at.a + row * s.a.outer + done * s.a.inner;
        start.b = at.b + column * s.b.outer + done * s.b.inner;
        float* const product = done ? partial.as<float>() : c;
        multiply_tile(p, start, {m, min(tile.k, s.k - done), n}, product, plan, threads);
        if (done) add_partial_results(c, product, m * n, 0, 1);
      }
      if (writes_in_place) continue;
      with_storage(p.c_storage, [&](auto number) {
        convert_rows(c, n, static_cast<decltype(number)*>(p.c) + c_offset, s.n, m, n);
      });
    }
  }
}

}  // namespace kernelops::KERNELOPS_ISA

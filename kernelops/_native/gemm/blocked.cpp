// The general GEMM.
//
//   for each NC columns, and each k block (one or several KC):   pack that block of b into L2
//     for each strip of MR rows of a, where it lies:             it stays in L1
//       for each KC, and each NR columns:                        the micro-kernel
//
// A complex product becomes a real one of twice the depth and width, whose b has two rows for each
// of its own: b, and i times b.
#include "core/blocks.h"
#include "gemm/micro_kernel.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Lays b out as panels of `nr` reals across, `panel_stride` apart.
template <class T, class S>
void pack_b(const Block<T, S>& p, Index nr, Index panel_stride, T* packed) {
  const Index parts = kIsHalf<S> ? 1 : p.parts;
  const Index width = p.n * parts;
  const ComplexSigns<T> signs(p);
  const auto copy_rows = [&](const auto* from, Index ld, Index count, Index size, T* to) {
    for_each_vector<T>(size, [=](Index j, auto get, auto) {
      if (parts == 1) {
        for (Index i = 0; i < count; ++i) store(to + i * nr + j, get(from + i * ld + j));
        return;
      }
      for (Index i = 0; i < count; ++i) {
        const Vec<T> x = get(from + i * ld + j);
        store(to + 2 * i * nr + j, x * signs.plain);
        store(to + (2 * i + 1) * nr + j, flip<1>(x) * signs.times_i);
      }
    });
  };
  if (p.b.outer == parts) {
    constexpr Index kRows = 8;  // Eight rows fit L1's ways at any stride.
    for (Index row = 0; row < p.k; row += kRows) {
      T* to = packed + row * parts * nr;
      const Index count = min(kRows, p.k - row);
      const Index next_count = row + kRows < p.k ? count : 0;
      for (Index column = 0; column < width; column += nr, to += panel_stride) {
        const S* from = p.b.data + row * p.b.inner + column;
        for (Index i = 0; i < next_count; ++i) {
          for (Index byte = 0; byte < nr * kSize<S>; byte += kLineBytes)
            prefetch(from, (i + kRows) * p.b.inner * kSize<S> + byte);
        }
        copy_rows(from, p.b.inner, count, min(nr, width - column), to);
      }
    }
    return;
  }
  const Index columns = nr / parts;
  for (Index first = 0; first < p.n; first += columns, packed += panel_stride) {
    const Index count = min(columns, p.n - first);
    transpose(p.b.data + first * p.b.outer, p.b.outer, packed, parts * nr, count, p.k, parts);
    if (parts == 2) copy_rows(packed, 2 * nr, p.k, 2 * count, packed);
  }
}

// NR in vectors: the best tile's, unless b is narrow or a is short.
template <class T>
Index choose_nr_vectors(Index m, Index width) {
  const Index vectors = ceil_div(width, kLanes<T>);
  if (m <= tuning::max_mr(3)) return min(vectors, tuning::max_nr_vectors(m));
  if (vectors <= 3) return vectors;
  // A last panel of one vector would run at half speed, which matters if there are few panels.
  const bool leaves_one = vectors % tuning::kNrVectors == 1 && vectors % 3 != 1;
  return leaves_one && vectors < 16 ? 3 : tuning::kNrVectors;
}

// The micro-kernel reads a real b in place if it has the accumulators' type and lies along n.
template <class T, class S>
INLINE const T* b_in_place(const Block<T, S>& p) {
  if constexpr (kIsHalf<S>) {
    return nullptr;
  } else {
    return p.parts == 1 && p.b.outer == 1 ? p.b.data : nullptr;
  }
}

// Passes the strips of a, which is contiguous along k or is read one real at a time, over strip.b.
template <class T, class S>
void pass_strips(const Block<T, S>& p, Strip<T> strip, Index nr_vectors, Index kc) {
  const Index depth = p.k * p.parts;
  const Index width = p.n * p.parts;
  const TiledStrips<T> strips(p.m, width, nr_vectors);
  const T* const b = strip.b;
  strip.lda = p.a.outer;
  strip.a_step = p.parts == 2 ? 1 : p.a.inner;
  strip.ldc = p.ldc;
  // Rows that would share a few sets of L1 are copied to a padded buffer, if enough tiles will read
  // them.
  constexpr Index kCopyLd = tuning::kKc + kLineBytes / kSize<T>;
  alignas(kLineBytes) T copy[tuning::kMaxMr * kCopyLd];
  const bool rows_alias = strip.a_step == 1 && p.a.outer * kSize<T> % tuning::kAliasingBytes == 0;
  const bool copies = rows_alias && width >= 16 * kLanes<T>;
  if (copies) strip.lda = kCopyLd;
  for (Index index = 0, row = 0; index < strips.count; ++index) {
    const Index rows = strips.rows_of(index);
    strip.c = p.c + row * p.ldc;
    for (Index done = 0; done < depth; done += kc) {
      strip.a = p.a.data + row * p.a.outer + done * strip.a_step;
      strip.b = b + done * strip.ldb;
      strip.depth = min(kc, depth - done);
      strip.write = done ? Write::kAdd : p.write;
      // Tile t prefetches row t of the next strip.
      const Index next_rows = index + 1 < strips.count ? rows : 0;
      strip.prefetch = {strip.a + rows * p.a.outer, next_rows, p.a.outer, 1};
      if (copies) {
        assert(strip.depth <= kCopyLd);
        for (Index i = 0; i < rows; ++i)
          std::memcpy(copy + i * kCopyLd, strip.a + i * p.a.outer, strip.depth * sizeof(T));
        strip.a = copy;
      }
      strips.tiling_of(index)(strip);
    }
    row += rows;
  }
}

// The memory that a factor covers along k.
template <class S>
INLINE Index span_bytes(const Factor<S>& factor, Index k) {
  return k * max(factor.inner, -factor.inner) * kSize<S>;
}

template <class T, class S>
bool is_worth_packing_b(const Block<T, S>& p, Index nr_vectors) {
  if (!b_in_place(p)) return true;
  if (p.m <= 2 * tuning::max_mr(nr_vectors)) return false;
  // Packing gains little if the rows of b are already aligned, at the stride that `padded` gives.
  const bool is_laid_out = is_aligned(p.b.data) && p.b.inner == padded<T>(p.b.inner);
  return span_bytes(p.b, p.k) > (is_laid_out ? kCpu.l2_bytes / 2 : tuning::kL1Bytes);
}

}  // namespace

template <class T, class S>
void multiply_blocked(const Block<T, S>& p) {
  if (is_small<T>(p)) return multiply_small(p, {1, 0, 0});
  constexpr Index kLine = kLineBytes / kSize<T>;
  const Index parts = p.parts;
  const Index depth = p.k * parts;
  const Index width = p.n * parts;
  const Index nr_vectors = choose_nr_vectors<T>(p.m, width);
  const Index nr = nr_vectors * kLanes<T>;
  const Index kc = even_step(depth, tuning::kKc, 2);
  const bool packs_b = is_worth_packing_b(p, nr_vectors);
  const bool a_is_scattered = parts == 2 || span_bytes(p.a, p.k) > tuning::kL1Bytes;
  const bool packs_a = p.a.inner != parts && a_is_scattered;
  Strip<T> strip;
  strip.b = b_in_place(p);
  strip.ldb = packs_b ? nr : p.b.inner;
  strip.b_tile = nr;
  // A transposed a is repacked for each block of b, so a wide block beats one that fits L2.
  const Index room = (packs_a ? tuning::kWideBlockBytes : kCpu.l2_bytes / 2) / kSize<T>;
  const bool is_one_block = !packs_a && !packs_b && depth * width <= room;
  if (is_one_block) return pass_strips(p, strip, nr_vectors, kc);

  const Index nc = round_up(even_step(width, max(room / kc, nr), nr), nr);
  // A narrow b is packed deeper, so that the rows of a are read in long runs.
  const Index k_block = depth == kc || packs_a ? kc : min(depth, max(room / (nc * kc), 1) * kc);
  const Index mc = packs_a ? even_step(p.m, tuning::kMc, tuning::max_mr(nr_vectors)) : p.m;
  const Index lda = padded<T>(k_block);
  if (packs_b) strip.b_tile = round_up(k_block * nr, kLine) + kLine;
  const Index b_size = packs_b ? nc / nr * strip.b_tile : 0;
  const Index a_size = packs_a ? mc * lda : 0;
  T* const packed_b = static_cast<T*>(thread_workspace((b_size + a_size) * kSize<T>));
  T* const packed_a = packed_b + b_size;
  const auto numbers = [parts](Index reals) { return parts == 2 ? reals / 2 : reals; };
  for (Index column = 0; column < width; column += nc) {
    const Block<T, S> columns = p.columns(numbers(column), numbers(min(nc, width - column)));
    for (Index done = 0; done < depth; done += k_block) {
      Block<T, S> block = columns.depths(numbers(done), numbers(min(k_block, depth - done)));
      if (done) block.write = Write::kAdd;
      if (packs_b) pack_b(block, nr, strip.b_tile, packed_b);
      strip.b = packs_b ? packed_b : b_in_place(block);
      for (Index row = 0; row < p.m; row += mc) {
        Block<T, S> rows = block.rows(row, min(mc, p.m - row));
        if (packs_a) pack_a(rows, packed_a, lda);
        pass_strips(rows, strip, nr_vectors, kc);
      }
    }
  }
}

template <class T, class S>
void multiply_small(const Block<T, S>& first, const BatchAxis& batch) {
  assert(is_small<T>(first));
  const Index depth = first.k * first.parts;
  const Index width = first.n * first.parts;
  const Index nr_vectors = choose_nr_vectors<T>(first.m, width);
  const Index nr = nr_vectors * kLanes<T>;
  const bool packs_a = first.parts == 2 && first.a.inner != 2;
  const bool packs_b = !b_in_place(first);
  const Index b_size = packs_b ? depth * round_up(width, nr) : 0;
  const Index a_size = packs_a ? first.m * depth : 0;
  T* const packed =
      packs_b ? static_cast<T*>(thread_workspace((b_size + a_size) * kSize<T>)) : nullptr;
  const TiledStrips<T> strips(first.m, width, nr_vectors);
  Strip<T> strip{};
  strip.lda = packs_a ? depth : first.a.outer;
  strip.a_step = first.parts == 2 ? 1 : first.a.inner;
  strip.ldb = packs_b ? nr : first.b.inner;
  strip.b_tile = packs_b ? depth * nr : nr;
  strip.c = first.c;
  strip.ldc = first.ldc;
  strip.depth = depth;
  strip.write = first.write;
  Block<T, S> p = first;
  for (Index i = 0; i < batch.size; ++i) {
    p.a = first.a;
    p.a.data += i * batch.a_step;
    p.b.data = first.b.data + i * batch.b_step;
    if (packs_a) pack_a(p, packed + b_size, depth);
    const bool b_is_new = i == 0 || batch.b_step;
    if (packs_b && b_is_new) pack_b(p, nr, strip.b_tile, packed);
    strip.a = p.a.data;
    strip.b = packs_b ? packed : b_in_place(p);
    for (Index index = 0; index < strips.count; ++index) {
      strips.tiling_of(index)(strip);
      strip.a += strips.rows_of(index) * strip.lda;
      strip.c += strips.rows_of(index) * strip.ldc;
    }
  }
}

INSTANTIATE_FOR_EACH_STORAGE(multiply_small, const BatchAxis&);
INSTANTIATE_FOR_EACH_STORAGE(multiply_blocked);

}  // namespace kernelops::KERNELOPS_ISA

// The GEMM on int8 weights. Each call rounds the activations to int16, with a scale for each block
// along k, as the weights have. A block's sum is then exact in int32, and is added to c in float32.
// Activations of int8 would be faster only with VNNI, and have 250 times the error.
//
// An offset that a row's activations share would use up their 16 bits, and may cancel in the
// product. So it is subtracted as a zero point: a b = (a - offset) b + offset (ones b). The sums of
// b's columns come from one more row of activations, which only a call with such an offset has.
//
//   for each MC rows, whose activations stay in L2:
//     for each NR columns:                their panels come from memory once
//       for each strip of MR rows:
//         for each block:                 the micro-kernel
#include "core/blocks.h"
#include "core/pool.h"
#include "gemm/kernels.h"
#include "simd/int16.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using V = Vec<float>;
constexpr int L = kLanes<float>;
constexpr int kPanelVectors = kPanelColumns / L;
constexpr Index kBlockPairs = kInt8Block / 2;
constexpr int kUnroll = 4, kRowBytes = 2 * kPanelColumns;
static_assert(kInt8Block * 128 * INT16_MAX <= INT32_MAX, "a block's sum must fit int32");

// The rounded rows of a. The same block of `ld` rows lies together, so that the micro-kernel finds
// each row at a constant distance. The last block is padded with zeros.
struct Activations {
  std::int16_t* numbers;
  float* scales;
  Index ld, blocks;

  INLINE Activations from_row(Index row) const {
    return {numbers + row * kInt8Block, scales + row, ld, blocks};
  }
};

// Returns false if the block is infinite or too small to scale. A NaN propagates via the scale.
bool round_block(const float* x, std::int16_t* to, float& scale) {
  // As integers, the magnitudes keep their order, and a NaN is above them all.
  Pairs highest = {};
  for (Index i = 0; i < kInt8Block; i += L) {
    const Pairs magnitude = load<Pairs>(x + i) & INT32_MAX;
    highest = magnitude > highest ? magnitude : highest;
  }
  const float largest = V(largest_lane(highest))[0];
  scale = largest / INT16_MAX;
  if (!(largest > 0)) {
    fill(to, kInt8Block, std::int16_t(0));
    return true;
  }
  if (largest < 0x1p-100f || largest == __builtin_inff()) return false;
  const float factor = INT16_MAX / largest;
  for (Index i = 0; i < kInt8Block; ++i) {
    const float rounded = x[i] * factor + kRounder<float>;
    to[i] = std::int16_t(load<std::int32_t>(&rounded));
  }
  return true;
}

// The zero point: the midrange of a row with one sign and within a factor of 8, and else 0. With a
// wider range, it would cost the smallest numbers more than 2 bits. Equal numbers round exactly.
float offset_of(const float* x, Index k) {
  std::int32_t lowest = INT32_MAX, highest = INT32_MIN;
  for (Index at = 0; at < k; at += kInt8Block) {
    for (Index i = at; i < min(at + kInt8Block, k); ++i) {
      const std::int32_t bits = load<std::int32_t>(x + i);
      lowest = bits < lowest ? bits : lowest;
      highest = bits > highest ? bits : highest;
    }
    const bool is_narrow =
        __builtin_fabsf(load<float>(&highest)) / 8 < __builtin_fabsf(load<float>(&lowest));
    if ((lowest < 0) != (highest < 0) || !is_narrow) return 0;
  }
  return lowest == highest ? 0 : load<float>(&lowest) / 2 + load<float>(&highest) / 2;
}

bool round_row(const float* a, Index k, float offset, const Activations& to) {
  bool valid = true;
  for (Index slot = 0, at = 0; at < k; slot += to.ld, at += kInt8Block) {
    const float* x = a + at;
    float shifted[kInt8Block];
    if (offset != 0 || k - at < kInt8Block) {
      const Index count = min(k - at, kInt8Block);
      for (Index i = 0; i < count; ++i) shifted[i] = x[i] - offset;
      fill(shifted + count, kInt8Block - count, 0.f);
      x = shifted;
    }
    valid &= round_block(x, to.numbers + slot * kInt8Block, to.scales[slot]);
  }
  return valid;
}

// A strip of rows against a few panels.
struct Tile {
  Activations a;
  const std::int16_t* pairs;
  const float *scales, *bias;
  Index depth;  // in pairs
  Index width;  // below kPanelColumns only in the last panel, whose further lanes hold anything
  float *c, *last_row;  // The strip's last row need not follow the others.
  Index ldc;
  // The next tile's weights, of which each step prefetches next_bytes_per_step into L2.
  const char* next;
  Index next_bytes_per_step;
};

template <int MR, int Panels, bool Ragged, bool Vnni>
void micro_kernel(const Tile& t) {
  constexpr int NV = Panels * kPanelVectors;
  // A tile with fewer rows is bound by loading its weights, so it skips the other prefetches.
  constexpr bool kIsTall = MR >= 4 || Panels == 1;
  const Index ld = Ragged ? t.width : kPanelColumns;
  const Index panel_pairs = t.depth * kPanelColumns;
  const Index panel_scales = t.a.blocks * kPanelColumns;
  const Index ahead = kCpu.panel_prefetch_bytes;
  const Index next_step = t.next_bytes_per_step;
  const auto offset = [](int j, Index panel)
                          INLINED { return j / kPanelVectors * panel + j % kPanelVectors * L; };
  V c[MR][NV];
  const std::int16_t* b = t.pairs;
  const char* next = t.next;
  for (Index block = 0; block < t.a.blocks; ++block) {
    const std::int16_t* a = t.a.numbers + block * t.a.ld * kInt8Block;
    // The rows of a come from L2. Each step prefetches its share of their next block.
    const bool is_last = block + 1 == t.a.blocks;
    const std::int16_t* next_a = is_last ? t.a.numbers + MR * kInt8Block : a + t.a.ld * kInt8Block;
    if (is_last) {
      for (int i = 0; i < MR; ++i) {
        UNROLL for (int byte = 0; byte < NV * kVectorBytes; byte += kLineBytes) {
          prefetch(t.c + i * t.ldc, byte);
        }
      }
    }
    Pairs sums[MR][NV];
    UNROLL for (int i = 0; i < MR * NV; ++i) { sums[i / NV][i % NV] = Pairs{}; }
    const auto step = [&](int pair) INLINED {
      const auto a_at = [&](int i) { return load<std::int32_t>(a + i * kInt8Block + 2 * pair); };
      const auto b_at = [&](int j) {
        return load_int8_pairs(b + pair * ld + offset(j, panel_pairs));
      };
      add_outer_product<add_pair_products<Vnni>>(sums, a_at, b_at);
    };
    const float* const scales = t.scales + block * ld;
    const float* const of_a = t.a.scales + block * t.a.ld;
    prefetch(of_a, 0);
    UNROLL for (int panel = 0; panel < Panels; ++panel) {
      prefetch(scales + panel * panel_scales, 0);
    }
    Index left = min(kBlockPairs, t.depth - block * kBlockPairs);
    for (; !Ragged && left >= kUnroll; left -= kUnroll) {
      // Near a panel's end, prefetch its successor in the next tile, not the adjacent panel.
      const bool is_near_end = b - t.pairs + ahead / 2 >= panel_pairs;
      const Index distance = is_near_end ? ahead + (Panels - 1) * 2 * panel_pairs : ahead;
      UNROLL for (int byte = 0; byte < kUnroll * kRowBytes; byte += kLineBytes) {
        UNROLL for (int panel = 0; panel < Panels; ++panel) {
          prefetch(b + panel * panel_pairs, distance + byte);
        }
      }
      if (kIsTall) {
        prefetch<kToL2>(next, 0);
        UNROLL for (int byte = 0; byte < MR * kUnroll * 4; byte += kLineBytes) {
          prefetch(next_a, byte);
        }
        next_a = opaque(next_a + MR * kUnroll * 2);
      }
      UNROLL for (int pair = 0; pair < kUnroll; ++pair) { step(pair); }
      a = opaque(a + 2 * kUnroll);
      b = opaque(b + kUnroll * ld);
      next += next_step;
    }
    for (; left; --left, a += 2, b += ld) step(0);
    const auto add_block = [&](bool is_first) INLINED {
      UNROLL for (int j = 0; j < NV; ++j) {
        const V of_b = load<V>(scales + offset(j, panel_scales));
        UNROLL for (int i = 0; i < MR; ++i) {
          V total = is_first ? V{} : c[i][j];
          multiply_add(total, convert<V>(sums[i][j]) * of_b, splat<V>(of_a[i]));
          c[i][j] = total;
        }
      }
    };
    // Zeroing c beforehand would take 5% of a tile's time.
    block ? add_block(false) : add_block(true);
    asm volatile("" : "+m"(c));  // Keep c in L1, which leaves the registers to the sums.
  }
  if (t.bias) {
    V bias[NV] = {};
    std::memcpy(bias, t.bias, Panels * ld * sizeof(float));
    UNROLL for (int i = 0; i < MR * NV; ++i) { c[i / NV][i % NV] += bias[i % NV]; }
  }
  for (int i = 0; i < MR; ++i)
    std::memcpy(i + 1 < MR ? t.c + i * t.ldc : t.last_row, c[i], Panels * ld * sizeof(float));
}

constexpr int max_rows(Index panels) {
  return int(min(tuning::kInt8Accumulators / (panels * kPanelVectors), 12));
}

// Few rows take several panels at once, so that four sums are in flight.
constexpr int kMaxPanels = 4 / kPanelVectors;

void run_tile(const Tile& tile, Index rows, Index panels) {
  with_lanes<kMaxPanels>(panels, [&](auto p) {
    with_constant<1, max_rows(p())>(rows, [&](auto mr) {
      constexpr int MR = decltype(mr)::value, P = decltype(p)::value;
      if (tile.width < kPanelColumns) return micro_kernel<MR, P, P == 1, false>(tile);
      if (kMayHaveVnni && has_vnni()) return micro_kernel<MR, P, false, kMayHaveVnni>(tile);
      micro_kernel<MR, P, false, false>(tile);
    });
  });
}

// `a` and `c` start at the first of `rows` rows.
void multiply_columns(const Int8Gemm& p, const Activations& a, Index rows, float* c,
                      float* last_row, Index column, Index end) {
  // With 32 registers, two panels halve the loads of a and still leave 12 rows.
  Index panels = kMaxPanels;
  while (panels > (kPanelVectors == 1 ? 2 : 1) && max_rows(panels) < rows) panels /= 2;
  const Strips strips(rows, max_rows(panels));
  Tile tile;
  tile.depth = ceil_div(p.k, 2);
  tile.ldc = p.n;
  tile.next_bytes_per_step = min(ceil_div(panels * kUnroll * kRowBytes, strips.count), kLineBytes);
  for (; column < end; column += tile.width) {
    while (panels > 1 && panels * kPanelColumns > end - column) panels /= 2;
    tile.width = min(panels * kPanelColumns, end - column);
    tile.a = a;
    tile.pairs = p.pairs + column * tile.depth;
    tile.scales = p.scales + column * a.blocks;
    tile.bias = p.bias ? p.bias + column : nullptr;
    tile.c = c + column;
    tile.next = reinterpret_cast<const char*>(tile.pairs + tile.width * tile.depth);
    for (Index strip = 0; strip < strips.count; ++strip) {
      const Index height = strips.rows_of(strip);
      tile.last_row = strip + 1 < strips.count ? tile.c + (height - 1) * p.n : last_row + column;
      run_tile(tile, height, panels);
      tile.a = tile.a.from_row(height);
      tile.c += height * p.n;
      tile.next += tile.depth / kUnroll * tile.next_bytes_per_step;
    }
  }
}

// Multiplies rows that are already rounded. The result does not depend on the split into tasks.
void multiply_rows(const Int8Gemm& p, const Activations& a, Index rows, float* c, float* last_row) {
  constexpr Index kTileColumns = kMaxPanels * kPanelColumns;
  const Index threads = thread_count();
  const Index cycles = (rows + 1) * p.k * round_up(p.n, kPanelColumns) / (4 * L);
  const Index worthwhile = max(cycles / tuning::kTaskCycles, 1);
  const Index tasks = min(worthwhile, threads * clamp(worthwhile / (4 * threads), 1, 16));
  const Index column_tiles = ceil_div(p.n, kTileColumns);
  const Index rows_in_l2 = kCpu.l2_bytes / 2 / (a.blocks * kInt8Block * kSize<std::int16_t>);
  const Index wanted_rows = min(rows_in_l2, ceil_div(rows, ceil_div(tasks, column_tiles)));
  const Index mc = even_step(rows, max(wanted_rows, max_rows(1)), max_rows(1));
  const Index m_tasks = ceil_div(rows, mc);
  const Index nc = ceil_div(column_tiles, ceil_div(tasks, m_tasks)) * kTileColumns;
  const Index n_tasks = ceil_div(p.n, nc);
  parallel_for(m_tasks * n_tasks, [&](Index task) {
    const Index row = task / n_tasks * mc;
    const Index column = task % n_tasks * nc;
    float* const last = row + mc < rows ? c + (row + mc - 1) * p.n : last_row;
    multiply_columns(p, a.from_row(row), min(mc, rows - row), c + row * p.n, last, column,
                     min(column + nc, p.n));
  });
}

// `a` has room for the row of ones after its `rows` rows.
void multiply_with_offsets(const Int8Gemm& p, const Activations& a, Index rows, float* c,
                           const float* offsets) {
  for (Index slot = rows; slot < a.blocks * a.ld; slot += a.ld) {
    fill(a.numbers + slot * kInt8Block, kInt8Block, std::int16_t(1));
    a.scales[slot] = 1;
  }
  const Scratch memory(p.n * kSize<float>);
  float* const sums = memory.as<float>();
  Int8Gemm product = p;
  product.bias = nullptr;  // The column sums must not include the bias, so it is added below.
  multiply_rows(product, a, rows + 1, c, sums);
  parallel_ranges(rows, ceil_div(tuning::kTaskBytes, p.n * kSize<float>),
                  [&](Index row, Index end) {
                    for (; row < end; ++row) {
                      const float offset = offsets[row];
                      float* const to = c + row * p.n;
                      // A row's bits must not depend on the other rows, so skip an offset of 0.
                      for (Index j = 0; offset != 0 && j < p.n; ++j) to[j] += offset * sums[j];
                      for (Index j = 0; p.bias && j < p.n; ++j) to[j] += p.bias[j];
                    }
                  });
}

}  // namespace

bool multiply_int8(const Int8Gemm& p) {
  const Index blocks = ceil_div(p.k, kInt8Block);
  const Index row_bytes = blocks * (kInt8Block * kSize<std::int16_t> + kSize<float>);
  const Index step = even_step(p.m, max(tuning::kInt8ActivationBytes / row_bytes, max_rows(1)));
  // An odd `ld` keeps the blocks of a row out of each other's cache sets.
  const Index ld = (step + 1) | 1;
  const Scratch memory(ld * (row_bytes + kSize<float>));
  std::int16_t* const numbers = memory.as<std::int16_t>();
  float* const scales = reinterpret_cast<float*>(numbers + ld * blocks * kInt8Block);
  float* const offsets = scales + ld * blocks;
  const Activations a = {numbers, scales, ld, blocks};
  for (Index first = 0; first < p.m; first += step) {
    const Index rows = min(step, p.m - first);
    const auto round_rows = [&](Index row, Index end) {
      for (; row < end; ++row) {
        const float* const x = p.a + (first + row) * p.k;
        offsets[row] = offset_of(x, p.k);
        if (!round_row(x, p.k, offsets[row], a.from_row(row))) return false;
      }
      return true;
    };
    if (!parallel_all_ranges(rows, ceil_div(tuning::kTaskBytes, 2 * row_bytes), round_rows))
      return false;
    bool has_offsets = false;
    for (Index row = 0; row < rows; ++row) has_offsets |= offsets[row] != 0;
    float* const c = p.c + first * p.n;
    if (has_offsets)
      multiply_with_offsets(p, a, rows, c, offsets);
    else
      multiply_rows(p, a, rows, c, c + (rows - 1) * p.n);
  }
  return true;
}

}  // namespace kernelops::KERNELOPS_ISA

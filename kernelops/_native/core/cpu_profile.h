// What the kernels know of a processor: one profile for each family of chips.
#pragma once

#include "core/index.h"

namespace kernelops {

// Where one GEMM kernel takes over from another; gemm/plan.h has the rules. A product is m x k
// times k x n. Its "rows" are the shorter of m and n, and its "columns" the longer. Sizes count
// reals, or SIMD vectors where the name says so.
//
// The choice of kernel decides the rounding, and one ISA must give the same bits on every chip. So
// all profiles share these values.
struct GemmThresholds {
  // Batch-interleaved: the smallest batch, and the most vectors that one product may load and
  // store. In that count, interleaved_fmas_per_move multiply-adds weigh as much as one load or
  // store.
  Index interleaved_min_batch_vectors = 2;
  Index interleaved_max_vectors = 48;
  Index interleaved_fmas_per_move = 6;
  // Below this many vector FMAs, only the micro-kernel's set-up is cheap enough.
  Index small_fmas = 400;
  Index small_batched_fmas = 2000;
  // Rank one: a row must be long enough to amortise its two unaligned ends.
  Index rank_one_min_column_vectors = 5;
  // Dot: each result ends in a sum across lanes, which a long k must hide.
  Index dot_min_k_vectors = 3;
  Index dot_min_k_per_row = 6;
  Index dot_long_k_vectors = 32;
  Index dot_max_row_vectors = 4;
  Index dot_small_columns = 64;
  Index dot_narrow_min_k = 64;
  // Axpy: its accumulators pass through L1, which pays only for a few rows.
  Index axpy_max_rows = 4;
  Index axpy_min_k = 12;
  Index axpy_transposed_min_k = 2;
  Index axpy_complex_min_column_vectors = 4;
  // Blocked, without packing: at most two strips of rows, and a b that fits two cores' L2 together.
  Index in_place_max_rows = 12;
  Index in_place_max_bytes = 512 << 10;
  // C-stationary, and above that B-stationary. With more rows still, packing b pays.
  Index c_stationary_min_rows = 4;
  Index c_stationary_max_rows = 20;
  Index b_stationary_max_rows = 32;
  Index stationary_min_k = 16;
  Index stationary_min_column_vectors = 3;
  // Blocked, on the transposed product.
  Index transposed_min_column_vectors = 2;
  Index transposed_max_rows = 256;
  Index transposed_min_k = 32;
  Index transposed_min_aspect = 2;
  // Rows fill their vectors if they use this share of the lanes.
  Index filled_percent = 80;
};

struct CpuProfile {
  // L2 of one core, and the L3 that it shares. Sizes that the OS reports override these defaults.
  Index l2_bytes, l3_bytes;
  // A call that touches more than this share of L3 writes its result with non-temporal stores. A
  // product with a short k only writes, and uses them for the part beyond gemm_non_temporal_share.
  double non_temporal_share, gemm_non_temporal_share;
  // How far ahead each panel of a packed b is prefetched into L1.
  Index panel_prefetch_bytes;
  // Whether one instruction multiplies and adds 16-bit integers (VNNI), in 256 and in 512 bits.
  bool has_avx_vnni = false, has_avx512_vnni = false;
  GemmThresholds gemm = {};
};

// The profile of this processor.
extern const CpuProfile kCpu;

[[maybe_unused]] static bool exceeds_l3(Index bytes, double share) {
  return double(bytes) > share * double(kCpu.l3_bytes);
}

}  // namespace kernelops

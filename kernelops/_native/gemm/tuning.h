// The sizes of the GEMM kernels' tiles and blocks, which follow from the ISA. The names are BLIS's:
// a micro-kernel holds MR x NR results in registers, and adds up KC products for each.
#pragma once

#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// ---- The micro-kernel
// Two FMA ports with a latency of 4 cycles need 8 accumulators. More of them save loads.
constexpr bool kManyRegisters = kRegisters >= 32;
constexpr int kMaxMr = 8, kMaxNrVectors = 8;
// The largest MR for an NR of this many vectors.
constexpr int max_mr(Index nr_vectors) {
  if (nr_vectors > 4) return 1;
  if (kManyRegisters) return nr_vectors == 4 ? 6 : kMaxMr;
  return nr_vectors == 1 ? kMaxMr : int(12 / nr_vectors);
}
// The largest NR, in vectors, for an MR of this many rows.
constexpr int max_nr_vectors(Index mr) {
  int vectors = mr == 1 ? kMaxNrVectors : 4;
  while (max_mr(vectors) < mr) --vectors;
  return vectors;
}
// The NR of the best tile.
constexpr int kNrVectors = kManyRegisters ? 4 : 2;
static_assert((max_mr(kNrVectors) + 1) * kNrVectors + 1 <= kRegisters,
              "the accumulators, a row of b and one number of a must fit the registers");
// Accumulate at most KC products before adding to c: float32 error grows with the chain's length.
// BLAS's kernel of the same width has about this KC.
constexpr Index kKc = kVectorBytes > 16 ? 256 : 128;
// From this depth on, a tile takes longer than a cache miss on c, so it prefetches its rows of c.
constexpr Index kPrefetchCDepth = 48;

// ---- Blocked
// Factors this small fit L1, and are not cut into blocks.
constexpr Index kL1Bytes = 32 << 10;
// Where a is transposed: its rows that are packed at a time (MC), and the size of a block of b.
constexpr Index kMc = 48, kWideBlockBytes = 2 << 20;
// Rows this far apart share a set of L1.
constexpr Index kAliasingBytes = 2048;
// Up to this k, the stores of c take longer than the arithmetic.
constexpr Index kStoreBoundDepth = 64;

// ---- Axpy and B-stationary
// The accumulators that these kernels keep in L1.
constexpr Index kAccumulatorBytes = 20 << 10;
// The processor does not prefetch a walk through rows up to this long.
constexpr Index kShortRowBytes = 1 << 10;
// The tile of b that stays in registers.
constexpr int kStationaryDepth = kManyRegisters ? 6 : 4,
              kStationaryVectors = kManyRegisters ? 4 : 3;

// ---- Rank one
// One stream of stores keeps too few cache misses in flight by itself.
constexpr Index kStorePrefetchBytes = 2 << 10;

// ---- Dot
constexpr int kDotMr = kManyRegisters ? 6 : 3, kDotNr = 4;
// The length of a dot product in one tile: where b is read once, and where it is read again.
constexpr Index kLongDotBytes = 2 * kKc * kVectorBytes, kDotBytes = 2 << 10;

// ---- Tall tiles
// The largest MR for an NR of this many vectors.
constexpr int max_tall_mr(Index nr_vectors) {
  if (!kManyRegisters) return nr_vectors <= 2 ? 6 : int(12 / nr_vectors);
  return nr_vectors <= 2 ? 14 : int(27 / nr_vectors);
}

// ---- C-stationary
// Intel's L2 prefetcher follows 32 streams. A longer KC gained nothing, and 256 lost 15%.
constexpr Index kInPlaceKc = 32;
constexpr Index kInPlacePrefetchBytes = 384;
// The accumulators may spill into L2: reading long runs of each row of b matters more.
constexpr Index kInPlaceAccumulatorBytes = 64 << 10;

// ---- Packed b
// The rows of a that are packed at a time.
constexpr Index kPackedMc = 144;
// The KC of one row. BLAS's GEMV has short chains, and we keep its accuracy.
constexpr Index kVectorKc = 32;

// ---- int8 weights
// The accumulators of a tile. The other registers hold a row of b, a pair of a, and a product.
constexpr int kInt8Accumulators = kManyRegisters ? 24 : kVectorBytes > 16 ? 12 : 8;
// The rounded activations that are kept at a time.
constexpr Index kInt8ActivationBytes = 4 << 20;

// ---- Linear layers
// The float32 copies of half-precision inputs and outputs that are kept at a time.
constexpr Index kLinearBufferBytes = 4 << 20;

// ---- Tasks
// A thread gets further tasks, up to a limit, while each is this many times kTaskCycles.
constexpr Index kSpareTaskWeight = 40, kMaxTasksPerThread = 8;
// A block of results with sides this long amortises the packing of its factors.
constexpr Index kLargeTaskSide = 256;
// Against this many columns, the packing of a is a few percent of a task.
constexpr Index kWideTaskColumns = 512;
// Split-k has at most this many parts, and this much memory for their results.
constexpr Index kMaxKSplits = 32, kSplitKBytes = 2 << 20;
// A result that is computed transposed passes through a buffer of this size.
constexpr Index kTransposedBytes = 512 << 10;
// In half precision, the small factor and the result use conversion buffers of this size, at which
// a square tile amortises its conversion. Tiles end on whole cache lines and whole panels.
constexpr Index kConvertedBytes = 1 << 20, kTileMultiple = 32;
// A half-precision product with at most kTinyHalfProduct elements in a, b and c is too small for
// its own set-up. Such products are widened together, kWidenedGroup elements at a time.
constexpr Index kTinyHalfProduct = 2048, kWidenedGroup = 32 << 10;

}  // namespace kernelops::KERNELOPS_ISA::tuning

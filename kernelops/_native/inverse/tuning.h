// The block sizes and thresholds of the elimination.
#pragma once

#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// Batches go one matrix to a lane up to this size.
constexpr Index kInterleavedMatrixSize = 40;
static_assert(kInterleavedMatrixSize < 64, "the pivot rows of a step are kept as bits of one word");
// Vectors of matrices up to 4x4 that pass each stage together. Larger matrices gain nothing by it.
constexpr Index kVectorsTogether = 8;
// With more right-hand sides than this, a batch is not interleaved. The blocked elimination solves
// for this many at a time.
constexpr Index kColumnsTogether = 96;
// The interleaved condition estimate stops after its first solve if that is this many times below
// the limit. The second solve seldom raises the estimate by more than sqrt(n).
constexpr int kEstimateMargin = 32;
// Up to this many right-hand sides of one matrix are solved for as vectors, and not by products.
constexpr Index kFewColumns = 3;
// One matrix has work for one thread per this many rows.
constexpr Index kRowsPerThread = 64;
// From this many threads on, all share the next panel's update, or they would wait for it.
constexpr Index kThreadsThatWait = 6;
// For rows of `width` reals: the rows in a panel, and in its unblocked base case.
constexpr Index panel_rows(Index width) {
  if (width < 400) return 32;
  return width < 1200 ? 64 : 128;
}
constexpr Index base_rows(Index width) { return width <= 32 ? 32 : 8; }

}  // namespace kernelops::KERNELOPS_ISA::tuning

// The block sizes and thresholds of the elimination.
#pragma once

#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// Batches go one matrix to a lane up to this size.
constexpr Index kInterleavedMatrixSize = 40;
static_assert(kInterleavedMatrixSize < 64, "the pivot rows of a step are kept as bits of one word");
// Vectors of matrices up to 4x4 that pass each stage together. Larger matrices gain nothing by it.
constexpr Index kVectorsTogether = 8;
// With more right-hand sides, a batch no longer goes one matrix to a lane. One matrix takes them so
// many at a time.
constexpr Index kColumnsTogether = 96;
// In lanes, an estimate of the condition number stops after its first half if that is so many times
// below the limit. The second half seldom raises it by more than the root of the size.
constexpr int kEstimateMargin = 32;
// Up to so many right-hand sides of one matrix are solved for as vectors, and not by products.
constexpr Index kFewColumns = 3;
// One matrix keeps a thread busy for each so many of its rows.
constexpr Index kRowsPerThread = 64;
// From so many threads on, the others would wait for the one that eliminates the next panel.
constexpr Index kThreadsThatWait = 6;
// Rows that are eliminated together, by the reals in a row: in a panel, and one by one.
constexpr Index panel_rows(Index width) {
  if (width < 400) return 32;
  return width < 1200 ? 64 : 128;
}
constexpr Index base_rows(Index width) { return width <= 32 ? 32 : 8; }

}  // namespace kernelops::KERNELOPS_ISA::tuning

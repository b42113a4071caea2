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
// The limits of a matrix's doubt, as in kernelops/_types.py. It stays below the condition number
// times epsilon. A solution or a determinant only estimates that number, and so leaves a margin.
constexpr double kDoubtful = 1.0 / 16, kSingular = 0.75, kEstimatedDoubtful = kDoubtful / 8;
constexpr double kLeastMiss = 1.0 / 32;
// From this size, one matrix is worth several threads.
constexpr Index kThreadedMatrixSize = 128;
// Rows that are eliminated together, by the reals in a row: in a panel, and one by one.
constexpr Index panel_rows(Index width) {
  if (width < 400) return 32;
  return width < 1200 ? 64 : 128;
}
constexpr Index base_rows(Index width) { return width <= 32 ? 32 : 8; }

}  // namespace kernelops::KERNELOPS_ISA::tuning

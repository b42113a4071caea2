// The tile sizes and thresholds of matrix products.
#pragma once

#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA::tuning {

constexpr bool kManyRegisters = kRegisters >= 32;
// The most rows of an outer-product tile that is `vectors` wide, and the reverse.
constexpr int tile_rows(Index vectors) {
  if (vectors > 4) return 1;
  if (kManyRegisters) return vectors == 4 ? 6 : 8;
  return vectors == 1 ? 8 : int(12 / vectors);
}
constexpr int tile_vectors(Index rows) {
  int vectors = rows == 1 ? 8 : 4;
  while (tile_rows(vectors) < rows) --vectors;
  return vectors;
}
// The width of the best tile.
constexpr int kPanelVectors = kManyRegisters ? 4 : 2;
// The most products that are added one after the other: about as in BLAS's kernel of this width.
constexpr Index kChain = kVectorBytes > 16 ? 256 : 128;
// Factors this small are not cut into pieces.
constexpr Index kSmallBytes = 32 << 10;
// Where a is transposed: its rows that are packed at a time, and the size of a piece of b.
constexpr Index kPackedRows = 48, kWidePieceBytes = 2 << 20;
// The processor does not prefetch a walk through rows up to this long.
constexpr Index kShortRowBytes = 1 << 10;
// A tile of b that is held in registers, and the memory for the sums that pass it.
constexpr int kHeldRows = kManyRegisters ? 6 : 4, kHeldVectors = kManyRegisters ? 4 : 3;
constexpr Index kSumsBytes = 20 << 10;
// Rows of a tile of dot products, which has four columns.
constexpr int kDotRows = kManyRegisters ? 6 : 3;
// The length of a dot product in one tile: where b is read once, and where it is read again.
constexpr Index kLongDotBytes = 2 * kChain * kVectorBytes, kDotBytes = 4 << 10;
// A thread gets further tasks, up to a limit, while each is this many times that.
constexpr Index kSpareTaskWeight = 40, kMaxTasksPerThread = 8;
// A split inner axis has at most this many pieces, and this much memory for their results.
constexpr Index kMaxPieces = 32, kPiecesBytes = 2 << 20;
// A result that is computed transposed passes through a buffer of this size.
constexpr Index kTransposedBytes = 512 << 10;

}  // namespace kernelops::KERNELOPS_ISA::tuning

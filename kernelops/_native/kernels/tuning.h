// Every tile size and threshold of the kernels.
#pragma once

#include "kernels/simd.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// ---- Streaming work
// The least that a task reads and writes: about two microseconds, well above a hand-over.
constexpr Index kTaskBytes = 96 << 10;
constexpr Index kMostTasks = 128;
// Results are written past the caches once a call touches more than this.
constexpr Index kStreamingBytes = 24 << 20;
// How far ahead a lone long input is prefetched. Two inputs keep memory busy by themselves.
constexpr Index kAheadBytes = 4 << 10;

// ---- Segments
constexpr Index kIdsPerTask = 1 << 15;
// Distinct ids are found in a bitmap while it has no more words than this for each id.
constexpr Index kWordsPerId = 4;
// Rows summed in the data's own precision. Such sums are then added in double precision.
constexpr Index kRowsPerSum = 32;
// Vectors of a row that stay in registers through a segment.
constexpr int kRowVectors = 8;
// Wider rows are split into panels, which are tasks of their own.
constexpr Index kPanelColumns = 2048;
// Rows up to this wide are reduced without a branch for each segment.
constexpr int kNarrowColumns = 4;
// How far ahead gathered rows are prefetched.
constexpr Index kPrefetchBytes = 4 << 10, kMostPrefetchRows = 32;
// Memory for the parts of segments that span tasks.
constexpr Index kPartialBytes = 8 << 20;
// Unsorted rows are scattered into tables if these fit the memory below, or if rows are this
// narrow. Otherwise they are sorted by id, and gathered. Threads split a narrow table above this
// size.
constexpr Index kScatterRowBytes = 32, kScatterTableBytes = 512 << 10;
// A table of wider rows pays from this many rows for each key. With fewer, rows up to this wide are
// scattered into the result itself.
constexpr Index kRowsPerTableRow = 8, kDirectRowBytes = 256;
// Memory for all tables; one table may always take three times the result.
constexpr Index kAllTablesBytes = 30 << 20;
constexpr Index kMostTables = 16;
// A table this small is kept four times, so that a frequent id does not wait for its own store.
constexpr Index kReplicatedTableBytes = 8 << 10;

// ---- Products. matmul_paths.h has the table that chooses between the engines.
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
// The fewest cycles of work that are worth a task.
constexpr Index kTaskCycles = 5000;
// A thread gets further tasks, up to a limit, while each is this many times that.
constexpr Index kSpareTaskWeight = 40, kMostTasksPerThread = 8;
// A split inner axis has at most this many pieces, and this much memory for their results.
constexpr Index kMostPieces = 32, kPiecesBytes = 2 << 20;
// A result that is computed transposed passes through a buffer of this size.
constexpr Index kTransposedBytes = 512 << 10;

// ---- Inverses
// Batches go one matrix to a lane up to this size, which must stay below 64.
constexpr Index kLaneMatrixSize = 40;
// From this size, one matrix is worth several threads.
constexpr Index kThreadedMatrixSize = 128;
// Rows that are eliminated together, by the reals in a row: in a panel, and one by one.
constexpr Index panel_rows(Index width) { return width < 400 ? 32 : width < 1200 ? 64 : 128; }
constexpr Index base_rows(Index width) { return width <= 32 ? 32 : 8; }

}  // namespace kernelops::KERNELOPS_ISA::tuning

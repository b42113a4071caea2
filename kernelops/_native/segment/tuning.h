// The tile sizes and thresholds of segment reductions.
#pragma once

#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA::tuning {

constexpr Index kIdsPerTask = 1 << 15;
// Distinct ids are found in a bitmap while it has no more words than this for each id.
constexpr Index kWordsPerId = 4;
// Rows summed in the data's own precision. Such sums are then added in double precision.
constexpr Index kRowsPerSum = 32;
// Vectors of a row that stay in registers through a segment.
constexpr int kRowVectors = 8;
// Wider rows are split into panels, which are tasks of their own.
constexpr Index kTaskColumns = 2048;
// Rows up to this wide are reduced without a branch for each segment.
constexpr int kNarrowColumns = 4;
// How far ahead gathered rows are prefetched.
constexpr Index kPrefetchBytes = 4 << 10;
constexpr Index kMaxPrefetchRows = 32;
// Memory for the parts of segments that span tasks.
constexpr Index kPartialBytes = 8 << 20;
// Unsorted rows are scattered into tables if these fit the memory below, or if rows are this
// narrow. Otherwise they are sorted by id, and gathered. Threads split a narrow table above this
// size.
constexpr Index kScatterRowBytes = 32;
constexpr Index kScatterTableBytes = 512 << 10;
// A table of wider rows pays from this many rows for each key. With fewer, rows up to this wide are
// scattered into the result itself.
constexpr Index kRowsPerTableRow = 8;
constexpr Index kDirectRowBytes = 256;
// Memory for all tables; one table may always take three times the result.
constexpr Index kAllTablesBytes = 30 << 20;
constexpr Index kMaxTables = 16;
// A table this small is kept four times, so that a frequent id does not wait for its own store.
constexpr Index kReplicatedTableBytes = 8 << 10;

}  // namespace kernelops::KERNELOPS_ISA::tuning

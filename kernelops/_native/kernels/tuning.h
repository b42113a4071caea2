// Every tile size and threshold of the kernels.
#pragma once

#include "kernels/simd.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// ---- Streaming work
// The least that a task reads and writes: about two microseconds, well above a hand-over.
constexpr Index kTaskBytes = 96 << 10;
constexpr Index kMostTasks = 128;
// Results are written past the caches once a call touches more than this.
constexpr Index kStreamingBytes = 32 << 20;

// ---- Segments
// Rows summed in the data's own precision. Such sums are then added in double precision.
constexpr Index kRowsPerSum = 32;
// Vectors of a row that stay in registers through a segment.
constexpr int kRowVectors = 8;
// Wider rows are split into panels, which are tasks of their own.
constexpr Index kPanelColumns = 2048;
// Rows up to this wide are reduced without a branch for each segment.
constexpr int kNarrowColumns = 4;
// How far ahead gathered rows are prefetched.
constexpr Index kPrefetchBytes = 8 << 10, kMostPrefetchRows = 32;
// Memory for the parts of segments that span tasks.
constexpr Index kPartialBytes = 8 << 20;
// Unsorted rows are scattered into tables if they are this narrow or if a table is this small.
// Otherwise they are sorted by id, and gathered.
constexpr Index kScatterRowBytes = 32, kScatterTableBytes = 512 << 10;
// Memory for all tables; one table may always take three times the result.
constexpr Index kAllTablesBytes = 24 << 20;
constexpr Index kMostTables = 16;
// A table this small is kept four times, so that a frequent id does not wait for its own store.
constexpr Index kReplicatedTableBytes = 8 << 10;

}  // namespace kernelops::KERNELOPS_ISA::tuning

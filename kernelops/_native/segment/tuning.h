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
// A head of a row takes the tuned kernel if it is whole vectors of at most this size.
constexpr Index kHeadVectorBytes = 32;
// Wider rows are split into panels, which are tasks of their own.
constexpr Index kTaskColumns = 2048;
// Rows up to this wide are reduced without a branch for each segment.
constexpr int kNarrowColumns = 4;
// How far ahead gathered rows are prefetched.
constexpr Index kPrefetchBytes = 4 << 10;
constexpr Index kMaxPrefetchRows = 32;
// Memory for the parts of segments that span tasks.
constexpr Index kPartialBytes = 8 << 20;
// Unsorted floats in narrower rows go to the generic kernels, whose totals are doubles.
constexpr Index kScatterRowBytes = 32;
// A table of wider rows pays from this many rows for each key. With fewer, rows up to this wide are
// scattered into the result itself.
constexpr Index kRowsPerTableRow = 8;
constexpr Index kDirectRowBytes = 256;
// Once the keys are sorted, gathering beats scattering for rows of whole cache lines, unless the
// result is this small.
constexpr Index kCachedResultBytes = 4 << 20;
// When keys are cut into ranges of equal work, this many result rows cost one input row.
constexpr double kResultRowsPerInputRow = 2;
// Memory for all tables.
constexpr Index kAllTablesBytes = 30 << 20;
// A table needs this many rows per key to repay its clearing and merging. The first kFewTables need
// fewer, since they are what keeps a common number of cores busy.
constexpr Index kFewTables = 16, kMaxTables = 64;
constexpr Index kRowsPerKeyOfFewTables = 12, kRowsPerKeyOfTable = 128;
// The buckets do about this many times the work of the tables, but can use any number of threads.
constexpr Index kWorkOfBuckets = 3;
// The buckets replace at most this many tables, since one thread gets all rows of a frequent id.
constexpr Index kTablesThatIdle = 4;
// Up to this many threads each scan all ids for a range of keys.
constexpr Index kMaxScanningThreads = 3;
// A table this small is kept four times, so that a frequent id does not wait for its own store.
constexpr Index kReplicatedTableBytes = 8 << 10;

// The generic kernels convert this many numbers at a time, in L1, and from at most kPanelColumns.
constexpr Index kConvertedLanes = 2048;
constexpr Index kPanelColumns = 256;
// From this width on, a panel's rows are widened in place, and are not copied together first.
constexpr Index kWidenedInPlace = 64;
// The panel width for column-major data: narrow, so a batch has whole cache lines of each column.
constexpr Index kColumnMajorPanel = 8;
// From this mean length on, a run of equal keys is reduced in registers.
constexpr Index kLongRun = 12;
// A larger table is cut into buckets, each with a table of kBucketTableBytes, which stays in L2.
constexpr Index kMaxTableBytes = 3 << 20;
constexpr Index kBucketTableBytes = 128 << 10;
constexpr Index kMaxBuckets = 1024;
// Rows are dealt into buckets this many at a time, so that the pieces are written within L2.
constexpr Index kChunkRows = 1 << 14;
// With more keys than this for each row, a sort costs less than the clearing of tables.
constexpr Index kKeysPerRow = 8;

}  // namespace kernelops::KERNELOPS_ISA::tuning

#include "segment/key_range.h"

namespace kernelops::KERNELOPS_ISA {

// Each of a few threads scans all ids for its own keys. For more threads those scans would outweigh
// the rows, so the ids are partitioned first.
KeyRanges::KeyRanges(const SegmentLayout& p, Index threads, Index granule) {
  is_partitioned_ = threads > tuning::kMaxScanningThreads && max(p.count, p.segments) < INT32_MAX;
  starts[0] = 0;
  // The sample misjudges some ranges, so more ranges than threads even out the load.
  if (threads > 1) cut(p, min(threads * (is_partitioned_ ? 4 : 1), kMaxThreads), granule);
  starts[++count] = p.segments;
  if (!is_partitioned_) return;
  pairs_ = partition_by_key({p.keys, {}, p.count}, starts, count, ends_, storage_);
  has_bad_id = pairs_.count < p.count && !ids_are_valid(p);
}

Index KeyRanges::find(Index range, Index position) const {
  if (!is_partitioned_) return position;
  Index low = range ? ends_[range - 1] : 0;
  for (Index high = ends_[range], found = 0; low < high;) {
    const Index middle = (low + high) / 2;
    read_ids(pairs_.rows, middle, 1, &found);
    found < position ? low = middle + 1 : high = middle;
  }
  return low;
}

void KeyRanges::cut(const SegmentLayout& p, Index wanted, Index granule) {
  // The bins are finer at the low keys, which are the frequent ones in a vocabulary.
  constexpr Index kBins = 1024, kFineBins = 256, kMaxSamples = 1024;
  const int fine_shift = __builtin_ctzll(granule);
  int shift = fine_shift;
  while (p.segments >> shift >= kBins - kFineBins) ++shift;
  const Index fine_keys = kFineBins << fine_shift;
  const auto bin_of = [=](Index key) {
    return (min(key, fine_keys) >> fine_shift) + (max(key - fine_keys, 0) >> shift);
  };
  const Index samples = clamp(p.count / 64, 1, kMaxSamples);
  Index keys[kMaxSamples], positions[kMaxSamples];
  for (Index i = 0, step = p.count / samples; i < samples; ++i) positions[i] = i * step;
  gather_ids(p.keys, positions, samples, keys);
  Count hits[kBins] = {};
  Index kept = 0;
  for (Index i = 0; i < samples; ++i) {
    if (outside(keys[i], p.segments)) continue;
    ++hits[bin_of(keys[i])];
    ++kept;
  }
  // Work is measured in input rows. A result row is written in order, which costs less.
  const double hit_work = double(p.count) / double(samples);
  const auto work_below = [=](Index key, Index below) {
    return double(below) * hit_work + double(key) / tuning::kResultRowsPerInputRow;
  };
  const double share = work_below(p.segments, kept) / double(wanted);
  double next_cut = share;
  for (Index bin = 0, key = 0, below = 0; count + 1 < wanted; ++bin) {
    key += Index(1) << (bin < kFineBins ? fine_shift : shift);
    if (key >= p.segments) break;
    const double work = work_below(key, below += hits[bin]);
    if (work < next_cut) continue;
    starts[++count] = key;
    next_cut = __builtin_fmax(next_cut + share, work + share / 2);
  }
}

}  // namespace kernelops::KERNELOPS_ISA

// What the scatters of whole vectors share: reading the rows of a range of keys, and moving a
// short total on to a long one in double precision.
#pragma once

#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {

using Count = std::uint32_t;

// Cuts the keys into at most `wanted` ranges of about equal work, going by a sample of the ids.
// Real ids are skewed, or lie in one part of the range. A cut changes no bit of the result.
struct KeyRanges {
  Index count = 0;
  Index starts[kMaxThreads + 1] = {};

  KeyRanges(const SegmentLayout& p, Index wanted) {
    assert(wanted <= kMaxThreads);
    if (wanted > 1) cut(p, wanted);
    starts[++count] = p.segments;
  }

 private:
  void cut(const SegmentLayout& p, Index wanted) {
    constexpr Index kBins = 1024;
    const Index samples = clamp(p.count / 64, 1, 2 * kBins);
    const Index bin_keys = round_up(ceil_div(p.segments, kBins), 16);
    const Index bins = ceil_div(p.segments, bin_keys);
    Count hits[kBins] = {};
    Index kept = 0;
    for (Index sample = 0; sample < samples; ++sample) {
      Index key = -1;
      read_ids(p.keys, sample * (p.count / samples), 1, &key);
      if (outside(key, p.segments)) continue;
      ++hits[key / bin_keys];
      ++kept;
    }
    // Work counts rows of input. A row of the result is written in order, which costs less.
    const double hit_work = double(p.count) / double(samples);
    const double bin_work = double(bin_keys) / tuning::kResultRowsPerInputRow;
    const double share = (double(kept) * hit_work + double(bins) * bin_work) / double(wanted);
    double work = 0;
    for (Index bin = 1; bin < bins && count + 1 < wanted; ++bin) {
      work += hits[bin - 1] * hit_work + bin_work;
      if (work >= share * double(count + 1)) starts[++count] = bin * bin_keys;
    }
  }
};

// Row rows[i] goes to the key slots[i], counted from the range's first. Both lists go on for
// `ahead` more entries, to prefetch.
template <class T>
struct KeptRows {
  const Index *rows, *slots;
  const T* weights;
  Index count, ahead;
};

// Calls add(KeptRows) on the positions from `begin` to `end` whose key lies within `span` of
// `first_key`, in order. Returns false on a bad id.
template <class Op, class T, class Add>
INLINE bool for_rows_of_keys(const FloatProblem<T>& p, Index begin, Index end, Index first_key,
                             Index span, const Add& add) {
  constexpr Index kAhead = tuning::kMaxPrefetchRows;
  alignas(64) Index rows[kIdBatch + kAhead] = {};
  alignas(64) Index slots[kIdBatch + kAhead] = {};
  alignas(64) T weights[kIdBatch + kAhead];
  const Index ahead = clamp(tuning::kPrefetchBytes / 2 / (p.width * kSize<T>), 1, kAhead);
  Index kept = 0;  // The last few rows of a batch wait for the next, so that all are prefetched.
  for (Index at = begin; at < end; at += kIdBatch) {
    const Index count = min(kIdBatch, end - at);
    const Index stop = kept + count;
    read_ids(p.keys, at, count, slots + kept);
    read_ids(p.rows, at, count, rows + kept);
    if (p.rows.format != Ids::kCounting && !all_below(rows + kept, count, p.data_rows))
      return false;
    if constexpr (Op::kWeighted) {
      const T* read = read_weights(p, at, nullptr, rows + kept, count, weights + kept);
      if (read != weights + kept) std::memcpy(weights + kept, read, count * sizeof(T));
    }
    if (span == p.segments && all_below(slots + kept, count, span)) {
      kept = stop;
    } else if (all_below(slots + kept, count, p.segments, p.grouping == Grouping::kUnsorted)) {
      for (Index i = kept; i < stop; ++i) {
        const Index slot = wrapping_minus(slots[i], first_key);
        if (Op::kWeighted) weights[kept] = weights[i];
        slots[kept] = slot;
        rows[kept] = rows[i];
        kept += !outside(slot, span);
      }
    } else {
      return false;
    }
    const Index ready = max(kept - ahead, 0);
    add(KeptRows<T>{rows, slots, weights, ready, ahead});
    for (Index i = ready; i < kept; ++i) {
      rows[i - ready] = rows[i];
      slots[i - ready] = slots[i];
      if (Op::kWeighted) weights[i - ready] = weights[i];
    }
    kept -= ready;
  }
  add(KeptRows<T>{rows, slots, weights, kept, 0});
  return true;
}

// `spills` is not cleared beforehand: most of it may never be touched.
template <class Op, class T>
[[gnu::noinline]] void spill(T* __restrict totals, double* __restrict spills, Index size,
                             bool first) {
  if (first) fill(spills, size, Op::kIdentity);
  for (Index j = 0; j < size; ++j) {
    spills[j] = Op::apply(spills[j], double(totals[j]));
    totals[j] = T(Op::kIdentity);
  }
}

}  // namespace kernelops::KERNELOPS_ISA

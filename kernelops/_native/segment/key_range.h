// What scatter_direct.cpp and scatter_wide.cpp share: reading the rows of a range of keys, and
// spilling a short partial total into a running total in double precision.
#pragma once

#include "core/key_sort.h"
#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {

using Count = std::uint32_t;

// Cuts the keys into ranges of about equal work for `threads` threads, going by a sample of the
// ids. Real ids are skewed, or lie in one part of the range. A cut changes no bit of the result.
class KeyRanges {
 public:
  Index count = 0;
  Index starts[kMaxThreads + 1];  // multiples of `granule`, and then the number of segments

  KeyRanges(const SegmentLayout& p, Index threads, Index granule);

  // `p`, with the partitioned keys and positions if the ids were partitioned.
  template <class T>
  FloatProblem<T> problem(FloatProblem<T> p) const {
    if (!is_partitioned_) return p;
    p.keys = pairs_.keys;
    p.positions = pairs_.rows;
    p.position_count = p.count;
    return p;
  }
  // The index in problem() of the range's first row at or after `position` of the original ids.
  Index find(Index range, Index position) const;

  bool has_bad_id = false;

 private:
  void cut(const SegmentLayout& p, Index wanted, Index granule);

  bool is_partitioned_ = false;
  Scratch storage_;
  KeyedRows pairs_ = {};
  Index ends_[kMaxThreads];
};

// Row rows[i] goes to the key slots[i], counted from the range's first. Both lists have `ahead`
// more entries, for prefetching.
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
  alignas(64) Index positions[kIdBatch];
  alignas(64) T weights[kIdBatch + kAhead];
  const Index ahead_bytes = tuning::kPrefetchBytes / (p.positions.format == Ids::kCounting ? 2 : 1);
  const Index ahead = clamp(ahead_bytes / (p.width * kSize<T>), 1, kAhead);
  Index kept = 0;  // The last few rows of a batch wait for the next, so that all are prefetched.
  for (Index at = begin; at < end; at += kIdBatch) {
    const Index count = min(kIdBatch, end - at);
    const Index stop = kept + count;
    read_ids(p.keys, at, count, slots + kept);
    if (!read_rows(p, at, count, positions, rows + kept)) return false;
    if constexpr (Op::kWeighted) {
      const T* read = read_weights(p, at, positions, rows + kept, count, weights + kept);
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

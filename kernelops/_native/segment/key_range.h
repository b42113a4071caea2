// What scatter_direct.cpp and scatter_wide.cpp share: reading the rows of a range of keys, and
// spilling a short partial total into a running total in double precision.
#pragma once

#include "core/key_sort.h"
#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {

using Count = std::uint32_t;

// Row rows[i] goes to the key slots[i], counted from the range's first. Both lists have `ahead`
// more entries, for prefetching.
template <class T>
struct KeptRows {
  const Index *rows, *slots;
  const T* weights;
  Index count, ahead;
};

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
  // Calls add() on the range's rows at the positions from `begin` to `end` of the original ids, in
  // order. `p` comes from problem(). Returns false on a bad id.
  template <class T>
  bool for_rows(const FloatProblem<T>& p, Index range, Index begin, Index end,
                FunctionRef<const KeptRows<T>&> add) const;

  bool has_bad_id = false;

 private:
  void cut(const SegmentLayout& p, Index wanted, Index granule);
  // The index in problem() of the range's first row at or after `position` of the original ids.
  Index find(Index range, Index position) const;

  bool is_partitioned_ = false;
  Scratch storage_;
  KeyedRows pairs_ = {};
  Index ends_[kMaxThreads];
};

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

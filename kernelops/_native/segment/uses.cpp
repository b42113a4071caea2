// The weights of an average's gradient, from how often each row of `grad` is used.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// The rows that one task's share of the ids names, and how often it names each.
template <class Count>
struct Uses {
  Index first, end;
  Count* counts;  // of the rows from `first` on
};

template <class T, class Count>
bool weigh(const SegmentProblem& p, T* weights) {
  Index tasks = clamp(p.count / (tuning::kIdsPerTask / 4), 1, thread_count());
  Uses<Count> uses[kMaxThreads];
  const auto for_batches = [&](Index task, const auto& visit) {
    Index rows[kIdBatch];
    const Index end = p.count * (task + 1) / tasks;
    for (Index at = p.count * task / tasks; at < end; at += kIdBatch) {
      read_ids(p.rows, at, min(kIdBatch, end - at), rows);
      visit(rows, min(kIdBatch, end - at));
    }
  };
  // Segment ids mostly come sorted, and then the tasks' counters hardly overlap. If they do, fewer
  // tasks run, to keep at most two counters per id. Unused rows of `grad` cost nothing.
  Index counters = 0, used = 0;
  for (;; tasks = max(tasks * p.count / counters, 1)) {
    const bool counts_all_rows = tasks * p.data_rows <= p.count;
    for (Index task = 0; task < tasks; ++task) uses[task] = {0, p.data_rows, nullptr};
    parallel_for(counts_all_rows ? 0 : tasks, [&](Index task) {
      Index lowest = INT64_MAX, highest = INT64_MIN;
      for_batches(task, [&](const Index* rows, Index count) {
        for (Index i = 0; i < count; ++i) {
          lowest = min(lowest, rows[i]);
          highest = max(highest, rows[i]);
        }
      });
      uses[task] = {lowest, min(highest, p.data_rows) + 1, nullptr};
    });
    counters = 0;
    for (const Uses<Count>* own = uses; own < uses + tasks; ++own) {
      if (own->first < 0 || own->end > p.data_rows) return false;
      counters += round_up(own->end - own->first, 16);
      used = max(used, own->end);
    }
    if (tasks == 1 || counters <= 2 * p.count) break;
  }
  const Scratch storage(counters * kSize<Count>);
  Count* next = storage.as<Count>();
  for (Uses<Count>* own = uses; own < uses + tasks;
       next += round_up(own->end - own->first, 16), ++own)
    own->counts = next;
  parallel_for(tasks, [&](Index task) {
    const Uses<Count> own = uses[task];
    fill(own.counts, own.end - own.first, Count(0));
    for_batches(task, [=](const Index* rows, Index count) {
      for (Index i = 0; i < count; ++i) {  // The sum that follows reports a bad row.
        const Index row = wrapping_minus(rows[i], own.first);
        if (!outside(row, own.end - own.first)) ++own.counts[row];
      }
    });
  });
  const bool root = p.reduction == Reduction::kSqrtN;
  constexpr Index kRows = 4096;
  parallel_ranges(used, kRows, [&](Index begin, Index end) {
    Count sizes[kRows];
    fill(sizes, end - begin, Count(0));
    for (const Uses<Count>* own = uses; own < uses + tasks; ++own) {
      for (Index row = max(begin, own->first), stop = min(end, own->end); row < stop; ++row)
        sizes[row - begin] += own->counts[row - own->first];
    }
    for (Index row = begin; row < end; ++row) {
      const double size = double(sizes[row - begin] ? sizes[row - begin] : 1);
      weights[row] = root ? T(1 / __builtin_sqrt(size)) : 1 / T(size);
    }
  });
  return true;
}

}  // namespace

template <class T>
bool weigh_by_uses(const SegmentProblem& p, T* weights) {
  return p.count <= INT32_MAX ? weigh<T, std::int32_t>(p, weights) : weigh<T, Index>(p, weights);
}

template bool weigh_by_uses(const SegmentProblem&, float*);
template bool weigh_by_uses(const SegmentProblem&, double*);

}  // namespace kernelops::KERNELOPS_ISA

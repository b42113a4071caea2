// The generic kernel for sorted keys. A table has a slot for each run of equal keys in a batch, and
// slot 0 carries the run that is still open. Tasks split the input rows, at points that the shape
// fixes, and the runs at their two ends are joined afterwards.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/generic.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// A task's partial states: for the run that was open at its start, and the one open at its end.
struct Ends {
  char *first, *last;
  Index last_key;
  bool has_first;  // If false, one run spans the whole task, and only `last` is set.
};

class RunTask {
 public:
  RunTask(const SegmentProblem& p, const Panel& panel, Ends& ends)
      : p_(p),
        panel_(panel),
        ends_(ends),
        spare_(Slot(panel.batch_rows() + 1)),
        table_(static_cast<char*>(thread_workspace((spare_ + kSpareSlots) * panel.slot_bytes()))) {}

  bool reduce(Index begin, Index end) {
    run_keys_[0] = -1;
    if (begin > 0) read_ids(p_.keys, begin - 1, 1, run_keys_);
    if (begin > 0 && outside(run_keys_[0], p_.segments)) return false;
    ends_.has_first = false;
    panel_.clear(table_, 1);
    panel_.clear(slot(spare_), kSpareSlots);
    for (Index at = begin; at < end; at += panel_.batch_rows()) {
      if (!reduce_batch(at, min(panel_.batch_rows(), end - at))) return false;
    }
    ends_.last_key = run_keys_[0];
    std::memcpy(ends_.last, table_, panel_.slot_bytes());
    return true;
  }

 private:
  char* slot(Index number) const { return table_ + number * panel_.slot_bytes(); }

  bool reduce_batch(Index at, Index count) {
    Index* const keys = key_buffer_ + 8;
    keys[-1] = run_keys_[0];
    read_ids(p_.keys, at, count, keys);
    if (keys[0] < keys[-1] || !all_sorted(keys, count, p_.segments)) return false;
    const Index runs = find_runs(keys, count);
    panel_.clear(slot(1), runs);
    if (panel_.can_add_runs() && runs * tuning::kLongRun <= count) {
      if (!panel_.add_runs({at}, count, run_ends_, table_)) return false;
    } else {
      Slot run = 0;
      for (Index i = 0; i < count; ++i) {
        run += keys[i] != keys[i - 1];
        slots_[i] = run;
      }
      if (!panel_.add({at}, count, slots_, spare_, table_)) return false;
    }
    if (runs > 0) close(runs);
    return true;
  }

  // Returns the number of runs that start in the batch.
  Index find_runs(const Index* keys, Index count) {
    Index runs = 0;
    for (Index block = 0; block < count; block += 64) {
      const Index size = min(64, count - block);
      if (keys[block + size - 1] == keys[block - 1]) continue;
      for (std::uint64_t starts = run_starts(keys + block, size); starts; starts &= starts - 1) {
        const Index start = block + __builtin_ctzll(starts);
        run_ends_[runs++] = int(start);
        run_keys_[runs] = keys[start];
      }
    }
    run_ends_[runs] = int(count);
    return runs;
  }

  // Writes all runs but the last, and the empty segments between them.
  void close(Index runs) {
    const bool has_gaps = run_keys_[runs] - run_keys_[0] > runs;
    // For narrow rows, filling the whole range and overwriting it beats a branch for each run.
    if (has_gaps && panel_.slot_bytes() <= kLineBytes) {
      panel_.write_empty(run_keys_[0] + 1, run_keys_[runs]);
    } else if (has_gaps) {
      for (Index run = 0; run < runs; ++run)
        panel_.write_empty(run_keys_[run] + 1, run_keys_[run + 1]);
    }
    const Index first = ends_.has_first ? 0 : 1;
    if (!ends_.has_first) std::memcpy(ends_.first, table_, panel_.slot_bytes());
    ends_.has_first = true;
    panel_.write(slot(first), runs - first, run_keys_[first],
                 has_gaps ? run_keys_ + first : nullptr);
    std::memcpy(table_, slot(runs), panel_.slot_bytes());
    run_keys_[0] = run_keys_[runs];
  }

  const SegmentProblem& p_;
  const Panel& panel_;
  Ends& ends_;
  const Slot spare_;
  char* const table_;
  alignas(64) Index key_buffer_[kIdBatch + 8];
  alignas(64) Index run_keys_[kIdBatch + 1];
  alignas(64) Slot slots_[kIdBatch + kSlotsAhead] = {};
  alignas(64) int run_ends_[kIdBatch + 1];
};

void join(const SegmentProblem& p, const Panel& panel, const Ends* ends, Index ranges) {
  const Ends* open = ends;
  for (const Ends* next = ends + 1; next < ends + ranges; ++next) {
    panel.merge(open->last, next->has_first ? next->first : next->last, 1);
    if (!next->has_first) continue;
    panel.write(open->last, 1, open->last_key);
    open = next;
  }
  if (open->last_key >= 0) panel.write(open->last, 1, open->last_key);
  panel.write_empty(open->last_key + 1, p.segments);
}

}  // namespace

bool reduce_generic_runs(const SegmentProblem& p) {
  const Index columns = Panel::columns(p);
  const Index panels = ceil_div(p.width, columns);
  const Index slot_bytes = round_up(Panel(p, 0).slot_bytes(), kLineBytes);
  const Index row_cost = max(p.width * kSize<Index> + 16, is_gathered(p) ? kLineBytes : 0);
  const Index tasks = min(p.count * row_cost / tuning::kTaskBytes, tuning::kMaxTasks);
  const Index ranges = clamp(tasks / panels, 1, max(p.count, 1));
  // With one range, each task joins its own Ends, so they need not be stored for all panels.
  const Scratch states(ranges > 1 ? 2 * ranges * panels * slot_bytes : 0);
  Ends all_ends[tuning::kMaxTasks];
  const auto reduce = [&](const Panel& panel, Index range, Ends& ends, char* storage) {
    ends.first = storage;
    ends.last = storage + slot_bytes;
    const Index begin = p.count * range / ranges;
    return RunTask(p, panel, ends).reduce(begin, p.count * (range + 1) / ranges);
  };
  if (ranges == 1) {
    return parallel_all_ranges(p.width, columns, [&](Index column, Index) {
      const Panel panel(p, column);
      const Scratch storage(2 * slot_bytes);
      Ends ends;
      if (!reduce(panel, 0, ends, storage.as<char>())) return false;
      join(p, panel, &ends, 1);
      return true;
    });
  }
  const bool valid = parallel_all(panels * ranges, [&](Index task) {
    const Panel panel(p, task / ranges * columns);
    return reduce(panel, task % ranges, all_ends[task], states.as<char>() + 2 * task * slot_bytes);
  });
  for (Index panel = 0; valid && panel < panels; ++panel)
    join(p, Panel(p, panel * columns), all_ends + panel * ranges, ranges);
  return valid;
}

}  // namespace kernelops::KERNELOPS_ISA

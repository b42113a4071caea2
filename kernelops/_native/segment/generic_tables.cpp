// The generic kernel for keys in any order, where a table with a slot for each key fits the caches.
// Each stretch of the input, fixed by the shape, fills a table of its own; these are then merged.
// If that leaves most threads idle, generic_buckets.cpp computes the same sums in the same order.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/generic.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Reads keys as slots; a negative one becomes a spare slot. Returns false if a key is too large, or
// negative when `drops` is false.
template <class I>
bool read_slots(const I* keys, Index count, Slot segments, bool drops, const Slot* replicas,
                Slot* __restrict slots) {
  using U = std::make_unsigned_t<I>;
  U negative = 0;
  U too_large = 0;
  for (Slot i = 0; i < Slot(count); ++i) {
    const U key = U(keys[i]);
    negative |= key;
    too_large |= (U(segments - 1) - key) & ~key;
    const Slot slot = Slot(key) | -Slot(key >> (8 * sizeof(U) - 1));
    const Slot spare = segments + i % kSpareSlots;
    slots[i] = (slot < spare ? slot : spare) + replicas[i];
  }
  return I(too_large) >= 0 && (drops || I(negative) >= 0);
}

// Whether the result depends on where the input is cut.
bool rounds(const SegmentProblem& p) {
  if (p.reduction == Reduction::kMax || p.reduction == Reduction::kMin) return false;
  if (is_average(p.reduction)) return is_float(p.number) || p.count > INT32_MAX;
  return !reads_positions(p.reduction) && is_float(p.out_number);
}

class Tables {
 public:
  explicit Tables(const SegmentProblem& p)
      : p_(p), columns_(Panel::columns(p)), slots_(p.segments + kSpareSlots) {
    const Index slot_bytes = Panel(p, 0).slot_bytes();
    const Index panels = ceil_div(p.width, columns_);
    const bool is_tiny = p.segments * slot_bytes <= tuning::kReplicatedTableBytes;
    replicas_ = is_tiny && p.count > 64 * p.segments ? kReplicas : 1;
    table_bytes_ = round_up(replicas_ * slots_ * slot_bytes, kLineBytes);
    const Index tasks = p.count * (columns_ * bytes_of(p.number) + 32) / (2 * tuning::kTaskBytes);
    const Index fitting = tuning::kAllTablesBytes / table_bytes_;
    const Index limit = min(tasks, fitting);
    const Index keys = replicas_ * p.segments;
    const Index earned = earned_tables(p.count, keys, is_spread(p.reduction) ? 2 : 1);
    const Index wanted = min(max(earned, 2 * p.count >= p.segments ? 2 : 1),
                             max(earned, tuning::kFewTables) / panels);
    while (2 * tables_ <= min(wanted, limit)) tables_ *= 2;  // This divides evenly among threads.
    if (!rounds(p)) {
      const Index for_threads = min(ceil_div(thread_count(), panels), p.count / (2 * keys));
      tables_ = max(min(tables_, 4 * thread_count()), min(for_threads, limit));
    }
    const Index busy = tables_ * panels;
    has_idle_threads_ = busy <= tuning::kTablesThatIdle &&
                        tuning::kWorkOfBuckets * busy < min(thread_count(), tasks);
    round_panels_ = clamp(fitting / tables_, 1, panels);
  }

  bool run() {
    if (has_idle_threads_ && replicas_ == 1 && suits_buckets(p_))
      return reduce_generic_in_buckets(p_, rounds(p_) ? tables_ : 1);
    states_.resize(round_panels_ * tables_ * table_bytes_);
    for (Index column = 0; column < p_.width; column += round_panels_ * columns_) {
      if (!run_round(column)) return false;
    }
    return true;
  }

 private:
  // Reduces the panels from `column` on, as many as there is memory for their tables.
  bool run_round(Index column) const {
    const Index panels = min(round_panels_, ceil_div(p_.width - column, columns_));
    const bool valid = parallel_all(panels * tables_, [&](Index task) {
      const Panel panel(p_, column + task / tables_ * columns_);
      return fill_table(panel, task % tables_, states_.as<char>() + task * table_bytes_);
    });
    if (!valid) return false;
    const Index step = ceil_div(tuning::kTaskBytes * slots_, tables_ * table_bytes_);
    const Index pieces = ceil_div(p_.segments, step);
    parallel_for(panels * pieces, [&](Index task) {
      const Panel panel(p_, column + task / pieces * columns_);
      const Index first = task % pieces * step;
      char* const tables = states_.as<char>() + task / pieces * tables_ * table_bytes_;
      merge_and_write(panel, tables, first, min(step, p_.segments - first));
    });
    return true;
  }

  bool fill_table(const Panel& panel, Index stretch, char* table) const {
    alignas(64) Slot slots[kIdBatch + kSlotsAhead] = {};
    alignas(64) Slot replicas[kIdBatch];
    const Index key_bytes = p_.keys.format == Ids::kInt32 ? 4 : 8;
    const Index step = panel.batch_rows();
    for (Index i = 0; i < min(step, p_.count); ++i)
      replicas[i] = Slot((i & (replicas_ - 1)) * slots_);
    panel.clear(table, replicas_ * slots_);
    const Index end = p_.count * (stretch + 1) / tables_;
    const Index first = p_.count * stretch / tables_;
    const Index replica_slots = replicas_ > 1 ? slots_ : 0;
    const Index rest = panel.add_in_place(first, end, replica_slots, table_bytes_, table);
    for (Index at = rest; at < end; at += step) {
      const Index count = min(step, end - at);
      const auto read = [&](auto key) {
        return read_slots(static_cast<const decltype(key)*>(p_.keys.data) + at, count,
                          Slot(p_.segments), p_.grouping == Grouping::kUnsorted, replicas, slots);
      };
      const bool valid = p_.keys.format == Ids::kInt32 ? read(std::int32_t()) : read(Index());
      const Stream keys = {static_cast<const char*>(p_.keys.data) + at * key_bytes, key_bytes};
      const RowSource source = {at, nullptr, {}, keys, table_bytes_};
      if (!valid || !panel.add(source, count, slots, Slot(p_.segments), table)) return false;
    }
    return true;
  }

  void merge_and_write(const Panel& panel, char* tables, Index first, Index count) const {
    char* const states = tables + first * panel.slot_bytes();
    for (Index copy = 1; copy < tables_ * replicas_; ++copy) {
      const Index replica = copy % replicas_ * slots_ * panel.slot_bytes();
      panel.merge(states, states + copy / replicas_ * table_bytes_ + replica, count);
    }
    panel.write(states, count, first);
  }

  const SegmentProblem& p_;
  const Index columns_, slots_;
  Index tables_ = 1, replicas_, table_bytes_, round_panels_;
  bool has_idle_threads_;
  Scratch states_;
};

}  // namespace

bool suits_tables(const SegmentProblem& p) {
  const bool is_too_sparse = p.segments > tuning::kKeysPerRow * p.count + kIdBatch;
  // Buckets copy each row, so with more than a word to copy they pay only for a larger table.
  const Index limit = tuning::kMaxTableBytes * (p.width * bytes_of(p.number) > 8 ? 2 : 1);
  return !is_too_sparse && p.segments * Panel(p, 0).slot_bytes() <= limit;
}

bool reduce_generic_in_tables(const SegmentProblem& p) { return Tables(p).run(); }

}  // namespace kernelops::KERNELOPS_ISA

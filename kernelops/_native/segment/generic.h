// The generic kernels: any reduction, of any number, in any layout. A batch of rows goes through
// short loops in L1, so that no code is needed per combination of type, layout and reduction:
//
//   gather -> widen to 64 bits -> weigh -> skip or rank -> add to the states in a table's slots
//
// states.h has the states. The files that include this one differ in what a slot stands for.
#pragma once

#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {

using Slot = std::uint32_t;

// A row to leave out goes to one of these slots past the table's end, which costs less than a
// branch. With several, no row waits for the store of the one before.
constexpr Slot kSpareSlots = 16;

constexpr Index kSlotsAhead = 24;

// The copies of a very small table. Rows go to them in turn.
constexpr Index kReplicas = 4;

// What a state gives as its result. All but the first are the moments of a mean or a variance.
enum class Output { kResult, kCount, kSum, kSquares, kShift };

// What the states need to know of a problem.
struct Settings {
  Reduction reduction;
  Number number;
  bool skips_nan;
  double ddof, fill;
  Index fill_bits;  // `fill` as the bits of a double or an integer, to match the result
  Index rank_flip;
  Output output = Output::kResult;
};

// An array that is read in order, at the first row of a batch.
struct Stream {
  const void* at = nullptr;
  Index row_bytes = 0;
  Index prefetch_bytes = tuning::kPrefetchBytes;
  Index gap_bytes = 0;  // from the end of a wide row to the next, where the other panels lie
};

// `count` rows of `width` lanes, which lie next to each other.
struct Lanes {
  const Index* values;
  const Index* positions;
  Index count, width;
  // The other steps take too little time to hide a load from memory. So the step that adds these
  // rows prefetches those of later batches.
  Stream keys, data;
  bool prefetches_slots;
};

// The keys and the floats in the caller's arrays.
struct KeyedVector {
  const void *keys, *values;
  Index segments;
  Index replica_slots;  // from one copy of the table to the next, or 0
  bool has_int32_keys, has_float32_values, prefetches_slots;
};

// The loops of one reduction. A row of a table is ceil(width / lanes) states.
struct StateKernels {
  Index lanes, state_bytes;
  bool reads_doubles, needs_positions;
  void (*clear)(void* states, Index count);
  // `slots` must have kSlotsAhead more entries, of any value, for prefetching.
  void (*add)(const Lanes&, const Slot* slots, const Settings&, void* table);
  // Takes kIdBatch rows from `at` on; kSlotsAhead more keys must follow. Adds nothing and returns
  // false if a key is out of range. Null unless a state is of one double.
  bool (*add_vector)(const KeyedVector&, Index at, void* table);
  // Slot r takes the rows from ends[r - 1] up to ends[r]. A row is one state.
  void (*add_runs)(const Lanes&, const int* ends, const Settings&, void* table);
  void (*merge)(void* states, const void* later, Index count);
  // May write up to one vector past the end of `results`.
  void (*finish)(const void* table, Index rows, Index width, const Settings&, Index* results);
};
const StateKernels& state_kernels(const SegmentProblem& problem, Index width);

// Where a batch of rows is.
struct RowSource {
  Index at;                          // The batch starts at this position among the keys,
  const Index* positions = nullptr;  // unless its positions are listed here.
  Stream copy = {};                  // The rows themselves, if they have been copied together.
  Stream keys = {};
  Index table_bytes = 0;
};

// Some columns of a problem, and tables of their states.
class Panel {
 public:
  Panel(const SegmentProblem& problem, Index column);

  // The columns of each panel but the last.
  static Index columns(const SegmentProblem& problem);

  // The most rows that add() and add_runs() take.
  Index batch_rows() const { return min(kIdBatch, tuning::kConvertedLanes / width_); }
  Index slot_bytes() const { return states_ * kernels_.state_bytes; }
  bool needs_positions() const { return kernels_.needs_positions; }
  bool can_add_runs() const { return states_ == 1 && !drops_nan_; }

  void clear(char* table, Index slots) const { kernels_.clear(table, slots * states_); }
  void merge(char* table, const char* later, Index slots) const {
    kernels_.merge(table, later, slots * states_);
  }

  // These return false on a bad index. `spare` is the first of the table's spare slots.
  bool add(const RowSource& source, Index count, Slot* slots, Slot spare, char* table) const;
  bool add_runs(const RowSource& source, Index count, const int* ends, char* table) const;

  // Adds a float vector without a conversion buffer, which would add a quarter to its time. It
  // takes whole batches from `at` on for as long as it can, and returns the first row not added.
  Index add_in_place(Index at, Index end, Index replica_slots, Index table_bytes,
                     char* table) const;

  // Writes the results of `slots` slots: to the rows `keys`, or if that is null, from `first` on.
  void write(const char* table, Index slots, Index first, const Index* keys = nullptr) const;
  void write_empty(Index first, Index end) const;

 private:
  struct ConversionBuffer;
  bool convert_rows(const RowSource& source, Index count, Slot* slots, Slot spare,
                    ConversionBuffer& into) const;
  bool gather(const RowSource& source, Index count, ConversionBuffer& into) const;
  void transpose_columns(Index at, Index count, ConversionBuffer& into) const;
  void weigh(const Index* picks, Lanes& lanes, Index* to) const;
  void write_rows(const Index* results, Index count, Index part, Index first,
                  const Index* keys) const;

  const SegmentProblem& p_;
  const Index column_, width_;
  const char* const data_;  // at the first of these columns
  const StateKernels& kernels_;
  const Index states_;
  const Settings settings_;
  const bool drops_nan_, has_doubles_;
};

}  // namespace kernelops::KERNELOPS_ISA

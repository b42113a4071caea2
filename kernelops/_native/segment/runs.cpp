// Reductions over sorted keys. Tasks split the input rows, not the segments, because real ids are
// skewed. The splits follow from the shape alone, so the thread count never changes a bit.
#include "core/blocks.h"
#include "core/pool.h"
#include "segment/run_tiles.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using tuning::kRowsPerSum;
static_assert((kIdBatch + kRowsPerSum) * tuning::kNarrowColumns <= tuning::kTaskColumns,
              "a batch of narrow rows, and what is read past it, share the buffer of one panel");

// The total so far of a segment that is long, or that spans batches or tasks.
struct Partial {
  Index key, count;
  double* totals;
};

template <class T>
struct Divisors {
  T mean[kIdBatch + 1], root[kIdBatch + 1];
  Divisors() {
    for (int n = 0; n <= kIdBatch; ++n) {
      mean[n] = T(n);
      root[n] = T(__builtin_sqrt(n));
    }
  }
};

template <class T>
const T* divisors_by_length(Reduction reduction) {
  static const Divisors<T> table;
  if (!is_average(reduction)) return nullptr;
  return reduction == Reduction::kMean ? table.mean : table.root;
}

template <class Op, class From>
void merge(double* __restrict totals, const From* __restrict more, Index width) {
  for (Index j = 0; j < width; ++j) totals[j] = Op::apply(totals[j], double(more[j]));
}

// Writes value(j) to `size` columns of a row of the result.
template <class S, class Value>
INLINE void write_row(const FloatProblem<S>& p, Index key, Index column, Index size,
                      const Value& value) {
  using T = Accumulator<S>;
  const Index first = key * p.width + column;
  if constexpr (kIsHalf<S>) {
    if (p.half_out) {
      T floats[kIdBatch];
      for (Index at = 0; at < size; at += kIdBatch) {
        const Index count = min(kIdBatch, size - at);
        for (Index j = 0; j < count; ++j) floats[j] = T(value(at + j));
        convert_row(floats, p.half_out + first + at, count);
      }
      return;
    }
  }
  T* const to = p.out + first;
  for (Index j = 0; j < size; ++j) to[j] = T(value(j));
}

template <class S>
void write_result(const FloatProblem<S>& p, const Partial& partial, Index column, Index width) {
  const double* const totals = partial.totals;
  if (is_average(p.reduction)) {
    const double by = divisor(p.reduction, double(partial.count));
    write_row(p, partial.key, column, width, [=](Index j) { return totals[j] / by; });
  } else {
    write_row(p, partial.key, column, width, [=](Index j) { return totals[j]; });
  }
}

// One task: a range of rows in a panel of columns. It writes the segments that lie within its rows
// and the empty ones before each. Of a segment that it shares, it leaves a Partial.
template <class S, class Op>
class RangeReducer {
  using T = Accumulator<S>;
  static constexpr bool kHeaded = std::is_same_v<Op, HeadedSum>;
  static constexpr bool kTakesNarrowRows = !kIsHalf<S> && !kHeaded;

 public:
  RangeReducer(const FloatProblem<S>& p, Index column, Index width, bool non_temporal,
               Partial* shared)
      : p_(p), column_(column), shared_(shared) {
    runs_.data = p.data + column;
    runs_.stride = p.stride;
    runs_.width = width;
    runs_.rows = rows_;
    runs_.keys = keys_;
    runs_.out = p.out ? p.out + column : nullptr;
    runs_.half_out = p.half_out ? p.half_out + column : nullptr;
    runs_.out_stride = p.width;
    runs_.divisors = divisors_by_length<T>(p.reduction);
    runs_.non_temporal =
        non_temporal && !kIsHalf<S> && is_aligned(p.out) && p.width % (kLineBytes / kSize<T>) == 0;
    if constexpr (kHeaded) find_heads();
    if constexpr (kTakesNarrowRows) {
      if (p.width <= tuning::kNarrowColumns) {
        choose_narrow_kernels();
        return;
      }
    }
    short_runs_ = tile_kernel<S, Op>(width);
    if (is_gathered(p)) {
      const Index tile_bytes = min(width, tuning::kRowVectors * kLanes<T>) * kSize<S>;
      runs_.lookahead = clamp(tuning::kPrefetchBytes / tile_bytes, 1, tuning::kMaxPrefetchRows);
    }
  }

  bool reduce(Index begin, Index end) {
    for (Index at = begin; at < end; at += kIdBatch) {
      const Index count = min(kIdBatch, end - at);
      const Index runs = p_.offsets ? read_offsets(at, count) : read_keys(at, count);
      if (runs < 0 || !read_batch(at, count)) return false;
      if (at == begin) shared_key_ = keys_[-1];
      last_key_ = keys_[count - 1];
      fill_gaps(runs, count);
      reduce_batch(runs, count);
    }
    if (open_.count) share(shared_[1]);
    if (end == p_.count) fill_rows(last_key_ + 1, p_.segments);
    if (runs_.non_temporal) fence_non_temporal_stores();
    return true;
  }

 private:
  // A half-precision result's rounding hides the error of summing a whole batch in float32.
  Index rows_per_sum() const { return kIsHalf<S> && p_.half_out ? kIdBatch : kRowsPerSum; }

  void choose_narrow_kernels() {
    with_constant<1, tuning::kNarrowColumns>(p_.width, [&](auto w) {
      if constexpr (w() == 1) short_runs_ = reduce_column<T, Unweighted<Op>>;
      if constexpr (w() > 1) short_runs_ = reduce_narrow<T, Unweighted<Op>, w()>;
      adjacent_rows_ = add_adjacent_rows<T, Unweighted<Op>, w()>;
    });
  }

  void find_heads() {
    const Index head_width = p_.width / p_.heads;
    assert(head_width % kHeadLanes<T> == 0);
    for (Index j = 0; j < runs_.width; j += kHeadLanes<T>)
      head_of_[j / kHeadLanes<T>] = int((column_ + j) / head_width);
    runs_.weights = p_.weights;
    runs_.positions = positions_;
    runs_.heads = p_.heads;
    runs_.head_of = head_of_;
  }

  // Reads the keys with one neighbour on each side, which is -1 at the ends of the input.
  // Returns the number of runs, or -1 on a bad key.
  Index read_keys(Index at, Index count) {
    const Index before = at > 0;
    const Index keys = before + count + (at + count < p_.count);
    keys_[-1] = keys_[count] = -1;
    read_ids(p_.keys, at - before, keys, keys_ - before);
    return all_sorted(keys_ - before, keys, p_.segments) ? find_runs(count) : -1;
  }

  // Like read_keys, but from offsets. It sets only the keys at the two ends of each run.
  Index read_offsets(Index at, Index count) {
    const Index* const offsets = p_.offsets;
    if (last_key_ < 0 && at > 0) last_key_ = segment_at(at - 1);
    keys_[-1] = last_key_;
    Index runs = 0;
    Index key = max(last_key_, 0);
    for (Index start = 0; start < count; ++key) {
      if (key == p_.segments) return -1;
      const Index end = min(wrapping_minus(offsets[key + 1], at), count);
      if (end <= start) continue;
      starts_[runs++] = int(start);
      keys_[start] = key;
      keys_[end - 1] = key;
      start = end;
    }
    starts_[runs] = int(count);
    keys_[count] = offsets[key] > at + count ? key - 1 : -1;
    return runs;
  }

  Index segment_at(Index position) const {
    Index low = 0;
    for (Index high = p_.segments; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (p_.offsets[middle] <= position ? low : high) = middle;
    }
    return low;
  }

  bool read_batch(Index at, Index count) {
    const bool adjacent =
        adjacent_rows_ && !is_gathered(p_) && !p_.weights && p_.stride == p_.width;
    if (adjacent && at + count + kRowsPerSum + kLanes<T> <= p_.count) {
      runs_.data = p_.data + at * p_.width;
      return true;
    }
    const Index rows = min(count + runs_.lookahead, p_.count - at);
    if (!read_rows(p_, at, rows, positions_, rows_)) return false;
    for (Index i = rows; i < count + runs_.lookahead; ++i) rows_[i] = positions_[i] = 0;
    if constexpr (kHeaded) {
      if (p_.positions.format == Ids::kCounting) read_ids(p_.positions, at, rows, positions_);
    } else if constexpr (Op::kWeighted) {
      runs_.weights = read_weights(p_, at, positions_, rows_, count, weights_);
    }
    if constexpr (kTakesNarrowRows) {
      if (adjacent_rows_) {
        gather_rows(p_, rows_, runs_.weights, count, piece_);
        fill(piece_ + count * p_.width, kRowsPerSum + kLanes<T>, T(0));
        runs_.data = piece_;
      }
    }
    return true;
  }

  Index find_runs(Index count) {
    Index runs = 0;
    for (Index block = 0; block < count; block += 64) {
      const Index size = min(64, count - block);
      std::uint64_t starts = block == 0;
      if (keys_[block + size - 1] != keys_[block - 1]) starts |= run_starts(keys_ + block, size);
      for (; starts; starts &= starts - 1) starts_[runs++] = int(block) + __builtin_ctzll(starts);
    }
    starts_[runs] = int(count);
    return runs;
  }

  void fill_rows(Index first, Index end) {
    if (p_.half_out) {
      for (; first < end; ++first)
        write_row(p_, first, column_, runs_.width, [&](Index) { return p_.fill; });
      return;
    }
    T* to = runs_.out + first * p_.width;
    if (runs_.width == p_.width)
      return fill(to, (end - first) * p_.width, p_.fill, runs_.non_temporal);
    for (; first < end; ++first, to += p_.width) fill(to, runs_.width, p_.fill, runs_.non_temporal);
  }

  void fill_gaps(Index runs, Index count) {
    if (keys_[count - 1] - keys_[-1] == runs - (keys_[0] == keys_[-1])) return;
    // For narrow rows, filling the whole range and overwriting it beats a branch for each run.
    if (p_.width * kSize<T> < kLineBytes) return fill_rows(keys_[-1] + 1, keys_[count - 1]);
    for (Index run = 0; run < runs; ++run) {
      const Index* key = keys_ + starts_[run];
      if (key[0] - key[-1] > 1) fill_rows(key[-1] + 1, key[0]);
    }
  }

  void reduce_batch(Index runs, Index count) {
    const bool cut_before = keys_[0] == keys_[-1];
    const bool cut_after = keys_[count] == keys_[count - 1];
    Index pending = 0;  // the first of the short, whole runs that are not yet reduced
    const auto flush = [&](Index end) {
      runs_.starts = starts_ + pending;
      runs_.count = end - pending;
      if (runs_.count > 0) short_runs_(runs_);
      pending = end + 1;
    };
    const auto accumulate = [&](Index run) {
      flush(run);
      add_to_open(starts_[run], starts_[run + 1]);
      if (run < runs - 1 || !cut_after) close_open();
    };
    int longest = 0;
    for (Index run = 0; run < runs; ++run) {
      const int length = starts_[run + 1] - starts_[run];
      longest = length > longest ? length : longest;
    }
    runs_.longest = min(longest, rows_per_sum());
    if (cut_before) accumulate(0);
    if (longest > rows_per_sum()) {
      for (Index run = pending; run < runs; ++run) {
        if (starts_[run + 1] - starts_[run] > rows_per_sum()) accumulate(run);
      }
    }
    if (cut_after && pending < runs) accumulate(runs - 1);
    flush(runs);
  }

  void add_to_open(Index begin, Index end) {
    assert(!open_.count || open_.key == keys_[begin]);
    if (!open_.count) fill(totals_, runs_.width, Op::kIdentity);
    open_.key = keys_[begin];
    open_.count += end - begin;
    const Index step = adjacent_rows_ ? kRowsPerSum * kLanes<T> : rows_per_sum();
    for (; begin < end; begin += step) {
      const int piece[] = {int(begin), int(min(begin + step, end))};
      if (adjacent_rows_) {
        adjacent_rows_(runs_.data + begin * p_.width, piece[1] - piece[0], totals_);
        continue;
      }
      Runs<S> one = runs_;
      one.starts = piece;
      one.count = 1;
      one.out = piece_;
      one.half_out = nullptr;
      one.out_stride = 0;
      one.divisors = nullptr;
      one.non_temporal = false;
      short_runs_(one);
      merge<Op>(totals_, piece_, runs_.width);
    }
  }

  void close_open() {
    if (open_.key == shared_key_) {
      share(shared_[0]);
    } else {
      write_result(p_, open_, column_, runs_.width);
    }
    open_.count = 0;
  }

  void share(Partial& partial) {
    if (column_ == 0) {
      partial.key = open_.key;
      partial.count = open_.count;
    }
    std::memcpy(partial.totals + column_, totals_, runs_.width * sizeof(double));
  }

  const FloatProblem<S>& p_;
  const Index column_;
  Partial* const shared_;  // the segment that began in an earlier task, and the one that goes on
  Runs<S> runs_ = {};
  RunKernel<S> short_runs_;
  void (*adjacent_rows_)(const S*, Index, double*) = nullptr;
  Index shared_key_ = -1, last_key_ = -1;
  alignas(64) Index key_buffer_[kIdBatch + 9];
  Index* const keys_ = key_buffer_ + 8;
  alignas(64) Index rows_[kIdBatch + tuning::kMaxPrefetchRows];
  alignas(64) Index positions_[kIdBatch + tuning::kMaxPrefetchRows];
  alignas(64) int head_of_[kHeaded ? tuning::kTaskColumns / kHeadLanes<T> : 1];
  alignas(64) T weights_[Op::kWeighted ? kIdBatch : 1];
  alignas(64) int starts_[kIdBatch + 1];
  alignas(64) double totals_[tuning::kTaskColumns];
  alignas(64) T piece_[tuning::kTaskColumns];  // one wide total, or a batch of narrow rows
  Partial open_ = {0, 0, totals_};
};

template <class Op, class S>
void join_partials(const FloatProblem<S>& p, Partial* partials, Index count) {
  Partial* open = nullptr;
  for (Partial* next = partials; next < partials + count; ++next) {
    if (!next->count) continue;
    if (open && open->key == next->key) {
      merge<Op>(open->totals, next->totals, p.width);
      open->count += next->count;
    } else {
      if (open) write_result(p, *open, 0, p.width);
      open = next;
    }
  }
  if (open) write_result(p, *open, 0, p.width);
}

template <class Op, class S>
bool reduce_in_tasks(const FloatProblem<S>& p) {
  // A gathered row costs a cache line at least, and any row costs its id.
  const Index row_bytes = p.width * kSize<S>;
  const Index read = max(row_bytes + 16, is_gathered(p) ? kLineBytes : 0);
  const Index bytes = p.count * read + p.segments * row_bytes;
  // To work out that there is only one task would take a tenth of a small call.
  if (bytes < 2 * tuning::kTaskBytes && p.width <= tuning::kTaskColumns)
    return RangeReducer<S, Op>(p, 0, p.width, false, nullptr).reduce(0, p.count);
  const Index panel = round_up(ceil_div(p.width, ceil_div(p.width, tuning::kTaskColumns)), 16);
  const Index panels = ceil_div(p.width, panel);
  const Index ld = round_up(p.width, 8);
  // Each task must find its first segment and share two, so with ample work tasks are made larger.
  const Index most = bytes / tuning::kTaskBytes;
  const Index tasks = min(most, clamp(most / 4, tuning::kMaxTasks / 4, tuning::kMaxTasks));
  const Index wanted = min(tasks / panels, tuning::kPartialBytes / (2 * ld * kSize<double>));
  const Index step = round_up(ceil_div(max(p.count, 1), max(wanted, 1)), kRowsPerSum);
  const Index ranges = ceil_div(max(p.count, 1), step);

  assert(ranges <= tuning::kMaxTasks && panel <= tuning::kTaskColumns);

  const Scratch totals(ranges > 1 ? 2 * ranges * ld * kSize<double> : 0);
  Partial partials[2 * tuning::kMaxTasks];
  const Index shared = ranges > 1 ? 2 * ranges : 0;
  for (Index i = 0; i < shared; ++i) partials[i] = {0, 0, totals.as<double>() + i * ld};
  const bool valid = parallel_all(ranges * panels, [&](Index task) {
    const Index range = task / panels;
    const Index column = task % panels * panel;
    RangeReducer<S, Op> reducer(p, column, min(panel, p.width - column),
                                exceeds_l3(bytes, kCpu.non_temporal_share), partials + 2 * range);
    return reducer.reduce(range * step, min(p.count, (range + 1) * step));
  });
  if (valid) join_partials<Unweighted<Op>>(p, partials, shared);
  return valid;
}

}  // namespace

template <class S>
bool reduce_runs(const FloatProblem<S>& p) {
  if constexpr (kIsHalf<S>) {
    assert(p.reduction <= Reduction::kSqrtN && p.heads == 1 && p.width >= kLanes<float>);
    return p.weights ? reduce_in_tasks<WeightedSum>(p) : reduce_in_tasks<Sum>(p);
  } else {
    if (p.heads > 1) return reduce_in_tasks<HeadedSum>(p);
    return with_operator(p, [&](auto op) { return reduce_in_tasks<decltype(op)>(p); });
  }
}

template bool reduce_runs(const FloatProblem<float>&);
template bool reduce_runs(const FloatProblem<double>&);
template bool reduce_runs(const FloatProblem<Float16>&);
template bool reduce_runs(const FloatProblem<BFloat16>&);

}  // namespace kernelops::KERNELOPS_ISA

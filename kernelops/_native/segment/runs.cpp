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
  T mean[kRowsPerSum + 1], root[kRowsPerSum + 1];
  Divisors() {
    for (int n = 0; n <= kRowsPerSum; ++n) {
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

template <class T>
void write_result(const Segments<T>& p, const Partial& partial, Index column, Index width) {
  T* to = p.out + partial.key * p.width + column;
  if (is_average(p.reduction)) {
    const double by = divisor(p.reduction, double(partial.count));
    for (Index j = 0; j < width; ++j) to[j] = T(partial.totals[j] / by);
  } else {
    for (Index j = 0; j < width; ++j) to[j] = T(partial.totals[j]);
  }
}

// One task: a range of rows in a panel of columns. It writes the segments that lie within its rows
// and the empty ones before each. Of a segment that it shares, it leaves a Partial.
template <class T, class Op>
class RangeReducer {
 public:
  RangeReducer(const Segments<T>& p, Index column, Index width, bool non_temporal, Partial* shared)
      : p_(p), column_(column), shared_(shared) {
    const bool gathered = p.rows.format != Ids::kCounting;
    const Index lookahead =
        clamp(tuning::kPrefetchBytes / (width * kSize<T>), 1, tuning::kMaxPrefetchRows);
    runs_ = {p.data + column,
             p.stride,
             width,
             nullptr,
             rows_,
             keys_,
             starts_,
             0,
             p.out + column,
             p.width,
             divisors_by_length<T>(p.reduction),
             gathered ? lookahead : 0,
             non_temporal && is_aligned(p.out) && p.width % (kLineBytes / kSize<T>) == 0,
             0};
    if (p.width > tuning::kNarrowColumns) {
      short_runs_ = tile_kernel<T, Op>(width);
      return;
    }
    runs_.lookahead = 0;
    with_constant<1, tuning::kNarrowColumns>(width, [&](auto w) {
      if constexpr (w() == 1) short_runs_ = reduce_column<T, Unweighted<Op>>;
      if constexpr (w() > 1) short_runs_ = reduce_narrow<T, Unweighted<Op>, w()>;
      adjacent_rows_ = add_adjacent_rows<T, Unweighted<Op>, w()>;
    });
  }

  bool reduce(Index begin, Index end) {
    for (Index at = begin; at < end; at += kIdBatch) {
      const Index count = min(kIdBatch, end - at);
      if (!read_batch(at, count)) return false;
      if (at == begin) shared_key_ = keys_[-1];
      const Index runs = find_runs(count);
      fill_gaps(runs, count);
      reduce_batch(runs, count);
    }
    if (open_.count) share(shared_[1]);
    if (end == p_.count) fill_rows(last_key_ + 1, p_.segments);
    if (runs_.non_temporal) fence_non_temporal_stores();
    return true;
  }

 private:
  // Reads the keys with one neighbour on each side, which is -1 at the ends of the input.
  bool read_batch(Index at, Index count) {
    const Index before = at > 0;
    const Index keys = before + count + (at + count < p_.count);
    keys_[-1] = keys_[count] = -1;
    read_ids(p_.keys, at - before, keys, keys_ - before);
    if (!all_sorted(keys_ - before, keys, p_.segments)) return false;
    last_key_ = keys_[count - 1];
    const bool adjacent =
        adjacent_rows_ && p_.rows.format == Ids::kCounting && p_.stride == p_.width;
    if (adjacent && at + count + kRowsPerSum + kLanes<T> <= p_.count) {
      runs_.data = p_.data + at * p_.width;
      return true;
    }
    const Index rows = min(count + runs_.lookahead, p_.count - at);
    read_ids(p_.rows, at, rows, rows_);
    for (Index i = rows; i < count + runs_.lookahead; ++i) rows_[i] = 0;
    if (p_.rows.format != Ids::kCounting && !all_below(rows_, rows, p_.data_rows)) return false;
    if (adjacent_rows_) {
      gather_rows(p_, at, rows_, count, piece_);
      fill(piece_ + count * p_.width, kRowsPerSum + kLanes<T>, T(0));
      runs_.data = piece_;
    } else if (Op::kWeighted) {
      runs_.weights = read_weights(p_, at, rows_, count, weights_);
    }
    return true;
  }

  Index find_runs(Index count) {
    Index runs = 0;
    for (Index block = 0; block < count; block += 64) {
      const Index size = min(64, count - block);
      std::uint64_t starts = block == 0;
      if (keys_[block + size - 1] != keys_[block - 1]) {
        for (Index i = 0; i < size; i += kLanes<Index>)
          starts |= std::uint64_t(differences(keys_ + block + i, keys_ + block + i - 1)) << i;
      }
      for (starts &= ~std::uint64_t(0) >> (64 - size); starts; starts &= starts - 1)
        starts_[runs++] = int(block) + __builtin_ctzll(starts);
    }
    starts_[runs] = int(count);
    return runs;
  }

  void fill_rows(Index first, Index end) {
    T* to = runs_.out + first * p_.width;
    if (runs_.width == p_.width)
      return fill(to, (end - first) * p_.width, p_.fill, runs_.non_temporal);
    for (; first < end; ++first, to += p_.width) fill(to, runs_.width, p_.fill, runs_.non_temporal);
  }

  void fill_gaps(Index runs, Index count) {
    if (keys_[count - 1] - keys_[-1] == runs - (keys_[0] == keys_[-1])) return;
    // Narrow rows are cheaper to write twice than to branch on.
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
    runs_.longest = min(longest, kRowsPerSum);
    if (cut_before) accumulate(0);
    if (longest > kRowsPerSum) {
      for (Index run = pending; run < runs; ++run) {
        if (starts_[run + 1] - starts_[run] > kRowsPerSum) accumulate(run);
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
    const Index step = adjacent_rows_ ? kRowsPerSum * kLanes<T> : kRowsPerSum;
    for (; begin < end; begin += step) {
      const int piece[] = {int(begin), int(min(begin + step, end))};
      if (adjacent_rows_) {
        adjacent_rows_(runs_.data + begin * p_.width, piece[1] - piece[0], totals_);
        continue;
      }
      Runs<T> one = runs_;
      one.starts = piece;
      one.count = 1;
      one.out = piece_;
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

  const Segments<T>& p_;
  const Index column_;
  Partial* const shared_;  // the segment that began in an earlier task, and the one that goes on
  Runs<T> runs_;
  RunKernel<T> short_runs_;
  void (*adjacent_rows_)(const T*, Index, double*) = nullptr;
  Index shared_key_ = -1, last_key_ = -1;
  alignas(64) Index key_buffer_[kIdBatch + 9];
  Index* const keys_ = key_buffer_ + 8;
  alignas(64) Index rows_[kIdBatch + tuning::kMaxPrefetchRows];
  alignas(64) T weights_[Op::kWeighted ? kIdBatch : 1];
  alignas(64) int starts_[kIdBatch + 1];
  alignas(64) double totals_[tuning::kTaskColumns];
  alignas(64) T piece_[tuning::kTaskColumns];  // one wide total, or a batch of narrow rows
  Partial open_ = {0, 0, totals_};
};

template <class T, class Op>
void join_partials(const Segments<T>& p, Partial* partials, Index count) {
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

template <class T, class Op>
bool reduce_in_tasks(const Segments<T>& p) {
  // A gathered row costs a cache line at least, and any row costs its id.
  const Index row_bytes = p.width * kSize<T>;
  const Index read = max(row_bytes + 16, p.rows.format == Ids::kCounting ? 0 : kLineBytes);
  const Index bytes = p.count * read + p.segments * row_bytes;
  const Index panel = round_up(ceil_div(p.width, ceil_div(p.width, tuning::kTaskColumns)), 16);
  const Index panels = ceil_div(p.width, panel);
  const Index ld = round_up(p.width, 8);
  const Index wanted = min(min(bytes / tuning::kTaskBytes, tuning::kMaxTasks) / panels,
                           tuning::kPartialBytes / (2 * ld * kSize<double>));
  const Index step = round_up(ceil_div(max(p.count, 1), max(wanted, 1)), kRowsPerSum);
  const Index ranges = ceil_div(max(p.count, 1), step);

  assert(ranges <= tuning::kMaxTasks && panel <= tuning::kTaskColumns);

  const Scratch totals(ranges > 1 ? 2 * ranges * ld * kSize<double> : 0);
  Partial partials[2 * tuning::kMaxTasks];
  const Index shared = ranges > 1 ? 2 * ranges : 0;
  for (Index i = 0; i < shared; ++i) partials[i] = {0, 0, totals.as<double>() + i * ld};
  bool valid = true;
  parallel_for(ranges * panels, [&](Index task) {
    const Index range = task / panels;
    const Index column = task % panels * panel;
    RangeReducer<T, Op> reducer(p, column, min(panel, p.width - column),
                                bytes > kCpu.non_temporal_bytes, partials + 2 * range);
    if (!reducer.reduce(range * step, min(p.count, (range + 1) * step)))
      __atomic_store_n(&valid, false, __ATOMIC_RELAXED);
  });
  if (valid) join_partials<T, Op>(p, partials, shared);
  return valid;
}

}  // namespace

template <class T>
bool reduce_runs(const Segments<T>& p) {
  return with_operator(p, [&](auto op) { return reduce_in_tasks<T, decltype(op)>(p); });
}

template bool reduce_runs(const Segments<float>&);
template bool reduce_runs(const Segments<double>&);

}  // namespace kernelops::KERNELOPS_ISA

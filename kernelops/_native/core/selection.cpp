// A segment's values are gathered into a buffer, and partitioned there until the wanted ranks are
// in their sorted positions. No comparison of two values decides a branch, since half of those
// would be mispredicted.
#include "core/selection.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "core/blocks.h"
#include "core/pool.h"

namespace kernelops {
namespace {

constexpr Index kSortedWhole = 8;
constexpr Index kValuesPerTask = 1 << 12;
// Neighbouring columns go to one task, since they share cache lines.
constexpr Index kPanelColumns = 16;

template <class T>
void sort_few(T* values, Index count) {
  for (Index i = 1; i < count; ++i) {
    T x = values[i];
    for (Index j = i; j > 0; --j) {
      values[j] = std::max(values[j - 1], x);
      x = std::min(x, values[j - 1]);
    }
    values[0] = x;
  }
}

template <class T>
T middle_of(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

template <class T>
T choose_pivot(const T* values, Index count) {
  if (count < 64) return middle_of(values[0], values[count / 2], values[count - 1]);
  const Index step = count / 9;
  const auto third = [&](Index at) {
    return middle_of(values[at * step], values[(at + 3) * step], values[(at + 6) * step]);
  };
  return middle_of(third(0), third(1), third(2));
}

// Lomuto's partition. Returns how many values go first.
template <class T, class GoesFirst>
Index partition(T* values, Index count, const GoesFirst& goes_first) {
  Index first = 0;
  for (Index i = 0; i < count; ++i) {
    const T x = values[i];
    values[i] = values[first];
    values[first] = x;
    first += goes_first(x);
  }
  return first;
}

// Quickselect: moves the values of ascending `ranks` in [begin, end) to their sorted positions.
template <class T>
void select_ranks(T* values, Index begin, Index end, const Index* ranks, const Index* ranks_end,
                  int attempts) {
  for (; ranks != ranks_end; --attempts) {
    T* const part = values + begin;
    const Index count = end - begin;
    if (count <= kSortedWhole) return sort_few(part, count);
    if (attempts == 0) return std::sort(part, part + count);  // The pivots have been very poor.
    const T pivot = choose_pivot(part, count);
    const Index below = partition(part, count, [=](T x) { return x < pivot; });
    // If the pivot is the minimum, its copies go to the front, which is their sorted position.
    const Index split =
        begin + (below ? below : partition(part, count, [=](T x) { return x == pivot; }));
    const Index* later = ranks;
    while (later != ranks_end && *later < split) ++later;
    if (below && later == ranks_end) {
      end = split;
      continue;
    }
    if (below && later != ranks) select_ranks(values, begin, split, ranks, later, attempts - 1);
    begin = split;
    ranks = later;
  }
}

template <class T>
class Selector {
 public:
  Selector(const Selection<T>& p, Index longest)
      : p_(p), values_(longest * kSize<T>), ranks_(2 * p.quantile_count) {}

  bool select(Index segment, Index column) {
    const Index size = p_.bounds[segment + 1] - p_.bounds[segment];
    const Index present = gather(p_.bounds[segment], size, p_.data + column * p_.column_stride);
    if (present < 0) return false;
    T* const values = values_.as<T>();
    const bool has_nan = present < size && !p_.skips_nan;
    const bool has_ranks = present > 0 && !has_nan;
    if (has_ranks) {
      for (Index i = 0; i < 2 * p_.quantile_count; ++i) ranks_[i] = rank(i / 2, i % 2, present);
      if (p_.quantile_count > 1) std::sort(ranks_.begin(), ranks_.end());
      const int attempts = 3 * (64 - __builtin_clzll(present));
      select_ranks(values, 0, present, ranks_.data(), ranks_.data() + ranks_.size(), attempts);
    }
    const T none = has_nan ? std::numeric_limits<T>::quiet_NaN() : T(0);
    Index at = segment * p_.width + column;
    p_.counts[at] = has_nan ? size : present;
    for (Index i = 0; i < p_.quantile_count; ++i, at += p_.segments * p_.width) {
      p_.lower[at] = has_ranks ? values[rank(i, 0, present)] : none;
      p_.upper[at] = has_ranks ? values[rank(i, 1, present)] : none;
    }
    return true;
  }

 private:
  Index rank(Index quantile, Index further, Index count) const {
    return clamp(Index(p_.quantiles[quantile] * double(count - 1)) + further, 0, count - 1);
  }

  // Returns the number of values that are not NaN, or -1 on a bad index.
  Index gather(Index begin, Index size, const T* column) {
    T* const values = values_.as<T>();
    const Index stride = p_.stride;
    Index present = 0;
    for (Index at = 0; at < size; at += kIdBatch) {
      const Index count = min(kIdBatch, size - at);
      Index positions[kIdBatch], picked[kIdBatch];
      read_ids(p_.positions, begin + at, count, positions);
      const Index* rows = positions;
      if (p_.rows.format != Ids::kCounting) {
        if (!all_below(positions, count, p_.position_count)) return -1;
        gather_ids(p_.rows, positions, count, picked);
        rows = picked;
      }
      // Independent loads overlap their cache misses, so NaNs are dropped in a second loop.
      T* const batch = values + present;
      for (Index i = 0; i < count; ++i) {
        if (outside(rows[i], p_.data_rows)) return -1;
        batch[i] = column[rows[i] * stride];
      }
      for (Index i = 0; i < count; ++i) {
        const T x = batch[i];
        values[present] = x;
        present += x == x;
      }
    }
    return present;
  }

  const Selection<T>& p_;
  const Scratch values_;
  std::vector<Index> ranks_;
};

}  // namespace

template <class T>
bool select_quantiles(const Selection<T>& p) {
  const Index panels = ceil_div(p.width, kPanelColumns);
  const Index rows = p.bounds[p.segments];
  const Index worthwhile = rows * p.width / kValuesPerTask;
  const Index ranges = clamp(min(worthwhile, 32 * thread_count()) / panels, 1, p.segments);
  const auto first_segment = [&](Index range) -> Index {
    if (range == ranges) return p.segments;
    return std::lower_bound(p.bounds, p.bounds + p.segments, rows / ranges * range) - p.bounds;
  };
  return parallel_all(panels * ranges, [&](Index task) {
    const Index first = first_segment(task % ranges);
    const Index end = first_segment(task % ranges + 1);
    const Index first_column = task / ranges * kPanelColumns;
    const Index end_column = min(p.width, first_column + kPanelColumns);
    Index longest = 0;
    for (Index s = first; s < end; ++s) longest = max(longest, p.bounds[s + 1] - p.bounds[s]);
    Selector<T> selector(p, longest);
    for (Index segment = first; segment < end; ++segment) {
      for (Index column = first_column; column < end_column; ++column) {
        if (!selector.select(segment, column)) return false;
      }
    }
    return true;
  });
}

template bool select_quantiles(const Selection<float>&);
template bool select_quantiles(const Selection<double>&);
template bool select_quantiles(const Selection<std::int64_t>&);
template bool select_quantiles(const Selection<std::uint64_t>&);

}  // namespace kernelops

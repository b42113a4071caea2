// Chooses how to reduce segments, and turns a gradient into a weighted unsorted sum.
#include "segment/segment.h"

#include "core/blocks.h"
#include "core/key_sort.h"
#include "core/pool.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using tuning::kIdsPerTask;

// Whether check(ids, count) holds for every batch. Batches overlap by one id.
template <class Check>
bool all_batches(Ids ids, Index size, const Check& check) {
  if (ids.format == Ids::kCounting) return true;
  bool valid = true;
  parallel_ranges(size, kIdsPerTask, [&](Index begin, Index end) {
    Index batch[kIdBatch + 1];
    for (; begin < end; begin += kIdBatch) {
      const Index count = min(kIdBatch + 1, size - begin);
      read_ids(ids, begin, count, batch);
      if (!check(batch, count)) return __atomic_store_n(&valid, false, __ATOMIC_RELAXED);
    }
  });
  return valid;
}

template <class T>
bool ids_are_valid(const Segments<T>& p) {
  const auto good_keys = [&](const Index* keys, Index count) {
    if (p.grouping == Grouping::kSorted) return all_sorted(keys, count, p.segments);
    return all_below(keys, count, p.segments, p.grouping == Grouping::kUnsorted);
  };
  const auto good_rows = [&](const Index* rows, Index count) {
    return all_below(rows, count, p.data_rows);
  };
  return all_batches(p.keys, p.count, good_keys) && all_batches(p.rows, p.count, good_rows);
}

// The sort carries each pair's place, by which its row and its weight then follow.
template <class T>
bool sort_with_weights(Segments<T> p) {
  Scratch storage;
  const KeyedRows sorted = sort_by_key({p.keys, {}, p.count}, p.segments, p.count, storage);
  const Scratch rows(sorted.count * kSize<Index>);
  const Scratch weights(sorted.count * kSize<T>);
  const auto follow = [&](const auto* unsorted_rows) {
    parallel_ranges(sorted.count, kIdsPerTask / 2, [&](Index begin, Index end) {
      Index* const row = rows.as<Index>();
      T* const weight = weights.as<T>();
      read_ids(sorted.rows, begin, end - begin, row + begin);
      for (Index i = begin; i < end; ++i) {
        const Index place = outside(row[i], p.count) ? 0 : row[i];
        weight[i] = p.weights[place];
        row[i] = unsorted_rows[place];
      }
    });
  };
  p.rows.format == Ids::kInt32 ? follow(static_cast<const std::int32_t*>(p.rows.data))
                               : follow(static_cast<const Index*>(p.rows.data));
  p.keys = sorted.keys;
  p.count = sorted.count;
  p.rows = {Ids::kInt64, rows.as<Index>()};
  p.weights = weights.as<T>();
  return reduce_runs(p);
}

template <class T>
bool reduce_unsorted(Segments<T> p) {
  if (suits_direct_scatter(p)) return (!p.check_first || ids_are_valid(p)) && scatter_direct(p);
  if (suits_wide_scatter(p)) return scatter_wide(p);
  if (suits_narrow_scatter(p)) return scatter_narrow(p);
  if (!ids_are_valid(p)) return false;
  if (p.weights && !p.weighs_rows) return sort_with_weights(p);
  Scratch storage;
  const KeyedRows sorted = sort_by_key({p.keys, p.rows, p.count}, p.segments, p.data_rows, storage);
  p.keys = sorted.keys;
  p.rows = sorted.rows;
  p.count = sorted.count;
  return reduce_runs(p);
}

// The gradient of an average weighs each row of `grad` by the size of its segment.
template <class T, class Count>
bool reduce_weighted(Segments<T> p) {
  const Scratch counters(p.data_rows * kSize<Count>);
  const Scratch factors(p.data_rows * kSize<T>);
  Count* const counts = counters.as<Count>();
  T* const weights = factors.as<T>();
  Index used = 0;
  Index rows[kIdBatch];  // Spare rows of `grad` cost nothing.
  for (Index begin = 0; begin < p.count; begin += kIdBatch) {
    const Index count = min(kIdBatch, p.count - begin);
    read_ids(p.rows, begin, count, rows);
    if (!all_below(rows, count, p.data_rows)) return false;
    Index needed = used;
    for (Index i = 0; i < count; ++i) needed = max(needed, rows[i] + 1);
    for (; used < needed; ++used) counts[used] = 0;
    for (Index i = 0; i < count; ++i) ++counts[rows[i]];
  }
  const bool root = p.reduction == Reduction::kSqrtN;
  parallel_ranges(used, kIdsPerTask, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const double size = double(counts[row] ? counts[row] : 1);
      weights[row] = root ? T(1 / __builtin_sqrt(size)) : 1 / T(size);
    }
  });
  p.reduction = Reduction::kSum;
  p.weights = weights;
  p.weighs_rows = true;
  return reduce_unsorted(p);
}

}  // namespace

template <class T>
bool segments(const Segments<T>& p) {
  if (p.grouping == Grouping::kSorted)
    return (!p.check_first || ids_are_valid(p)) && reduce_runs(p);
  if (p.grouping == Grouping::kUnsorted || p.reduction == Reduction::kSum)
    return reduce_unsorted(p);
  return p.count <= INT32_MAX ? reduce_weighted<T, std::int32_t>(p) : reduce_weighted<T, Index>(p);
}

template <class T>
void gather_rows(const Segments<T>& p, Index at, const Index* rows, Index count, T* to) {
  assert(count <= kIdBatch);
  T buffer[kIdBatch];
  const T* const weights = read_weights(p, at, rows, count, buffer);
  with_lanes<kLanes<T>>(p.width, [=, data = p.data, stride = p.stride](auto lanes) {
    constexpr int L = lanes();
    const Index width = L == 1 ? 1 : p.width;
    for (Index i = 0; i < count; ++i) {
      const T weight = weights ? weights[i] : 1;
      const auto copy = [&](Index j) {
        store(to + i * width + j, load<Vec<T, L>>(data + rows[i] * stride + j) * weight);
      };
      for (Index j = 0; j < width - L; j += L) copy(j);
      copy(width - L);
    }
  });
}

template void gather_rows(const Segments<float>&, Index, const Index*, Index, float*);
template void gather_rows(const Segments<double>&, Index, const Index*, Index, double*);
template bool segments(const Segments<float>&);
template bool segments(const Segments<double>&);

}  // namespace kernelops::KERNELOPS_ISA

// Chooses how to reduce segments, and turns a gradient into a weighted unsorted sum.
#include "segment/segment.h"

#include "core/blocks.h"
#include "core/key_sort.h"
#include "core/pool.h"
#include "segment/run_tiles.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

using tuning::kIdsPerTask;

// Whether check(ids, count) holds for every batch. Batches overlap by one id.
template <class Check>
bool all_batches(Ids ids, Index size, const Check& check) {
  if (ids.format == Ids::kCounting) return true;
  return parallel_all_ranges(size, kIdsPerTask, [&](Index begin, Index end) {
    Index batch[kIdBatch + 1];
    for (; begin < end; begin += kIdBatch) {
      const Index count = min(kIdBatch + 1, size - begin);
      read_ids(ids, begin, count, batch);
      if (!check(batch, count)) return false;
    }
    return true;
  });
}

// Whether `p` plainly reduces contiguous float rows, into their own or their accumulator's type.
bool is_plain(const SegmentProblem& p) {
  const Number accumulator = is_half(p.number) ? Number::kFloat : p.number;
  const bool keeps_precision = p.out_number == accumulator || p.out_number == p.number;
  const bool has_plain_rows = is_float(p.number) && (p.column_stride == 1 || p.width == 1);
  const bool has_plain_weights = !p.weights || p.weight_number == accumulator;
  const bool is_plain_reduction = p.reduction <= Reduction::kMin && !p.skips_nan && !p.moments;
  return keeps_precision && has_plain_rows && has_plain_weights && is_plain_reduction;
}

bool has_run_kernel(const SegmentProblem& p) {
  if (!is_plain(p)) return false;
  if (is_half(p.number))
    return p.reduction <= Reduction::kSqrtN && p.heads == 1 && p.width >= kLanes<float>;
  const Index head_lanes = p.number == Number::kFloat ? kHeadLanes<float> : kHeadLanes<double>;
  return p.heads == 1 || p.width / p.heads % head_lanes == 0;
}

bool reduce_sorted(const SegmentProblem& p) {
  if (!has_run_kernel(p)) return reduce_generic_runs(p);
  if (p.number == Number::kFloat) return reduce_runs(FloatProblem<float>(p));
  if (p.number == Number::kDouble) return reduce_runs(FloatProblem<double>(p));
  if (p.number == Number::kFloat16) return reduce_runs(FloatProblem<Float16>(p));
  return reduce_runs(FloatProblem<BFloat16>(p));
}

enum class Method { kDirectScatter, kWideScatter, kTables, kBuckets, kSort };

// Chooses the method for unsorted keys, by the shape alone, since the method decides the rounding.
Method plan(const SegmentProblem& p) {
  if (is_plain(p) && !is_half(p.number) && p.heads == 1) {
    if (suits_direct_scatter(p)) return Method::kDirectScatter;
    if (suits_wide_scatter(p)) return Method::kWideScatter;
  }
  const Index row_bytes = p.width * bytes_of(p.number);
  const bool gathers_well = row_bytes > tuning::kScatterRowBytes && row_bytes >= kVectorBytes;
  if (gathers_well && has_run_kernel(p)) return Method::kSort;
  if (suits_tables(p)) return Method::kTables;
  return suits_buckets(p) ? Method::kBuckets : Method::kSort;
}

bool sort_and_reduce(SegmentProblem p) {
  if (!ids_are_valid(p)) return false;
  // If neither weights nor the reduction need positions, the sort carries the row indices instead.
  const bool needs_positions = (p.weights && !p.weighs_rows) || reads_positions(p.reduction);
  const KeyedRows pairs = {p.keys, needs_positions ? Ids() : p.rows, p.count};
  Scratch storage;
  const KeyedRows sorted = sort_by_key(pairs, p.segments, p.data_rows, storage);
  (needs_positions ? p.positions : p.rows) = sorted.rows;
  p.position_count = p.count;
  p.keys = sorted.keys;
  p.count = sorted.count;
  return reduce_sorted(p);
}

// Whether a sample of many keys is in order, as the rows of a table often are.
bool looks_sorted(const SegmentLayout& p) {
  constexpr Index kSamples = 32;
  if (p.count < tuning::kIdsPerTask) return false;
  Index last = 0;
  for (Index sample = 0; sample < kSamples; ++sample) {
    Index keys[kSamples];
    read_ids(p.keys, sample * (p.count / kSamples), kSamples, keys);
    if (keys[0] < last || !all_sorted(keys, kSamples, p.segments)) return false;
    last = keys[kSamples - 1];
  }
  return true;
}

bool reduce_unsorted(const SegmentProblem& p) {
  if (looks_sorted(p)) {
    SegmentProblem sorted = p;
    sorted.grouping = Grouping::kSorted;
    if ((!p.check_first || ids_are_valid(sorted)) && reduce_sorted(sorted)) return true;
  }
  const bool single = p.number == Number::kFloat;
  switch (plan(p)) {
    case Method::kDirectScatter:
      if (p.check_first && !ids_are_valid(p)) return false;
      return single ? scatter_direct(FloatProblem<float>(p))
                    : scatter_direct(FloatProblem<double>(p));
    case Method::kWideScatter:
      return single ? scatter_wide(FloatProblem<float>(p)) : scatter_wide(FloatProblem<double>(p));
    case Method::kTables:
      return reduce_generic_in_tables(p);
    case Method::kBuckets:
      return reduce_generic_in_buckets(p);
    default:
      return sort_and_reduce(p);
  }
}

// The gradient of an average weighs each row of `grad` by the size of its segment.
template <class T>
bool reduce_gradient(SegmentProblem p) {
  const Scratch factors(p.data_rows * kSize<T>);
  if (!weigh_by_uses(p, factors.as<T>())) return false;
  p.reduction = Reduction::kSum;
  p.weights = factors.as<T>();
  p.weight_number = sizeof(T) == 4 ? Number::kFloat : Number::kDouble;
  p.weighs_rows = true;
  return reduce_unsorted(p);
}

bool reduce_with_widened_weights(SegmentProblem p) {
  const Index count = (p.positions.format == Ids::kCounting ? p.count : p.position_count) * p.heads;
  const Scratch floats(count * kSize<float>);
  if (p.weight_number == Number::kFloat16) {
    convert_row(static_cast<const Float16*>(p.weights), floats.as<float>(), count);
  } else {
    convert_row(static_cast<const BFloat16*>(p.weights), floats.as<float>(), count);
  }
  p.weights = floats.as<float>();
  p.weight_number = Number::kFloat;
  return reduce_segments(p);
}

}  // namespace

bool ids_are_valid(const SegmentLayout& p) {
  const auto good_keys = [&](const Index* keys, Index count) {
    if (p.grouping == Grouping::kSorted) return all_sorted(keys, count, p.segments);
    return all_below(keys, count, p.segments, p.grouping == Grouping::kUnsorted);
  };
  const auto good_rows = [&](const Index* rows, Index count) {
    return all_below(rows, count, p.data_rows);
  };
  return all_batches(p.keys, p.count, good_keys) && all_batches(p.rows, p.count, good_rows);
}

bool reduce_segments(const SegmentProblem& p) {
  if (p.weights && is_half(p.weight_number)) return reduce_with_widened_weights(p);
  if (p.grouping == Grouping::kSorted)
    return (!p.check_first || ids_are_valid(p)) && reduce_sorted(p);
  if (p.grouping == Grouping::kUnsorted || p.reduction == Reduction::kSum)
    return reduce_unsorted(p);
  const bool single = p.number == Number::kFloat || is_half(p.number);
  return single ? reduce_gradient<float>(p) : reduce_gradient<double>(p);
}

bool can_read_offsets(const SegmentProblem& p) {
  return has_run_kernel(p) && p.width > tuning::kNarrowColumns;
}

bool gains_from_sorted_keys(const SegmentProblem& p) {
  const Method method = plan(p);
  if (method == Method::kSort) return true;
  const Index row_bytes = p.width * bytes_of(p.number);
  const bool scatters = method == Method::kDirectScatter || method == Method::kWideScatter;
  return scatters && row_bytes >= kLineBytes && p.segments * row_bytes > tuning::kCachedResultBytes;
}

}  // namespace kernelops::KERNELOPS_ISA

// Copies ids into the keys of a `Segments`, and finds what its reductions need to know of them.
#include "core/pool.h"
#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Each id is read once, since another thread may write to the caller's array.
template <class I>
KeySurvey copy_range(const I* __restrict ids, Index count, std::int32_t* __restrict keys) {
  std::int32_t largest = -1;
  std::int32_t disorder = 0;
  std::int32_t signs = 0;
  for (Index at = 0; at < count; at += tuning::kConvertedLanes) {
    const Index end = min(at + tuning::kConvertedLanes, count);
    for (Index i = at; i < end; ++i) {
      const I id = ids[i] < -1 ? -1 : ids[i];
      keys[i] = std::int32_t(id > INT32_MAX ? INT32_MAX : id);
    }
    for (Index i = at; i < end; ++i) {
      largest = keys[i] > largest ? keys[i] : largest;
      signs |= keys[i];
    }
    if (disorder) continue;
    for (Index i = max(at, 1); i < end; ++i) disorder |= keys[i] < keys[i - 1];
  }
  return {largest, !disorder && signs >= 0, signs < 0};
}

}  // namespace

KeySurvey copy_keys(const KeyCopy& p) {
  const Index step =
      max(tuning::kIdsPerTask / 2, round_up(ceil_div(p.count, tuning::kMaxTasks), 16));
  KeySurvey parts[tuning::kMaxTasks];
  parallel_ranges(p.count, step, [&](Index begin, Index end) {
    const auto copy = [&](const auto* ids) {
      return copy_range(ids + begin, end - begin, p.keys + begin);
    };
    parts[begin / step] = p.ids.format == Ids::kInt32
                              ? copy(static_cast<const std::int32_t*>(p.ids.data))
                              : copy(static_cast<const Index*>(p.ids.data));
  });
  KeySurvey all = {-1, true, false};
  for (Index begin = 0; begin < p.count; begin += step) {
    const KeySurvey& part = parts[begin / step];
    all.is_sorted = all.is_sorted && part.is_sorted && all.largest <= p.keys[begin];
    all.has_negative |= part.has_negative;
    all.largest = max(all.largest, part.largest);
  }
  return all;
}

}  // namespace kernelops::KERNELOPS_ISA

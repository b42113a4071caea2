// Segment ids and row indices, read without regard to their integer type.
#pragma once

#include "core/index.h"

namespace kernelops {

struct Ids {
  enum Format { kCounting, kInt32, kInt64, kInt32Pairs, kInt64Pairs };
  Format format = kCounting;  // kCounting is 0, 1, 2, ...; of pairs, every second integer is read
  const void* data = nullptr;
};

// Ids are read this many at a time, into 64-bit buffers that stay in L1.
constexpr Index kIdBatch = 256;

// Static, so that each ISA has a copy of its own.
[[maybe_unused]] static void read_ids(Ids ids, Index begin, Index count, Index* __restrict to) {
  const auto* narrow = static_cast<const std::int32_t*>(ids.data);
  const auto* wide = static_cast<const std::int64_t*>(ids.data);
  const auto copy = [&](auto at) {
    for (Index i = 0; i < count; ++i) to[i] = at(begin + i);
  };
  switch (ids.format) {
    case Ids::kCounting:
      return copy([](Index i) { return i; });
    case Ids::kInt32:
      return copy([&](Index i) { return narrow[i]; });
    case Ids::kInt64:
      return copy([&](Index i) { return wide[i]; });
    case Ids::kInt32Pairs:
      return copy([&](Index i) { return narrow[2 * i]; });
    case Ids::kInt64Pairs:
      return copy([&](Index i) { return wide[2 * i]; });
  }
}

// Reads the ids at `positions`. `ids` must not have a pair format.
[[maybe_unused]] static void gather_ids(Ids ids, const Index* positions, Index count,
                                        Index* __restrict to) {
  assert(ids.format <= Ids::kInt64);
  const auto copy = [&](auto at) {
    for (Index i = 0; i < count; ++i) to[i] = at(positions[i]);
  };
  if (ids.format == Ids::kCounting) return copy([](Index i) { return i; });
  if (ids.format == Ids::kInt32)
    return copy([&](Index i) { return static_cast<const std::int32_t*>(ids.data)[i]; });
  copy([&](Index i) { return static_cast<const std::int64_t*>(ids.data)[i]; });
}

// a - b with wrap-around. The checks below gather sign bits, which vectorises on every ISA.
static constexpr Index wrapping_minus(Index a, Index b) {
  return Index(std::uint64_t(a) - std::uint64_t(b));
}

// Whether every id is below `limit`, and, unless `allow_negative`, at least 0.
[[maybe_unused]] static bool all_below(const Index* ids, Index count, Index limit,
                                       bool allow_negative = false) {
  Index negative = 0;
  Index too_large = 0;
  for (Index i = 0; i < count; ++i) {
    negative |= ids[i];
    too_large |= wrapping_minus(limit - 1, ids[i]) & ~ids[i];
  }
  return too_large >= 0 && (allow_negative || negative >= 0);
}

// Whether the ids are sorted, at least 0 and below `limit`.
[[maybe_unused]] static bool all_sorted(const Index* ids, Index count, Index limit) {
  assert(count > 0);
  Index negative = ids[0];
  for (Index i = 1; i < count; ++i) negative |= ids[i] | wrapping_minus(ids[i], ids[i - 1]);
  return negative >= 0 && ids[count - 1] < limit;
}

}  // namespace kernelops

#include "core/key_sort.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "core/pool.h"

namespace kernelops {
namespace {

// Up to this many keys, one counting pass has its counters in L2.
constexpr Index kSinglePassKeys = 1 << 17;
constexpr Index kBuckets = 256, kLineBytes = 64;
constexpr Index kPairsPerTask = 1 << 14;

template <class I>
struct Pair {
  I key, row;
};

// A stable counting sort by key >> shift, into pairs or into rows alone. Returns where each bucket
// ends.
template <class I, class Item>
const I* distribute(const KeyedRows& pairs, Index buckets, int shift, Item* to, Scratch& counters) {
  const Index tasks = clamp(pairs.count / max(kPairsPerTask, 2 * buckets), 1, thread_count());
  const Index ld = round_up(buckets, 16);
  counters.resize(tasks * ld * kSize<I>);
  const auto for_each_pair = [&](Index task, bool with_rows, auto visit) {
    I* const counts = counters.as<I>() + task * ld;
    const Index end = pairs.count * (task + 1) / tasks;
    const Index own_buckets = buckets;  // Stores might alias what the lambda has captured.
    const int own_shift = shift;
    Index keys[kIdBatch], rows[kIdBatch];
    for (Index begin = pairs.count * task / tasks; begin < end; begin += kIdBatch) {
      const Index count = min(kIdBatch, end - begin);
      read_ids(pairs.keys, begin, count, keys);
      if (with_rows) read_ids(pairs.rows, begin, count, rows);
      for (Index i = 0; i < count; ++i) {
        const Index bucket = keys[i] >> own_shift;
        if (!outside(bucket, own_buckets)) visit(counts[bucket], keys[i], rows[i]);
      }
    }
  };
  parallel_for(tasks, [&](Index task) {
    std::fill_n(counters.as<I>() + task * ld, buckets, 0);
    for_each_pair(task, false, [](I& count, const Index&, const Index&) { ++count; });
  });
  I total = 0;
  for (Index bucket = 0; bucket < buckets; ++bucket) {
    for (Index task = 0; task < tasks; ++task) {
      I& count = counters.as<I>()[task * ld + bucket];
      total += count;
      count = total - count;
    }
  }
  parallel_for(tasks, [&](Index task) {
    for_each_pair(task, true, [to, limit = total](I& next, Index key, Index row) {
      // This matters only if another thread changes the ids between the two passes.
      if (next >= limit) return;
      // The hardware follows only a few streams.
      const auto ahead = reinterpret_cast<std::uintptr_t>(to + next) + kLineBytes;
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 1);
      if constexpr (std::is_integral_v<Item>) {
        to[next++] = Item(row);
      } else {
        to[next++] = {I(key), I(row)};
      }
    });
  });
  return counters.as<I>() + (tasks - 1) * ld;
}

// A stable counting sort by `bits` bits of the key, from bit `shift` up.
template <class I>
void sort_by_digit(const Pair<I>* from, Index count, int shift, int bits, I* next, Pair<I>* to) {
  const Index range = Index(1) << bits;
  const auto digit = [=](Pair<I> pair) { return pair.key >> shift & (range - 1); };
  std::fill_n(next, range + 1, 0);
  for (Index i = 0; i < count; ++i) ++next[digit(from[i]) + 1];
  for (Index key = 1; key < range; ++key) next[key] += next[key - 1];
  for (Index i = 0; i < count; ++i) to[next[digit(from[i])]++] = from[i];
}

// Sorts pairs whose keys differ only in their lowest `bits` bits. It spoils `from`.
template <class I>
void sort_bucket(Pair<I>* from, Index count, int bits, Pair<I>* to) {
  const int passes = Index(1) << bits <= 32 * count ? 1 : (bits + 7) / 8;
  const int digit = (bits + passes - 1) / passes;
  if (Index(passes) << digit > 32 * count) {
    std::copy_n(from, count, to);
    std::sort(to, to + count,
              [](Pair<I> a, Pair<I> b) { return a.key != b.key ? a.key < b.key : a.row < b.row; });
    return;
  }
  const Scratch counters(((Index(1) << digit) + 1) * kSize<I>);
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to))
    sort_by_digit(from, count, pass * digit, digit, counters.as<I>(), to);
  if (passes % 2 == 0) std::copy_n(from, count, to);
}

template <class I>
KeyedRows sort_as(const KeyedRows& pairs, Index key_limit, Scratch& storage) {
  int shift = 0;
  if (key_limit > min(kSinglePassKeys, 8 * pairs.count + kBuckets)) {
    while (key_limit >> shift > kBuckets) ++shift;
  }
  const Index buckets = ((key_limit - 1) >> shift) + 1;
  storage.resize((pairs.count + 1) * kSize<Pair<I>>);
  Pair<I>* const sorted = storage.as<Pair<I>>();
  Scratch counters;
  Scratch staging(shift ? (pairs.count + 1) * kSize<Pair<I>> : 0);
  Pair<I>* const bucketed = shift ? staging.as<Pair<I>>() : sorted;
  const I* ends = distribute<I>(pairs, buckets, shift, bucketed, counters);
  if (shift) {
    parallel_ranges(
        buckets, pairs.count < kPairsPerTask / 8 ? buckets : 4, [&](Index first, Index last) {
          for (Index bucket = first; bucket < last; ++bucket) {
            const Index begin = bucket ? ends[bucket - 1] : 0;
            if (ends[bucket] > begin)
              sort_bucket(bucketed + begin, ends[bucket] - begin, shift, sorted + begin);
          }
        });
  }
  const Ids::Format format = sizeof(I) == 4 ? Ids::kInt32Pairs : Ids::kInt64Pairs;
  return {{format, &sorted->key}, {format, &sorted->row}, ends[buckets - 1]};
}

}  // namespace

bool sort_words(const KeyedRows& pairs, Index key_limit, void* to) {
  if (key_limit > kSinglePassKeys || pairs.count >= INT32_MAX) return false;
  Scratch counters;
  if (pairs.rows.format == Ids::kInt32) {
    distribute<std::int32_t>(pairs, key_limit, 0, static_cast<std::int32_t*>(to), counters);
  } else {
    distribute<std::int32_t>(pairs, key_limit, 0, static_cast<std::int64_t*>(to), counters);
  }
  return true;
}

KeyedRows sort_by_key(const KeyedRows& pairs, Index key_limit, Index row_limit, Scratch& storage) {
  const bool fits = max(pairs.count, max(key_limit, row_limit)) < INT32_MAX;
  return fits ? sort_as<std::int32_t>(pairs, key_limit, storage)
              : sort_as<std::int64_t>(pairs, key_limit, storage);
}

}  // namespace kernelops

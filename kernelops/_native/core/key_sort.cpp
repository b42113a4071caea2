#include "core/key_sort.h"

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <utility>

#include "core/pool.h"

namespace kernelops {
namespace {

// Up to this many keys, one counting pass has its counters in L2.
constexpr Index kSinglePassKeys = 1 << 17;
constexpr Index kBuckets = 256, kLineBytes = 64;
constexpr Index kPairsPerTask = 1 << 12, kCountersPerTask = 1 << 13;

template <class I>
struct Pair {
  I key, row;
};

// Turns each task's count of each bucket into where those items start. Returns their total.
template <class I>
I accumulate_counts(I* counters, Index ld, Index tasks, Index buckets) {
  const Index pieces = clamp(tasks * buckets / kCountersPerTask, 1, tasks);
  const auto first_bucket = [&](Index piece) { return buckets * piece / pieces; };
  I starts[kMaxThreads + 1];
  starts[0] = 0;
  parallel_for(pieces - 1, [&](Index piece) {
    I total = 0;
    for (const I* row = counters; row < counters + tasks * ld; row += ld)
      total = std::accumulate(row + first_bucket(piece), row + first_bucket(piece + 1), total);
    starts[piece + 1] = total;
  });
  std::partial_sum(starts, starts + pieces, starts);
  parallel_for(pieces, [&](Index piece) {
    I total = starts[piece];
    for (Index bucket = first_bucket(piece), end = first_bucket(piece + 1); bucket < end;
         ++bucket) {
      for (I* count = counters + bucket; count < counters + tasks * ld; count += ld)
        total += std::exchange(*count, total);
    }
    if (piece == pieces - 1) starts[pieces] = total;
  });
  return starts[pieces];
}

// A task must have more pairs than counters.
Index count_tasks(Index pairs, Index buckets) {
  return clamp(pairs / max(kPairsPerTask, 2 * buckets), 1, thread_count());
}

// A stable counting sort by bucket_of(key), into pairs or into rows alone. It drops a pair whose
// bucket is out of range, and returns where each bucket ends.
template <class I, class Item, class BucketOf>
const I* distribute(const KeyedRows& pairs, Index buckets, const BucketOf& bucket_of, Item* to,
                    Scratch& counters) {
  const Index tasks = count_tasks(pairs.count, buckets);
  const Index ld = round_up(buckets, 16);
  counters.resize(tasks * ld * kSize<I>);
  const auto for_each_pair = [&](Index task, bool with_rows, auto visit) {
    I* const counts = counters.as<I>() + task * ld;
    const Index end = pairs.count * (task + 1) / tasks;
    const Index own_buckets = buckets;  // Stores might alias what the lambda has captured.
    const BucketOf own_bucket_of = bucket_of;
    Index keys[kIdBatch], rows[kIdBatch];
    for (Index begin = pairs.count * task / tasks; begin < end; begin += kIdBatch) {
      const Index count = min(kIdBatch, end - begin);
      read_ids(pairs.keys, begin, count, keys);
      if (with_rows) read_ids(pairs.rows, begin, count, rows);
      for (Index i = 0; i < count; ++i) {
        const Index bucket = own_bucket_of(keys[i]);
        if (!outside(bucket, own_buckets)) visit(counts[bucket], keys[i], rows[i]);
      }
    }
  };
  parallel_for(tasks, [&](Index task) {
    std::fill_n(counters.as<I>() + task * ld, buckets, 0);
    for_each_pair(task, false, [](I& count, const Index&, const Index&) { ++count; });
  });
  const I total = accumulate_counts(counters.as<I>(), ld, tasks, buckets);
  parallel_for(tasks, [&](Index task) {
    for_each_pair(task, true, [to, limit = total](I& next, Index key, Index row) {
      // This can happen only if another thread changes the ids between the two passes.
      if (next >= limit) return;
      // Prefetch the bucket's next line: the hardware prefetcher follows only a few streams.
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

auto upper_bits(int shift) {
  return [shift](Index key) { return key >> shift; };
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

// Sorts pairs whose keys differ only in their lowest `bits` bits. It overwrites `from`.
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

// Copies the pairs whose key is in range, as one bucket. Returns their number.
template <class I>
I copy_pairs(const KeyedRows& pairs, Index key_limit, Pair<I>* to) {
  Index keys[kIdBatch], rows[kIdBatch], kept = 0;
  for (Index at = 0; at < pairs.count; at += kIdBatch) {
    const Index count = min(kIdBatch, pairs.count - at);
    read_ids(pairs.keys, at, count, keys);
    read_ids(pairs.rows, at, count, rows);
    for (Index i = 0; i < count; kept += !outside(keys[i++], key_limit))
      to[kept] = {I(keys[i]), I(rows[i])};
  }
  return I(kept);
}

template <class I>
KeyedRows sort_as(const KeyedRows& pairs, Index key_limit, Scratch& storage) {
  int shift = 0;
  // Two passes do twice the work of one, but may keep more threads busy.
  const bool idles = 3 * count_tasks(pairs.count, key_limit) < count_tasks(pairs.count, kBuckets);
  if (idles || key_limit > min(kSinglePassKeys, 8 * pairs.count + kBuckets)) {
    // Thinly spread keys are sorted digit by digit, which pays only in a bucket of many pairs.
    const bool is_thin = key_limit > 32 * pairs.count;
    const Index many = pairs.count < kPairsPerTask ? 1 : min(pairs.count / 512, kBuckets);
    while ((key_limit - 1) >> shift >= (is_thin ? many : kBuckets + 1)) ++shift;
  }
  const Index buckets = ((key_limit - 1) >> shift) + 1;
  storage.resize((pairs.count + 1) * kSize<Pair<I>>);
  Pair<I>* const sorted = storage.as<Pair<I>>();
  Scratch counters;
  Scratch bucket_storage(shift ? (pairs.count + 1) * kSize<Pair<I>> : 0);
  Pair<I>* const bucketed = shift ? bucket_storage.as<Pair<I>>() : sorted;
  const I kept = buckets == 1 ? copy_pairs(pairs, key_limit, bucketed) : 0;
  const I* ends =
      buckets == 1 ? &kept : distribute<I>(pairs, buckets, upper_bits(shift), bucketed, counters);
  if (shift) {
    parallel_ranges(
        buckets, pairs.count < kPairsPerTask ? buckets : 2, [&](Index first, Index last) {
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
    distribute<std::int32_t>(pairs, key_limit, upper_bits(0), static_cast<std::int32_t*>(to),
                             counters);
  } else {
    distribute<std::int32_t>(pairs, key_limit, upper_bits(0), static_cast<std::int64_t*>(to),
                             counters);
  }
  return true;
}

KeyedRows partition_by_key(const KeyedRows& pairs, const Index* starts, Index ranges, Index* ends,
                           Scratch& storage) {
  assert(ranges <= kMaxThreads && max(pairs.count, starts[ranges]) < INT32_MAX);
  // A table maps each bin of 2^shift keys to its range. Every range starts at a bin boundary.
  Index all_starts = 0;
  for (Index range = 1; range < ranges; ++range) all_starts |= starts[range];
  const int shift = __builtin_ctzll(all_starts | Index(1) << 30);
  const Index bins = ((starts[ranges] - 1) >> shift) + 1;
  const Scratch table(bins);
  std::uint8_t* const range_of = table.as<std::uint8_t>();
  for (Index range = 0; range < ranges; ++range) {
    const Index end = range + 1 < ranges ? starts[range + 1] >> shift : bins;
    std::fill(range_of + (starts[range] >> shift), range_of + end, range);
  }
  const auto bucket_of = [=, limit = starts[ranges]](Index key) {
    return outside(key, limit) ? Index(-1) : range_of[key >> shift];
  };
  storage.resize((pairs.count + 1) * kSize<Pair<std::int32_t>>);
  auto* const to = storage.as<Pair<std::int32_t>>();
  Scratch counters;
  std::copy_n(distribute<std::int32_t>(pairs, ranges, bucket_of, to, counters), ranges, ends);
  return {{Ids::kInt32Pairs, &to->key}, {Ids::kInt32Pairs, &to->row}, ends[ranges - 1]};
}

KeyedRows sort_by_key(const KeyedRows& pairs, Index key_limit, Index row_limit, Scratch& storage) {
  const bool fits = max(pairs.count, max(key_limit, row_limit)) < INT32_MAX;
  return fits ? sort_as<std::int32_t>(pairs, key_limit, storage)
              : sort_as<std::int64_t>(pairs, key_limit, storage);
}

}  // namespace kernelops

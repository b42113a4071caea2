// Numbers the distinct ids in order, which turns a gradient of a table into one of its used rows.
#include "core/blocks.h"
#include "core/key_sort.h"
#include "core/pool.h"
#include "core/problems.h"
#include "segment/tuning.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Which of 64 ids are used, and how many used ones come before them.
struct Word {
  std::uint64_t used;
  Index before;
};

constexpr Index kIdsPerTask = tuning::kIdsPerTask / 8, kWordsPerTask = 1 << 10;

// Sets a bit for each id, in `maps` bitmaps of `size` words. Threads that share one use atomics.
template <class I>
void mark_ids(const Ranks<I>& p, Index tasks, Index maps, Index size, std::uint64_t* bitmaps) {
  parallel_ranges(maps * size, 8 * kWordsPerTask, [&](Index begin, Index end) {
    fill(bitmaps + begin, end - begin, std::uint64_t(0));
  });
  parallel_for(tasks, [&](Index task) {
    std::uint64_t* const bitmap = bitmaps + task % maps * size;
    const I* const ids = p.ids;
    const Index limit = p.limit, end = p.count * (task + 1) / tasks;
    const bool is_shared = tasks > maps;
    for (Index i = p.count * task / tasks; i < end; ++i) {
      const Index id = ids[i];
      if (outside(id, limit)) continue;  // Another thread of the program has changed it.
      const std::uint64_t bit = std::uint64_t(1) << (id & 63);
      if (is_shared) {
        __atomic_fetch_or(bitmap + (id >> 6), bit, __ATOMIC_RELAXED);
      } else {
        bitmap[id >> 6] |= bit;
      }
    }
  });
}

// Writes first + i for each bit i, and returns their number. It always writes two, since a thinly
// filled bitmap would otherwise cost a mispredicted branch for each word.
template <class I>
INLINE Index list_bits(std::uint64_t bits, Index first, I* to) {
  const Index count = __builtin_popcountll(bits);
  const auto next = [&] {
    return I(first +
             __builtin_ctzll(std::exchange(bits, bits & (bits - 1)) | std::uint64_t(1) << 63));
  };
  to[0] = next();
  to[1] = next();
  for (Index i = 2; i < count; ++i) to[i] = next();
  return count;
}

template <class I>
Index rank_by_bits(const Ranks<I>& p) {
  const Index size = round_up((p.limit - 1) / 64 + 1, 8);
  Index tasks = clamp(p.count / kIdsPerTask, 1, thread_count());
  const Index maps = clamp(2 * p.count / size, 1, tasks);
  if (tasks < 4 * maps) tasks = maps;  // An atomic OR costs several plain ones.
  const Scratch marks(maps * size * kSize<std::uint64_t>), storage(size * kSize<Word>);
  std::uint64_t* const bitmaps = marks.as<std::uint64_t>();
  mark_ids(p, tasks, maps, size, bitmaps);
  Word* const words = storage.as<Word>();
  const Index step = max(kWordsPerTask / 8, ceil_div(size, min(tasks, tuning::kMaxTasks)));
  Index starts[tuning::kMaxTasks];
  parallel_ranges(size, step, [&](Index begin, Index end) {
    for (Index map = 1; map < maps; ++map) {
      for (Index word = begin; word < end; ++word) bitmaps[word] |= bitmaps[map * size + word];
    }
    Index count = 0;  // The last piece needs no count, since no piece follows it.
    for (Index word = begin; word < end && end < size; ++word)
      count += __builtin_popcountll(bitmaps[word]);
    starts[begin / step] = count;
  });
  Index found = 0;
  for (Index piece = 0; piece * step < size; ++piece) found += std::exchange(starts[piece], found);
  parallel_ranges(size, step, [&](Index word, Index end) {
    Index rank = starts[word / step];
    constexpr Index kWords = 16;
    for (I ids[64 * kWords + 2]; word < end;) {
      Index count = 0;
      for (const Index stop = min(word + kWords, end); word < stop; ++word) {
        words[word] = {bitmaps[word], rank + count};
        count += list_bits(bitmaps[word], 64 * word, ids + count);
      }
      std::memcpy(p.distinct + rank, ids, count * sizeof(I));
      rank += count;
    }
    if (end == size) found = rank;
  });
  parallel_ranges(p.count, kIdsPerTask, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index id = p.ids[i];  // Another thread of the program may have changed it.
      const Word& word = words[outside(id, p.limit) ? 0 : id >> 6];
      const std::uint64_t lower = (std::uint64_t(1) << (id & 63)) - 1;
      p.ranks[i] = I(word.before + __builtin_popcountll(word.used & lower));
    }
  });
  return found;
}

template <class I>
Index rank_by_sorting(const Ranks<I>& p) {
  Scratch storage;
  const Ids ids = {sizeof(I) == 4 ? Ids::kInt32 : Ids::kInt64, p.ids};
  const KeyedRows sorted = sort_by_key({ids, {}, p.count}, p.limit, p.count, storage);
  if (sorted.count != p.count) return -1;
  // Calls visit(rank, key, position) on a piece's pairs, and returns the next rank, or -1.
  const auto walk = [&](Index begin, Index end, Index rank, const auto& visit) -> Index {
    Index last = -1, keys[kIdBatch], positions[kIdBatch];
    if (begin) read_ids(sorted.keys, begin - 1, 1, &last);
    for (Index at = begin; at < end; at += kIdBatch) {
      const Index count = min(kIdBatch, end - at);
      read_ids(sorted.keys, at, count, keys);
      read_ids(sorted.rows, at, count, positions);
      if (keys[0] < last || !all_sorted(keys, count, p.limit) ||
          !all_below(positions, count, p.count))
        return -1;
      for (Index i = 0; i < count; last = keys[i++]) {
        rank += keys[i] != last;
        visit(rank - 1, keys[i], positions[i]);
      }
    }
    return rank;
  };
  // With few threads, a pass that counts each piece's distinct keys would cost more than it saves.
  const Index pieces = thread_count() < 4 ? 1 : clamp(p.count / kIdsPerTask, 1, thread_count());
  const auto first = [&](Index piece) { return p.count * piece / pieces; };
  Index starts[kMaxThreads + 1], found = 0;
  parallel_for(pieces - 1, [&](Index piece) {
    starts[piece] = walk(first(piece), first(piece + 1), 0, [](Index, Index, Index) {});
  });
  for (Index piece = 0; piece < pieces - 1; ++piece) {
    if (starts[piece] < 0) return -1;
    found += std::exchange(starts[piece], found);
  }
  starts[pieces - 1] = found;
  parallel_for(pieces, [&](Index piece) {
    const Index own = starts[piece];
    I before = 0;  // Takes the writes of a key that belongs to the previous piece.
    const auto write = [&](Index rank, Index key, Index position) {
      (rank < own ? before : p.distinct[rank]) = I(key);
      p.ranks[position] = I(rank);
    };
    const Index next = walk(first(piece), first(piece + 1), own, write);
    if (piece == pieces - 1) found = next;
  });
  return found;
}

}  // namespace

template <class I>
Index ranks(const Ranks<I>& problem) {
  Ranks<I> p = problem;
  const Index step = max(tuning::kIdsPerTask / 2, ceil_div(p.count, tuning::kMaxTasks));
  std::make_unsigned_t<I> highest[tuning::kMaxTasks];  // A negative id counts as a very high one.
  parallel_ranges(p.count, step, [&](Index begin, Index end) {
    std::make_unsigned_t<I> own = 0;
    for (const I* id = p.ids + begin; id < p.ids + end; ++id)
      own = decltype(own)(*id) > own ? *id : own;
    highest[begin / step] = own;
  });
  p.limit = 0;
  for (Index task = 0; task * step < p.count; ++task) {
    if (outside(I(highest[task]), problem.limit)) return -1;
    p.limit = max(p.limit, Index(highest[task]) + 1);
  }
  return p.limit / 64 <= tuning::kWordsPerId * p.count + 256 ? rank_by_bits(p) : rank_by_sorting(p);
}

template Index ranks(const Ranks<std::int32_t>&);
template Index ranks(const Ranks<std::int64_t>&);

}  // namespace kernelops::KERNELOPS_ISA

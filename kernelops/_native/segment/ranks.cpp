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

template <class I>
Index rank_by_bits(const Ranks<I>& p) {
  const Index size = (p.limit - 1) / 64 + 1;
  const Scratch storage(size * kSize<Word>);
  Word* const words = storage.as<Word>();
  std::memset(words, 0, size * sizeof(Word));
  for (Index i = 0; i < p.count; ++i) {
    const Index id = p.ids[i];
    if (outside(id, p.limit)) return -1;
    words[id >> 6].used |= std::uint64_t(1) << (id & 63);
  }
  Index found = 0;
  for (Index word = 0; word < size; ++word) {
    words[word].before = found;
    for (std::uint64_t bits = words[word].used; bits; bits &= bits - 1)
      p.distinct[found++] = I(64 * word + __builtin_ctzll(bits));
  }
  parallel_ranges(p.count, tuning::kIdsPerTask / 2, [&](Index begin, Index end) {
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
  Index found = 0;
  Index last = -1;
  Index keys[kIdBatch];
  Index positions[kIdBatch];
  for (Index at = 0; at < p.count; at += kIdBatch) {
    const Index count = min(kIdBatch, p.count - at);
    read_ids(sorted.keys, at, count, keys);
    read_ids(sorted.rows, at, count, positions);
    for (Index i = 0; i < count; last = keys[i++]) {
      if (outside(keys[i], p.limit) || outside(positions[i], p.count) || keys[i] < last) return -1;
      found += keys[i] != last;
      p.distinct[found - 1] = I(keys[i]);
      p.ranks[positions[i]] = I(found - 1);
    }
  }
  return found;
}

}  // namespace

template <class I>
Index ranks(const Ranks<I>& problem) {
  Ranks<I> p = problem;
  I lowest = 0;
  I highest = 0;
  for (Index i = 0; i < p.count; ++i) {
    lowest = p.ids[i] < lowest ? p.ids[i] : lowest;
    highest = p.ids[i] > highest ? p.ids[i] : highest;
  }
  if (lowest < 0 || highest >= p.limit) return -1;
  p.limit = Index(highest) + 1;
  return p.limit / 64 <= tuning::kWordsPerId * p.count + 256 ? rank_by_bits(p) : rank_by_sorting(p);
}

template Index ranks(const Ranks<std::int32_t>&);
template Index ranks(const Ranks<std::int64_t>&);

}  // namespace kernelops::KERNELOPS_ISA

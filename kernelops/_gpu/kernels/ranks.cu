// Numbers the distinct ids in order, through a bitmap with 64 ids to a word.

KERNEL mark_ids(const void* id_data, Index id_format, Index count, Index limit, Count* marks) {
  const Ids ids = {id_data, id_format};
  FOR_EACH(i, count) {
    const Index id = ids[i];
    if (outside(id, limit)) continue;
    // A frequent id needs one atomic, not one for each use. A stale read costs one more atomic.
    const Count bit = Count(1) << (id & 63);
    if (!(*static_cast<volatile Count*>(marks + (id >> 6)) & bit)) atomicOr(marks + (id >> 6), bit);
  }
}

KERNEL count_marks(const Count* marks, Index words, Index* sizes) {
  FOR_EACH(word, words) sizes[word] = __popcll(marks[word]);
}

// `ends` is the running total of the `sizes` that count_marks wrote.
KERNEL rank_ids(const void* id_data, Index id_format, Index count, Index limit, const Count* marks,
                const Index* ends, Index* distinct, Index* ranks) {
  const Ids ids = {id_data, id_format};
  FOR_EACH(i, count) {
    const Index id = ids[i];
    const Count from_here = outside(id, limit) ? 0 : marks[id >> 6] >> (id & 63);
    ranks[i] = from_here & 1 ? ends[id >> 6] - __popcll(from_here) : -1;
    if (from_here & 1) distinct[ranks[i]] = id;
  }
}

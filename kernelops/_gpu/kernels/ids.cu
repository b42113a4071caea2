// Checks ids, and finds the rows of each segment. Segment s has the places from bounds[s] up to
// bounds[s + ends]. No kernel here trusts an id.

// The order of kernelops/_types.py.
enum Order { kAnyOrder, kDropsNegatives, kSorted };

// status[0] is set if an id or an index is bad. status[1] becomes the largest id + 1.
KERNEL check_ids(const void* id_data, Index id_format, Index id_limit, Index order,
                 const void* index_data, Index index_format, Index index_limit, Index count,
                 Count* status) {
  const Ids ids = {id_data, id_format}, indices = {index_data, index_format};
  bool bad = false;
  Index largest = -1;
  FOR_EACH(i, count) {
    const Index id = ids[i];
    bad |= id >= id_limit || (id < 0 && order != kDropsNegatives);
    bad |= order == kSorted && i > 0 && id < ids[i - 1];
    bad |= index_data && outside(indices[i], index_limit);
    largest = id > largest ? id : largest;
  }
  largest = largest_in_group<32>(largest);
  if (bad) status[0] = 1;
  if (warp_lane() == 0 && largest >= 0) atomicMax(status + 1, Count(largest) + 1);
}

// For sorted keys, with ends = 1. A binary search never decreases with what it seeks, so the
// ranges lie within `count` and do not overlap even if the keys are not sorted.
KERNEL find_bounds(const void* key_data, Index key_format, Index count, Index segments,
                   Index* bounds) {
  const Ids keys = {key_data, key_format};
  FOR_EACH(segment, segments + 1) {
    Index low = 0, high = count;
    while (low < high) {
      const Index middle = (low + high) / 2;
      if (keys[middle] < segment) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    bounds[segment] = low;
  }
}

// The next three group keys in any order, with ends = segments + 1. Rows to drop form one more
// segment. Each key has `replicas` counters, a power of two, so that a frequent one is no
// bottleneck.
DEVICE Index counter_of(Index key, Index i, Index segments, Index replicas) {
  return (i & (replicas - 1)) * (segments + 1) + (outside(key, segments) ? segments : key);
}

KERNEL count_keys(const void* key_data, Index key_format, Index count, Index segments,
                  Index replicas, Count* counters) {
  const Ids keys = {key_data, key_format};
  FOR_EACH(i, count) atomicAdd(counters + counter_of(keys[i], i, segments, replicas), Count(1));
}

// Turns each count into a first place. Segments need not follow each other in order, so a warp
// claims its places from one cursor, which lies after the counters.
KERNEL assign_places(Index segments, Index replicas, Count* counters, Index* bounds) {
  const Index keys = segments + 1;
  FOR_EACH_IN_WARPS(key, keys) {
    Count size = 0;
    for (Index r = 0; key < keys && r < replicas; ++r) size += counters[r * keys + key];
    Count end = size;
    UNROLL for (int distance = 1; distance < 32; distance *= 2) {
      const Count before = from_lane(end, (warp_lane() - distance) & 31);
      if (warp_lane() >= distance) end += before;
    }
    end += from_lane(warp_lane() == 31 ? atomicAdd(counters + replicas * keys, end) : 0, 31);
    if (key >= keys) continue;
    Count place = end - size;
    bounds[key] = place, bounds[key + keys] = end;
    for (Index r = 0; r < replicas; ++r) {
      const Count share = counters[r * keys + key];
      counters[r * keys + key] = place, place += share;
    }
  }
}

// `heads` receives the key at every place that is a multiple of 1 << shift.
KERNEL place_rows(const void* key_data, Index key_format, const void* row_data, Index row_format,
                  Index count, Index segments, Index replicas, Count* counters, Index* grouped,
                  Index shift, Index* heads) {
  const Ids keys = {key_data, key_format}, rows = {row_data, row_format};
  FOR_EACH(i, count) {
    const Index key = keys[i];
    const Index place = atomicAdd(counters + counter_of(key, i, segments, replicas), Count(1));
    if (outside(place, count)) continue;  // Another stream has changed the keys meanwhile.
    grouped[place] = rows[i];
    if (place >> shift << shift == place) heads[place >> shift] = key;
  }
}

// Where place_rows was given counting rows: turns each into its row, and fetches its weight.
template <class Word>
KERNEL follow_places(const void* row_data, Index row_format, const void* weights, Index count,
                     Index* grouped, void* grouped_weights) {
  const Ids rows = {row_data, row_format};
  FOR_EACH(i, count) {
    const Index place = outside(grouped[i], count) ? 0 : grouped[i];
    grouped[i] = rows[place];
    static_cast<Word*>(grouped_weights)[i] = static_cast<const Word*>(weights)[place];
  }
}

// Counts each id. A run of equal ids adds its end and subtracts its start, however long it is.
KERNEL count_sizes(const void* id_data, Index id_format, Index count, Index limit, Count* sizes) {
  const Ids ids = {id_data, id_format};
  FOR_EACH(i, count) {
    const Index id = ids[i];
    const bool starts = i == 0 || ids[i - 1] != id, ends = i + 1 == count || ids[i + 1] != id;
    if ((starts || ends) && !outside(id, limit))
      atomicAdd(sizes + id, Count((ends ? i + 1 : 0) - (starts ? i : 0)));
  }
}

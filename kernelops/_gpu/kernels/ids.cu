// Checks ids, and finds the rows of each segment. Segment s has the positions from bounds[s] up to
// bounds[s + ends]. No kernel here trusts an id.
//
// A kernel with an `alarm` checks the ids as it works, and writes `stamp` to *alarm if one is bad.
// Each call has its own stamp, so that error flag needs no clearing. `alarm` may be null.

// The values are in the same order as in kernelops/_types.py.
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

// For sorted keys, with ends = 1. A binary search's result is monotonic in its target, so the
// ranges lie within `count` and do not overlap even if the keys are not sorted.
KERNEL find_bounds(const void* key_data, Index key_format, Index count, Index segments,
                   Index* bounds, const void* row_data, Index row_format, Index data_rows,
                   Index* alarm, Index stamp) {
  const Ids keys = {key_data, key_format};
  const Ids rows = {row_data, row_format};
  FOR_EACH(i, alarm ? count : 0) {
    const bool decreases = i > 0 && keys[i] < keys[i - 1];
    if (decreases || outside(keys[i], segments) || outside(rows[i], data_rows)) *alarm = stamp;
  }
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

// count_keys, assign_positions and place_rows group unsorted keys, with ends = segments + 1.
// Dropped rows form one more segment. To limit contention on a frequent key, a warp issues one
// atomic per distinct key, and warps rotate through `replicas` counters, a power of two.
DEVICE Index counter_of(Ids keys, Index i, Index count, Index segments, Index replicas) {
  if (i >= count) return -1;
  const Index key = keys[i];
  return (i / 32 & (replicas - 1)) * (segments + 1) + (outside(key, segments) ? segments : key);
}

// Unless `sizes` is null, it receives the number of uses of each data row.
KERNEL count_keys(const void* key_data, Index key_format, Index count, Index segments,
                  Index replicas, Count* counters, const void* row_data, Index row_format,
                  Index data_rows, Count* sizes, Index drops, Count* alarm, Index stamp) {
  const Ids keys = {key_data, key_format};
  const Ids rows = {row_data, row_format};
  FOR_EACH_IN_WARPS(i, count) {
    const Index counter = counter_of(keys, i, count, segments, replicas);
    const unsigned peers = lanes_with(counter);
    if (i >= count) continue;
    if (warp_lane() == first_of(peers)) atomicAdd(counters + counter, Count(__popc(peers)));
    if (sizes) count_id(rows, i, count, data_rows, sizes);
    if (alarm && (is_bad_key(keys[i], segments, drops) || outside(rows[i], data_rows)))
      *alarm = stamp;
  }
}

// Turns each count into a first position. Segments need not follow each other in order, so a warp
// claims its positions from one cursor, which lies after the counters.
KERNEL assign_positions(Index segments, Index replicas, Count* counters, Index* bounds) {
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
    Count position = end - size;
    bounds[key] = position, bounds[key + keys] = end;
    for (Index r = 0; r < replicas; ++r) {
      const Count share = counters[r * keys + key];
      counters[r * keys + key] = position, position += share;
    }
  }
}

// `heads` receives the key at every position that is a multiple of 1 << shift.
KERNEL place_rows(const void* key_data, Index key_format, const void* row_data, Index row_format,
                  Index count, Index segments, Index replicas, Count* counters, Index* grouped,
                  Index shift, Index* heads) {
  const Ids keys = {key_data, key_format}, rows = {row_data, row_format};
  FOR_EACH_IN_WARPS(i, count) {
    const Index counter = counter_of(keys, i, count, segments, replicas);
    const unsigned peers = lanes_with(counter);
    const bool claims = i < count && warp_lane() == first_of(peers);
    const Count claimed = claims ? atomicAdd(counters + counter, Count(__popc(peers))) : 0;
    const unsigned earlier_peers = peers & ((1u << warp_lane()) - 1);
    const Index position = from_lane(claimed, first_of(peers)) + __popc(earlier_peers);
    // `position` is out of range only if another stream has changed the keys since count_keys.
    if (i >= count || outside(position, count)) continue;
    grouped[position] = rows[i];
    if (position >> shift << shift == position) heads[position >> shift] = keys[i];
  }
}

KERNEL count_sizes(const void* id_data, Index id_format, Index count, Index limit, Count* sizes) {
  FOR_EACH(i, count) count_id({id_data, id_format}, i, count, limit, sizes);
}

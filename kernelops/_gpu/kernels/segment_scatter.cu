// Reduces narrow rows with unsorted keys, by atomics on a zeroed table of 8-byte slots. To limit
// contention on a frequent key, a warp first sums its own terms for a slot, and warps rotate
// through `replicas` copies of the table, a power of two. Sums are doubles. If `ld` exceeds
// `width`, the slot after a segment's sums counts its rows. Any further slots hold the huge terms
// (see is_huge) of an average of doubles.

// Maps numbers to integers in the same order or, with `reverses`, in the opposite one. NaN ranks
// highest. No number maps to 0, which marks an empty slot. It works on the bits, since arithmetic
// would flush a subnormal float.
constexpr Count kSign = Count(1) << 63;

template <class T>
DEVICE Count to_rank(T x, bool reverses) {
  Count bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits = bits << (64 - 8 * sizeof x) ^ (reverses ? kSign : 0);
  return x != x ? ~Count(0) : bits & kSign ? ~bits : bits | kSign;
}

template <class T>
DEVICE T from_rank(Count rank, bool reverses) {
  const Count bits = (rank & kSign ? rank ^ kSign : ~rank) ^ (reverses ? kSign : 0);
  const Count own = bits >> (64 - 8 * sizeof(T));
  T x;
  memcpy(&x, &own, sizeof x);
  return x;
}

// The first lane of `peers` gets the sum of their values, by pointer jumping: each lane adds the
// next peer's sum, then looks twice as far. That takes at most five steps, and none without peers.
DEVICE double sum_of_peers(double value, unsigned peers) {
  int next = first_of(peers & ~((2u << warp_lane()) - 1));
  while (__ballot_sync(kWholeWarp, next >= 0)) {
    const int lane = next >= 0 ? next : warp_lane();
    const double more = from_lane(value, lane);
    if (next >= 0) value += more;
    next = from_lane(next, lane);
  }
  return value;
}

// With `sizes`, each row is divided by the divisor that `reduction` has for sizes[row], as a
// gradient needs. ids.cu describes `alarm` and `stamp`.
template <class T>
KERNEL scatter_rows(const T* data, Index data_rows, Index stride, Index width, const void* row_data,
                    Index row_format, const Count* sizes, const T* weights, Index count,
                    const void* key_data, Index key_format, Index segments, Index reduction,
                    Count* table, Index ld, Index replicas, Index drops, Count* alarm,
                    Index stamp) {
  const Ids rows = {row_data, row_format};
  const Ids keys = {key_data, key_format};
  FOR_EACH_IN_WARPS(element, count * width) {
    const Index i = element / width;
    const Index column = element - i * width;
    const Index row = i < count ? rows[i] : -1;
    const Index key = i < count ? keys[i] : -1;
    if (alarm && i < count && (is_bad_key(key, segments, drops) || outside(row, data_rows)))
      *alarm = stamp;
    const bool active = !outside(row, data_rows) && !outside(key, segments);
    T x = active ? data[row * stride + column] : 0;
    const Index replica = element / 32 & (replicas - 1);
    const Index first = active ? (replica * segments + key) * ld : 0;
    const bool is_apart = sizeof(T) == 8 && ld > width + 1 && is_huge(x);
    if (is_apart) x *= kShrink;
    const Index at = active ? first + column + (is_apart ? width + 1 : 0) : -1 - warp_lane();
    if (reduction >= kMax) {
      // Few rows raise the maximum, so read it first. A stale read only costs an atomic.
      const Count rank = to_rank(x, reduction == kMin);
      if (active && rank > static_cast<volatile Count*>(table)[at]) atomicMax(table + at, rank);
      continue;
    }
    if (active && weights) x *= weights[i];
    if (active && sizes) x /= divisor(reduction, T(sizes[row]));
    const bool can_repeat = width < 32;
    const unsigned peers = can_repeat ? lanes_with(at) : 1u << warp_lane();
    const double sum = can_repeat ? sum_of_peers(x, peers) : x;
    if (!active || warp_lane() != first_of(peers)) continue;
    atomicAdd(reinterpret_cast<double*>(table + at), sum);
    if (ld > width && column == 0) atomicAdd(table + first + width, Count(__popc(peers)));
  }
}

template <class T>
KERNEL finish_table(const Count* table, Index ld, Index replicas, Index segments, Index width,
                    Index reduction, double fill, T* out) {
  FOR_EACH(element, segments * width) {
    const Index key = element / width, column = element - key * width;
    double sum = 0, shrunk = 0;
    Count best = 0, size = 0;
    for (Index replica = 0; replica < replicas; ++replica) {
      const Count* const row = table + (replica * segments + key) * ld;
      const Count slot = row[column];
      sum += __longlong_as_double(Index(slot)), best = slot > best ? slot : best;
      if (ld > width) size += row[width];
      if (ld > width + 1) shrunk += __longlong_as_double(Index(row[width + 1 + column]));
    }
    if (reduction >= kMax) {
      out[element] = best ? from_rank<T>(best, reduction == kMin) : T(fill);
    } else {
      const double by = size ? divisor(reduction, double(size)) : 1;
      out[element] = T(ld > width && !size ? fill : sum / by + shrunk / by * kGrow);
    }
  }
}

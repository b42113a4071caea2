// Reduces narrow rows with keys in any order, by atomics on a zeroed table of 8-byte slots. The
// table has `replicas` copies, a power of two, so that a frequent key is no bottleneck. Sums are
// doubles. Where `pitch` exceeds `width`, a row's last slot counts it.

// Maps doubles to integers in the same order, with NaN above all and nothing at 0.
DEVICE Count to_rank(double x) {
  const Index bits = __double_as_longlong(x);
  return x != x ? ~Count(0) : bits < 0 ? ~Count(bits) : Count(bits) | Count(1) << 63;
}

DEVICE double from_rank(Count rank) {
  return __longlong_as_double(Index(rank >> 63 ? rank ^ Count(1) << 63 : ~rank));
}

// Where there are `sizes`, a row is divided as the gradient of that `reduction` divides it.
template <class T>
KERNEL scatter_rows(const T* data, Index data_rows, Index stride, Index width, const void* row_data,
                    Index row_format, const Count* sizes, const T* weights, Index count,
                    const void* key_data, Index key_format, Index segments, Index reduction,
                    Count* table, Index pitch, Index replicas) {
  const Ids rows = {row_data, row_format}, keys = {key_data, key_format};
  FOR_EACH(element, count * width) {
    const Index i = element / width, column = element - i * width, row = rows[i], key = keys[i];
    if (outside(row, data_rows) || outside(key, segments)) continue;
    T x = data[row * stride + column];
    Count* const slot = table + ((i & (replicas - 1)) * segments + key) * pitch + column;
    if (reduction >= kMax) {
      // Few rows set a record. A stale read only costs an atomic.
      const Count rank = to_rank(reduction == kMax ? x : -x);
      if (rank > *static_cast<volatile Count*>(slot)) atomicMax(slot, rank);
      continue;
    }
    if (weights) x *= weights[i];
    if (sizes) x /= divisor(reduction, T(sizes[row]));
    atomicAdd(reinterpret_cast<double*>(slot), double(x));
    if (pitch > width && column == 0) atomicAdd(slot + width, Count(1));
  }
}

template <class T>
KERNEL finish_table(const Count* table, Index pitch, Index replicas, Index segments, Index width,
                    Index reduction, double fill, T* out) {
  FOR_EACH(element, segments * width) {
    const Index key = element / width, column = element - key * width;
    double sum = 0;
    Count best = 0, size = 0;
    for (Index replica = 0; replica < replicas; ++replica) {
      const Count* const row = table + (replica * segments + key) * pitch;
      const Count slot = row[column];
      sum += __longlong_as_double(Index(slot)), best = slot > best ? slot : best;
      if (pitch > width) size += row[width];
    }
    if (reduction >= kMax) {
      out[element] = T(!best ? fill : reduction == kMax ? from_rank(best) : -from_rank(best));
    } else {
      out[element] = T(size > 1 ? sum / divisor(reduction, double(size)) : sum);
    }
  }
}

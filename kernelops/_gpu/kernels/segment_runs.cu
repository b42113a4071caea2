// Reduces segments whose positions are known, with no atomics. A group of up to 32 threads takes
// one segment and some columns. So that a long segment is spread over the grid, the positions are
// cut into chunks of 1 << shift. Earlier launches total each chunk that lies within one segment,
// and then chunks of those totals, tier upon tier. In each tier, a segment adds only its partial
// chunks.

// An operator reads Item, keeps Total and writes Result. With kFolds, a few items are combined in
// their own precision first, which spares cards that are slow in double precision.
template <class T, class Wider>
struct Sum {
  using Item = T;
  using Total = Wider;
  using Result = T;
  static constexpr bool kFolds = true, kAverages = T(0.5) != 0, kWeighs = true;
  DEVICE static T neutral() { return 0; }
  template <class X>
  DEVICE static X combine(X a, X b) {
    return a + b;
  }
};

template <class T, class Wider>
struct Product {
  using Item = T;
  using Total = Wider;
  using Result = T;
  static constexpr bool kFolds = false, kAverages = false, kWeighs = false;
  DEVICE static T neutral() { return T(1); }
  DEVICE static Wider combine(Wider a, Wider b) { return a * b; }
};

template <class T, bool Highest>
struct Extreme {
  using Item = T;
  using Total = T;
  using Result = T;
  static constexpr bool kFolds = true, kAverages = false, kWeighs = false;
  DEVICE static T neutral() {
    if constexpr (T(0.5) != 0) return T(Highest ? -infinity() : infinity());
    const Count largest = T(-1) > T(0) ? ~Count(0) : Count(kLargestIndex);
    return T(Highest ? ~largest : largest);
  }
  DEVICE static T combine(T a, T b) {
    const bool wins = Highest ? order_of(b) > order_of(a) : order_of(b) < order_of(a);
    return (wins && a == a) || b != b ? b : a;
  }
};

// 128 bits, so that the mean of integers is rounded once.
struct WideInteger {
  Count low;
  Index high;
  WideInteger() = default;
  DEVICE WideInteger(Count lower, Index higher = 0) : low(lower), high(higher) {}
  DEVICE WideInteger(Index x) : low(x), high(x >> 63) {}
  DEVICE explicit operator double() const {
    return high == Index(low) >> 63 ? double(Index(low)) : double(high) * 0x1p64 + double(low);
  }
};

template <class T>
struct IntegerAverage {
  using Item = T;
  using Total = WideInteger;
  using Result = double;
  static constexpr bool kFolds = false, kAverages = true, kWeighs = false;
  DEVICE static T neutral() { return 0; }
  DEVICE static Total combine(Total a, Total b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
  }
};

struct SplitSum {
  double ordinary, shrunk;
  SplitSum() = default;
  DEVICE SplitSum(double small, double huge) : ordinary(small), shrunk(huge) {}
  DEVICE SplitSum(double x) : ordinary(is_huge(x) ? 0 : x), shrunk(is_huge(x) ? x * kShrink : 0) {}
  DEVICE SplitSum operator+(SplitSum x) const { return {ordinary + x.ordinary, shrunk + x.shrunk}; }
  DEVICE explicit operator double() const { return ordinary + shrunk * kGrow; }
};

struct DoubleAverage : Sum<double, SplitSum> {
  static constexpr bool kFolds = false;
};

template <class Total>
DEVICE double quotient(Total total, double by) {
  return double(total) / by;
}
DEVICE double quotient(SplitSum total, double by) {
  return total.ordinary / by + total.shrunk / by * kGrow;
}

// The value of an empty segment comes as the bits of an integer, or else of a double.
template <class T>
DEVICE void set_from_bits(T& to, Index bits) {
  to = T(__longlong_as_double(bits));
}
DEVICE void set_from_bits(Index& to, Index bits) { to = bits; }
DEVICE void set_from_bits(Count& to, Index bits) { to = bits; }

// One thread's share of the positions [begin, low) and [high, end).
struct Share {
  Index begin, low, high, end, lane, lanes;
  DEVICE Index size() const { return (low - begin) + (end - high); }
  DEVICE Index operator[](Index j) const { return begin + j + (begin + j < low ? 0 : high - low); }
};

// If the keys have been sorted, `positions` holds each key's original position, below `count`. The
// row indices and the weights have not moved, so they are read at that position.
struct Gather {
  Ids positions, rows;
  Index count;

  DEVICE Index row(Index i) const {
    const Index position = positions[i];
    return outside(position, count) ? -1 : rows[position];
  }
};

// A partial sum that overflows in float is redone in the total's wider type, where it fits.
template <class T>
DEVICE bool may_have_overflowed(T) {
  return false;
}
DEVICE bool may_have_overflowed(float x) { return x - x != 0; }

// With `sizes`, each row is divided by the divisor that `reduction` has for sizes[row], as a
// gradient needs. With `weights`, each row is multiplied by the weight of its position.
template <class Op, int V>
DEVICE void add_rows(Pack<typename Op::Total, V>& total, const Share& share,
                     const Pack<typename Op::Item, V>* column, Index data_rows, Index stride,
                     const Gather& gather, const Count* sizes, const typename Op::Item* weights,
                     Index reduction) {
  using Item = typename Op::Item;
  using Total = typename Op::Total;
  // Loads in flight. Beside a pack of 16-byte totals, four would not fit the registers.
  constexpr int U = sizeof(Total) > 8 && V > 1 ? 2 : 4;
  for (Index j = share.lane; j < share.size(); j += U * share.lanes) {
    Index row[U];
    Pack<Item, V> x[U];
    UNROLL for (int u = 0; u < U; ++u) {
      row[u] = j + u * share.lanes < share.size() ? gather.row(share[j + u * share.lanes]) : -1;
    }
    UNROLL for (int u = 0; u < U; ++u) {
      UNROLL for (int v = 0; v < V; ++v) x[u].at[v] = Op::neutral();
      if (!outside(row[u], data_rows)) x[u] = column[row[u] * stride];
    }
    if constexpr (Op::kWeighs) {
      UNROLL for (int u = 0; u < U; ++u) {
        if (!(sizes || weights) || outside(row[u], data_rows)) continue;
        Item weight = weights ? weights[gather.positions[share[j + u * share.lanes]]] : 1;
        if constexpr (Op::kAverages)
          if (sizes) weight = 1 / divisor(reduction, Item(sizes[row[u]]));
        UNROLL for (int v = 0; v < V; ++v) x[u].at[v] *= weight;
      }
    }
    UNROLL for (int v = 0; v < V; ++v) {
      Item folded = x[0].at[v];
      if constexpr (Op::kFolds) {
        UNROLL for (int u = 1; u < U; ++u) folded = Op::combine(folded, x[u].at[v]);
      }
      if (Op::kFolds && !may_have_overflowed(folded)) {
        total.at[v] = Op::combine(total.at[v], Total(folded));
      } else {
        UNROLL for (int u = 0; u < U; ++u) total.at[v] =
            Op::combine(total.at[v], Total(x[u].at[v]));
      }
    }
  }
}

template <class Op, class Totals>
DEVICE void merge(Totals& total, const Totals& more) {
  UNROLL for (int v = 0; v < int(sizeof total / sizeof total.at[0]); ++v) {
    total.at[v] = Op::combine(total.at[v], more.at[v]);
  }
}

// Tier 0 is the rows; tier t > 0 has count >> (shift * t) rows of `partials`, after the lower ones.
// The launch with `tier` below `tiers` fills tier + 1, and the last writes `out`. `width` and
// `stride` count packs. The key at position c << shift is heads[c * head_step].
template <class Op, int V>
KERNEL_FITTING(3)
reduce_runs(const typename Op::Item* data, Index data_rows, Index stride, Index width,
            const void* position_data, Index position_format, const void* row_data,
            Index row_format, const Count* sizes, const typename Op::Item* weights, Index count,
            const void* head_data, Index head_format, Index head_step, const Index* bounds,
            Index ends, Index segments, Index reduction, Index fill, typename Op::Result* out,
            void* partials, Index shift, Index tiers, Index tier, Index column_bits,
            Index lane_bits) {
  using Total = typename Op::Total;
  using Result = typename Op::Result;
  using Totals = Pack<Total, V>;
  const bool last = tier == tiers;
  const int columns = 1 << column_bits, lanes = 1 << lane_bits;
  const Index tiles = (width + columns - 1) >> column_bits, chunk = Index(1) << shift;
  const Index units = last ? segments : count >> shift * (tier + 1);
  const auto totals_of = [=](Index t) {
    Index first = 0;
    while (--t > 0) first += count >> shift * t;
    return static_cast<Totals*>(partials) + first * width;
  };
  FOR_EACH_IN_WARPS(thread, units * tiles * columns * lanes) {
    const Index task = thread >> (column_bits + lane_bits), unit = task / tiles;
    const Index column = (task - unit * tiles) * columns + (thread & (columns - 1));
    const Index lane = thread >> column_bits & (lanes - 1);
    bool active = unit < units && column < width;
    Index begin = 0, end = 0;
    if (active && last) {
      begin = bounds[unit], end = bounds[unit + ends];
    } else if (active) {
      const Index key = Ids{head_data, head_format}[(unit << shift * tier) * head_step];
      active = !outside(key, segments) && (unit + 1) << shift * (tier + 1) <= bounds[key + ends];
      if (active) begin = unit * chunk, end = begin + chunk;
    }
    const Index size = end - begin;

    Totals total;
    UNROLL for (int v = 0; v < V; ++v) total.at[v] = Total(Op::neutral());
    for (Index t = last ? 0 : tier; begin < end; ++t) {
      Share share = {begin, (begin + chunk - 1) & -chunk, end & -chunk, end, lane, lanes};
      if (t == tier || share.low >= share.high) share.low = share.high = end;
      if (t == 0) {
        add_rows<Op, V>(
            total, share, reinterpret_cast<const Pack<typename Op::Item, V>*>(data) + column,
            data_rows, stride, {{position_data, position_format}, {row_data, row_format}, count},
            sizes, weights, reduction);
      } else {
        const Totals* totals = totals_of(t) + column;
        for (Index j = lane; j < share.size(); j += lanes)
          merge<Op>(total, totals[share[j] * width]);
      }
      begin = share.low >> shift, end = share.high >> shift;
    }
    for (int distance = columns; distance < columns * lanes; distance *= 2)
      merge<Op>(total, from_lane(total, warp_lane() ^ distance));
    if (!active || lane) continue;
    if (!last) {
      totals_of(tier + 1)[unit * width + column] = total;
      continue;
    }
    Pack<Result, V> result;
    UNROLL for (int v = 0; v < V; ++v) result.at[v] = Result(total.at[v]);
    if constexpr (Op::kAverages) {
      if (reduction != kSum && !sizes && size > 1) {
        const double by = divisor(reduction, double(size)), share = 1 / by;
        UNROLL for (int v = 0; v < V; ++v) {
          result.at[v] =
              Result(sizeof(Result) == 4 ? double(total.at[v]) * share : quotient(total.at[v], by));
        }
      }
    }
    UNROLL for (int v = 0; v < V; ++v) {
      if (!size) set_from_bits(result.at[v], fill);
    }
    reinterpret_cast<Pack<Result, V>*>(out)[unit * width + column] = result;
  }
}

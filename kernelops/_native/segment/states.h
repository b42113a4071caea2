// The reductions of the generic kernels. Each is the state of L columns of one segment: it takes a
// row, merges with the state of later rows, and gives its result. A lane is a double or a 64-bit
// integer, whatever the data holds.
#pragma once

#include "segment/generic.h"

namespace kernelops::KERNELOPS_ISA {

// The lanes that are not skipped NaNs. For one column it is true: the caller has dropped the NaNs.
template <class V>
INLINE auto is_present(V x, bool skips_nan) {
  if constexpr (std::is_arithmetic_v<V>) {
    return true;
  } else {
    return (x == x) | splat<Vec<Index, kLanesOf<V>>>(skips_nan ? Index(0) : Index(-1));
  }
}

// A branchless select: for scalars, compilers would turn ?: into a branch.
template <class Mask, class V>
INLINE V select(Mask takes_first, V first, V second) {
  if constexpr (std::is_arithmetic_v<V>) {
    return second ^ ((first ^ second) & -V(takes_first));
  } else {
    return takes_first ? first : second;
  }
}

template <class V>
INLINE V square_roots(V x) {
  double lanes[sizeof(V) / sizeof(double)];
  store(lanes, x);
  for (double& lane : lanes) lane = __builtin_sqrt(lane);
  return load<V>(lanes);
}

// A sum or a product. Integers are unsigned, so that they wrap.
template <int L, class Lane, class Op>
struct Total {
  using V = Vec<Lane, L>;
  V total = splat<V>(Lane(Op::kIdentity));

  INLINE void add(V x, Index, const Settings&) { total = Op::apply(total, x); }
  INLINE void merge(const Total& later) { total = Op::apply(total, later.total); }
  INLINE V result(const Settings&) const { return total; }
};

template <int L>
struct Average {
  using V = Vec<double, L>;
  V sum = {}, count = {};

  INLINE void add(V x, Index, const Settings& settings) {
    const auto present = is_present(x, settings.skips_nan);
    sum += present ? x : V{};
    count += present ? splat<V>(1.0) : V{};
  }

  INLINE void merge(const Average& later) {
    sum += later.sum;
    count += later.count;
  }

  INLINE V result(const Settings& settings) const {
    if (settings.output != Output::kResult) return settings.output == Output::kCount ? count : sum;
    const V by = settings.reduction == Reduction::kSqrtN ? square_roots(count) : count;
    const auto is_empty = count == 0;
    return (is_empty ? splat<V>(settings.fill) : sum) / (is_empty ? splat<V>(1.0) : by);
  }
};

// The high and low 32 bits are summed separately, so 2^31 integers neither overflow nor round.
template <int L>
struct IntegerAverage {
  using V = Vec<Index, L>;
  using Unsigned = Vec<std::uint64_t, L>;
  static constexpr Index kLowerHalf = 0xffffffff;
  V high = {}, low = {}, count = {};

  INLINE void add(V x, Index, const Settings& settings) {
    high += settings.number == Number::kUint64 ? V(Unsigned(x) >> 32) : x >> 32;
    low += x & kLowerHalf;
    count += 1;
  }

  INLINE void merge(const IntegerAverage& later) {
    high += later.high;
    low += later.low;
    count += later.count;
  }

  INLINE auto result(const Settings& settings) const {
    using Real = Vec<double, L>;
    // Carrying in integers first lets huge terms cancel exactly.
    const Real sum = convert<Real>(high + (low >> 32)) * 0x1p32 + convert<Real>(low & kLowerHalf);
    return Average<L>{sum, convert<Real>(count)}.result(settings);
  }
};

// Sums the deviations from a shift, and their squares: exact for values far from zero, and without
// the division for each row that Welford's update needs. The shift starts as the first value and
// then follows the mean, so an outlier in first position costs at most a factor of kRowsPerShift in
// error.
template <int L>
struct Variance {
  using V = Vec<double, L>;
  using Counts = Vec<Index, L>;
  static constexpr Index kRowsPerShift = 64;
  V shift = {}, sum = {}, squares = {};
  Counts count = {};

  INLINE void add(V x, Index, const Settings& settings) {
    const auto present = is_present(x, settings.skips_nan);
    if (__builtin_expect(any_lane(present & ((count & (kRowsPerShift - 1)) == 0)), 0)) {
      if (any_lane(count != 0)) move_shift(mean(), spread());
      shift = (present & (count == 0)) ? x : shift;
    }
    const V deviation = present ? x - shift : V{};
    sum += deviation;
    squares += deviation * deviation;
    count += present ? splat<Counts>(Index(1)) : Counts{};
  }

  INLINE void merge(const Variance& later) {
    shift = count == 0 ? later.shift : shift;
    const V gap = later.count == 0 ? V{} : (later.shift - shift) + (later.mean() - mean());
    const V share = later.size() / at_least_one(size() + later.size());
    const V joint_mean = mean() + gap * share;
    const V joint_spread = spread() + later.spread() + gap * share * gap * size();
    count += later.count;
    move_shift(joint_mean, joint_spread);
  }

  INLINE V result(const Settings& settings) const {
    if (settings.output == Output::kCount) return size();
    if (settings.output == Output::kSum) return sum;
    if (settings.output == Output::kShift) return shift;
    const V deviations = spread() <= 0 ? V{} : spread();
    if (settings.output == Output::kSquares) return deviations;
    const V freedom = size() - settings.ddof;
    const V variance = deviations / freedom;
    const V found = settings.reduction == Reduction::kDeviation ? square_roots(variance) : variance;
    const V defined = freedom > 0 ? found : splat<V>(__builtin_nan(""));
    return count == 0 ? splat<V>(settings.fill) : defined;
  }

 private:
  INLINE static V at_least_one(V x) { return x > 1 ? x : splat<V>(1.0); }
  INLINE V size() const { return convert<V>(count); }
  // The mean, relative to the shift.
  INLINE V mean() const { return sum / at_least_one(size()); }
  // The sum of the squared deviations from the mean.
  INLINE V spread() const { return squares - sum * mean(); }

  INLINE void move_shift(V to_mean, V with_spread) {
    const V moved = shift + to_mean;
    const V rest = to_mean - (moved - shift);  // what the rounding of the shift has left
    shift = moved;
    sum = rest * size();
    squares = with_spread + rest * sum;
  }
};

// The first or the last value that is present, as its bits. A table's copies take rows in turn, so
// a merge goes by their positions.
template <int L>
struct Latest {
  using V = Vec<Index, L>;
  static constexpr Index kNever = INT64_MIN;
  V bits = {}, time = splat<V>(kNever);  // For the first value, time runs backwards.

  INLINE void add(V x, Index at, const Settings& settings) {
    const V now = splat<V>(settings.reduction == Reduction::kFirst ? -at : at);
    const auto present = is_present(load<Vec<double, L>>(&x), settings.skips_nan);
    merge({x, select(present, now, splat<V>(kNever))});
  }

  INLINE void merge(const Latest& other) {
    const auto wins = other.time > time;
    bits = select(wins, other.bits, bits);
    time = select(wins, other.time, time);
  }

  INLINE V result(const Settings& settings) const {
    return select(time == kNever, splat<V>(settings.fill_bits), bits);
  }
};

// Extremes compare ranks: integers in the order of the numbers, or for a minimum in the reverse
// order. NaN ranks above all, or below all if it is skipped.
constexpr Index kNoRank = INT64_MIN;

// Turns the bits of a double into a rank, and back.
template <class V>
INLINE V order_bits(V bits) {
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

template <class V>
INLINE V number_of_rank(V rank, const Settings& settings) {
  return is_float(settings.number) ? order_bits(rank ^ settings.rank_flip)
                                   : rank ^ settings.rank_flip;
}

template <int L>
struct Highest {
  using V = Vec<Index, L>;
  V rank = splat<V>(kNoRank);

  INLINE void add(V x, Index, const Settings&) { rank = x > rank ? x : rank; }
  INLINE void merge(const Highest& later) { rank = later.rank > rank ? later.rank : rank; }

  INLINE V result(const Settings& settings) const {
    return rank == kNoRank ? splat<V>(settings.fill_bits) : number_of_rank(rank, settings);
  }
};

// Argmax and argmin. Also the extremes of 64-bit integers, which have no rank free for "empty".
template <int L>
struct FirstHighest {
  using V = Vec<Index, L>;
  static constexpr Index kNowhere = INT64_MAX;
  V rank = splat<V>(kNoRank), position = splat<V>(kNowhere);

  // A state's rows come in order. Few of them are a new maximum, so a branch is cheapest.
  INLINE void add(V x, Index at, const Settings&) {
    if constexpr (L > 1) {
      merge({x, splat<V>(at)});
    } else if (__builtin_expect(x > rank || position == kNowhere, 0)) {
      rank = x;
      position = at;
    }
  }

  INLINE void merge(const FirstHighest& other) {
    const auto wins = (other.rank > rank) | ((other.rank == rank) & (other.position < position));
    rank = select(wins, other.rank, rank);
    position = select(wins, other.position, position);
  }

  INLINE V result(const Settings& settings) const {
    const auto is_empty = is_float(settings.number) ? rank == kNoRank : position == kNowhere;
    const V found =
        settings.reduction >= Reduction::kArgMax ? position : number_of_rank(rank, settings);
    return select(is_empty, splat<V>(settings.fill_bits), found);
  }
};

}  // namespace kernelops::KERNELOPS_ISA

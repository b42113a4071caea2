// Operations on the padded rows of a matrix, for the blocked elimination.
#pragma once

#include "gemm/kernels.h"
#include "inverse/inverse.h"

namespace kernelops::KERNELOPS_ISA {

// i times each complex number of x.
template <class V>
INLINE V times_i(V x) {
  return flip<1>(x) * alternate<V>(LaneOf<V>(-1), LaneOf<V>(1));
}

// sum + number * x, where `i_x` is times_i(x).
template <int Parts, class T>
INLINE Vec<T> add_multiple(Vec<T> sum, const T* number, Vec<T> x, Vec<T> i_x) {
  sum += number[0] * x;
  return Parts == 1 ? sum : sum + number[Parts - 1] * i_x;
}

// Sets `product` to sign * x * y, for single numbers.
template <int Parts, class T>
INLINE void multiply(T* product, const T* x, const T* y, T sign = 1) {
  product[0] = sign * (Parts == 1 ? x[0] * y[0] : x[0] * y[0] - x[1] * y[1]);
  if (Parts == 2) product[1] = sign * (x[0] * y[1] + x[1] * y[0]);
}

// The lanes of the number at this offset in a vector.
template <int Parts, class Mask>
INLINE Mask lanes_of(Index offset) {
  return (lane_numbers<Mask>() & -Parts) == LaneOf<Mask>(offset);
}

// Adds number * source to target, from the offset `begin` to `end`.
template <int Parts, class T>
INLINE void add_row(T* target, const T* number, const T* source, Index begin, Index end) {
#pragma GCC unroll 2
  for (Index j = begin; j < end; j += kLanes<T>) {
    const Vec<T> x = load<Vec<T>>(source + j);
    store(target + j, add_multiple<Parts>(load<Vec<T>>(target + j), number, x, times_i(x)));
  }
}

// Sets x[at] to `number` plus the dot product of x and `row`, from the offset `begin` to `end`.
template <int Parts, class T>
INLINE void set_to_dot(T* x, Index at, const T* number, const T* row, Index begin, Index end) {
  using V = Vec<T>;
  V straight{}, crossed{};
  for (Index j = end - kLanes<T>; j >= begin; j -= kLanes<T>) {  // The newest entries come last.
    straight += load<V>(row + j) * load<V>(x + j);
    if (Parts == 2) crossed += flip<1>(load<V>(row + j)) * load<V>(x + j);
  }
  if (Parts == 2) straight *= alternate<V>(T(1), T(-1));
  V sum = reduce_lanes(straight, Plus()) + number[0];
  if (Parts == 2) sum = alternate<V>(sum[0], sum_lanes(crossed) + number[1]);
  const Index home = at / kLanes<T> * kLanes<T>;
  store(x + home, lanes_of<Parts, Vec<Bits<T>>>(at - home) ? sum : load<V>(x + home));
}

// The offset of the first largest magnitude among unused entries. `used` is 0 there, and else -1.
template <int Parts, class T>
INLINE Index find_pivot(const T* row, const Bits<T>* used, Index width) {
  using Mask = Vec<Bits<T>>;
  // Sizes are compared as integers, so that a NaN is a size like any other.
  Mask best = splat<Mask>(Bits<T>(-1));
  Mask offsets = lane_numbers<Mask>();
  Mask where = offsets;
  for (Index j = 0; j < width; j += kLanes<T>, offsets += kLanes<T>) {
    Vec<T> size = magnitude(load<Vec<T>>(row + j));
    if (Parts == 2) size = magnitude(size + flip<1>(size));
    const Mask candidate = Mask(size) | load<Mask>(used + j);
    where = candidate > best ? offsets : where;
    best = candidate > best ? candidate : best;
  }
  const Mask top = largest_lane(best);
  where = best == top ? where : offsets;
  return reduce_lanes(where, [](Mask a, Mask b) { return a < b ? a : b; })[0] & -Parts;
}

// Solves a triangular system with a unit diagonal, in place: row i gains factors[i][l] times row l,
// for each l before it or, if Upward, after it.
template <class T, int Parts, bool Upward>
void substitute(const T* factors, Index factor_ld, T* rows, Index ld, Index count, Index width) {
  constexpr int kBase = kRegisters / 2 / Parts >= 8 ? 8 : 4;
  if (count > kBase) {
    const Index split = round_up(count / 2, kBase);
    const Index first = Upward ? count - split : 0;
    const Index second = Upward ? 0 : split;
    const auto solve = [&](Index row, Index size) {
      substitute<T, Parts, Upward>(factors + row * (factor_ld + Parts), factor_ld, rows + row * ld,
                                   ld, size, width);
    };
    solve(first, split);
    multiply_blocked<T, T>({{factors + second * factor_ld + first * Parts, factor_ld, Parts},
                            {rows + first * ld, Parts, ld},
                            rows + second * ld,
                            ld,
                            count - split,
                            split,
                            width / Parts,
                            Parts,
                            Write::kAdd});
    return solve(second, count - split);
  }
  if (count < 2) return;
  with_constant<2, kBase>(count, [=](auto size) {
    constexpr int R = size();
    const auto order = [](int i) { return Upward ? R - 1 - i : i; };
    T local[R][R][Parts];
    UNROLL for (int i = 1; i < R; ++i) {
      UNROLL for (int l = 0; l < i; ++l) {
        std::memcpy(local[i][l], factors + order(i) * factor_ld + order(l) * Parts,
                    Parts * sizeof(T));
      }
    }
    for (Index j = 0; j < width; j += kLanes<T>) {
      Vec<T> x[R], i_x[R];
      UNROLL for (int i = 0; i < R; ++i) {
        Vec<T> sum{};
        UNROLL for (int l = 0; l < i; ++l) {
          sum = add_multiple<Parts>(sum, local[i][l], x[l], i_x[l]);
        }
        x[i] = load<Vec<T>>(rows + order(i) * ld + j);
        if (i) {
          x[i] += sum;
          store(rows + order(i) * ld + j, x[i]);
        }
        i_x[i] = times_i(x[i]);
      }
    }
  });
}

}  // namespace kernelops::KERNELOPS_ISA

// Operations on the padded rows of a matrix, for the blocked inverse.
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

// The largest sum of magnitudes of a row, or NaN if any is not finite.
template <class T>
T largest_row_sum(const T* rows, Index ld, Index count, Index width, T scale) {
  constexpr int E = kChunk<T>;
  Vec<T, E> largest{};
  Vec<T, E> poison{};
  for (Index row = 0; row < count; row += E) {
    Vec<T> sums[E] = {};
    for (Index j = 0; j < width; j += kLanes<T>) {
      UNROLL for (int e = 0; e < E; ++e) {
        sums[e] += magnitude(load<Vec<T>>(rows + min(row + e, count - 1) * ld + j)) * scale;
      }
    }
    const Vec<T, E> sum = sum_each(sums);
    largest = sum > largest ? sum : largest;
    poison += sum * 0;
  }
  return reduce_lanes(largest, [](auto a, auto b) { return a > b ? a : b; })[0] + sum_lanes(poison);
}

// The offset of the first largest number among those where `used` is 0; elsewhere it is -1.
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
  const Mask top = reduce_lanes(best, [](Mask a, Mask b) { return a > b ? a : b; });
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
    const auto place = [](int i) { return Upward ? R - 1 - i : i; };
    T local[R][R][Parts];
    UNROLL for (int i = 1; i < R; ++i) {
      UNROLL for (int l = 0; l < i; ++l) {
        std::memcpy(local[i][l], factors + place(i) * factor_ld + place(l) * Parts,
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
        x[i] = load<Vec<T>>(rows + place(i) * ld + j);
        if (i) {
          x[i] += sum;
          store(rows + place(i) * ld + j, x[i]);
        }
        i_x[i] = times_i(x[i]);
      }
    }
  });
}

}  // namespace kernelops::KERNELOPS_ISA

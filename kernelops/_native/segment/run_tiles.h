// The inner loops of sorted reductions. They know only short runs of rows and where each goes.
#pragma once

#include "segment/segment.h"

namespace kernelops::KERNELOPS_ISA {

// Run r is the rows rows[starts[r]] to rows[starts[r + 1] - 1]; its result is row keys[starts[r]].
template <class S>
struct Runs {
  using T = Accumulator<S>;
  const S* data;
  Index stride, width;
  const T* weights;  // one for each of `rows`, unless there are heads
  const Index *rows, *keys;
  const int* starts;
  Index count;
  T* out;
  Index out_stride;
  const T* divisors;  // by length of the run; null where nothing is divided
  Index lookahead;    // `rows` has this many more entries, to prefetch; 0 for none
  bool non_temporal;
  Index longest;  // no run is longer
  S* half_out;    // takes the place of `out`, unless it is null
  // With heads, vector v of row i has the weight weights[positions[i] * heads + head_of[v]].
  const Index* positions;
  Index heads;
  const int* head_of;
};

template <class S>
using RunKernel = void (*)(const Runs<S>&);

// A head is whole vectors of this many lanes. Eight floats are a common head.
template <class T>
constexpr int kHeadLanes = int(min(kVectorBytes, tuning::kHeadVectorBytes) / kSize<T>);

template <class V, class S>
INLINE V load_as(const S* from) {
  if constexpr (kIsHalf<S>) {
    return load_widened(from);
  } else {
    return load<V>(from);
  }
}

// Holds N vectors of L columns, from `column` on, in registers through each of some runs. The last
// vector starts at `last`.
template <class S, class Op, int L, int N>
INLINE void reduce_tile(const Runs<S>& r, Index column, Index last, const int* start,
                        const int* stop) {
  using T = Accumulator<S>;
  using V = Vec<T, L>;
  constexpr bool kHeaded = std::is_same_v<Op, HeadedSum>;
  const auto offset = [last](int j) { return j == N - 1 ? last : j * L; };
  const S* const data = r.data + column;
  // Aligned rows, as PyTorch's are, end in a line that is prefetched already. Prefetching it again
  // costs a narrow row a tenth of its time.
  constexpr Index kAlignment = N * L * kSize<S> <= kLineBytes / 2 ? kLineBytes / 2 : kLineBytes;
  const bool straddles = (std::uintptr_t(data) | std::uintptr_t(r.stride * kSize<S>)) % kAlignment;
  Index heads[N];
  UNROLL for (int j = 0; j < N; ++j) {
    heads[j] = kHeaded ? r.head_of[std::uint64_t(column + offset(j)) / L] : 0;
  }
  do {
    const Index begin = *start;
    const Index end = *++start;
    Index i = begin;
    V total[N];
    UNROLL for (int j = 0; j < N; ++j) { total[j] = splat<V>(T(Op::kIdentity)); }
    do {
      if (__builtin_expect(r.lookahead != 0, 1)) {
        const S* ahead = data + r.rows[i + r.lookahead] * r.stride;
        UNROLL for (int byte = 0; byte < N * L * kSize<S>; byte += kLineBytes) {
          prefetch(ahead, byte);
        }
        if (straddles) prefetch(ahead + last, L * kSize<S> - 1);
        if (kHeaded) prefetch(r.weights + r.positions[i + r.lookahead] * r.heads, 0);
      }
      const S* row = data + r.rows[i] * r.stride;
      UNROLL for (int j = 0; j < N; ++j) {
        const Index position = kHeaded ? r.positions[i] * r.heads + heads[j] : i;
        const T weight = Op::kWeighted ? r.weights[position] : 1;
        total[j] = Op::apply(total[j], load_as<V>(row + offset(j)) * weight);
      }
    } while (++i < end);
    if (std::is_same_v<Op, Sum> && r.divisors) {
      UNROLL for (int j = 0; j < N; ++j) { total[j] /= r.divisors[end - begin]; }
    }
    const Index first = r.keys[begin] * r.out_stride + column;
    UNROLL for (int j = 0; j < N; ++j) {
      if constexpr (kIsHalf<S>) {
        if (r.half_out) {
          store_narrowed(r.half_out + first + offset(j), total[j]);
          continue;
        }
      } else if constexpr (L == kLanes<T>) {
        if (r.non_temporal) {
          store_non_temporal(r.out + first + offset(j), total[j]);
          continue;
        }
      }
      store(r.out + first + offset(j), total[j]);
    }
  } while (start != stop);
}

// Where the width is no multiple of a tile, the last vector and the last tile overlap their
// neighbours, so no load needs a mask.
template <class S, class Op, int L, int N>
void reduce_tiles(const Runs<S>& runs) {
  const Runs<S> r = runs;
  const Index tile = min(r.width, N * L);
  const bool is_one_tile = 2 * N <= tuning::kRowVectors || tile == r.width;
  // All tiles of a run come before the next run, so that memory is read in order.
  const Index together = is_one_tile ? r.count : 1;
  for (const int* start = r.starts; start < r.starts + r.count; start += together) {
    for (Index column = 0;; column = min(column + tile, r.width - tile)) {
      reduce_tile<S, Op, L, N>(r, column, tile - L, start, start + together);
      if (is_one_tile || column + tile == r.width) break;
    }
  }
}

template <class S, class Op, int L, int MaxVectors>
RunKernel<S> tile_kernel_of_lanes(Index width) {
  const Index vectors = ceil_div(width, L);
  const Index tiles = ceil_div(vectors, tuning::kRowVectors);
  return with_constant<1, MaxVectors>(
      ceil_div(vectors, tiles), [](auto n) -> RunKernel<S> { return reduce_tiles<S, Op, L, n()>; });
}

template <class S, class Op>
RunKernel<S> tile_kernel(Index width) {
  using T = Accumulator<S>;
  if constexpr (std::is_same_v<Op, HeadedSum>) {
    return tile_kernel_of_lanes<S, Op, kHeadLanes<T>, tuning::kRowVectors>(width);
  } else if constexpr (kIsHalf<S>) {
    return tile_kernel_of_lanes<S, Op, kLanes<T>, tuning::kRowVectors>(width);
  } else {
    return with_lanes<kLanes<T>>(width, [&](auto lanes) {
      constexpr int L = int(max(lanes(), min(kLanes<T>, tuning::kNarrowColumns)));
      return tile_kernel_of_lanes<S, Op, L, L == kLanes<T> ? tuning::kRowVectors : 2>(width);
    });
  }
}

// Copies narrow rows next to each other, times their weights, which may be null.
template <class T>
void gather_rows(const FloatProblem<T>& p, const Index* rows, const T* weights, Index count,
                 T* to) {
  constexpr int kMaxLanes = int(min(kLanes<T>, tuning::kNarrowColumns));
  with_lanes<kMaxLanes>(p.width, [=, data = p.data, stride = p.stride](auto lanes) {
    constexpr int L = lanes();
    const Index width = L == 1 ? 1 : p.width;
    for (Index i = 0; i < count; ++i) {
      const T weight = weights ? weights[i] : 1;
      const auto copy = [&](Index j) {
        store(to + i * width + j, load<Vec<T, L>>(data + rows[i] * stride + j) * weight);
      };
      for (Index j = 0; j < width - L; j += L) copy(j);
      copy(width - L);
    }
  });
}

// For one column: each run is a few vectors, with the lanes past its end masked off. The narrow
// kernels take row i of the batch from data[i * width], and may read kRowsPerSum rows too many.
template <class T, class Op>
void reduce_column(const Runs<T>& runs) {
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  constexpr int L = kLanes<T>;
  constexpr int E = kChunk<T>;
  const Runs<T> r = runs;
  const V identity = splat<V>(T(Op::kIdentity));
  for (Index first = 0; first < r.count; first += E) {
    V totals[E];
    Vec<T, E> divisors;
    Index keys[E];
    UNROLL for (int e = 0; e < E; ++e) {
      const Index run = min(first + e, r.count - 1);
      const Index begin = r.starts[run];
      const Index length = r.starts[run + 1] - begin;
      Mask left = Bits<T>(length) - lane_numbers<Mask>();
      totals[e] = identity;
      keys[e] = r.keys[begin];
      divisors[e] = r.divisors ? r.divisors[length] : 1;
      for (Index i = 0; i < r.longest; i += L, left -= L)
        totals[e] = Op::apply(totals[e], left > 0 ? load<V>(r.data + begin + i) : identity);
    }
    Vec<T, E> results = sum_each(totals, [](auto a, auto b) { return Op::apply(a, b); });
    if (r.divisors) results /= divisors;
    UNROLL for (int e = 0; e < E; ++e) { r.out[keys[e]] = results[e]; }
  }
}

// For rows of W <= 4 columns, where a mispredicted end of a run would cost more than the run:
// a running total that a mask resets, and then one copy for each run.
template <class T, class Op, int W>
void reduce_narrow(const Runs<T>& runs) {
  constexpr int L = W * sizeof(T) <= 16 ? 16 / sizeof(T) : 4;
  using V = Vec<T, L>;
  using Mask = Vec<Bits<T>, L>;
  const Runs<T> r = runs;
  const Index begin = r.starts[0];
  const Index end = r.starts[r.count];
  Bits<T> continues[kIdBatch];
  for (Index i = begin; i < end; ++i) continues[i] = -Bits<T>(r.keys[i] == r.keys[i - 1]);
  const Mask identity = Mask(splat<V>(T(Op::kIdentity)));
  V totals[kIdBatch];
  V total{};
  for (Index i = begin; i < end; ++i) {
    const V x = load<V>(r.data + i * W);
    const Mask keep = splat<Mask>(continues[i]);
    total = Op::apply(V((Mask(total) & keep) | (identity & ~keep)), x);
    totals[i] = total;
  }
  for (Index run = 0; run < r.count; ++run) {
    const Index last = r.starts[run + 1] - 1;
    total = totals[last];
    if (r.divisors) total /= r.divisors[last + 1 - r.starts[run]];
    UNROLL for (int j = 0; j < W; ++j) { r.out[r.keys[last] * r.out_stride + j] = total[j]; }
  }
}

// Adds `count` adjacent rows of W columns to `totals`, as if they were a few wide rows.
template <class T, class Op, int W>
void add_adjacent_rows(const T* rows, Index count, double* totals) {
  constexpr int L = kLanes<T>;
  Vec<T> lanes[W];
  UNROLL for (int j = 0; j < W; ++j) { lanes[j] = splat<Vec<T>>(T(Op::kIdentity)); }
  for (; count >= L; count -= L, rows += L * W) {
    UNROLL for (int j = 0; j < W; ++j) {
      lanes[j] = Op::apply(lanes[j], load<Vec<T>>(rows + j * L));
    }
  }
  T flat[L * W];
  UNROLL for (int j = 0; j < W; ++j) { store(flat + j * L, lanes[j]); }
  UNROLL for (int half = L * W / 2; half >= W; half /= 2) {
    UNROLL for (int j = 0; j < half; ++j) { flat[j] = Op::apply(flat[j], flat[j + half]); }
  }
  double total[W];
  UNROLL for (int j = 0; j < W; ++j) { total[j] = flat[j]; }
  for (; count > 0; --count, rows += W) {
    UNROLL for (int j = 0; j < W; ++j) { total[j] = Op::apply(total[j], double(rows[j])); }
  }
  UNROLL for (int j = 0; j < W; ++j) { totals[j] = Op::apply(totals[j], total[j]); }
}

}  // namespace kernelops::KERNELOPS_ISA

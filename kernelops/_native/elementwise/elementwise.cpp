// ReLU, its gradient, and addition.
#include "core/pool.h"
#include "core/problems.h"
#include "simd/tuning.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// A repeating operand is tiled to at least this length, so that the inner loop is long.
constexpr Index kPatternSize = 1024;
// One Zen 3 core writes L3 no faster than it streams to memory. So near the size of L3, plain
// stores gain it nothing, and lose a third where another process holds a part of that cache.
constexpr double kShareOfOneThread = 0.75;

template <class T, class F>
void map_range(const T* a, const T* b, T* out, Index size, bool non_temporal, F f) {
  using V = Vec<T>;
  constexpr Index L = kLanes<T>;
  const auto at = [&](Index i) { return f(load<V>(a + i), load<V>(b + i)); };
  if (size < L) {
    for (Index i = 0; i < size; ++i) out[i] = f(a[i], b[i]);
    return;
  }
  // The unaligned ends overlap the body. They are read first, since `out` may be an input.
  const V first = at(0);
  const V last = at(size - L);
  Index i = elements_to_aligned(out);
  if (non_temporal) {
    for (; i + L <= size; i += L) {
      if (a == b) prefetch(a + i, tuning::kMapPrefetchBytes);
      store_non_temporal(out + i, at(i));
    }
  } else {
#pragma GCC unroll 4
    for (; i + L <= size; i += L) store(out + i, at(i));
  }
  if (!is_aligned(out)) store(out, first);
  if (i < size) store(out + size - L, last);
}

template <class T, class F>
void map(const Elementwise<T>& p, F f) {
  const Index bytes = p.size * kSize<T> * (p.a == p.b || p.b_size < p.size ? 2 : 3);
  const bool is_large = exceeds_l3(bytes, kCpu.non_temporal_share) ||
                        (exceeds_l3(bytes, kShareOfOneThread) && thread_count() == 1);
  const bool non_temporal = is_large && p.out != p.a && p.out != p.b;
  const T* b = p.b;
  Index period = p.b_size;
  T pattern[2 * kPatternSize];
  if (period < min(p.size, kPatternSize)) {
    const Index repeated = min(round_up(kPatternSize, period), p.size);
    for (Index i = 0; i < repeated; ++i) pattern[i] = i < period ? b[i] : pattern[i - period];
    b = pattern;
    period = repeated;
  }
  const Index tasks = clamp(bytes / tuning::kTaskBytes, 1, tuning::kMaxTasks);
  parallel_ranges(p.size, round_up(ceil_div(p.size, tasks), 64), [&](Index begin, Index end) {
    for (Index phase = begin % period, count; begin < end; begin += count, phase = 0) {
      count = min(end - begin, period - phase);
      map_range(p.a + begin, b + phase, p.out + begin, count, non_temporal, f);
    }
    if (non_temporal) fence_non_temporal_stores();
  });
}

}  // namespace

template <class T>
void elementwise(const Elementwise<T>& p) {
  switch (p.map) {
    case Map::kRelu:  // NaN fails the comparison and stays; -0 passes it and becomes +0
      return map(p, [](auto x, auto) { return x <= 0 ? decltype(x){} : x; });
    case Map::kReluGrad:
      return map(p, [](auto grad, auto x) { return x > 0 ? grad : decltype(x){}; });
    case Map::kAdd:
      return map(p, [](auto a, auto b) { return a + b; });
  }
}

// As signed integers, -0 and all negative numbers are at most -inf, and every NaN is above it.
void half_relu(const HalfRelu& p) {
  const Elementwise<std::int16_t> bits = {Map::kRelu, p.x, p.x, p.out, p.size, p.size};
  map(bits, [limit = p.minus_infinity](auto x, auto) { return x <= limit ? decltype(x){} : x; });
}

template void elementwise(const Elementwise<float>&);
template void elementwise(const Elementwise<double>&);

}  // namespace kernelops::KERNELOPS_ISA

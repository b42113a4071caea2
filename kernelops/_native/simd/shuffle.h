// Operations across the lanes of a vector: partial loads and stores, shuffles, and sums.
#pragma once

#include "simd/half.h"

namespace kernelops::KERNELOPS_ISA {

// Shuffles are cheap within 16 bytes, a chunk, on every ISA.
template <class T>
constexpr int kChunk = 16 / sizeof(T);

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

template <class Pick, class V, int... I>
INLINE auto shuffle(V a, V b, std::integer_sequence<int, I...>) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, Pick::lane(I)...);
#else  // GCC 11 shuffles only where the width stays.
  constexpr int kIn = kLanesOf<V>;
  constexpr int kOut = sizeof...(I);
  if constexpr (kIn == kOut) {
    return __builtin_shuffle(a, b, Vec<Bits<LaneOf<V>>, kOut>{Pick::lane(I)...});
  } else {
    return Vec<LaneOf<V>, kOut>{(Pick::lane(I) < kIn ? a : b)[Pick::lane(I) % kIn]...};
  }
#endif
}

// Lane i of the result is lane Pick::lane(i) of `a` followed by `b`.
template <class Pick, int Lanes, class V>
INLINE auto shuffle(V a, V b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, Lanes>());
}

template <int First, int Flip = 0>
struct Counting {
  static constexpr int lane(int i) { return (First + i) ^ Flip; }
};

template <int Half, class V>
INLINE auto half(V v) {
  return shuffle<Counting<Half * kLanesOf<V> / 2>, kLanesOf<V> / 2>(v, v);
}

template <class V>
INLINE auto join(V low, V high) {
  return shuffle<Counting<0>, 2 * kLanesOf<V>>(low, high);
}

// Exchanges lane i with lane i ^ Flip. With Flip = 1, real and imaginary parts are swapped.
template <int Flip, class V>
INLINE V flip(V v) {
  return shuffle<Counting<0, Flip>, kLanesOf<V>>(v, v);
}

template <class V>
INLINE V lane_numbers() {
  V numbers{};
  UNROLL for (int i = 0; i < kLanesOf<V>; ++i) { numbers[i] = LaneOf<V>(i); }
  return numbers;
}

template <class V, class T>
INLINE V alternate(T even, T odd) {
  using B = Vec<Bits<T>, kLanesOf<V>>;
  return (lane_numbers<B>() & 1) != 0 ? splat<V>(odd) : splat<V>(even);
}

template <int Lanes, int Chunk, int Parts, int High>
struct Zip {
  static constexpr int lane(int i) {
    const int number = i % Chunk / Parts;
    return i / Chunk * Chunk + High * Chunk / 2 + number / 2 * Parts + i % Parts +
           number % 2 * Lanes;
  }
};

// Interleaves the low or the high halves of each chunk of `a` and `b`, by numbers of Parts lanes.
template <int High, int Parts = 1, class V>
INLINE V zip(V a, V b) {
  return shuffle<Zip<kLanesOf<V>, kChunk<LaneOf<V>>, Parts, High>, kLanesOf<V>>(a, b);
}

// Combines all lanes, and leaves the outcome in each.
template <class V, class Combine, int Flip = kLanesOf<V> / 2>
INLINE V reduce_lanes(V v, const Combine& combine) {
  v = combine(v, flip<Flip>(v));
  if constexpr (Flip > 1) return reduce_lanes<V, Combine, Flip / 2>(v, combine);
  return v;
}

// The maximum, which ignores a NaN in `b`.
template <class V>
INLINE V larger(V a, V b) {
  return b > a ? b : a;
}

template <class V>
INLINE V largest_lane(V x) {
  return reduce_lanes(x, [](V a, V b) { return larger(a, b); });
}

template <class Mask>
INLINE bool any_lane(Mask mask) {
  if constexpr (std::is_arithmetic_v<Mask>) {
    return mask;
  } else {
    return reduce_lanes(mask, [](Mask a, Mask b) { return a | b; })[0];
  }
}

struct Plus {
  template <class V>
  INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

template <class V, class Combine>
INLINE auto fold_to_chunk(V v, const Combine& combine) {
  if constexpr (sizeof(V) > 16) {
    return fold_to_chunk(combine(half<0>(v), half<1>(v)), combine);
  } else {
    return v;
  }
}

template <class V>
INLINE auto sum_lanes(V v) {
  return reduce_lanes(fold_to_chunk(v, Plus()), Plus())[0];
}

// Lane i of the result is the sum of the lanes of v[i], for a chunk's worth of vectors.
template <class V, class Combine = Plus>
INLINE auto sum_each(const V* v, const Combine& combine = {}) {
  const auto pair = [&](V a, V b) INLINED { return combine(zip<0>(a, b), zip<1>(a, b)); };
  if constexpr (kChunk<LaneOf<V>> == 2) {
    return fold_to_chunk(pair(v[0], v[1]), combine);
  } else {
    return fold_to_chunk(pair(pair(v[0], v[2]), pair(v[1], v[3])), combine);
  }
}

// Bit i is set if a[i] and b[i] differ, for a vector's worth of them.
INLINE unsigned differences(const Index* a, const Index* b) {
#if defined(__AVX512F__)
  return _mm512_cmpneq_epi64_mask(load<__m512i>(a), load<__m512i>(b));
#elif defined(__AVX2__) && !EMULATED
  return 15 ^ _mm256_movemask_pd(__m256d(load<Vec<Index>>(a) == load<Vec<Index>>(b)));
#else
  unsigned bits = 0;
  UNROLL for (int i = 0; i < kLanes<Index>; ++i) { bits |= unsigned(a[i] != b[i]) << i; }
  return bits;
#endif
}

template <class V, class T>
INLINE void store_pieces(T* to, V value, Index count) {
  constexpr int kHalf = kLanesOf<V> / 2;
  if constexpr (kHalf == 1) {
    if (count & 1) *to = value[0];
  } else if (count & kHalf) {
    store(to, half<0>(value));
    store_pieces(to + kHalf, half<1>(value), count);
  } else {
    store_pieces(to, half<0>(value), count);
  }
}

// Loads and stores the first `count` lanes, which are fewer than all. The others read as 0.
template <class T>
class FirstLanes {
  using V = Vec<T>;

 public:
  INLINE explicit FirstLanes(Index count) : count_(count) {
    assert(0 <= count && count < kLanes<T>);
  }

  INLINE V load(const T* from) const {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) {
      return _mm512_maskz_loadu_ps(mask_, from);
    } else {
      return _mm512_maskz_loadu_pd(__mmask8(mask_), from);
    }
#elif defined(__AVX2__) && !EMULATED
    if constexpr (sizeof(T) == 4) {
      return _mm256_maskload_ps(from, __m256i(mask_));
    } else {
      return _mm256_maskload_pd(from, __m256i(mask_));
    }
#else
    V value{};
    UNROLL for (int i = 0; i < kLanes<T> - 1; ++i) { value[i] = i < count_ ? from[i] : 0; }
    return value;
#endif
  }

  INLINE void store(T* to, V value) const {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) {
      _mm512_mask_storeu_ps(to, mask_, value);
    } else {
      _mm512_mask_storeu_pd(to, __mmask8(mask_), value);
    }
#else
    store_pieces(to, value, count_);  // AVX2's masked store is microcoded on AMD
#endif
  }

  template <class S, class = std::enable_if_t<kIsHalf<S>>>
  INLINE V load(const S* from) const {
#if defined(__AVX512F__)
    return widen(HalfBits(_mm256_maskz_loadu_epi16(mask_, from)), S());
#else
    HalfBits bits{};
    UNROLL for (int i = 0; i < kLanes<T> - 1; ++i) { bits[i] = i < count_ ? from[i].bits : 0; }
    return widen(bits, S());
#endif
  }

  template <class S, class = std::enable_if_t<kIsHalf<S>>>
  INLINE void store(S* to, V value) const {
    store_pieces(reinterpret_cast<std::uint16_t*>(to), narrow(value, S()), count_);
  }

 private:
  Index count_;
#if defined(__AVX512F__)
  __mmask16 mask_ = __mmask16((1u << count_) - 1);
#elif defined(__AVX2__) && !EMULATED
  Vec<Bits<T>> mask_ = lane_numbers<Vec<Bits<T>>>() < Bits<T>(count_);
#endif
};

// Calls body(i, load, store) for each vector of a row of `size`. The last may be partial. Both take
// pointers to T, or to half-precision numbers, which they convert.
template <class T, class Body>
INLINE void for_each_vector(Index size, const Body& body) {
  const auto load_whole = [](const auto* from) INLINED { return load_widened(from); };
  const auto store_whole = [](auto* to, Vec<T> v) INLINED { store_narrowed(to, v); };
  Index i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) body(i, load_whole, store_whole);
  if (i == size) return;
  const FirstLanes<T> rest(size - i);
  const auto load_rest = [&](const auto* from) INLINED { return rest.load(from); };
  const auto store_rest = [&](auto* to, Vec<T> v) INLINED { rest.store(to, v); };
  body(i, load_rest, store_rest);
}

// Copies a row, and converts it where one side is in half precision.
template <class From, class To>
INLINE void convert_row(const From* from, To* to, Index size) {
  for_each_vector<Accumulator<From>>(
      size, [=](Index j, auto get, auto put) { put(to + j, get(from + j)); });
}

}  // namespace kernelops::KERNELOPS_ISA

// Transposes a block of real or complex numbers.
#pragma once

#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {

// One chunk from each of the rows `row`, `row + Step`, and so on.
template <class T, int Chunks, int Step, class From>
INLINE auto load_chunks(const From& from, Index row, Index offset) {
  if constexpr (Chunks == 1) {
    return load<Vec<T, kChunk<T>>>(from(row) + offset);
  } else {
    const auto low = load_chunks<T, Chunks / 2, Step>(from, row, offset);
    const auto high = load_chunks<T, Chunks / 2, Step>(from, row + Chunks / 2 * Step, offset);
#if defined(__AVX2__)  // Inserts from memory, which GCC does not make of a shuffle.
    if constexpr (Chunks == 2)
      return Vec<T, 2 * kChunk<T>>(_mm256_set_m128(__m128(high), __m128(low)));
    else
#endif
      return join(low, high);
  }
}

// from(i) and to(j) give the address of a row. Edges overlap their neighbours.
template <class T, int Parts, class From, class To>
INLINE void transpose_rows(const From& from, const To& to, Index rows, Index columns) {
  constexpr int E = kChunk<T> / Parts;
  if (rows < E || columns < E) {
    const auto move = [&](Index i, Index j) {
      std::memcpy(to(j) + i * Parts, from(i) + j * Parts, Parts * sizeof(T));
    };
    if (rows < columns) {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j) move(i, j);
      }
    } else {
      for (Index j = 0; j < columns; ++j) {
        for (Index i = 0; i < rows; ++i) move(i, j);
      }
    }
    return;
  }
  with_lanes<kVectorBytes / 16>(rows / E, [&](auto chunks) {
    constexpr int Chunks = chunks();
    constexpr int R = Chunks * E;
    for (Index next_row = 0; next_row < rows; next_row += R) {
      for (Index next = 0, i = min(next_row, rows - R); next < columns; next += E) {
        const Index j = min(next, columns - E);
        Vec<T, Chunks * kChunk<T>> v[E], zipped[E];
        UNROLL for (int e = 0; e < E; ++e) {
          v[e] = load_chunks<T, Chunks, E>(from, i + e, j * Parts);
        }
        if constexpr (E > 1) {
          UNROLL for (int stage = 1; stage < E; stage *= 2) {
            UNROLL for (int e = 0; e < E / 2; ++e) {
              zipped[2 * e] = zip<0, Parts>(v[e], v[e + E / 2]);
              zipped[2 * e + 1] = zip<1, Parts>(v[e], v[e + E / 2]);
            }
            UNROLL for (int e = 0; e < E; ++e) { v[e] = zipped[e]; }
          }
        }
        UNROLL for (int e = 0; e < E; ++e) { store(to(j + e) + i * Parts, v[e]); }
      }
    }
  });
}

// `from` has `rows` rows of `columns` numbers. Leading dimensions count reals.
template <class T>
void transpose(const T* from, Index from_ld, T* to, Index to_ld, Index rows, Index columns,
               Index parts);

// The same for real half-precision numbers, which it widens to float32.
template <class S, class = std::enable_if_t<kIsHalf<S>>>
void transpose(const S* from, Index from_ld, float* to, Index to_ld, Index rows, Index columns,
               Index parts);

}  // namespace kernelops::KERNELOPS_ISA

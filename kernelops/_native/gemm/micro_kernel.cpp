#include "gemm/micro_kernel.h"

#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// The accumulators of MR rows and NV vectors of c. If Ragged, the last vector is partial.
template <class T, int MR, int NV, bool Ragged>
class Tile {
  using V = Vec<T>;
  static constexpr int L = kLanes<T>;

 public:
  INLINE explicit Tile(const FirstLanes<T>& ragged) : ragged_(ragged) {
    UNROLL for (int i = 0; i < MR * NV; ++i) { accumulators_[i / NV][i % NV] = V{}; }
  }

  // Adds the outer product of a column of a, whose numbers are a_at(i), and a row of b.
  template <class Column>
  INLINE void add_step(const Column& a_at, const T* b) {
    if constexpr (MR == 1) {
      UNROLL for (int j = 0; j < NV; ++j) { accumulators_[0][j] += a_at(0) * get(b, j); }
    } else {
      add_outer_product<multiply_add<V>>(accumulators_, a_at,
                                         [&](int j) INLINED { return get(b, j); });
    }
  }

  INLINE static void prefetch_c(T* c, Index ldc) {
    for_rows(c, ldc, [](int, T* row) {
      UNROLL for (int byte = 0; byte < NV * kVectorBytes; byte += kLineBytes) {
        prefetch(row, byte + kLineBytes - 1);
      }
    });
  }

  // c is added to the accumulators last, which keeps each chain of additions at KC terms.
  INLINE void write_c(T* c, Index ldc, Write write) {
    if (!Ragged && write == Write::kSetNonTemporal) {
      return for_rows(c, ldc, [&](int i, T* row) INLINED {
        UNROLL for (int j = 0; j < NV; ++j) {
          store_non_temporal(row + j * L, accumulators_[i][j]);
        }
      });
    }
    if (write == Write::kAdd) {
      for_rows(c, ldc, [&](int i, T* row) INLINED {
        UNROLL for (int j = 0; j < NV; ++j) { accumulators_[i][j] += get(row, j); }
      });
    }
    for_rows(c, ldc, [&](int i, T* row) INLINED {
      UNROLL for (int j = 0; j < (Ragged ? NV - 1 : NV); ++j) {
        store(row + j * L, accumulators_[i][j]);
      }
      if (Ragged) ragged_.store(row + (NV - 1) * L, accumulators_[i][NV - 1]);
    });
  }

 private:
  INLINE V get(const T* row, int j) const {
    return Ragged && j == NV - 1 ? ragged_.load(row + j * L) : load<V>(row + j * L);
  }

  template <class Body>
  INLINE static void for_rows(T* c, Index ldc, const Body& body) {
    T* row = opaque(c);
    UNROLL for (int i = 0; i < MR; ++i) {
      if (i) row = opaque(row + ldc);
      body(i, row);
    }
  }

  const FirstLanes<T>& ragged_;
  V accumulators_[MR][NV];
};

template <class T, int MR, int NV, bool Ragged>
void micro_kernel(const Strip<T>& s, Index index, Index column, Index width) {
  constexpr int NR = NV * kLanes<T>;
  constexpr int kUnroll = 4;
  constexpr bool kHasUnrolledLoop = MR * NV >= 8 && MR > NV && !Ragged;
  assert(Ragged ? width < NR : width % NR == 0);
  const FirstLanes<T> ragged(Ragged ? width % kLanes<T> : 0);
  const Index lda = s.lda;
  const Index a_step = s.a_step;
  const Index ldb = s.ldb;
  T* const end = s.c + column + width;
  for (T* c = s.c + column; c < end; c += Ragged ? width : NR, ++index) {
    if (s.depth >= tuning::kPrefetchCDepth) Tile<T, MR, NV, Ragged>::prefetch_c(c, s.ldc);
    Tile<T, MR, NV, Ragged> tile(ragged);
    const T* a = s.a;
    const T* b = s.b + index * s.b_tile;
    // A tile with nothing to prefetch prefetches a, already in L1, which saves a branch.
    const T* ahead = index < s.prefetch.tiles ? s.prefetch.from + index * s.prefetch.per_tile : a;
    const Index ahead_step = s.prefetch.per_step;
    Index left = s.depth;
    // Packed products spend their time here, where constant strides save instructions.
    const bool is_packed = a_step == 1 && ldb == NR;
    if (kHasUnrolledLoop && is_packed && left >= kUnroll) {
      const T* rows[MR];
      UNROLL for (int i = 0; i < MR; ++i) { rows[i] = a + i * lda; }
      for (; left >= kUnroll; left -= kUnroll) {
        prefetch(ahead, 0);
        UNROLL for (int l = 0; l < kUnroll; ++l) {
          tile.add_step([&](int i) { return rows[i][l]; }, b + l * NR);
        }
        UNROLL for (int i = 0; i < MR; ++i) { rows[i] = opaque(rows[i] + kUnroll); }
        b += kUnroll * NR;
        ahead += kUnroll * ahead_step;
      }
      a = rows[0];
    }
    for (; left; --left) {
      prefetch(ahead, 0);
      tile.add_step([&](int i) { return a[i * lda]; }, b);
      a += a_step;
      b += ldb;
      ahead += ahead_step;
    }
    tile.write_c(c, s.ldc, s.write);
  }
}

// The table has a whole and a ragged kernel for each MR and NV.
constexpr int kKernelsPerMr = 2 * tuning::kMaxNrVectors;

template <class T, int Position>
constexpr typename Tiling<T>::Kernel kernel_at() {
  constexpr int MR = Position / kKernelsPerMr + 1;
  constexpr int NV = Position % kKernelsPerMr / 2 + 1;
  if constexpr (MR <= tuning::max_mr(NV)) return micro_kernel<T, MR, NV, Position % 2>;
  return nullptr;
}

template <class T, int... Position>
auto kernel_for(Index rows, Index width, std::integer_sequence<int, Position...>) {
  static constexpr typename Tiling<T>::Kernel table[] = {kernel_at<T, Position>()...};
  const Index vectors = ceil_div(width, kLanes<T>);
  assert(rows <= tuning::max_mr(vectors) && vectors <= tuning::kMaxNrVectors);
  const Index whole = (rows - 1) * kKernelsPerMr + 2 * (vectors - 1);
  return table[width % kLanes<T> ? whole + 1 : whole];
}

}  // namespace

template <class T>
Tiling<T>::Tiling(Index rows, Index width, Index nr_vectors) {
  const Index nr = nr_vectors * kLanes<T>;
  const auto all = std::make_integer_sequence<int, tuning::kMaxMr * kKernelsPerMr>();
  tiles_ = width < nr ? 0 : width / nr;  // A division takes longer than a small product.
  covered_ = tiles_ * nr;
  rest_ = width - covered_;
  whole_ = kernel_for<T>(rows, nr, all);
  last_ = rest_ ? kernel_for<T>(rows, rest_, all) : nullptr;
}

template class Tiling<float>;
template class Tiling<double>;

}  // namespace kernelops::KERNELOPS_ISA

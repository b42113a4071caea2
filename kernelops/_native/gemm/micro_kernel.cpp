#include "gemm/micro_kernel.h"

#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Tiles of R rows and N vectors. Sums start from zero and meet c last, which keeps them short.
template <class T, int R, int N, bool Ragged>
void outer_tiles(const Strip<T>& s, Index tile, Index column, Index width) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>;
  const FirstLanes<T> ragged(Ragged ? width % L : 0);
  const auto get = [&](const T* row, int j) {
    return Ragged && j == N - 1 ? ragged.load(row + j * L) : load<V>(row + j * L);
  };
  const Index a_row = s.a_row, a_step = s.a_step, b_step = s.b_step;
  for (T *c = s.c + column, *end = c + width; c < end; c += Ragged ? width : N * L, ++tile) {
    const auto for_rows = [&](auto body) INLINED {
      T* row = opaque(c);
      const Index c_row = s.c_row;
      UNROLL for (int i = 0; i < R; ++i) {
        if (i) row = opaque(row + c_row);
        body(i, row);
      }
    };
    if (s.depth >= 48)
      for_rows([](int, T* row) {
        UNROLL for (int byte = 0; byte < N * kVectorBytes; byte += kLineBytes)
            prefetch(row, byte + kLineBytes - 1);
      });
    V sums[R][N];
    UNROLL for (int i = 0; i < R * N; ++i) sums[i / N][i % N] = V{};
    const T *a = s.a, *b = s.b + tile * s.b_tile;
    const auto step = [&](auto a_at) INLINED {
      // The shorter side is held in registers, and the longer passes through one.
      if constexpr (R == 1) {
        UNROLL for (int j = 0; j < N; ++j) sums[0][j] += a_at(0) * get(b, j);
      } else if constexpr (N <= R) {
        V row[N];
        UNROLL for (int j = 0; j < N; ++j) row[j] = get(b, j);
        UNROLL for (int i = 0; i < R; ++i) {
          const V x = splat<V>(a_at(i));
          UNROLL for (int j = 0; j < N; ++j) multiply_add(sums[i][j], x, row[j]);
        }
      } else {
        V x[R];
        UNROLL for (int i = 0; i < R; ++i) x[i] = splat<V>(a_at(i));
        UNROLL for (int j = 0; j < N; ++j) {
          const V y = get(b, j);
          UNROLL for (int i = 0; i < R; ++i) multiply_add(sums[i][j], x[i], y);
        }
      }
    };
    Index left = s.depth, ahead = tile < s.ahead_tiles ? s.ahead + tile * s.ahead_tile : Index(a);
    const Index ahead_step = s.ahead_step;
    // Packed products spend their time here, where constant strides save instructions.
    if (R * N >= 8 && R > N && !Ragged && a_step == 1 && b_step == N * L && left >= 4) {
      const T* rows[R];
      UNROLL for (int i = 0; i < R; ++i) rows[i] = a + i * a_row;
      for (; left >= 4; left -= 4, ahead += 4 * ahead_step) {
        prefetch(nullptr, ahead);
        UNROLL for (int l = 0; l < 4; ++l, b += N * L) step([&](int i) { return rows[i][l]; });
        UNROLL for (int i = 0; i < R; ++i) rows[i] = opaque(rows[i] + 4);
      }
      a = rows[0];
    }
    for (; left; --left, a += a_step, b += b_step, ahead += ahead_step) {
      prefetch(nullptr, ahead);
      step([&](int i) { return a[i * a_row]; });
    }
    if (!Ragged && s.write == Write::kStream) {
      for_rows([&](int i, T* row) {
        UNROLL for (int j = 0; j < N; ++j) store_non_temporal(row + j * L, sums[i][j]);
      });
      continue;
    }
    if (s.write == Write::kAdd)
      for_rows(
          [&](int i, T* row) { UNROLL for (int j = 0; j < N; ++j) sums[i][j] += get(row, j); });
    for_rows([&](int i, T* row) {
      UNROLL for (int j = 0; j < N - Ragged; ++j) store(row + j * L, sums[i][j]);
      if (Ragged) ragged.store(row + (N - 1) * L, sums[i][N - 1]);
    });
  }
}

template <class T, int I>
constexpr typename Tiling<T>::Kernel kernel_at() {
  constexpr int R = I / 16 + 1, N = I / 2 % 8 + 1;
  if constexpr (R <= tuning::tile_rows(N)) return outer_tiles<T, R, N, I % 2>;
  return nullptr;
}

template <class T, int... I>
auto kernel_for(Index rows, Index width, std::integer_sequence<int, I...>) {
  static constexpr typename Tiling<T>::Kernel table[] = {kernel_at<T, I>()...};
  return table[(rows - 1) * 16 + (width - 1) / kLanes<T> * 2 + (width % kLanes<T> != 0)];
}

}  // namespace

template <class T>
Tiling<T>::Tiling(Index rows, Index width, Index vectors) {
  const Index tile = vectors * kLanes<T>;
  const auto all = std::make_integer_sequence<int, 8 * 16>();
  tiles_ = width < tile ? 0 : width / tile, covered_ = tiles_ * tile, rest_ = width - covered_;
  whole_ = kernel_for<T>(rows, tile, all);
  last_ = rest_ ? kernel_for<T>(rows, rest_, all) : nullptr;
}

template class Tiling<float>;
template class Tiling<double>;

}  // namespace kernelops::KERNELOPS_ISA

// Few rows against a b that is contiguous along k: tiles of dot products. A complex row of a is
// used twice, as it is and with its parts exchanged, which gives the real and the imaginary part.
#include "core/blocks.h"
#include "gemm/kernels.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Rows rows against the first `columns` columns, four at a time. A Lone tile has one column, which
// it sums four ways.
template <class T, int Parts, int Rows, bool Lone>
[[gnu::noinline]] void dot_tiles(const Block<T>& p, const T* a_first, const T* b_first, T* c_first,
                                 Index columns) {
  using V = Vec<T>;
  constexpr int L = kLanes<T>, E = kChunk<T>, R = Rows * Parts;
  const Index a_row = p.a.outer, b_row = p.b.outer;
  for (Index column = 0; column < columns; column += Lone ? 1 : 4) {
    V sums[R][4];
    UNROLL for (int i = 0; i < R * 4; ++i) sums[i / 4][i % 4] = V{};
    const T *a = a_first, *b = b_first + column * b_row;
    const auto step = [&](auto get, int way = 0) INLINED {
      V x[R];
      UNROLL for (int i = 0; i < R; ++i) x[i] =
          i % Parts ? flip<1>(x[i - i % Parts]) : get(a + i / Parts * a_row);
      UNROLL for (int j = 0; j < (Lone ? 1 : 4); ++j) {
        const V y = get(b + j * b_row);
        if (R == 1) sums[0][j + way] += x[0] * y;
        UNROLL for (int i = 0; i < (R == 1 ? 0 : R); ++i) multiply_add(sums[i][j + way], x[i], y);
      }
      a += L, b += L;
    };
    const auto whole = [](const T* from) { return load<V>(from); };
    Index left = p.k * Parts;
    for (; Lone && left >= 4 * L; left -= 4 * L) {
      UNROLL for (int way = 0; way < 4; ++way) step(whole, way);
    }
    for (; left >= L; left -= L) step(whole);
    if (left) step([rest = FirstLanes<T>(left)](const T* from) { return rest.load(from); });

    const bool adds = p.write == Write::kAdd;
    if constexpr (Parts == 2) {
      const T a_sign = p.a.conjugate ? -1 : 1, b_sign = p.b.conjugate ? -1 : 1;
      const V signs[] = {alternate<V>(T(1), -a_sign * b_sign), alternate<V>(a_sign, b_sign)};
      UNROLL for (int i = 0; i < R * 4; ++i) sums[i / 4][i % 4] *= signs[i / 4 % 2];
    }
    UNROLL for (int row = 0; row < Rows; ++row) {
      T* const c = c_first + row * p.c_row + column * Parts;
      UNROLL for (int j = 0; j < (Lone ? Parts : 4 * Parts); j += Lone ? 1 : E) {
        if constexpr (Lone) {
          const int i = row * Parts + j;
          c[j] =
              sum_lanes((sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3])) + (adds ? c[j] : 0);
        } else {
          V group[E];
          UNROLL for (int e = 0; e < E; ++e) group[e] =
              sums[row * Parts + e % Parts][(j + e) / Parts];
          store(c + j, adds ? sum_each(group) + load<Vec<T, E>>(c + j) : sum_each(group));
        }
      }
    }
  }
}

// Each group of four columns meets all rows while it is in L1.
template <class T, int Parts, bool Lone>
INLINE void pass_columns(const Block<T>& p, Index begin, Index end) {
  constexpr int kRows = tuning::kDotRows / Parts;
  const Strips strips(p.m, kRows);
  const Index together = strips.count == 1 ? end - begin : Lone ? 1 : 4;
  for (Index column = begin; column < end; column += together)
    for (Index strip = 0, row = 0; strip < strips.count; ++strip)
      with_constant<1, kRows>(strips.rows + (strip < strips.tall), [&](auto rows) {
        dot_tiles<T, Parts, rows(), Lone>(p, p.a.data + row * p.a.outer,
                                          p.b.data + column * p.b.outer,
                                          p.c + row * p.c_row + column * Parts, together);
        row += rows();
      });
}

template <class T, int Parts>
void multiply_dots(const Block<T>& p) {
  const Index bytes = p.m * Parts <= tuning::kDotRows && p.a.inner == Parts
                          ? min(tuning::kLongDotBytes, tuning::kSmallBytes / p.m)
                          : tuning::kDotBytes;
  const Index deep = even_step(p.k, bytes / (Parts * kSize<T>), kLineBytes / kSize<T>);
  const Index ld = padded<T>(deep * Parts), fours = p.n / 4 * 4;
  // Packing aligns the rows, which pays once they are used often.
  const bool packs = p.a.inner != Parts || p.n >= (p.m == 1 ? 128 : 32);
  T* const packed = packs ? static_cast<T*>(thread_workspace(p.m * ld * kSize<T>)) : nullptr;
  for (Index done = 0; done < p.k; done += deep) {
    Block<T> piece = p.depths(done, min(deep, p.k - done));
    if (done) piece.write = Write::kAdd;
    if (packs) pack_rows(piece, packed, ld);
    if (fours) pass_columns<T, Parts, false>(piece, 0, fours);
    if (fours < p.n) pass_columns<T, Parts, true>(piece, fours, p.n);
  }
}

}  // namespace

template <class T>
void multiply_dots(const Block<T>& p) {
  p.parts == 1 ? multiply_dots<T, 1>(p) : multiply_dots<T, 2>(p);
}

template void multiply_dots(const Block<float>&);
template void multiply_dots(const Block<double>&);

}  // namespace kernelops::KERNELOPS_ISA

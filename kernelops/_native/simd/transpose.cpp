#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Splits or merges W interleaved rows. With a constant W, compilers vectorise this.
template <class T, int W, bool Splits>
void interleave(const T* __restrict from, T* __restrict to, Index pitch, Index size) {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (Index i = 0; i < size; ++i) {
    UNROLL for (int w = 0; w < W; ++w) {
      to[Splits ? w * pitch + i : i * W + w] = from[Splits ? i * W + w : w * pitch + i];
    }
  }
}

}  // namespace

template <class T>
void transpose(const T* from, Index from_pitch, T* to, Index to_pitch, Index rows, Index columns,
               Index parts) {
  if (parts == 1 && columns == from_pitch && columns <= 3 && columns >= 2)
    return (columns == 2 ? interleave<T, 2, true> : interleave<T, 3, true>)(from, to, to_pitch,
                                                                            rows);
  if (parts == 1 && rows == to_pitch && rows <= 3 && rows >= 2)
    return (rows == 2 ? interleave<T, 2, false> : interleave<T, 3, false>)(from, to, from_pitch,
                                                                           columns);
  // The lines that are being written must stay in the first cache level until they are full.
  const Index step = to_pitch * kSize<T> % 512 ? 128 : 16;
  for (Index column = 0, count; column < columns; column += count) {
    count = columns - column < 2 * step ? columns - column : step;
    const auto source = [=, from = from + column * parts](Index i) {
      return from + i * from_pitch;
    };
    const auto target = [=, to = to + column * to_pitch](Index j) { return to + j * to_pitch; };
    if (parts == 1) {
      transpose_rows<T, 1>(source, target, rows, count);
    } else {
      transpose_rows<T, 2>(source, target, rows, count);
    }
  }
}

template void transpose(const float*, Index, float*, Index, Index, Index, Index);
template void transpose(const double*, Index, double*, Index, Index, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Splits or merges W interleaved rows. With a constant W, compilers vectorise this.
template <class T, int W, bool Splits>
void interleave(const T* __restrict from, T* __restrict to, Index ld, Index size) {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (Index i = 0; i < size; ++i) {
    UNROLL for (int w = 0; w < W; ++w) {
      to[Splits ? w * ld + i : i * W + w] = from[Splits ? i * W + w : w * ld + i];
    }
  }
}

}  // namespace

template <class T>
void transpose(const T* from, Index from_ld, T* to, Index to_ld, Index rows, Index columns,
               Index parts) {
  if (parts == 1 && columns == from_ld && columns <= 3 && columns >= 2)
    return (columns == 2 ? interleave<T, 2, true> : interleave<T, 3, true>)(from, to, to_ld, rows);
  if (parts == 1 && rows == to_ld && rows <= 3 && rows >= 2) {
    return (rows == 2 ? interleave<T, 2, false> : interleave<T, 3, false>)(from, to, from_ld,
                                                                           columns);
  }
  // The lines that are being written must stay in L1 until they are full.
  const Index step = to_ld * kSize<T> % 512 ? 128 : 16;
  for (Index column = 0, count; column < columns; column += count) {
    count = columns - column < 2 * step ? columns - column : step;
    const auto source = [=, from = from + column * parts](Index i) { return from + i * from_ld; };
    const auto target = [=, to = to + column * to_ld](Index j) { return to + j * to_ld; };
    if (parts == 1) {
      transpose_rows<T, 1>(source, target, rows, count);
    } else {
      transpose_rows<T, 2>(source, target, rows, count);
    }
  }
}

template <class S, class>
void transpose(const S* from, Index from_ld, float* to, Index to_ld, Index rows, Index columns,
               [[maybe_unused]] Index parts) {
  assert(parts == 1);
  // 16 rows fill a cache line of the result, and 8 KiB stay in L1.
  constexpr Index kRows = 16, kColumns = 128;
  alignas(kLineBytes) float widened[kRows * kColumns];
  for (Index row = 0; row < rows; row += kRows) {
    const Index height = min(kRows, rows - row);
    for (Index column = 0; column < columns; column += kColumns) {
      const Index width = min(kColumns, columns - column);
      for (Index i = 0; i < height; ++i)
        convert_row(from + (row + i) * from_ld + column, widened + i * kColumns, width);
      transpose(widened, kColumns, to + column * to_ld + row, to_ld, height, width, 1);
    }
  }
}

template void transpose(const Float16*, Index, float*, Index, Index, Index, Index);
template void transpose(const BFloat16*, Index, float*, Index, Index, Index, Index);
template void transpose(const float*, Index, float*, Index, Index, Index, Index);
template void transpose(const double*, Index, double*, Index, Index, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

// What the two ways of eliminating share. Both take the steps of LAPACK's gesvx: equilibrate,
// factor, and estimate the condition number. kernelops/_ops/conditioning.py judges that number.
// An inverse follows getri's order: PA = LU, then V U = I, then X L = V. Gauss-Jordan elimination
// is simpler, but its residual is up to ten times larger.
#pragma once

#include "core/problems.h"
#include "inverse/tuning.h"
#include "simd/log.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

template <class V>
INLINE V magnitude(V x) {
  using B = Bits<LaneOf<V>>;
  return V(Vec<B, kLanesOf<V>>(x) & std::numeric_limits<B>::max());
}

// Replaces (re, im) by its reciprocal, with no overflow on the way.
template <class V>
INLINE void invert_complex(V& re, V& im) {
  const V scale = larger(re < 0 ? -re : re, im < 0 ? -im : im);
  re /= scale;
  im /= scale;
  const V factor = 1 / (re * re + im * im) / scale;
  re *= factor;
  im *= -factor;
}

// kernelops/_equilibration.py explains the scales. Column scales change neither the pivots nor the
// rounding, so these kernels only scale the rows, and weigh the norms by the columns' sizes.
//
// Returns the scale that brings a magnitude to between 2 and 4, by inverting its exponent bits.
template <class T>
INLINE Vec<T> scale_of(Vec<T> size) {
  using Integers = Vec<Bits<T>>;
  size = larger(splat<Vec<T>>(2 * std::numeric_limits<T>::min()), size);
  return Vec<T>(~Integers(size) & Integers(splat<Vec<T>>(kInfinity<T>)));
}

// The scale that brings a magnitude to between 1 and 2. It leaves a row of ordinary size alone.
template <class T>
INLINE Vec<T> row_scale(Vec<T> size) {
  const Vec<T> most = splat<Vec<T>>(std::numeric_limits<T>::max());
  return scale_of<T>(size + size < most ? size + size : most);
}

// Columns are scaled first if the row maxima's exponents sum to this much more than the columns'.
constexpr int kColumnsMargin = 4;

// A row's scale if columns are scaled first. `scaled` is its largest magnitude after the column
// scales. Those are never applied to the matrix, so this scale also shrinks a huge matrix.
template <class T>
INLINE Vec<T> row_scale_after_columns(Vec<T> scaled, Vec<T> largest_of_all) {
  constexpr T kHuge = std::numeric_limits<T>::max() * T(0x1p-24);
  return scale_of<T>(scaled * larger(splat<Vec<T>>(T(1)), largest_of_all * (1 / kHuge)));
}

// The scale whose square brings a magnitude on the diagonal to between 1 and kDiagonalLimit.
template <class T>
INLINE Vec<T> diagonal_scale(Vec<T> size) {
  using Unsigned = Vec<std::make_unsigned_t<Bits<T>>>;
  const Unsigned root = (Unsigned(scale_of<T>(size)) + Unsigned(splat<Vec<T>>(T(1)))) >> 1;
  return Vec<T>(root & Unsigned(splat<Vec<T>>(kInfinity<T>)));
}
constexpr int kDiagonalLimit = 4;

// The power of two at or below a column's largest magnitude. A column that is so small that it may
// have underflowed stays small, and so raises the condition number.
template <class T>
INLINE Vec<T> column_size(Vec<T> largest) {
  using Integers = Vec<Bits<T>>;
  constexpr T kLeast = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  largest = larger(splat<Vec<T>>(kLeast), largest);
  return Vec<T>(Integers(largest) & Integers(splat<Vec<T>>(kInfinity<T>)));
}

// x / size, for a power of two from column_size.
template <class T>
INLINE Vec<T> divided(Vec<T> x, Vec<T> size) {
  using Integers = Vec<Bits<T>>;
  return x * Vec<T>((2 * kExponentBias<T> << kFractionBits<T>)-Integers(size));
}

// A solution in single precision that is not finite counts as ill-conditioned, since in double
// precision it might not overflow.
template <class T>
constexpr bool kReportsOverflow = sizeof(T) == 4;

// Fills the result of a matrix that is not finite, or else has a pivot of zero.
template <class T>
void write_failure(const Systems<T>& p, Index position, bool is_finite) {
  p.conditions[position] = is_finite ? kInfinity<T> : kNaN<T>;
  if (is_finite) *p.passes_limit = true;
  if (p.job == Job::kDeterminant) {
    fill(p.out + position * p.parts, p.parts, is_finite ? T(0) : kNaN<T>);
    p.logarithms[position] = is_finite ? -kInfinity<T> : kNaN<T>;
    return;
  }
  const Index size = p.n * (p.job == Job::kInvert ? p.n : p.columns) * p.parts;
  fill(p.out + position * size, size, kNaN<T>);
}

// For a condition number that is beyond the limit, or is NaN after an overflow.
template <class T>
void report_condition(const Systems<T>& p, Index position, T condition) {
  p.conditions[position] = condition == condition ? condition : kInfinity<T>;
  if (!*p.passes_limit) *p.passes_limit = true;
}

// For a determinant of (re + i im) * exp(logarithm).
template <class T>
INLINE void write_determinant(const Systems<T>& p, Index position, double re, double im,
                              double logarithm) {
  const double size = p.parts == 1 ? __builtin_fabs(re) : __builtin_sqrt(re * re + im * im);
  p.out[position * p.parts] = T(p.parts == 1 ? __builtin_copysign(1, re) : re / size);
  if (p.parts == 2) p.out[2 * position + 1] = T(im / size);
  p.logarithms[position] = T(__builtin_log(size) + logarithm);
}

// These take the matrices from `begin` to `end`: one in each lane, or one after the other.
template <class T>
void eliminate_interleaved(const Systems<T>& problem, Index begin, Index end);
template <class T>
void eliminate_blocked(const Systems<T>& problem, Index begin, Index end, Index threads);

}  // namespace kernelops::KERNELOPS_ISA

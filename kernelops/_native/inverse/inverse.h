// What the two ways of eliminating share. An inverse follows LAPACK's order: PA = LU, then V U = I,
// then X L = V. Gauss-Jordan elimination is simpler, but its residual is up to ten times larger.
#pragma once

#include <limits>

#include "core/problems.h"
#include "inverse/tuning.h"
#include "simd/shuffle.h"

namespace kernelops::KERNELOPS_ISA {

template <class V>
INLINE V magnitude(V x) {
  using B = Bits<LaneOf<V>>;
  return V(Vec<B, kLanesOf<V>>(x) & std::numeric_limits<B>::max());
}

// Replaces (re, im) by its reciprocal, with no overflow on the way.
template <class V>
INLINE void invert_complex(V& re, V& im) {
  const V x = re < 0 ? -re : re;
  const V y = im < 0 ? -im : im;
  const V scale = x > y ? x : y;
  re /= scale;
  im /= scale;
  const V factor = 1 / (re * re + im * im) / scale;
  re *= factor;
  im *= -factor;
}

// Norms are 1-norms of |re| + |im|, times this. They then overflow for no finite matrix.
template <class T>
INLINE T norm_scale(Index n) {
  return 1 / T(2 * n + 2);
}

// Whether a matrix needs a closer look, from its scaled norm and its inverse's. A huge one always
// does, since its elimination may have overflowed.
template <class V>
INLINE auto is_suspect(V norm, V inverse_norm, Index n, double limit) {
  using T = LaneOf<V>;
  const T scale = norm_scale<T>(n);
  const T safe = T(limit) * scale * scale / std::numeric_limits<T>::epsilon();
  return ~((norm * inverse_norm < safe) & (norm < std::numeric_limits<T>::max() * T(0x1p-20)));
}

// The verdict on a finite matrix, from its computed inverse.
template <class T>
Verdict judge(const Systems<T>& problem, Index position, const T* inverse);

// Fills the result of a matrix that is singular, or else not finite.
template <class T>
void write_failure(const Systems<T>& problem, Index position, bool is_singular);

template <class T>
INLINE void record(const Systems<T>& p, Index position, Verdict verdict) {
  p.verdicts[position] = verdict;
  if (verdict == Verdict::kSingular) write_failure(p, position, true);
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

// What the two ways of inverting share. Both follow LAPACK's order: PA = LU, then V U = I, then
// X L = V. Gauss-Jordan elimination is simpler, but its residual is up to ten times larger.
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

// Keeps the worse of the two, or of equals the earlier.
INLINE void keep_worse(InverseStatus& status, const InverseStatus& other) {
  if (other.position < 0) return;
  const bool is_earlier = other.singular == status.singular && other.position < status.position;
  if (status.position < 0 || other.singular > status.singular || is_earlier) status = other;
}

// Judges one matrix by its scaled norms, and fills its inverse with NaN if it was not finite.
template <class T>
INLINE InverseStatus judge(const Inverse<T>& p, Index position, bool singular, T norm,
                           T inverse_norm) {
  if (!(norm <= std::numeric_limits<T>::max())) {
    const Index size = p.n * p.n * p.parts;
    fill(p.out + position * size, size, std::numeric_limits<T>::quiet_NaN());
    return {};
  }
  const double scale = norm_scale<T>(p.n);
  const double condition = double(norm) * double(inverse_norm) / (scale * scale);
  if (!singular && condition * std::numeric_limits<T>::epsilon() < 1) return {};
  return {position, singular, singular || condition != condition ? __builtin_inf() : condition};
}

// These invert the matrices from `begin` to `end`: one in each lane, or one after the other.
template <class T>
InverseStatus invert_interleaved(const Inverse<T>& problem, Index begin, Index end);
template <class T>
InverseStatus invert_blocked(const Inverse<T>& problem, Index begin, Index end, Index threads);

}  // namespace kernelops::KERNELOPS_ISA

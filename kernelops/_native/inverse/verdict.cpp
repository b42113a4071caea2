// Whether an inverse has correct digits. kernelops/_types.py has the rule and its reasons.
#include "inverse/inverse.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Goes over all a[i][j] * x[j][i], a few i at a time, so that those rows of a stay in L1.
template <class T, int Parts>
double doubt_of(const T* a, const T* x, Index n, bool adjoint) {
  constexpr Index kTile = 16;
  constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  const Index row = adjoint ? Parts : n * Parts;
  const Index column = adjoint ? n * Parts : Parts;
  double all_sizes = 0, misses = 0;
  for (Index first = 0; first < n; first += kTile) {
    const Index count = min(kTile, n - first);
    double sizes[kTile] = {}, diagonal[kTile] = {};
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < count; ++i) {
        const T* const y = a + (first + i) * row + j * column;
        const T* const z = x + (j * n + first + i) * Parts;
        double re = double(y[0]) * z[0], im = 0;
        if constexpr (Parts == 2) {
          const double y_im = adjoint ? -y[1] : y[1];
          re -= y_im * z[1];
          im = double(y[0]) * z[1] + y_im * z[0];
        }
        sizes[i] += Parts == 1 ? __builtin_fabs(re) : __builtin_fabs(re) + __builtin_fabs(im);
        diagonal[i] += re;
      }
    }
    for (Index i = 0; i < count; ++i) {
      all_sizes += sizes[i];
      const double miss = __builtin_fabs(diagonal[i] - 1);
      const bool is_capped = sizes[i] * __builtin_sqrt(kEpsilon) > tuning::kLeastMiss;
      if (miss < tuning::kLeastMiss) continue;
      misses += is_capped ? __builtin_fmin(miss, 3 * sizes[i] * kEpsilon) : miss;
    }
  }
  return all_sizes * kEpsilon + misses;
}

}  // namespace

template <class T>
Verdict judge(const Systems<T>& p, Index position, const T* inverse) {
  const T* const a = p.a + position * p.n * p.n * p.parts;
  const double doubt = (p.parts == 1 ? doubt_of<T, 1> : doubt_of<T, 2>)(a, inverse, p.n, p.adjoint);
  if (doubt < tuning::kDoubtful) return Verdict::kFine;
  // An inverse that overflows says nothing against the determinant.
  if (p.job == Job::kDeterminant && !__builtin_isfinite(doubt)) return Verdict::kDoubtful;
  return doubt < tuning::kSingular ? Verdict::kDoubtful : Verdict::kSingular;
}

template <class T>
void write_failure(const Systems<T>& p, Index position, bool is_singular) {
  constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
  if (is_singular) p.verdicts[position] = Verdict::kSingular;
  if (p.job == Job::kDeterminant) {
    fill(p.out + position * p.parts, p.parts, is_singular ? T(0) : kNaN);
    p.logarithms[position] = is_singular ? -std::numeric_limits<T>::infinity() : kNaN;
    return;
  }
  const Index size = p.n * (p.job == Job::kInvert ? p.n : p.columns) * p.parts;
  fill(p.out + position * size, size, kNaN);
}

template Verdict judge(const Systems<float>&, Index, const float*);
template Verdict judge(const Systems<double>&, Index, const double*);
template void write_failure(const Systems<float>&, Index, bool);
template void write_failure(const Systems<double>&, Index, bool);

}  // namespace kernelops::KERNELOPS_ISA

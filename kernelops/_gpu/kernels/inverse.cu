// Inverts small matrices in registers, and prepares and judges the large ones of cuBLAS and
// cuSOLVER. Input matrices have any strides, which count numbers.

template <class R>
DEVICE R magnitude(R x) {
  return fabs(x);
}
template <class R>
DEVICE R magnitude(Complex<R> z) {
  return fabs(z.re) + fabs(z.im);
}

// 0 for a finite number, and NaN otherwise.
template <class T>
DEVICE auto taint(T x) {
  return magnitude(x * T(0));
}

template <class R>
DEVICE R conjugate(R x) {
  return x;
}
template <class R>
DEVICE Complex<R> conjugate(Complex<R> z) {
  return {z.re, -z.im};
}

template <class R>
DEVICE R reciprocal(R x) {
  return 1 / x;
}
template <class R>
DEVICE Complex<R> reciprocal(Complex<R> z) {  // Scaled, so that no square overflows.
  const R scale = 1 / magnitude(z), re = z.re * scale, im = z.im * scale;
  const R factor = scale / (re * re + im * im);
  return {re * factor, -im * factor};
}

// x - f * y
template <class R>
DEVICE R minus_product(R x, R f, R y) {
  return x - f * y;
}
template <class R>
DEVICE Complex<R> minus_product(Complex<R> x, Complex<R> f, Complex<R> y) {
  return {x.re - f.re * y.re + f.im * y.im, x.im - f.re * y.im - f.im * y.re};
}

template <class R>
DEVICE R nan_as_infinity(R x) {
  return x == x ? x : R(infinity());
}

// NaN in every part.
template <class T>
DEVICE T spoiled() {
  return T(not_a_number()) * T(not_a_number());
}

template <class R>
DEVICE R real_part(R x) {
  return x;
}
template <class R>
DEVICE R real_part(Complex<R> z) {
  return z.re;
}

template <class R>
DEVICE R miss(R diagonal, R sizes, R root_of_epsilon) {
  const R distance = fabs(diagonal - 1), least = R(1) / 32;
  const R cap = 3 * sizes * root_of_epsilon * root_of_epsilon;
  if (distance < least) return 0;
  return sizes * root_of_epsilon > least && distance > cap ? cap : distance;
}

template <class T>
DEVICE double epsilon() {
  return sizeof(magnitude(T())) == 4 ? 0x1p-23 : 0x1p-52;
}

// As in kernelops/_types.py, which has the rule.
enum Verdict { kFine, kDoubtful, kSingular };

// `sizes` sums the magnitudes of all a[i][j] * inverse[j][i], and `misses` each `miss` of a
// product's diagonal.
template <class T>
DEVICE Verdict judge(double sizes, double misses) {
  const double doubt = sizes * epsilon<T>() + misses;
  return doubt < 1.0 / 16 ? kFine : doubt < 0.75 ? kDoubtful : kSingular;
}

// `verdicts` may be null. `status` counts those that are not fine, so the host need read no more.
DEVICE void report(unsigned char* verdicts, Count* status, Index matrix, Verdict verdict) {
  if (!verdicts) return;
  verdicts[matrix] = static_cast<unsigned char>(verdict);
  if (verdict != kFine) atomicAdd(status, Count(1));
}

template <int Lanes, class R>
DEVICE R sum_in_group(R value) {
  UNROLL for (int distance = Lanes / 2; distance; distance /= 2) {
    value += from_lane(value, warp_lane() ^ distance);
  }
  return value;
}

// Gauss-Jordan on matrices of up to N by N, with one column in each lane, so that loads and stores
// are whole rows. Pivots are chosen among the lanes and never moved. The registers turn by one in
// each step, which keeps the pivot in x[0] without unrolling the steps.
template <class T, int N>
KERNEL_FITTING(sizeof(T) * N <= 64    ? 3
               : sizeof(T) * N <= 128 ? 2
                                      : 1)
invert_small(const T* a, Index matrix_step, Index row_step, Index column_step, Index conjugates,
             Index count, Index size, T* out, unsigned char* verdicts, Count* status) {
  using Real = decltype(magnitude(T()));
  constexpr int G = N <= 2 ? 2 : N <= 4 ? 4 : N <= 8 ? 8 : N <= 16 ? 16 : 32;
  const int n = int(size), lane = warp_lane() % G, first_lane = warp_lane() - lane;
  FOR_EACH_IN_WARPS(thread, count * G) {
    const Index matrix = thread / G;
    const bool active = matrix < count && lane < n;
    T x[N];
    Index at = matrix * matrix_step + lane * column_step;
    UNROLL for (int j = 0; j < N; ++j, at += row_step) x[j] = active && j < n ? a[at] : T(0);
    Real tainted = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      if (conjugates) x[j] = conjugate(x[j]);
      tainted += taint(x[j]);
    }
    const bool finite = !largest_in_group<G>(int(tainted != 0));

    int my_step = -1, pivot_of_step = 0;  // The second is that of step `lane`.
    bool singular = false;
    T scale = 0;
    _Pragma("unroll 1") for (int step = 0; step < n; ++step) {
      const Real offer = active && my_step < 0 ? nan_as_infinity(magnitude(x[0])) : Real(-1);
      const Real best = largest_in_group<G>(offer);
      const int pivot = __ffs(__ballot_sync(kWholeWarp, offer == best) >> first_lane) - 1;
      const T inverse = reciprocal(from_lane(x[0], first_lane + pivot));
      const T factor = lane == pivot ? T(0) : x[0] * inverse;
      UNROLL for (int j = 1; j < N; ++j) {
        x[j - 1] = minus_product(x[j], factor, from_lane(x[j], first_lane + pivot));
      }
      x[N - 1] = lane == pivot ? T(1) : factor * T(-1);
      if (lane == pivot) my_step = step, scale = inverse;
      if (lane == step) pivot_of_step = pivot;
      singular |= best == 0;
    }

    // The lane has column my_step of the inverse, which meets that row of the matrix.
    const Real root = Real(sqrt(epsilon<T>()));
    Real sizes = 0, own_diagonal = 0, misses = 0;
    const Index own_row = matrix * matrix_step + my_step * row_step;
    UNROLL for (int j = 0; j < N; ++j) {
      const int step = j - (N - n), row = from_lane(pivot_of_step, first_lane + (step & (G - 1)));
      if (step < 0) continue;
      const T entry = active ? a[own_row + row * column_step] : T(0);
      x[j] = x[j] * scale;
      const T term = active ? (conjugates ? conjugate(entry) : entry) * x[j] : T(0);
      sizes += magnitude(term), own_diagonal += real_part(term);
      misses += miss(sum_in_group<G>(real_part(term)), sum_in_group<G>(magnitude(term)), root);
    }
    // Pivoting by columns keeps one of the two products near the identity even if that is wrong.
    const Real own_misses = sum_in_group<G>(active ? miss(own_diagonal, sizes, root) : Real(0));
    const Verdict found =
        judge<T>(sum_in_group<G>(sizes), own_misses > misses ? own_misses : misses);
    const Verdict verdict = !finite ? kFine : singular ? kSingular : found;
    UNROLL for (int j = 0; j < N; ++j) {
      const int step = j - (N - n), row = from_lane(pivot_of_step, first_lane + (step & (G - 1)));
      if (!active || step < 0) continue;
      out[matrix * n * n + (row * n + my_step)] =
          finite && verdict != kSingular ? x[j] : spoiled<T>();
    }
    if (active && lane == 0) report(verdicts, status, matrix, verdict);
  }
}

// Raises zeroed `norms` to the bits of each 1-norm, or of NaN for a matrix that is not finite.
// Such bits are ordered as the numbers are. 1 << lane_bits threads share a column.
template <class T>
KERNEL measure_norms(const T* a, Index matrix_step, Index row_step, Index column_step, Index count,
                     Index n, Count* norms, Index lane_bits) {
  const int lanes = 1 << lane_bits;
  const int columns = 32 >> lane_bits;  // of a warp; neighbouring lanes read neighbouring ones
  FOR_EACH_IN_WARPS(thread, (count * n + columns - 1) / columns * 32) {
    const Index column = thread / 32 * columns + warp_lane() % columns;
    const int first_row = warp_lane() / columns;
    const bool active = column < count * n;
    const Index top = column / n * matrix_step + column % n * column_step;
    double sum = 0;
    for (Index row = first_row; active && row < n; row += lanes)
      sum += magnitude(a[top + row * row_step]) + taint(a[top + row * row_step]);
    for (int distance = columns; distance < 32; distance *= 2)
      sum += from_lane(sum, warp_lane() ^ distance);
    if (active && first_row == 0)
      atomicMax(norms + column / n, Count(__double_as_longlong(sum == sum ? sum : not_a_number())));
  }
}

// A power of two that brings a huge or tiny complex matrix near 1, whatever division the library
// uses.
template <class T>
DEVICE T rescaling(double norm) {
  constexpr bool complex = sizeof(T) > sizeof(magnitude(T()));
  if (!complex || !(norm > 0x1p40 || (norm < 0x1p-40 && norm > 0))) return T(1);
  const int exponent = ilogb(norm), most = sizeof(T) == 8 ? 120 : 1000;
  return T(ldexp(1.0, exponent > most ? -most : exponent < -most ? most : -exponent));
}

// Copies the matrices to `work`, with the identity in place of one that is not finite, and sets
// `out` to the identity. `pointers` receives the address of each matrix of the two.
template <class T>
KERNEL stage_large(const T* a, Index matrix_step, Index row_step, Index column_step,
                   Index conjugates, Index count, Index n, const Count* norms, T* work, T* out,
                   Count* pointers) {
  FOR_EACH(element, count * n * n) {
    const Index matrix = element / (n * n), row = element / n % n, column = element % n;
    const double norm = __longlong_as_double(Index(norms[matrix]));
    const T x = a[matrix * matrix_step + row * row_step + column * column_step];
    const T identity = T(row == column);
    work[element] = norm != norm ? identity : (conjugates ? conjugate(x) : x) * rescaling<T>(norm);
    out[element] = identity;
    if (row == 0 && column == 0)
      pointers[matrix] = Count(work + element), pointers[count + matrix] = Count(out + element);
  }
}

// Adds what `judge` needs to two zeroed `sums` for each matrix. `inverse` is as the library left
// it. 1 << lane_bits threads share a row of it.
template <class T>
KERNEL sum_terms(const T* a, Index matrix_step, Index row_step, Index column_step, Index conjugates,
                 Index count, Index n, const Count* norms, const T* inverse, double* sums,
                 Index lane_bits) {
  const int lanes = 1 << lane_bits;
  FOR_EACH_IN_WARPS(thread, count * n << lane_bits) {
    const Index line = thread >> lane_bits, matrix = line / n, row = line % n;
    const bool active = matrix < count;
    const T scale = active ? rescaling<T>(__longlong_as_double(Index(norms[matrix]))) : T(1);
    double sizes = 0, diagonal = 0;
    for (Index j = thread % lanes; active && j < n; j += lanes) {
      const T x = a[matrix * matrix_step + j * row_step + row * column_step];
      const T term = (conjugates ? conjugate(x) : x) * scale * inverse[line * n + j];
      sizes += magnitude(term), diagonal += real_part(term);
    }
    for (int distance = 1; distance < lanes; distance *= 2) {
      sizes += from_lane(sizes, warp_lane() ^ distance);
      diagonal += from_lane(diagonal, warp_lane() ^ distance);
    }
    if (active && thread % lanes == 0)
      atomicAdd(sums + 2 * matrix, sizes),
          atomicAdd(sums + 2 * matrix + 1, miss(diagonal, sizes, sqrt(epsilon<T>())));
  }
}

template <class T>
KERNEL finish_large(T* out, Index count, Index n, const Count* norms, const double* sums,
                    const int* zero_pivots, unsigned char* verdicts, Count* status) {
  FOR_EACH(element, count * n * n) {
    const Index matrix = element / (n * n);
    const double norm = __longlong_as_double(Index(norms[matrix]));
    const T scale = rescaling<T>(norm);
    const Verdict found = judge<T>(sums[2 * matrix], sums[2 * matrix + 1]);
    const Verdict verdict = norm != norm ? kFine : zero_pivots[matrix] ? kSingular : found;
    if (norm != norm || verdict == kSingular) {
      out[element] = spoiled<T>();
    } else if (magnitude(scale) != 1) {
      out[element] = out[element] * scale;
    }
    if (element == matrix * n * n) report(verdicts, status, matrix, verdict);
  }
}

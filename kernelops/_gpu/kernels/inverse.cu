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

// Each slot keeps the first matrix of its kind, as its distance from the end of the batch: slot 0
// a zero pivot, and slot 1 a condition number of at least `limit`, whose top 24 bits follow.
DEVICE void report(Count* status, Index from_end, bool singular, double condition, double limit) {
  if (singular) atomicMax(status, Count(from_end));
  condition = nan_as_infinity(condition);
  if (condition >= limit)
    atomicMax(status + 1, Count(from_end) << 24 | Count(__double_as_longlong(condition)) >> 40);
}

// Gauss-Jordan on matrices of up to N by N, with one column in each lane, so that loads and stores
// are whole rows. Pivots are chosen among the lanes and never moved. The registers turn by one in
// each step, which keeps the pivot in x[0] without unrolling the steps. `status` may be null.
template <class T, int N>
KERNEL_FITTING(sizeof(T) * N <= 64    ? 3
               : sizeof(T) * N <= 128 ? 2
                                      : 1)
invert_small(const T* a, Index matrix_step, Index row_step, Index column_step, Index conjugates,
             Index count, Index size, T* out, double limit, Count* status) {
  using Real = decltype(magnitude(T()));
  constexpr int G = N <= 2 ? 2 : N <= 4 ? 4 : N <= 8 ? 8 : N <= 16 ? 16 : 32;
  const int n = int(size), lane = warp_lane() % G, first_lane = warp_lane() - lane;
  FOR_EACH_IN_WARPS(thread, count * G) {
    const Index matrix = thread / G;
    const bool active = matrix < count && lane < n;
    T x[N];
    Index at = matrix * matrix_step + lane * column_step;
    UNROLL for (int j = 0; j < N; ++j, at += row_step) x[j] = active && j < n ? a[at] : T(0);
    Real norm = 0, tainted = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      if (conjugates) x[j] = conjugate(x[j]);
      norm += magnitude(x[j]), tainted += taint(x[j]);
    }
    const bool finite = !largest_in_group<G>(int(tainted != 0));
    norm = largest_in_group<G>(nan_as_infinity(norm));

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

    Real inverse_norm = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      const int step = j - (N - n), row = from_lane(pivot_of_step, first_lane + (step & (G - 1)));
      if (!active || step < 0) continue;
      const T entry = finite ? x[j] * scale : spoiled<T>();
      inverse_norm += magnitude(entry);
      out[matrix * n * n + (row * n + my_step)] = entry;
    }
    inverse_norm = largest_in_group<G>(nan_as_infinity(inverse_norm));
    if (status && active && lane == 0 && finite)
      report(status, count - matrix, singular, double(norm) * inverse_norm, limit);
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

// `inverse_norms` are those of `out` as the library left it. Like `status`, they may be null.
template <class T>
KERNEL finish_large(T* out, Index count, Index n, const Count* norms, const Count* inverse_norms,
                    const int* zero_pivots, double limit, Count* status) {
  FOR_EACH(element, count * n * n) {
    const Index matrix = element / (n * n);
    const double norm = __longlong_as_double(Index(norms[matrix]));
    const T scale = rescaling<T>(norm);
    const bool singular = zero_pivots[matrix] != 0;
    if (norm != norm || singular) {
      out[element] = spoiled<T>();
    } else if (magnitude(scale) != 1) {
      out[element] = out[element] * scale;
    }
    if (status && element == matrix * n * n && norm == norm) {
      const double inverse_norm = __longlong_as_double(Index(inverse_norms[matrix]));
      report(status, count - matrix, singular, norm * magnitude(scale) * inverse_norm, limit);
    }
  }
}

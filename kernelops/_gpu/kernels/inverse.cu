// Inverts small matrices in registers. Input matrices have any strides, which count numbers.

template <class R>
DEVICE R magnitude(R x) {
  return fabs(x);
}
template <class R>
DEVICE R magnitude(Complex<R> z) {
  return fabs(z.re) + fabs(z.im);
}

template <class R>
DEVICE R largest_part(R x) {
  return fabs(x);
}
template <class R>
DEVICE R largest_part(Complex<R> z) {
  return fmax(fabs(z.re), fabs(z.im));
}

template <class R>
DEVICE R scaled(R x, R scale) {
  return x * scale;
}
template <class R>
DEVICE Complex<R> scaled(Complex<R> z, R scale) {
  return {z.re * scale, z.im * scale};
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

// The exponent of a magnitude, clamped so that 2^-exponent is a normal number. It gives the scales
// that kernelops/_equilibration.py explains.
template <class R>
DEVICE int exponent_of(R size, bool is_of_column = false) {
  constexpr bool single = sizeof(R) == 4;
  const R tiny = R(single ? 0x1p-126 : 0x1p-1022), epsilon = R(single ? 0x1p-23 : 0x1p-52);
  return ilogb(fmin(fmax(size, is_of_column ? tiny / epsilon : tiny), 1 / tiny));
}

// Gauss-Jordan on matrices of up to N by N, with one column in each lane, so that loads and stores
// are whole rows. Pivots are chosen among the lanes and never moved. The registers rotate by one in
// each step, which keeps the pivot in x[0] without unrolling the steps.
template <class T, int N>
KERNEL_FITTING(sizeof(T) * N <= 64    ? 3
               : sizeof(T) * N <= 128 ? 2
                                      : 1)
invert_small(const T* a, Index matrix_step, Index row_step, Index column_step, Index conjugates,
             Index count, Index size, T* out, decltype(magnitude(T()))* conditions) {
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

    // A lane chooses the scale of its own column, and that of the row with the same number.
    const T* const own_row = a + matrix * matrix_step + lane * row_step;
    const Real diagonal = active ? largest_part(own_row[lane * column_step]) : Real(1);
    const Real by_diagonal = ldexp(Real(1), -(exponent_of(diagonal) >> 1));
    Real of_column = 0, largest = 0, weighted = 0, top = 0;
    UNROLL for (int j = 0; j < N; ++j) of_column = fmax(of_column, largest_part(x[j]));
    const Real weight = ldexp(Real(1), -exponent_of(of_column));
    _Pragma("unroll 1") for (int j = 0; j < n; ++j) {
      const Real size = active ? largest_part(own_row[j * column_step]) : Real(0);
      largest = fmax(largest, size);
      weighted = fmax(weighted, size * from_lane(weight, first_lane + j));
      top = fmax(top, size * from_lane(by_diagonal, first_lane + j) * by_diagonal);
    }
    int excess = exponent_of(largest) - exponent_of(of_column);
    UNROLL for (int distance = G / 2; distance; distance /= 2) {
      excess += from_lane(excess, warp_lane() ^ distance);
    }
    const Real by_size = ldexp(Real(1), -exponent_of(excess > 4 ? weighted : largest));
    const Real row_scale = largest_in_group<G>(top) < 4 ? by_diagonal : by_size;
    largest = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      largest = fmax(largest, largest_part(x[j]) * from_lane(row_scale, first_lane + j));
    }
    const Real column_scale = ldexp(Real(1), -exponent_of(largest, true));
    Real sum = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      x[j] = scaled(scaled(x[j], column_scale), from_lane(row_scale, first_lane + j));
      sum += magnitude(x[j]);
    }
    const Real norm = largest_in_group<G>(nan_as_infinity(sum));

    int my_step = -1, pivot_of_step = 0;  // pivot_of_step is the pivot lane of step number `lane`.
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

    // The lane has column my_step of the inverse.
    const Real last_scale = from_lane(row_scale, first_lane + (my_step & (G - 1)));
    sum = 0;
    UNROLL for (int j = 0; j < N; ++j) {
      const int step = j - (N - n), row = from_lane(pivot_of_step, first_lane + (step & (G - 1)));
      const Real first_scale = from_lane(column_scale, first_lane + (row & (G - 1)));
      if (!active || step < 0) continue;
      const T entry = x[j] * scale;
      sum += magnitude(entry);
      out[matrix * n * n + (row * n + my_step)] =
          finite ? scaled(scaled(entry, first_scale), last_scale) : spoiled<T>();
    }
    const Real condition = norm * largest_in_group<G>(nan_as_infinity(sum));
    if (active && lane == 0)
      conditions[matrix] = !finite ? Real(not_a_number()) : singular ? Real(infinity()) : condition;
  }
}

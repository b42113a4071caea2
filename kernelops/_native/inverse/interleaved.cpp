// Batches of small systems, one matrix in each lane. Each lane pivots for itself, through blends.
// Every entry is finished by one dot product, so sums stay in registers.
#include "core/blocks.h"
#include "inverse/inverse.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// One entry of as many matrices as there are lanes.
template <class T, int Parts>
struct Entry {
  Vec<T> part[Parts];

  INLINE void add_product(const Entry& x, const Entry& y) {
    part[0] += x.part[0] * y.part[0];
    if constexpr (Parts == 2) {
      part[0] -= x.part[1] * y.part[1];
      part[1] += x.part[0] * y.part[1];
      part[1] += x.part[1] * y.part[0];
    }
  }
  INLINE Entry operator*(const Entry& other) const {
    if constexpr (Parts == 1) return {part[0] * other.part[0]};
    Entry product{};
    product.add_product(*this, other);
    return product;
  }
  INLINE Entry operator*(Vec<T> scale) const {
    Entry product;
    UNROLL for (int q = 0; q < Parts; ++q) { product.part[q] = part[q] * scale; }
    return product;
  }
  INLINE Entry operator-(Entry other) const {
    UNROLL for (int q = 0; q < Parts; ++q) { other.part[q] = part[q] - other.part[q]; }
    return other;
  }
  INLINE Vec<T> size() const {
    return Parts == 1 ? magnitude(part[0]) : magnitude(part[0]) + magnitude(part[Parts - 1]);
  }
  INLINE Vec<T> largest_part() const {
    return Parts == 1 ? size() : larger(magnitude(part[0]), magnitude(part[Parts - 1]));
  }
  INLINE Entry reciprocal() const {
    Entry result = *this;
    if constexpr (Parts == 1) result.part[0] = 1 / part[0];
    if constexpr (Parts == 2) invert_complex(result.part[0], result.part[1]);
    return result;
  }
};

// N is the size where it is a constant, and 0 otherwise.
template <class T, int Parts, int N>
class Interleaved {
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  using E = Entry<T, Parts>;
  static constexpr int L = kLanes<T>, kRows = 4;

 public:
  // A tiny matrix is one long chain of dependent operations. So several vectors of matrices pass
  // each stage together, and the processor overlaps their chains.
  static void run(const Systems<T>& p, Index begin, Index end) {
    constexpr Index kTogether = N ? tuning::kVectorsTogether : 1;
    const Index entries = p.n * (2 * ld_of(p.n) + 4 + p.columns);
    E* const memory = static_cast<E*>(thread_workspace(kTogether * entries * kSize<E>));
    for (; begin < end; begin += kTogether * L) {
      V norms[kTogether], inverse_norms[kTogether];
      Mask zero_pivots[kTogether];
      const auto stage = [&](const auto& body) INLINED {
        for (Index i = 0, first = begin; i < kTogether && first < end; ++i, first += L)
          body(Interleaved(p, memory + i * entries, first, min(L, end - first)), i);
      };
      stage([](const Interleaved& lanes, Index) INLINED { lanes.read(); });
      stage([&](const Interleaved& lanes, Index i) INLINED { norms[i] = lanes.equilibrate(); });
      stage([&](const Interleaved& lanes, Index i) INLINED { zero_pivots[i] = lanes.factor(); });
      if (p.job == Job::kSolve) {
        const auto solve = [&](Index columns) INLINED {
          stage([=](const Interleaved& lanes, Index) INLINED { lanes.read_sides(columns); });
          stage([=](const Interleaved& lanes, Index) INLINED { lanes.solve(columns); });
          stage([=](const Interleaved& lanes, Index) INLINED { lanes.write_solutions(columns); });
        };
        p.columns == 1 && N ? solve(1) : solve(p.columns);
      }
      if (p.job == Job::kDeterminant) {
        stage([](const Interleaved& lanes, Index) INLINED { lanes.multiply_pivots(); });
        stage([](const Interleaved& lanes, Index) INLINED { lanes.write_determinants(); });
      }
      if (p.job == Job::kInvert) {
        stage([&](const Interleaved& lanes, Index i)
                  INLINED { inverse_norms[i] = lanes.invert(); });
      } else {
        stage([&](const Interleaved& lanes, Index i)
                  INLINED { inverse_norms[i] = lanes.estimate_inverse_norm(norms[i]); });
      }
      stage([&](const Interleaved& lanes, Index i)
                INLINED { lanes.write_conditions(norms[i], inverse_norms[i], zero_pivots[i]); });
    }
  }

 private:
  INLINE Interleaved(const Systems<T>& p, E* memory, Index first, Index count)
      : p_(p), n_(p.n), first_(first), count_(count) {
    lu_ = memory;
    diagonal_ = lu_ + n() * ld();
    pivots_ = reinterpret_cast<Mask*>(diagonal_ + n());
    row_scales_ = reinterpret_cast<V*>(diagonal_ + 2 * n());
    column_sizes_ = reinterpret_cast<V*>(diagonal_ + 3 * n());
    x_ = diagonal_ + 4 * n();
    b_ = x_ + n() * ld();
  }

  // Returns the norms of the equilibrated matrices' inverses.
  INLINE V invert() const {
    for_blocks(0, [&](Index row, auto rows) { invert_rows<rows()>(row); });
    for (Index k = n() - 2; k >= 0; --k) exchange(x_, k, 1, ld(), n());
    V norm{}, poison{};
    for_steps([&](Index j) INLINED {
      const V scale = row_scales_[j];
      V sum{};
      for_steps([&](Index i) INLINED {
        E& entry = x_[i * ld() + j];
        sum += entry.size() * column_sizes_[i];
        entry = entry * scale;
      });
      norm = larger(norm, sum);
      poison += sum * 0;
    });
    const Index size = n() * n() * Parts;
    move_rows(x_, [&](T* lanes, Index offset, Index length) INLINED {
      from_lanes(lanes, p_.out + first_ * size + offset, size, length);
    });
    return norm + poison;
  }

  INLINE void write_conditions(V norm, V inverse_norm, Mask has_zero_pivot) const {
    const V condition = norm * inverse_norm;
    write_lanes(p_.conditions, condition);
    if (!any(has_zero_pivot | ~(condition <= p_.limit))) return;
    for (Index lane = 0; lane < count_; ++lane) {
      const bool is_finite = norm[lane] == norm[lane];
      if (!is_finite || has_zero_pivot[lane]) {
        write_failure(p_, first_ + lane, is_finite);
      } else if (!(condition[lane] <= p_.limit)) {
        report_condition(p_, first_ + lane, condition[lane]);
      }
    }
  }

  INLINE void write_lanes(T* batch, V x) const {
    count_ == L ? store(batch + first_, x) : FirstLanes<T>(count_).store(batch + first_, x);
  }

  Index n() const { return N ? N : n_; }
  // The leading dimension is odd above 8, so that a column does not fall into a few cache sets.
  static Index ld_of(Index n) { return n > 8 ? n | 1 : n; }
  Index ld() const { return ld_of(n()); }

  INLINE bool any(Mask mask) const {
    return any_lane(mask & (lane_numbers<Mask>() < Bits<T>(count_)));
  }

  INLINE static void copy_transposed(const T* from, Index from_ld, T* to, Index to_ld, Index rows,
                                     Index columns) {
    transpose_rows<T, 1>([=](Index i) { return from + i * from_ld; },
                         [=](Index j) { return to + j * to_ld; }, rows, columns);
  }

  // Full vectors have code of their own, whose loops are unrolled.
  INLINE void to_lanes(const T* from, Index step, T* lanes, Index size) const {
    if (N && count_ == L) return copy_transposed(from, step, lanes, L, L, size);
    copy_transposed(from, step, lanes, L, count_, size);
  }
  INLINE void from_lanes(const T* lanes, T* to, Index step, Index size) const {
    if (N && count_ == L) return copy_transposed(lanes, L, to, step, size, L);
    copy_transposed(lanes, L, to, step, size, count_);
  }

  template <class Move>
  INLINE void move_rows(E* matrix, const Move& move) const {
    const Index rows = ld() == n() ? 1 : n();
    const Index size = ld() == n() ? n() * n() : n();
    for (Index i = 0; i < rows; ++i)
      move(reinterpret_cast<T*>(matrix + i * ld()), i * size * Parts, size * Parts);
  }

  INLINE void read() const {
    const T* const a = p_.a + first_ * n() * n() * Parts;
    if (count_ < L) fill(reinterpret_cast<T*>(lu_), n() * ld() * Parts * L, T(0));
    move_rows(lu_, [&](T* lanes, Index offset, Index size)
                       INLINED { to_lanes(a + offset, n() * n() * Parts, lanes, size); });
    if (p_.adjoint) take_adjoint();
  }

  void take_adjoint() const {
    for (Index i = 0; i < n(); ++i) {
      for (Index j = 0; j <= i; ++j) {
        E below = lu_[i * ld() + j];
        E above = lu_[j * ld() + i];
        if constexpr (Parts == 2) {
          below.part[1] = -below.part[1];
          above.part[1] = -above.part[1];
        }
        lu_[i * ld() + j] = above;
        lu_[j * ld() + i] = below;
      }
    }
  }

  // Returns the norms of the equilibrated matrices, and NaN for one that is not finite.
  INLINE V equilibrate() const {
    constexpr Index kMost = N ? N : tuning::kInterleavedMatrixSize;
    V by_diagonal[kMost], of_columns[kMost], scales[kMost], top{};
    Mask excess{};  // the sum of the row maxima's exponents, less that of the column maxima's
    for_steps([&](Index i) INLINED {
      by_diagonal[i] = diagonal_scale<T>(of_columns[i] = lu_[i * ld() + i].largest_part());
    });
    for_steps([&](Index i) INLINED {
      V plain = lu_[i * ld()].largest_part(), scaled = plain * by_diagonal[0];
      of_columns[0] = larger(of_columns[0], plain);
      for_steps<1>([&](Index j) INLINED {
        const V size = lu_[i * ld() + j].largest_part();
        of_columns[j] = larger(of_columns[j], size);
        plain = larger(plain, size);
        scaled = larger(scaled, size * by_diagonal[j]);
      });
      scales[i] = row_scale<T>(plain);
      excess += exponent_of<T>(plain);
      top = larger(top, scaled * by_diagonal[i]);
    });
    for_steps([&](Index j) INLINED { excess -= exponent_of<T>(of_columns[j]); });
    if (const Mask columns_first = excess > kColumnsMargin; any(columns_first)) {
      V largest{};
      for_steps([&](Index j) INLINED {
        largest = larger(largest, of_columns[j]);
        of_columns[j] = scale_of<T>(of_columns[j]);
      });
      for_steps([&](Index i) INLINED {
        V scaled{};
        for (Index j = 0; j < n(); ++j)
          scaled = larger(scaled, lu_[i * ld() + j].largest_part() * of_columns[j]);
        scales[i] = columns_first ? row_scale_after_columns<T>(scaled, largest) : scales[i];
      });
    }
    for_steps([&](Index i) INLINED {
      row_scales_[i] = scales[i] = top < kDiagonalLimit ? by_diagonal[i] : scales[i];
    });
    V norm{}, poison{};
    for_steps([&](Index j) INLINED {
      const E first = lu_[j] = lu_[j] * scales[0];
      V largest = first.largest_part(), sum = first.size();
      for_steps<1>([&](Index i) INLINED {
        const E entry = lu_[i * ld() + j] = lu_[i * ld() + j] * scales[i];
        largest = larger(largest, entry.largest_part());
        sum += entry.size();
      });
      norm = larger(norm, divided<T>(sum, column_sizes_[j] = column_size<T>(largest)));
      poison += sum * 0;
    });
    return norm + poison;
  }

  // Unrolls explicitly: GCC does not unroll a loop with a long body, even for two iterations.
  template <int First = 0, class Body>
  INLINE void for_steps(const Body& body) const {
    if constexpr (N) {
      UNROLL for (Index k = First; k < N; ++k) { body(k); }
    } else {
      for (Index k = First; k < n(); ++k) body(k);
    }
  }

  // Calls body(i, Constant<rows>()) on blocks that cover [begin, n).
  template <class Body>
  INLINE void for_blocks(Index begin, const Body& body) const {
    for (; begin + kRows <= n(); begin += kRows) body(begin, Constant<kRows>());
    if (begin < n())
      with_constant<1, kRows - 1>(n() - begin, [&](auto rows) { body(begin, rows); });
  }

  // Calls finish(r, sum of x[r * x_row + l * x_step] * y[l * y_step] over l) for each r below R.
  template <int R, class Finish>
  INLINE static void dots(const E* x, Index x_row, Index x_step, const E* y, Index y_step,
                          Index count, const Finish& finish) {
    E sums[R];
    UNROLL for (int r = 0; r < R; ++r) { sums[r] = E{}; }
    for (Index l = 0; l < count; ++l) {
      const E factor = y[l * y_step];
      UNROLL for (int r = 0; r < R; ++r) { sums[r].add_product(x[r * x_row + l * x_step], factor); }
    }
    UNROLL for (int r = 0; r < R; ++r) { finish(r, sums[r]); }
  }

  // In each lane, exchanges row or column k with the one that was that lane's pivot at step k.
  INLINE void exchange(E* matrix, Index k, Index line, Index step, Index length) const {
    const Mask pivots = pivots_[k];
    const auto with = [&](Index other) {
      const Mask chosen = pivots == Bits<T>(other);
      E* upper = matrix + k * line;
      E* lower = matrix + other * line;
      for (Index j = 0; j < length * step; j += step) {
        UNROLL for (int q = 0; q < Parts; ++q) {
          const Mask x = Mask(upper[j].part[q]);
          const Mask y = Mask(lower[j].part[q]);
          const Mask change = (x ^ y) & chosen;
          upper[j].part[q] = V(x ^ change);
          lower[j].part[q] = V(y ^ change);
        }
      }
    };
    if (N) {
      for (Index other = k + 1; other < n(); ++other) with(other);
      return;
    }
    std::uint64_t wanted = 0;
    UNROLL for (int lane = 0; lane < L; ++lane) { wanted |= std::uint64_t(1) << pivots[lane]; }
    for (wanted &= ~(std::uint64_t(1) << k); wanted; wanted &= wanted - 1)
      with(__builtin_ctzll(wanted));
  }

  // Crout's LU, which leaves the pivots' reciprocals on the diagonal. Returns the lanes that have a
  // pivot of zero.
  INLINE Mask factor() const {
    E* const lu = lu_;
    const Index ld = this->ld();
    Mask singular{};
    for_steps([&](Index k) INLINED {
      V best = splat<V>(T(-1));
      Mask pivots = splat<Mask>(Bits<T>(k));
      for_blocks(k, [&](Index i, auto rows) {
        dots<rows()>(lu + i * ld, ld, 1, lu + k, ld, k, [&](int r, E sum) {
          E& entry = lu[(i + r) * ld + k];
          entry = entry - sum;
          const V size = entry.size();
          pivots = size > best ? splat<Mask>(Bits<T>(i + r)) : pivots;
          best = size > best ? size : best;
        });
      });
      singular |= best == 0;
      pivots_[k] = pivots;
      exchange(lu, k, ld, 1, n());
      const E pivot = lu[k * ld + k];
      diagonal_[k] = pivot;
      const E reciprocal = pivot.reciprocal();
      lu[k * ld + k] = reciprocal;
      for (Index i = k + 1; i < n(); ++i) {
        E& entry = lu[i * ld + k];
        // Dividing, not multiplying by 1 / pivot, cancels a repeated row exactly: a zero pivot.
        if constexpr (Parts == 1) entry.part[0] /= pivot.part[0];
        if constexpr (Parts == 2) entry = entry * reciprocal;
      }
      if (k > 0) {
        for_blocks(k + 1, [&](Index j, auto columns) {
          dots<columns()>(lu + j, 1, ld, lu + k * ld, 1, k,
                          [&](int r, E sum) { lu[k * ld + j + r] = lu[k * ld + j + r] - sum; });
        });
      }
    });
    return singular;
  }

  // Solves R rows of V U = I, and then of X L = V.
  template <int R>
  INLINE void invert_rows(Index first) const {
    const Index ld = this->ld();
    const E* const lu = lu_;
    E* const x = x_ + first * ld;
    for (Index j = first; j < n(); ++j) {
      dots<R>(x + first, ld, 1, lu + first * ld + j, ld, j - first, [&](int r, E sum) {
        E identity{};
        if (first + r == j) identity.part[0] += 1;
        x[r * ld + j] = (identity - sum) * lu[j * ld + j];
      });
    }
    for (Index j = n() - 2; j >= 0; --j)  // The newest column comes last, so that sums overlap.
    {
      dots<R>(x + n() - 1, ld, -1, lu + (n() - 1) * ld + j, -ld, n() - 1 - j,
              [&](int r, E sum) { x[r * ld + j] = (j < first ? E{} : x[r * ld + j]) - sum; });
    }
  }

  INLINE void read_sides(Index columns) const {
    const Index size = n() * columns * Parts;
    if (count_ < L) fill(reinterpret_cast<T*>(b_), size * L, T(0));
    to_lanes(p_.b + first_ * p_.b_step, p_.b_step, reinterpret_cast<T*>(b_), size);
  }

  INLINE void solve(Index columns) const {
    E* const b = b_;
    for_steps([&](Index i) INLINED {
      const V scale = row_scales_[i];
      for (Index j = 0; j < columns; ++j) b[i * columns + j] = b[i * columns + j] * scale;
    });
    for (Index k = 0; k < n() - 1; ++k) exchange(b, k, columns, 1, columns);
    Index column = 0;
    for (; column + kRows <= columns; column += kRows) substitute<kRows>(b + column, columns);
    for (; column < columns; ++column) substitute<1>(b + column, columns);
  }

  // L Y = X, and then U X = Y, for R neighbouring columns of X.
  template <int R>
  INLINE void substitute(E* x, Index columns) const {
    const Index ld = this->ld();
    for (Index i = 1; i < n(); ++i) {
      dots<R>(x, 1, columns, lu_ + i * ld, 1, i,
              [&](int r, E sum) { x[i * columns + r] = x[i * columns + r] - sum; });
    }
    for (Index i = n() - 1; i >= 0; --i) {
      const E* const row = lu_ + i * ld;
      dots<R>(x + (n() - 1) * columns, 1, -columns, row + n() - 1, -1, n() - 1 - i,
              [&](int r, E sum) { x[i * columns + r] = (x[i * columns + r] - sum) * row[i]; });
    }
  }

  INLINE void write_solutions(Index columns) const {
    const Index size = n() * columns * Parts;
    from_lanes(reinterpret_cast<T*>(b_), p_.out + first_ * size, size, size);
  }

  // The pivots' exponents are summed separately, so that their product cannot overflow.
  INLINE void multiply_pivots() const {
    E product{};
    product.part[0] += 1;
    Mask exponents{};
    for (Index k = 0; k < n(); ++k) {
      const Mask exponent = exponent_of<T>(diagonal_[k].size());
      const V scale = two_to_minus<T>(exponent);
      product = product * (diagonal_[k] * (pivots_[k] == Bits<T>(k) ? scale : -scale));
      exponents += exponent - exponent_of<T>(row_scales_[k]);
    }
    x_[0] = product;
    diagonal_[0].part[0] = V(exponents);
  }

  INLINE void write_determinants() const {
    const E product = x_[0];
    const Mask exponents = Mask(diagonal_[0].part[0]);
    if constexpr (Parts == 2) {
      for (Index lane = 0; lane < count_; ++lane) {
        write_determinant(p_, first_ + lane, product.part[0][lane], product.part[1][lane],
                          double(exponents[lane]) * __builtin_log(2.0));
      }
    } else {
      const V signs = product.part[0] < 0 ? splat<V>(T(-1)) : splat<V>(T(1));
      const V logarithms = log<T>(product.size(), exponents);
      write_lanes(p_.out, signs);
      write_lanes(p_.logarithms, logarithms);
    }
  }

  // One step of Hager's method. A solution with the transposed factors, for the signs that make it
  // grow as in LINPACK, points to the inverse's largest column. The estimate is that column's norm.
  INLINE V estimate_inverse_norm(V norm) const {
    const Index ld = this->ld();
    E local[N ? N : 1];
    E* const z = N ? local : x_;
    V largest{}, poison{};
    // The substitution ends with the first row, so an overflow anywhere shows in that row.
    for (Index j = 0; kReportsOverflow<T> && j < p_.columns; ++j) poison += b_[j].size() * 0;
    for_steps([&](Index k) INLINED {
      dots<1>(z, 0, 1, lu_ + k, ld, k, [&](int, E sum) {
        const V size = column_sizes_[k];
        sum.part[0] += sum.part[0] < 0 ? -size : size;
        z[k] = E{} - sum * lu_[k * ld + k];
      });
    });
    for_steps([&](Index step) INLINED {
      const Index k = n() - 1 - step;
      dots<1>(z + n() - 1, 0, -1, lu_ + (n() - 1) * ld + k, -ld, step,
              [&](int, E sum) { z[k] = z[k] - sum; });
      largest = larger(largest, z[k].size());
      poison += z[k].size() * 0;
    });
    const Mask is_settled = norm * (largest + poison) <= p_.limit / tuning::kEstimateMargin;
    if (!any(~is_settled)) return largest;
    Mask is_found{};
    for_steps([&](Index k) INLINED {
      const Mask here = (z[k].size() == largest) & ~is_found;
      is_found |= here;
      x_[k] = E{{here ? splat<V>(T(1)) : V{}}};
    });
    substitute<1>(x_, 1);
    V sum = poison;
    for_steps([&](Index k) INLINED { sum += x_[k].size() * column_sizes_[k]; });
    return is_settled ? largest : sum;
  }

  const Systems<T>& p_;
  const Index n_, first_, count_;
  E *lu_, *x_, *diagonal_, *b_;
  V *row_scales_, *column_sizes_;
  Mask* pivots_;
};

}  // namespace

template <class T>
void eliminate_interleaved(const Systems<T>& p, Index begin, Index end) {
  with_constant<1, 2>(p.parts, [&](auto parts) {
    with_constant<1, 4>(p.n <= 4 ? p.n : 1, [&](auto n) {
      Interleaved<T, decltype(parts)::value, n() == 1 ? 0 : n()>::run(p, begin, end);
    });
  });
}

template void eliminate_interleaved(const Systems<float>&, Index, Index);
template void eliminate_interleaved(const Systems<double>&, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

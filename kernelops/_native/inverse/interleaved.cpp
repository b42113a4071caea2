// Batches of small inverses, one matrix in each lane. Each lane pivots for itself, through blends.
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
  INLINE Entry operator-(Entry other) const {
    UNROLL for (int q = 0; q < Parts; ++q) { other.part[q] = part[q] - other.part[q]; }
    return other;
  }
  INLINE Vec<T> size() const {
    return Parts == 1 ? magnitude(part[0]) : magnitude(part[0]) + magnitude(part[Parts - 1]);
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
class InterleavedInverter {
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  using E = Entry<T, Parts>;
  static constexpr int L = kLanes<T>, kRows = 4;

 public:
  InterleavedInverter(const Inverse<T>& p) : p_(p), n_(p.n) {
    lu_ = static_cast<E*>(thread_workspace((2 * n() * ld() + n()) * kSize<E>));
    x_ = lu_ + n() * ld();
    pivots_ = reinterpret_cast<Mask*>(x_ + n() * ld());
  }

  void invert(Index first, Index count, InverseStatus& status) {
    read(p_.a + first * n() * n() * Parts, count);
    const V norm = one_norm(lu_);
    const Mask singular = factor();
    for_blocks(0, [&](Index row, auto rows) { solve_rows<rows()>(row); });
    for (Index k = n() - 2; k >= 0; --k) exchange(x_, k, 1, ld());
    const V inverse_norm = one_norm(x_);
    move_rows(x_, [&](T* lanes, Index offset, Index size) {
      copy_transposed(lanes, L, p_.out + first * n() * n() * Parts + offset, n() * n() * Parts,
                      size, count);
    });
    const T scale = norm_scale<T>(n());
    const T safe = scale * scale / std::numeric_limits<T>::epsilon() / 2;
    const Mask doubtful = singular | ~(norm * inverse_norm < safe);
    if (!reduce_lanes(doubtful, [](Mask a, Mask b) { return a | b; })[0]) return;
    for (Index lane = 0; lane < count; ++lane) {
      keep_worse(status,
                 judge(p_, first + lane, singular[lane] != 0, norm[lane], inverse_norm[lane]));
    }
  }

 private:
  Index n() const { return N ? N : n_; }
  // Odd where a column would otherwise fall into a few sets of the cache.
  Index ld() const { return n() > 8 ? n() | 1 : n(); }

  INLINE static void copy_transposed(const T* from, Index from_ld, T* to, Index to_ld, Index rows,
                                     Index columns) {
    transpose_rows<T, 1>([=](Index i) { return from + i * from_ld; },
                         [=](Index j) { return to + j * to_ld; }, rows, columns);
  }

  template <class Move>
  INLINE void move_rows(E* matrix, const Move& move) const {
    const Index rows = ld() == n() ? 1 : n();
    const Index size = ld() == n() ? n() * n() : n();
    for (Index i = 0; i < rows; ++i)
      move(reinterpret_cast<T*>(matrix + i * ld()), i * size * Parts, size * Parts);
  }

  void read(const T* a, Index count) {
    if (count < L) fill(reinterpret_cast<T*>(lu_), n() * ld() * Parts * L, T(0));
    move_rows(lu_, [&](T* lanes, Index offset, Index size) {
      copy_transposed(a + offset, n() * n() * Parts, lanes, L, count, size);
    });
    if (!p_.adjoint) return;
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

  INLINE V one_norm(const E* matrix) const {
    const T scale = norm_scale<T>(n());
    V norm{};
    V poison{};
    for (Index j = 0; j < n(); ++j) {
      V sum{};
      for (Index i = 0; i < n(); ++i) {
        UNROLL for (int q = 0; q < Parts; ++q) {
          sum += magnitude(matrix[i * ld() + j].part[q]) * scale;
        }
      }
      norm = sum > norm ? sum : norm;
      poison += sum * 0;
    }
    return norm + poison;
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

  // Exchanges line k with the line that was each lane's pivot at step k.
  INLINE void exchange(E* matrix, Index k, Index line, Index step) const {
    const Mask pivots = pivots_[k];
    const auto with = [&](Index other) {
      const Mask chosen = pivots == Bits<T>(other);
      E* upper = matrix + k * line;
      E* lower = matrix + other * line;
      for (Index j = 0; j < n() * step; j += step) {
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

  // Crout's LU, which leaves the pivots' reciprocals on the diagonal. Returns the singular lanes.
  INLINE Mask factor() const {
    E* const lu = lu_;
    const Index ld = this->ld();
    Mask singular{};
    for (Index k = 0; k < n(); ++k) {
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
      exchange(lu, k, ld, 1);
      const E pivot = lu[k * ld + k];
      const E reciprocal = pivot.reciprocal();
      lu[k * ld + k] = reciprocal;
      for (Index i = k + 1; i < n(); ++i) {
        E& entry = lu[i * ld + k];
        // A real division leaves exactly 0 of a repeated row, which is then called singular.
        if constexpr (Parts == 1) entry.part[0] /= pivot.part[0];
        if constexpr (Parts == 2) entry = entry * reciprocal;
      }
      if (k > 0) {
        for_blocks(k + 1, [&](Index j, auto columns) {
          dots<columns()>(lu + j, 1, ld, lu + k * ld, 1, k,
                          [&](int r, E sum) { lu[k * ld + j + r] = lu[k * ld + j + r] - sum; });
        });
      }
    }
    return singular;
  }

  // R rows of V U = I, and then of X L = V.
  template <int R>
  INLINE void solve_rows(Index first) const {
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

  const Inverse<T>& p_;
  const Index n_;
  E *lu_, *x_;
  Mask* pivots_;
};

}  // namespace

template <class T>
InverseStatus invert_interleaved(const Inverse<T>& p, Index begin, Index end) {
  InverseStatus status;
  with_constant<1, 2>(p.parts, [&](auto parts) {
    with_constant<1, 4>(p.n <= 4 ? p.n : 1, [&](auto n) {
      InterleavedInverter<T, decltype(parts)::value, n() == 1 ? 0 : n()> inverter(p);
      for (; begin < end; begin += kLanes<T>)
        inverter.invert(begin, min(kLanes<T>, end - begin), status);
    });
  });
  return status;
}

template InverseStatus invert_interleaved(const Inverse<float>&, Index, Index);
template InverseStatus invert_interleaved(const Inverse<double>&, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

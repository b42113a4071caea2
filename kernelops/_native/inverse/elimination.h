// Equilibrates and eliminates one matrix, with nearly all the work in matrix products.
//
// The work matrix holds the transpose, so that a pivot is sought along a row and every update runs
// along rows. A position in such a row stands for a row of the matrix. Eliminating row k leaves in
// it the negated multipliers of L, at the positions that have not yet been pivots.
//
// For an inverse, the other positions receive column k of the inverse of U. Pivots stay where they
// are found, and nothing is exchanged until the result is written.
//
// Otherwise U goes to a matrix of its own. After each panel its pivots' positions are exchanged to
// the front, and later panels leave them alone, which saves a third of the work.
#pragma once

#include <initializer_list>

#include "core/blocks.h"
#include "core/pool.h"
#include "inverse/rows.h"

namespace kernelops::KERNELOPS_ISA {

template <class T, int Parts, bool Inverts>
class Elimination {
 protected:
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  static constexpr Index L = kLanes<T>;

  // Rows to update with the already eliminated rows. Each gives one column of `upper`.
  struct Targets {
    T* rows;
    Index count;
    T* upper;
    Index upper_ld;
  };

  Elimination(const Systems<T>& p, Index threads, Index spare_rows)
      : p_(p),
        n_(p.n),
        width_(round_up(n_ * Parts, L)),
        ld_(padded<T>(width_)),
        threads_(threads),
        panel_(tuning::panel_rows(n_ * Parts) / Parts),
        // Without an inverse, only the diagonal blocks are kept, in band storage.
        multiplier_ld_((Inverts ? n_ : min(n_, panel_)) * Parts),
        task_rows_(threads == 1 ? n_
                                : round_up(ceil_div(n_, min(4 * threads, tuning::kMaxTasks)), 16)) {
    const Index maxima = 2 * ceil_div(n_, task_rows_);
    const Index rows = n_ + spare_rows + maxima + 6 + (Inverts ? 0 : n_ + min(n_, panel_) + 1);
    memory_.resize(rows * ld_ * kSize<T> + 3 * n_ * kSize<Index>);
    work_ = memory_.as<T>();
    maxima_ = row(n_ + spare_rows);
    T* next = maxima_ + maxima * ld_;
    for (T** vector : {&diagonal_, &reciprocals_, &row_scales_, &column_sizes_, &sums_})
      *vector = std::exchange(next, next + ld_);
    used_ = reinterpret_cast<Bits<T>*>(next);
    upper_ = Inverts ? nullptr : next + ld_;
    multipliers_ = Inverts ? nullptr : upper_ + n_ * ld_;
    pivots_ = reinterpret_cast<Index*>(row(rows));
    owners_ = pivots_ + n_;
    exchanges_ = owners_ + n_;
  }

  // For a matrix that is not finite or has a zero pivot, calls write_failure and returns false.
  bool factor(Index position) {
    read_equilibrated(p_.a + position * n_ * n_ * Parts);
    norm_ = largest_sum();
    if (norm_ == norm_ && eliminate_all()) return true;
    write_failure(p_, position, norm_ == norm_);
    return false;
  }

  void write_condition(Index position, T inverse_norm) const {
    const T condition = p_.conditions[position] = norm_ * inverse_norm;
    if (!(condition <= p_.limit)) report_condition(p_, position, condition);
  }

  // The largest of sums_, or NaN if any is not finite.
  T largest_sum() const {
    V largest{}, poison{};
    for_each_vector<T>(n_, [&](Index j, auto get, auto) {
      largest = larger(largest, get(sums_ + j));
      poison += get(sums_ + j) * 0;
    });
    return largest_lane(largest)[0] + sum_lanes(poison);
  }

  T* row(Index i) const { return work_ + i * ld_; }
  // The offset of the first position that is still updated when row k is eliminated.
  Index first_active(Index k) const { return Inverts ? 0 : k / panel_ * panel_ * Parts; }

  template <class Body>
  void for_ranges(Index size, Index step, const Body& body) const {
    threads_ == 1 ? body(0, size) : parallel_ranges(size, step, body);
  }
  template <class Body>
  void for_rows(const Body& body) const {
    for_ranges(n_, task_rows_, body);
  }

  // Applies the panel [first, last), and makes its exchanges.
  void apply_panel(Index first, Index last, const Targets& targets) const {
    apply(first, last, targets);
    for (Index i = 0; !Inverts && i < targets.count; ++i) {
      for (Index k = first; k < last; ++k) exchange(targets.rows + i * ld_, k);
    }
  }

  INLINE void exchange(T* x, Index k) const {
    UNROLL for (int q = 0; q < Parts; ++q) { std::swap(x[k * Parts + q], x[exchanges_[k] + q]); }
  }

  // Takes row i's multipliers at the pivots [begin, end) into multipliers_.
  void gather_multipliers(Index i, Index begin, Index end) const {
    T* const from = row(i);
    T* const to = multipliers_ + i * multiplier_ld_;
    const Index* const pivots = pivots_;
    for (Index k = begin; k < end; ++k) take(to + k * Parts, from + pivots[k]);
  }

  const Systems<T>& p_;
  const Index n_, width_, ld_, threads_, panel_, multiplier_ld_, task_rows_;
  T* multipliers_;                 // L's multipliers; the diagonal blocks also hold their transpose
  T* upper_;                       // -U[k][j] / U[k][k], for each j after k
  T *diagonal_, *reciprocals_;     // the pivots
  T *row_scales_, *column_sizes_;  // a power of two for each real of a row
  T* sums_;                        // of the magnitudes in each row of the work matrix
  Bits<T>* used_;                  // -1 at the positions that were pivots, and in the padding
  Index *pivots_, *owners_;        // the offset of each row's pivot, and the row of each position
  Index* exchanges_;  // the offset of the position that each position is exchanged with, in turn

 private:
  void read(const T* a, Index begin, Index end) {
    for (Index i = begin; i < end; ++i) store(row(i) + width_ - L, V{});
    if (!p_.adjoint)
      return transpose(a + begin * Parts, n_ * Parts, row(begin), ld_, n_, end - begin, Parts);
    const V signs = alternate<V>(T(1), T(Parts == 2 ? -1 : 1));
    for (Index i = begin; i < end; ++i) {
      for_each_vector<T>(n_ * Parts,
                         [from = a + i * n_ * Parts, to = row(i), signs](Index j, auto get, auto) {
                           store(to + j, get(from + j) * signs);
                         });
    }
  }

  // Also leaves the sum of each column of the equilibrated matrix in sums_.
  void read_equilibrated(const T* a) {
    store(row_scales_ + width_ - L, V{});
    for (Index i = 0; i < n_; ++i)
      std::memcpy(row_scales_ + i * Parts, a + i * (n_ + 1) * Parts, Parts * sizeof(T));
    for (T* scale = row_scales_; scale < row_scales_ + width_; scale += L)
      store(scale, diagonal_scale<T>(of_both_parts(magnitude(load<V>(scale)))));
    for_rows([&](Index begin, Index end) {
      read(a, begin, end);
      find_maxima(begin, end);
    });
    store(column_sizes_ + width_ - L, V{});
    choose_row_scales();
    for_rows([&, width = width_, scales = row_scales_](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        T* const x = row(i);
        V largest{}, sum{};
        for (Index j = 0; j < width; j += L) {
          const V scaled = load<V>(x + j) * load<V>(scales + j);
          store(x + j, scaled);
          largest = larger(largest, magnitude(scaled));
          sum += magnitude(scaled);
        }
        const V size = column_size<T>(largest_lane(largest));
        fill(column_sizes_ + i * Parts, Parts, size[0]);
        sums_[i] = sum_lanes(divided<T>(sum, size));
      }
    });
  }

  INLINE static V of_both_parts(V x) { return Parts == 1 ? x : larger(x, flip<1>(x)); }

  // Gives this task's two rows of maxima_ the largest magnitude at each position: as it is, and
  // times its column's entry of row_scales_.
  void find_maxima(Index begin, Index end) const {
    T* const maxima = maxima_ + 2 * (begin / task_rows_) * ld_;
    for (Index first = begin; first < end; first += 8) {
      for (Index j = 0; j < width_; j += L) {
        V plain = first > begin ? load<V>(maxima + j) : V{};
        V scaled = first > begin ? load<V>(maxima + ld_ + j) : V{};
        for (Index i = first; i < min(first + 8, end); ++i) {
          const V size = magnitude(load<V>(row(i) + j));
          plain = larger(plain, size);
          scaled = larger(scaled, size * row_scales_[i * Parts]);
        }
        store(maxima + j, plain);
        store(maxima + ld_ + j, scaled);
      }
    }
  }

  // row_scales_ starts as the diagonal's scales.
  void choose_row_scales() const {
    const auto of_all_tasks = [&](const T* maxima) {
      V largest{};
      for (Index i = 0; i < n_; i += task_rows_, maxima += 2 * ld_)
        largest = larger(largest, load<V>(maxima));
      return largest;
    };
    V top{};
    for (Index j = 0; j < width_; j += L)
      top = larger(top, of_all_tasks(maxima_ + ld_ + j) * load<V>(row_scales_ + j));
    if (largest_lane(top)[0] < kDiagonalLimit) return;
    T* const of_columns = column_sizes_;
    for_rows([&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        V largest{};
        for (Index j = 0; j < width_; j += L)
          largest = larger(largest, magnitude(load<V>(row(i) + j)));
        fill(of_columns + i * Parts, Parts, largest_lane(largest)[0]);
      }
    });
    Mask excess{};  // the sum of the row maxima's exponents, less that of the column maxima's
    V largest{};
    for (Index j = 0; j < width_; j += L) {
      const V of_rows = of_both_parts(of_all_tasks(maxima_ + j));
      excess += exponent_of<T>(of_rows) - exponent_of<T>(load<V>(of_columns + j));
      largest = larger(largest, of_rows);
      store(row_scales_ + j, row_scale<T>(of_rows));
    }
    if (sum_lanes(excess) <= kColumnsMargin * Parts) return;
    for (Index j = 0; j < width_; j += L)
      store(row_scales_ + j, scale_of<T>(load<V>(of_columns + j)));
    for_rows([&](Index begin, Index end) { find_maxima(begin, end); });
    for (Index j = 0; j < width_; j += L) {
      const V scaled = of_both_parts(of_all_tasks(maxima_ + ld_ + j));
      store(row_scales_ + j, row_scale_after_columns<T>(scaled, largest_lane(largest)));
    }
  }

  Targets own_rows(Index begin, Index end) const {
    return {row(begin), end - begin, Inverts ? nullptr : upper_ + begin * Parts, ld_};
  }

  bool eliminate_all() {
    for (Index j = 0; j < width_; ++j) used_[j] = -Bits<T>(j >= n_ * Parts);
    bool is_regular = eliminate_panel(0, min(panel_, n_));
    for (Index begin = 0, end = panel_; end < n_ && is_regular; begin = end, end += panel_) {
      const Index next = min(end + panel_, n_);
      const Index rest = n_ - next;
      if (threads_ == 1 || !rest) {
        apply_panel(begin, end, own_rows(end, n_));
        is_regular = eliminate_panel(end, next);
        continue;
      }
      // The first task eliminates the next panel while the others bring the rest up to date. That
      // is the critical path, so many threads first share the update of the panel's own rows.
      const bool shares_panel = threads_ >= tuning::kThreadsThatWait;
      if (shares_panel) {
        parallel_ranges(next - end, 12, [&](Index from, Index to) {
          apply_panel(begin, end, own_rows(end + from, end + to));
        });
      }
      const Index step = even_step(rest, clamp(rest / (2 * threads_), 24, 192), 6);
      parallel_for(1 + ceil_div(rest, step), [&](Index task) {
        const Index from = task ? next + (task - 1) * step : end;
        if (task || !shares_panel)
          apply_panel(begin, end, own_rows(from, min(next + task * step, n_)));
        if (task == 0) is_regular = eliminate_panel(end, next);
      });
    }
    return is_regular;
  }

  bool eliminate_panel(Index begin, Index end) {
    const Index base = tuning::base_rows(n_ * Parts) / Parts;
    const Index active = first_active(begin);
    for (Index first = begin; first < end; first += base) {
      const Index last = min(first + base, end);
      for (Index k = first; k < last; ++k) {
        if (!eliminate_row(k, last, active)) return false;
      }
      for (Index i = begin; i < last - 1; ++i) {
        const Index from = max(i + 1, first);
        const bool is_applied = last < n_ || p_.columns > tuning::kFewColumns;
        if (Inverts || is_applied) gather_multipliers(i, from, last);
        for (Index k = from; is_applied && k < last; ++k) {  // apply() reads them transposed.
          std::memcpy(multipliers_ + k * multiplier_ld_ + i * Parts,
                      multipliers_ + i * multiplier_ld_ + k * Parts, Parts * sizeof(T));
        }
      }
      if (last < end) apply(first, last, own_rows(last, end));
    }
    if (!Inverts) plan_exchanges(begin, end);
    return true;
  }

  // Finds the exchanges that bring a panel's pivots to the front, as LAPACK's ipiv has them.
  void plan_exchanges(Index begin, Index end) {
    for (Index k = begin; k < end; ++k) owners_[k] = n_;
    for (Index k = begin; k < end; ++k) {
      owners_[pivots_[k] / Parts] = k;
      exchanges_[k] = pivots_[k];
      fill(used_ + pivots_[k], Parts, Bits<T>(0));
    }
    for (Index k = begin; k < end; ++k) {
      const Index displaced = owners_[k];
      owners_[exchanges_[k] / Parts] = displaced;
      if (displaced < end) exchanges_[displaced] = exchanges_[k];
    }
  }

  // Pivots on row k, and updates the rows after it up to `end`.
  bool eliminate_row(Index k, Index end, Index active) {
    const Index width = width_;
    const Index ld = ld_;
    T* const source = row(k);
    const Index at = active + find_pivot<Parts>(source + active, used_ + active, width - active);
    pivots_[k] = at;
    const Index home = at / L * L;
    T reciprocal[2] = {source[at], Parts == 2 ? source[at + 1] : 0};
    const T pivot = reciprocal[0];
    std::memcpy(diagonal_ + k * Parts, reciprocal, Parts * sizeof(T));
    if (pivot == 0 && reciprocal[1] == 0) return false;
    if (Parts == 2) invert_complex(reciprocal[0], reciprocal[1]);
    // Update one element with a whole-vector store: a narrower store cannot forward to a load.
    const Mask here = lanes_of<Parts, Mask>(at - home);
    store(used_ + home, load<Mask>(used_ + home) | here);
    const V identity = Inverts ? alternate<V>(T(-1), T(Parts == 2 ? 0 : -1)) : V{};
    store(source + home, here ? identity : load<V>(source + home));
    for (Index j = active; j < width; j += L) {
      const V x = -load<V>(source + j);
      // Dividing, not multiplying by 1 / pivot, cancels a repeated row exactly: a zero pivot.
      store(source + j,
            Parts == 1 ? x / pivot : add_multiple<Parts>(V{}, reciprocal, x, times_i(x)));
    }
    T* const upper = Inverts ? nullptr : upper_ + k * ld;
    if constexpr (!Inverts) {
      if (Parts == 1) reciprocal[0] = 1 / pivot;
      std::memcpy(reciprocals_ + k * Parts, reciprocal, Parts * sizeof(T));
      store(upper + k * Parts / L * L, V{});  // Substitution reads whole vectors.
      store(upper + width - L, V{});
    }
    for (T* target = source + ld; ++k < end; target += ld) {
      const T factor[2] = {target[at], target[at + Parts - 1]};
      if constexpr (!Inverts) multiply<Parts>(upper + k * Parts, factor, reciprocal, T(-1));
      store(target + home, V(Mask(load<V>(target + home)) & ~here));
      add_row<Parts>(target, factor, source, active, width);
    }
    return true;
  }

  // Copies one number. An inverse also zeroes the source, since it accumulates there afterwards.
  INLINE static void take(T* to, T* from) {
    UNROLL for (int q = 0; q < Parts; ++q) {
      to[q] = from[q];
      if (Inverts) from[q] = 0;
    }
  }

  // Applies the eliminated rows [first, last).
  void apply(Index first, Index last, const Targets& targets) const {
    constexpr Index kRoom = (32 << 10) / kSize<T>;
    alignas(64) T near[kRoom];
    const Index depth = last - first;
    const Index step = even_step(targets.count, 384, 6);
    const Index ld = padded<T>(step * Parts);
    const Scratch far(depth * ld > kRoom ? depth * ld * kSize<T> : 0);
    T* const factors = far.as<T>() ? far.as<T>() : near;
    const Index* const pivots = pivots_ + first;
    const Index active = first_active(first);
    for (Index begin = 0; begin < targets.count; begin += step) {
      const Index count = min(step, targets.count - begin);
      const Index width = round_up(count * Parts, L);
      T* const rows = targets.rows + begin * ld_;
      for (Index k = 0; k < depth; ++k) store(factors + k * ld + width - L, V{});
      for (Index i = 0; i < count; ++i) {
        T* const from = rows + i * ld_;
        for (Index k = 0; k < depth; ++k) take(factors + k * ld + i * Parts, from + pivots[k]);
      }
      substitute<T, Parts, false>(multipliers_ + first * (multiplier_ld_ + Parts), multiplier_ld_,
                                  factors, ld, depth, width);
      for (Index k = 0; !Inverts && k < depth; ++k) {
        const T* const reciprocal = reciprocals_ + (first + k) * Parts;
        T* const to = targets.upper + (first + k) * targets.upper_ld + begin * Parts;
        for_each_vector<T>(count * Parts, [&](Index j, auto, auto put) {
          const V x = -load<V>(factors + k * ld + j);
          put(to + j, add_multiple<Parts>(V{}, reciprocal, x, times_i(x)));
        });
      }
      multiply_blocked<T, T>({{factors, Parts, ld},
                              {row(first) + active, Parts, ld_},
                              rows + active,
                              ld_,
                              count,
                              depth,
                              (width_ - active) / Parts,
                              Parts,
                              Write::kAdd});
    }
  }

  Scratch memory_;
  T *work_, *maxima_;
  T norm_;  // the 1-norm of the equilibrated matrix
};

}  // namespace kernelops::KERNELOPS_ISA

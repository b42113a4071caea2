// From the elimination of one matrix to its inverse, its solutions or its determinant.
#include "inverse/elimination.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, int Parts>
class Inversion : Elimination<T, Parts, true> {
  using Base = Elimination<T, Parts, true>;
  using Base::L, Base::n_, Base::width_, Base::ld_, Base::threads_, Base::panel_, Base::row;
  using Base::pivots_, Base::owners_, Base::for_rows;
  using V = Vec<T>;

 public:
  Inversion(const Systems<T>& p, Index threads) : Base(p, threads, 1) {}

  void run(Index position) {
    // The result's memory is free until the end, so it holds L while X L = V is solved.
    T* const out = this->multipliers_ = this->p_.out + position * n_ * n_ * Parts;
    if (!this->factor(position)) return;
    for (Index k = 0; k < n_; ++k) owners_[pivots_[k] / Parts] = k;
    if (n_ > panel_) {
      for_rows([&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i)
          this->gather_multipliers(i, (i / panel_ + 1) * panel_, n_);
      });
    }
    const Index tasks = threads_ == 1 ? 1 : threads_ * clamp(width_ / (256 * threads_), 1, 4);
    this->for_ranges(width_, round_up(ceil_div(width_, tasks), 16), [&](Index begin, Index end) {
      substitute<T, Parts, true>(out, n_ * Parts, row(0) + begin, ld_, n_, end - begin);
    });
    // Row j of the work matrix now has X[k][position of pivot j] at the position of pivot k.
    undo_scaling();
    for_rows([&](Index begin, Index end) { write(out, begin, end); });
    this->write_condition(position, this->largest_sum());
  }

 private:
  // Also sums the magnitudes in each column of the equilibrated matrix's inverse.
  void undo_scaling() {
    T* const sizes = row(n_);
    store(sizes + width_ - L, V{});
    for (Index k = 0; k < n_; ++k) fill(sizes + pivots_[k], Parts, this->column_sizes_[k * Parts]);
    for_rows([&, width = width_](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        T* const x = row(i);
        const T scale = this->row_scales_[pivots_[i]];
        V sum{};
        for (Index j = 0; j < width; j += L) {
          sum += magnitude(load<V>(x + j)) * load<V>(sizes + j);
          store(x + j, load<V>(x + j) * scale);
        }
        this->sums_[i] = sum_lanes(sum);
      }
    });
  }

  // Writes the rows of the result that come from the positions `begin` to `end`.
  void write(T* out, Index begin, Index end) const {
    for (Index count; begin < end; begin += count) {
      count = end - begin < 32 ? end - begin : 16;
      transpose_rows<T, Parts>([from = row(0) + begin * Parts, owners = owners_,
                                ld = ld_](Index i) { return from + owners[i] * ld; },
                               [out, owners = owners_ + begin, ld = n_ * Parts](Index j) {
                                 return out + owners[j] * ld;
                               },
                               n_, count);
    }
  }
};

template <class T, int Parts>
class Factorization : Elimination<T, Parts, false> {
  using Base = Elimination<T, Parts, false>;
  using Base::L, Base::p_, Base::n_, Base::width_, Base::ld_, Base::panel_, Base::row;
  using Base::pivots_, Base::upper_, Base::reciprocals_, Base::row_scales_, Base::column_sizes_;
  using V = Vec<T>;

 public:
  Factorization(const Systems<T>& p, Index threads)
      : Base(p, threads, 2 * (1 + tuning::kFewColumns)) {}

  void run(Index position) {
    if (!this->factor(position)) return;
    const Index columns = p_.columns, few = columns <= tuning::kFewColumns ? columns : 0;
    const T* const b = p_.b + position * p_.b_step;
    T* const out = p_.out + position * n_ * columns * Parts;
    // Hager's estimate of the inverse's norm is the norm of one of its columns. That column is
    // solved for together with the right-hand sides, which saves a pass over the factors.
    T poison = choose_largest_column();
    if (few) read_sides(b, vector(1), few, 2 * ld_);
    solve_vectors(1 + few);
    V sum{};
    for (Index j = 0; j < width_; j += L)
      sum += magnitude(load<V>(vector(0) + j)) * load<V>(column_sizes_ + j);
    if (few) transpose(vector(1), 2 * ld_, out, few * Parts, few, n_, Parts);
    if (columns > few) solve_many(b, out);
    // The substitution ends with the first row, so an overflow anywhere shows in that row.
    for (Index j = 0; kReportsOverflow<T> && j < columns * Parts; ++j) poison += out[j] * 0;
    this->write_condition(position, sum_lanes(sum) + poison);
    if (p_.job == Job::kDeterminant) multiply_pivots(position);
  }

 private:
  T* vector(Index i) const { return row(n_ + 2 * i); }  // The row after it is its scratch.

  // Solves with the transposed factors, for the signs that make the solution grow, as LINPACK does.
  // Leaves in vector(0) the unit vector of its largest entry. Returns NaN after an overflow, or 0.
  T choose_largest_column() const {
    T *const x = vector(0), *const y = x + ld_;
    fill(y, width_, T(0));
    for (Index k = 0; k < n_; ++k) {
      T entry[2] = {y[k * Parts], y[k * Parts + Parts - 1]};
      entry[0] += entry[0] < 0 ? -column_sizes_[k * Parts] : column_sizes_[k * Parts];
      add_row<Parts>(y, entry, upper_ + k * ld_, k * Parts / L * L, width_);
      multiply<Parts>(this->sums_ + k * Parts, entry, reciprocals_ + k * Parts);
    }
    fill(x, width_, T(0));
    for (Index last = n_, first; last > 0; last = first) {
      first = (last - 1) / panel_ * panel_;
      for (Index k = last - 1; last < n_ && k >= first; --k) this->exchange(x, k);
      for (Index k = last - 1; k >= first; --k)
        set_to_dot<Parts>(x, pivots_[k], this->sums_ + k * Parts, row(k), first * Parts, width_);
    }
    const Index largest = find_pivot<Parts>(x, this->used_, width_);
    const T poison = x[largest] * 0;
    fill(x, width_, T(0));
    x[largest] = 1;
    return poison;
  }

  // Puts each of `count` columns of b into a row, and scales it as the matrix's rows were.
  void read_sides(const T* b, T* rows, Index count, Index ld) const {
    for (Index i = 0; i < count; ++i) store(rows + i * ld + width_ - L, V{});
    transpose(b, p_.columns * Parts, rows, ld, n_, count, Parts);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < width_; j += L)
        store(rows + i * ld + j, load<V>(rows + i * ld + j) * load<V>(row_scales_ + j));
    }
  }

  // Replaces each of the first `count` vectors by its solution: L y = P b, and then U x = y.
  void solve_vectors(Index count) const {
    T* const end = vector(count);
    for (Index first = 0, last; first < n_; first = last) {
      last = min(first + panel_, n_);
      for (Index k = first; k < last; ++k) {
        for (T* x = vector(0); x < end; x += 2 * ld_) {
          const T entry[2] = {x[pivots_[k]], x[pivots_[k] + Parts - 1]};
          add_row<Parts>(x, entry, row(k), first * Parts, width_);
          multiply<Parts>(x + ld_ + k * Parts, entry, reciprocals_ + k * Parts);
        }
      }
      for (T* x = vector(0); x < end; x += 2 * ld_) {
        if (last == n_) fill(x, width_, T(0));
        for (Index k = first; last < n_ && k < last; ++k) this->exchange(x, k);
      }
    }
    for (Index k = n_ - 1; k >= 0; --k) {
      for (T* x = vector(0); x < end; x += 2 * ld_) {
        set_to_dot<Parts>(x, k * Parts, x + ld_ + k * Parts, upper_ + k * ld_, k * Parts / L * L,
                          width_);
      }
    }
  }

  // A right-hand side passes through the elimination as one more column of the matrix.
  void solve_many(const T* b, T* out) const {
    const Index columns = p_.columns;
    const Index step =
        min(round_up(ceil_div(columns, this->threads_), 16), tuning::kColumnsTogether);
    const auto solve = [&](Index task) {
      const Index begin = task * step, count = min(step, columns - begin);
      const Index width = round_up(count * Parts, L), ld = padded<T>(width);
      const Scratch memory((count * ld_ + n_ * ld) * kSize<T>);
      T *const sides = memory.as<T>(), *const x = sides + count * ld_;
      read_sides(b + begin * Parts, sides, count, ld_);
      for (Index k = 0; k < n_; ++k) store(x + k * ld + width - L, V{});
      for (Index first = 0; first < n_; first += panel_)
        this->apply_panel(first, min(first + panel_, n_), {sides, count, x, ld});
      substitute<T, Parts, true>(upper_, ld_, x, ld, n_, width);
      for (Index k = 0; k < n_; ++k) {
        T* const to = out + (k * columns + begin) * Parts;
        for_each_vector<T>(count * Parts, [&](Index j, auto, auto put) {
          put(to + j, 0 - load<V>(x + k * ld + j));
        });
      }
    };
    const Index tasks = ceil_div(columns, step);
    this->for_ranges(tasks, 1, [&](Index task, Index end) {
      for (; task < end; ++task) solve(task);
    });
  }

  // The pivots' exponents are summed separately, so that their product cannot overflow.
  void multiply_pivots(Index position) const {
    double product[2] = {1, 0}, logarithm = 0;
    Index exponents = 0;
    for (Index k = 0; k < n_; ++k) {
      const T re = this->diagonal_[k * Parts], im = Parts == 2 ? this->diagonal_[2 * k + 1] : 0;
      const auto exponent =
          exponent_of<T>(larger(magnitude(splat<V>(re)), magnitude(splat<V>(im))));
      const double scale = two_to_minus<T>(exponent)[0];
      const double pivot[2] = {re * scale, im * scale}, before[2] = {product[0], product[1]};
      multiply<Parts>(product, before, pivot, this->exchanges_[k] == k * Parts ? 1.0 : -1.0);
      exponents += exponent[0] - exponent_of<T>(splat<V>(row_scales_[k * Parts]))[0];
      if (k % 256 < 255) continue;
      const double size = __builtin_hypot(product[0], product[1]);
      for (double& part : product) part /= size;
      logarithm += __builtin_log(size);
    }
    logarithm += double(exponents) * __builtin_log(2.0);
    write_determinant(p_, position, product[0], product[1], logarithm);
  }
};

}  // namespace

template <class T>
void eliminate_blocked(const Systems<T>& p, Index begin, Index end, Index threads) {
  const auto run = [&](auto&& job) {
    for (; begin < end; ++begin) job.run(begin);
  };
  with_constant<1, 2>(p.parts, [&](auto parts) {
    if (p.job == Job::kInvert) return run(Inversion<T, parts()>(p, threads));
    run(Factorization<T, parts()>(p, threads));
  });
}

template void eliminate_blocked(const Systems<float>&, Index, Index, Index);
template void eliminate_blocked(const Systems<double>&, Index, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

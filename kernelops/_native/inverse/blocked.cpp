// The elimination of one matrix, in operations that are nearly all products.
//
// The work matrix holds the transpose, so that a pivot is sought along a row and every update runs
// along rows. Eliminating row k leaves in it column k of the inverse of U, at the places already
// used as pivots, and the multipliers of L at the others.
//
// For an inverse, pivots stay where they are found, and nothing is exchanged until the result is
// written. The multipliers are moved to `out`, which is free until the end, and X L = V is solved
// with them.
//
// For a solution or a determinant, only the diagonal blocks of U are inverted. After each panel,
// its pivots' places are moved to the front and retired: later panels leave them as they are, which
// saves a third of the work. A right-hand side is one more row. The same updates, and then a
// substitution with the retired places, leave its solution there.
#include "core/blocks.h"
#include "core/pool.h"
#include "inverse/rows.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, int Parts>
class Blocked {
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  static constexpr Index L = kLanes<T>;

 public:
  Blocked(const Systems<T>& p, Index threads)
      : p_(p),
        n_(p.n),
        width_(round_up(n_ * Parts, L)),
        ld_(padded<T>(width_)),
        threads_(threads),
        panel_(tuning::panel_rows(n_ * Parts) / Parts),
        spare_rows_(p.job == Job::kInvert ? 0
                                          : kProbes + 2 * min(p.columns, tuning::kColumnsTogether)),
        memory_((n_ + spare_rows_ + 2) * ld_ * kSize<T> + 3 * n_ * kSize<Index>),
        judged_(p.job == Job::kInvert ? 0 : n_ * n_ * Parts * kSize<T>) {
    work_ = memory_.as<T>();
    diagonal_ = row(n_ + spare_rows_);
    used_ = reinterpret_cast<Bits<T>*>(diagonal_ + ld_);
    pivots_ = reinterpret_cast<Index*>(used_ + ld_);
    owners_ = pivots_ + n_;
    exchanges_ = owners_ + n_;
  }

  void run(Index position) {
    const T* const a = p_.a + position * n_ * n_ * Parts;
    out_ = p_.job == Job::kInvert ? p_.out + position * n_ * n_ * Parts : judged_.as<T>();
    retires_ = p_.job != Job::kInvert;
    const T norm = with_norm([&](Index begin, Index end) { read(a, begin, end); });
    if (norm != norm || !eliminate_all()) return write_failure(p_, position, norm == norm);
    const auto suspects = [&](T inverse_norm, double limit) {
      return is_suspect(splat<V>(norm), splat<V>(inverse_norm), n_, limit)[0] != 0;
    };
    const auto invert_and_judge = [&] {
      if (suspects(invert(), tuning::kDoubtful)) record(p_, position, judge(p_, position, out_));
    };
    if (p_.job == Job::kInvert) return invert_and_judge();
    is_unsolved_ = false;
    const T estimate = solve(a, position);
    if (p_.job == Job::kDeterminant) write_own_determinant(position);
    if (suspects(estimate, tuning::kEstimatedDoubtful)) {
      // An inverse needs the updates that the retired places have missed.
      retires_ = false;
      for_rows([&](Index begin, Index end) { read(a, begin, end); });
      if (!eliminate_all()) return write_failure(p_, position, true);
      invert_and_judge();
    }
    Verdict& verdict = p_.verdicts[position];
    if (is_unsolved_ && verdict != Verdict::kSingular)
      verdict = Verdict(int(verdict) | int(Verdict::kUnsolved));
  }

 private:
  // Right-hand sides of random signs, whose solutions show how large the inverse is.
  static constexpr Index kProbes = 2;

  // Writes the inverse to out_, and returns its norm.
  T invert() {
    for (Index k = 0; k < n_; ++k) owners_[pivots_[k] / Parts] = k;
    if (n_ > panel_) {
      for_rows([&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) move_multipliers(i, (i / panel_ + 1) * panel_, n_);
      });
    }
    const Index task_width =
        threads_ == 1
            ? width_
            : round_up(ceil_div(width_, threads_ * clamp(width_ / (256 * threads_), 1, 4)), 16);
    for_ranges(width_, task_width, [&](Index begin, Index end) {
      substitute<T, Parts, true>(out_, n_ * Parts, work_ + begin, ld_, n_, end - begin);
    });
    // Row j of the work matrix has X[k][place of pivot j] at the place of pivot k.
    return with_norm([&](Index begin, Index end) { write(begin, end); });
  }

  // Writes the solutions, if there are any to find. Returns an estimate of the inverse's norm.
  T solve(const T* a, Index position) {
    const Index columns = p_.columns;
    const T* const b = p_.b + position * p_.b_step;
    T* const out = p_.out + position * n_ * columns * Parts;
    const Index first = n_ + kProbes;
    write_probes();
    if (columns == 0) solve_negated(n_, first);
    for (Index column = 0; column < columns; column += tuning::kColumnsTogether) {
      const Index count = min(tuning::kColumnsTogether, columns - column);
      T* const x = row(first + count);
      const auto read_b = [&] {
        for (Index i = 0; i < count; ++i) store(row(first + i) + width_ - L, V{});
        transpose(b + column * Parts, columns * Parts, row(first), ld_, n_, count, Parts);
      };
      read_b();
      solve_negated(column ? first : n_, first + count);
      std::memcpy(x, row(first), count * ld_ * sizeof(T));
      // Through inverted blocks, a residual is larger than LAPACK's. So that is solved for too.
      read_b();
      Block<T> residuals = {
          {x, ld_, Parts}, {a, n_ * Parts, Parts}, row(first), ld_, count, n_, n_, Parts,
          Write::kAdd};
      if (p_.adjoint) residuals.b = {a, Parts, n_ * Parts, Parts == 2};
      for_rows([&](Index begin, Index end) {
        const Block<T> part = residuals.columns(begin, end - begin);
        count <= 2 && !p_.adjoint ? multiply_dot(part) : multiply_blocked(part);
      });
      solve_negated(first, first + count);
      // One step suffices only if it is small. An infinity makes NaN of it.
      const T limit = 8 * T(__builtin_sqrt(std::numeric_limits<T>::epsilon()));
      for (Index i = 0; i < count; ++i) {
        fill(x + i * ld_ + n_ * Parts, width_ - n_ * Parts, T(0));
        const auto size = [&](const T* y) {
          return largest_row_sum(y, ld_, 1, width_, norm_scale<T>(n_));
        };
        is_unsolved_ |= !(size(row(first + i)) <= limit * size(x + i * ld_));
        for (Index j = 0; j < n_ * Parts; ++j)
          x[i * ld_ + j] = 0 - x[i * ld_ + j] - row(first + i)[j];
      }
      transpose(x, ld_, out + column * Parts, columns * Parts, count, n_, Parts);
    }
    // Random signs find a null vector that is spread out, and the least pivot one that is not.
    T least = std::numeric_limits<T>::max();
    for (Index k = 0; k < n_; ++k) {
      T size = 0;
      for (int q = 0; q < Parts; ++q) size += T(__builtin_fabs(diagonal_[k * Parts + q]));
      least = size < least ? size : least;
    }
    const T scale = norm_scale<T>(n_);
    return largest_row_sum(row(n_), ld_, kProbes, width_, scale) / T(__builtin_sqrt(n_)) +
           scale / least;
  }

  void write_probes() {
    for (Index i = 0; i < kProbes; ++i) {
      store(row(n_ + i) + width_ - L, V{});
      for (Index j = 0; j < n_ * Parts; ++j) {
        const std::uint32_t seed = std::uint32_t(kProbes * j + i + 1) * 0x9e3779b9u;
        row(n_ + i)[j] = T(std::int32_t((seed ^ seed >> 15) * 0x85ebca6bu)) * T(0x1p-30);
      }
    }
  }

  // Replaces the right-hand sides in the rows [begin, end) by the negatives of their solutions.
  void solve_negated(Index begin, Index end) {
    const bool are_few = (end - begin) * Parts <= 4;
    const Index step = round_up(ceil_div(end - begin, threads_), 12);
    for_ranges(end - begin, step, [&](Index from, Index to) {
      for (Index first = 0; first < n_; first += panel_)
        apply_panel(first, min(first + panel_, n_), begin + from, begin + to, are_few);
      T* const x = row(begin + from);
      for (Index last = n_, first; last > 0; last = first) {
        first = (last - 1) / panel_ * panel_;
        for (Index i = 0; i < to - from; ++i) {
          for (Index j = first * Parts; j < last * Parts; ++j) x[i * ld_ + j] = -x[i * ld_ + j];
        }
        if (first == 0) break;
        const Block<T> known = {{x + first * Parts, ld_, Parts},
                                {row(first), Parts, ld_},
                                x,
                                ld_,
                                to - from,
                                last - first,
                                first,
                                Parts,
                                Write::kAdd};
        are_few ? multiply_axpy(known) : multiply_blocked(known);
      }
    });
  }

  void write_own_determinant(Index position) const {
    double re = 1, im = 0, logarithm = 0;
    bool is_odd = false;
    for (Index k = 0; k < n_; ++k) {
      const double x = diagonal_[k * Parts], y = Parts == 2 ? diagonal_[k * Parts + 1] : 0;
      const double size = Parts == 1 ? __builtin_fabs(x) : __builtin_hypot(x, y);
      const double next_re = re * (x / size) - im * (y / size);
      im = re * (y / size) + im * (x / size);
      re = next_re;
      logarithm += __builtin_log(size);
      is_odd ^= exchanges_[k] != k * Parts;
    }
    write_determinant(p_, position, is_odd ? -re : re, is_odd ? -im : im, logarithm);
  }

  T* row(Index i) const { return work_ + i * ld_; }
  // The offset of the first place that is still updated when row k is eliminated.
  Index first_active(Index k) const { return retires_ ? k / panel_ * panel_ * Parts : 0; }

  template <class Body>
  void for_ranges(Index size, Index step, const Body& body) const {
    threads_ == 1 ? body(0, size) : parallel_ranges(size, step, body);
  }
  Index rows_per_task() const {
    return round_up(ceil_div(n_, min(4 * threads_, tuning::kMaxTasks)), 16);
  }
  template <class Body>
  void for_rows(const Body& body) const {
    for_ranges(n_, threads_ == 1 ? n_ : rows_per_task(), body);
  }

  // Runs `body` on ranges of the rows, and returns the norm of the matrix that they then hold.
  template <class Body>
  T with_norm(const Body& body) const {
    T norms[tuning::kMaxTasks];
    T norm = 0;
    const Index step = threads_ == 1 ? n_ : rows_per_task();
    for_rows([&](Index begin, Index end) {
      body(begin, end);
      norms[begin / step] =
          largest_row_sum(row(begin), ld_, end - begin, width_, norm_scale<T>(n_));
    });
    for (Index task = 0; task * step < n_; ++task)
      norm = norms[task] > norm || norms[task] != norms[task] ? norms[task] : norm;
    return norm;
  }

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

  // Writes the rows of the result that come from places `begin` to `end`.
  void write(Index begin, Index end) const {
    for (Index count; begin < end; begin += count) {
      count = end - begin < 32 ? end - begin : 16;
      transpose_rows<T, Parts>([from = work_ + begin * Parts, owners = owners_,
                                ld = ld_](Index i) { return from + owners[i] * ld; },
                               [out = out_, owners = owners_ + begin, ld = n_ * Parts](Index j) {
                                 return out + owners[j] * ld;
                               },
                               n_, count);
    }
  }

  bool eliminate_all() {
    singular_ = false;
    for (Index j = 0; j < width_; ++j) used_[j] = -Bits<T>(j >= n_ * Parts);
    eliminate_panel(0, min(panel_, n_));
    for (Index begin = 0, end = panel_; end < n_ && !singular_; begin = end, end += panel_) {
      const Index next = min(end + panel_, n_);
      const Index rest = n_ - next;
      if (threads_ == 1 || !rest) {
        apply_panel(begin, end, end, n_);
        eliminate_panel(end, next);
        continue;
      }
      // The first task eliminates the next panel while the others bring the rest up to date.
      const Index step = even_step(rest, clamp(rest / (2 * threads_), 24, 192), 6);
      parallel_for(1 + ceil_div(rest, step), [&](Index task) {
        if (task)
          return apply_panel(begin, end, next + (task - 1) * step, min(next + task * step, n_));
        apply_panel(begin, end, end, next);
        eliminate_panel(end, next);
      });
    }
    return !singular_;
  }

  void eliminate_panel(Index begin, Index end) {
    const Index base = tuning::base_rows(n_ * Parts) / Parts;
    const Index active = first_active(begin);
    for (Index first = begin; first < end; first += base) {
      const Index last = min(first + base, end);
      for (Index k = first; k < last; ++k) {
        if (!eliminate_row(k, last, active)) {
          singular_ = true;
          return;
        }
      }
      for (Index i = begin; i < last - 1; ++i) {
        const Index from = max(i + 1, first);
        move_multipliers(i, from, last);
        // apply() wants them transposed as well.
        if (last < n_ || spare_rows_) {
          for (Index k = from; k < last; ++k) {
            std::memcpy(out_ + (k * n_ + i) * Parts, out_ + (i * n_ + k) * Parts,
                        Parts * sizeof(T));
          }
        }
      }
      if (last < end) apply(first, last, last, end);
    }
    if (retires_) plan_exchanges(begin, end);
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

  // Applies a whole panel, and retires its places.
  void apply_panel(Index first, Index last, Index begin, Index end, bool are_few = false) {
    apply(first, last, begin, end, are_few);
    if (!retires_) return;
    const Index* const exchanges = exchanges_;
    for (T *x = row(begin), *stop = row(end); x < stop; x += ld_) {
      for (Index k = first; k < last; ++k) {
        UNROLL for (int q = 0; q < Parts; ++q) { std::swap(x[k * Parts + q], x[exchanges[k] + q]); }
      }
    }
  }

  // Pivots on row k, and updates the rows after it up to `end`.
  bool eliminate_row(Index k, Index end, Index active) {
    const Index width = width_;
    const Index ld = ld_;
    T* const source = row(k);
    const Index place = active + find_pivot<Parts>(source + active, used_ + active, width - active);
    pivots_[k] = place;
    const Index home = place / L * L;
    T reciprocal[2] = {source[place], Parts == 2 ? source[place + 1] : 0};
    const T pivot = reciprocal[0];
    std::memcpy(diagonal_ + k * Parts, reciprocal, Parts * sizeof(T));
    if (pivot == 0 && reciprocal[1] == 0) return false;
    if (Parts == 2) invert_complex(reciprocal[0], reciprocal[1]);
    // Single numbers change through whole vectors, since a load cannot bypass a narrower store.
    const Mask here = (lane_numbers<Mask>() & -Parts) == Bits<T>(place - home);
    store(used_ + home, load<Mask>(used_ + home) | here);
    store(source + home,
          here ? alternate<V>(T(-1), T(Parts == 2 ? 0 : -1)) : load<V>(source + home));
    for (Index j = active; j < width; j += L) {
      const V x = -load<V>(source + j);
      // A real division leaves exactly 0 of a repeated row, which is then called singular.
      store(source + j,
            Parts == 1 ? x / pivot : add_multiple<Parts>(V{}, reciprocal, x, times_i(x)));
    }
    for (T* target = source + ld; ++k < end; target += ld) {
      const T factor[2] = {target[place], target[place + Parts - 1]};
      store(target + home, V(Mask(load<V>(target + home)) & ~here));
#pragma GCC unroll 2
      for (Index j = active; j < width; j += L) {
        const V x = load<V>(source + j);
        store(target + j, add_multiple<Parts>(load<V>(target + j), factor, x, times_i(x)));
      }
    }
    return true;
  }

  INLINE static void take(T* to, T* from) {
    UNROLL for (int q = 0; q < Parts; ++q) {
      to[q] = from[q];
      from[q] = 0;
    }
  }

  void move_multipliers(Index i, Index begin, Index end) {
    T* const from = row(i);
    T* const to = out_ + i * n_ * Parts;
    const Index* const pivots = pivots_;
    for (Index k = begin; k < end; ++k) take(to + k * Parts, from + pivots[k]);
  }

  // Applies the eliminated rows [first, last) to the rows [begin, end). Few of those are not worth
  // packing the others for.
  void apply(Index first, Index last, Index begin, Index end, bool are_few = false) {
    constexpr Index kRoom = (32 << 10) / kSize<T>;
    alignas(64) T near[kRoom];
    const Index depth = last - first;
    const Index step = even_step(end - begin, 384, 6);
    const Index ld = padded<T>(step * Parts);
    const Scratch far(depth * ld > kRoom ? depth * ld * kSize<T> : 0);
    T* const factors = far.as<T>() ? far.as<T>() : near;
    const Index* const pivots = pivots_ + first;
    const Index active = first_active(first);
    for (; begin < end; begin += step) {
      const Index count = min(step, end - begin);
      const Index width = round_up(count * Parts, L);
      for (Index k = 0; k < depth; ++k) store(factors + k * ld + width - L, V{});
      for (Index i = 0; i < count; ++i) {
        T* const from = row(begin + i);
        for (Index k = 0; k < depth; ++k) take(factors + k * ld + i * Parts, from + pivots[k]);
      }
      substitute<T, Parts, false>(out_ + first * (n_ + 1) * Parts, n_ * Parts, factors, ld, depth,
                                  width);
      const Block<T> update = {{factors, Parts, ld},
                               {row(first) + active, Parts, ld_},
                               row(begin) + active,
                               ld_,
                               count,
                               depth,
                               (width_ - active) / Parts,
                               Parts,
                               Write::kAdd};
      are_few ? multiply_axpy(update) : multiply_blocked(update);
    }
  }

  const Systems<T>& p_;
  const Index n_, width_, ld_, threads_, panel_, spare_rows_;
  const Scratch memory_, judged_;
  T *work_, *out_, *diagonal_;
  Bits<T>* used_;            // -1 at the places that were pivots, and in the padding
  Index *pivots_, *owners_;  // the offset of each row's pivot, and the row of each place
  Index* exchanges_;         // the offset of the place that each place is exchanged with, in turn
  bool retires_, singular_, is_unsolved_;
};

}  // namespace

template <class T>
void eliminate_blocked(const Systems<T>& p, Index begin, Index end, Index threads) {
  with_constant<1, 2>(p.parts, [&](auto parts) {
    for (Blocked<T, parts()> blocked(p, threads); begin < end; ++begin) blocked.run(begin);
  });
}

template void eliminate_blocked(const Systems<float>&, Index, Index, Index);
template void eliminate_blocked(const Systems<double>&, Index, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

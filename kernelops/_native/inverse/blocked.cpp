// The inverse of one matrix, in 2 n^3 operations that are nearly all products.
//
// The work matrix holds the transpose, so that a pivot is sought along a row and every update runs
// along whole rows. Pivots stay where they are found; nothing is exchanged until the result is
// written. Eliminating row k leaves in it column k of the inverse of U, at the places already used
// as pivots, and the multipliers of L at the others. The multipliers are moved to `out`, which is
// free until the end, and X L = V is solved with them.
#include "core/blocks.h"
#include "core/pool.h"
#include "inverse/rows.h"
#include "simd/transpose.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, int Parts>
class BlockedInverter {
  using V = Vec<T>;
  using Mask = Vec<Bits<T>>;
  static constexpr Index L = kLanes<T>;

 public:
  BlockedInverter(const Inverse<T>& p, Index threads)
      : p_(p),
        n_(p.n),
        width_(round_up(n_ * Parts, L)),
        ld_(padded<T>(width_)),
        threads_(threads),
        panel_(tuning::panel_rows(n_ * Parts) / Parts),
        memory_((n_ + 1) * ld_ * kSize<T> + 2 * n_ * kSize<Index>) {
    work_ = memory_.as<T>();
    used_ = reinterpret_cast<Bits<T>*>(work_ + n_ * ld_);
    pivots_ = reinterpret_cast<Index*>(used_ + ld_);
    owners_ = pivots_ + n_;
  }

  InverseStatus invert(Index position) {
    out_ = p_.out + position * n_ * n_ * Parts;
    singular_ = false;
    const T norm = with_norm(
        [&](Index begin, Index end) { read(p_.a + position * n_ * n_ * Parts, begin, end); });
    if (norm != norm || !eliminate_all()) return judge(p_, position, true, norm, norm);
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
    for (Index k = 0; k < n_; ++k) owners_[pivots_[k] / Parts] = k;
    // Row j of the work matrix has X[k][place of pivot j] at the place of pivot k.
    const T inverse_norm = with_norm([&](Index begin, Index end) { write(begin, end); });
    return judge(p_, position, false, norm, inverse_norm);
  }

 private:
  T* row(Index i) const { return work_ + i * ld_; }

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
    for (Index j = 0; j < width_; ++j) used_[j] = -Bits<T>(j >= n_ * Parts);
    eliminate_panel(0, min(panel_, n_));
    for (Index begin = 0, end = panel_; end < n_ && !singular_; begin = end, end += panel_) {
      const Index next = min(end + panel_, n_);
      const Index rest = n_ - next;
      if (threads_ == 1 || !rest) {
        apply(begin, end, end, n_);
        eliminate_panel(end, next);
        continue;
      }
      // The first task eliminates the next panel while the others bring the rest up to date.
      const Index step = even_step(rest, clamp(rest / (2 * threads_), 24, 192), 6);
      parallel_for(1 + ceil_div(rest, step), [&](Index task) {
        if (task) return apply(begin, end, next + (task - 1) * step, min(next + task * step, n_));
        apply(begin, end, end, next);
        eliminate_panel(end, next);
      });
    }
    return !singular_;
  }

  void eliminate_panel(Index begin, Index end) {
    const Index base = tuning::base_rows(n_ * Parts) / Parts;
    for (Index first = begin; first < end; first += base) {
      const Index last = min(first + base, end);
      for (Index k = first; k < last; ++k) {
        if (!eliminate_row(k, last)) {
          singular_ = true;
          return;
        }
      }
      for (Index i = begin; i < last - 1; ++i) {
        const Index from = max(i + 1, first);
        move_multipliers(i, from, last);
        // apply() wants them transposed as well.
        if (last < n_) {
          for (Index k = from; k < last; ++k) {
            std::memcpy(out_ + (k * n_ + i) * Parts, out_ + (i * n_ + k) * Parts,
                        Parts * sizeof(T));
          }
        }
      }
      if (last < end) apply(first, last, last, end);
    }
  }

  // Pivots on row k, and updates the rows after it up to `end`.
  bool eliminate_row(Index k, Index end) {
    const Index width = width_;
    const Index ld = ld_;
    T* const source = row(k);
    const Index place = find_pivot<Parts>(source, used_, width);
    pivots_[k] = place;
    const Index home = place / L * L;
    T reciprocal[2] = {source[place], Parts == 2 ? source[place + 1] : 0};
    const T pivot = reciprocal[0];
    if (pivot == 0 && reciprocal[1] == 0) return false;
    if (Parts == 2) invert_complex(reciprocal[0], reciprocal[1]);
    // Single numbers change through whole vectors, since a load cannot bypass a narrower store.
    const Mask here = (lane_numbers<Mask>() & -Parts) == Bits<T>(place - home);
    store(used_ + home, load<Mask>(used_ + home) | here);
    store(source + home,
          here ? alternate<V>(T(-1), T(Parts == 2 ? 0 : -1)) : load<V>(source + home));
    for (Index j = 0; j < width; j += L) {
      const V x = -load<V>(source + j);
      // A real division leaves exactly 0 of a repeated row, which is then called singular.
      store(source + j,
            Parts == 1 ? x / pivot : add_multiple<Parts>(V{}, reciprocal, x, times_i(x)));
    }
    for (T* target = source + ld; ++k < end; target += ld) {
      const T factor[2] = {target[place], target[place + Parts - 1]};
      store(target + home, V(Mask(load<V>(target + home)) & ~here));
#pragma GCC unroll 2
      for (Index j = 0; j < width; j += L) {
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

  // Applies the eliminated rows [first, last) to the rows [begin, end).
  void apply(Index first, Index last, Index begin, Index end) {
    constexpr Index kRoom = (32 << 10) / kSize<T>;
    alignas(64) T near[kRoom];
    const Index depth = last - first;
    const Index step = even_step(end - begin, 384, 6);
    const Index ld = padded<T>(step * Parts);
    const Scratch far(depth * ld > kRoom ? depth * ld * kSize<T> : 0);
    T* const factors = far.as<T>() ? far.as<T>() : near;
    const Index* const pivots = pivots_ + first;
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
      multiply_blocked<T, T>({{factors, Parts, ld},
                              {row(first), Parts, ld_},
                              row(begin),
                              ld_,
                              count,
                              depth,
                              width_ / Parts,
                              Parts,
                              Write::kAdd});
    }
  }

  const Inverse<T>& p_;
  const Index n_, width_, ld_, threads_, panel_;
  const Scratch memory_;
  T *work_, *out_;
  Bits<T>* used_;            // -1 at the places that were pivots, and in the padding
  Index *pivots_, *owners_;  // the offset of each row's pivot, and the row of each place
  bool singular_;
};

}  // namespace

template <class T>
InverseStatus invert_blocked(const Inverse<T>& p, Index begin, Index end, Index threads) {
  return with_constant<1, 2>(p.parts, [&](auto parts) {
    BlockedInverter<T, parts()> inverter(p, threads);
    InverseStatus status;
    for (; begin < end && !status.singular; ++begin) keep_worse(status, inverter.invert(begin));
    return status;
  });
}

template InverseStatus invert_blocked(const Inverse<float>&, Index, Index, Index);
template InverseStatus invert_blocked(const Inverse<double>&, Index, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

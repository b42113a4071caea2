// Chooses how to invert, and shares a batch out between threads.
#include "inverse/inverse.h"

#include "core/pool.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
Trouble inverse(const Inverse<T>& p) {
  constexpr Index L = kLanes<T>;
  const Index threads = thread_count(), size = p.n * p.n * p.parts;
  // The smaller the matrices, the fewer lanes need be full.
  const bool lanes =
      p.n <= tuning::kLaneMatrixSize && (p.count >= L || p.count * 8 >= p.n * L / 4 + 8);
  const Index cycles = size * (p.n * p.parts + 16) / L + (lanes ? 0 : 100 * p.n);
  const bool one_at_a_time =
      p.n >= tuning::kThreadedMatrixSize && p.count < 4 * threads && p.count % threads;
  if (one_at_a_time && !lanes) return invert_blocked(p, 0, p.count, threads);
  const Index step =
      round_up(most(ceil_div(p.count, tuning::kMostTasks), ceil_div(tuning::kTaskCycles, cycles)),
               lanes ? L : 1);
  const auto invert = [&](Index begin, Index end) {
    return lanes ? invert_in_lanes(p, begin, end) : invert_blocked(p, begin, end, 1);
  };
  if (p.count < 2 * step) return invert(0, p.count);
  Trouble troubles[tuning::kMostTasks];
  parallel_ranges(p.count, step, [&](Index begin, Index end) {
    const Trouble trouble = invert(begin, end);
    if (trouble.position >= 0) troubles[begin / step] = trouble;
  });
  for (const Trouble& trouble : troubles) note(troubles[0], trouble);
  return troubles[0];
}

template Trouble inverse(const Inverse<float>&);
template Trouble inverse(const Inverse<double>&);

}  // namespace kernelops::KERNELOPS_ISA

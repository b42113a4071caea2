// Chooses how to invert, and shares a batch out between threads.
#include "inverse/inverse.h"

#include "core/pool.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
InverseStatus inverse(const Inverse<T>& p) {
  constexpr Index L = kLanes<T>;
  const Index threads = thread_count();
  const Index size = p.n * p.n * p.parts;
  // The smaller the matrices, the fewer lanes need be full.
  const bool fills_lanes = p.count >= L || p.count * 8 >= p.n * L / 4 + 8;
  const bool interleaves = p.n <= tuning::kInterleavedMatrixSize && fills_lanes;
  const Index cycles = size * (p.n * p.parts + 16) / L + (interleaves ? 0 : 100 * p.n);
  const bool one_at_a_time =
      p.n >= tuning::kThreadedMatrixSize && p.count < 4 * threads && p.count % threads;
  if (one_at_a_time && !interleaves) return invert_blocked(p, 0, p.count, threads);
  const Index step =
      round_up(max(ceil_div(p.count, tuning::kMaxTasks), ceil_div(tuning::kTaskCycles, cycles)),
               interleaves ? L : 1);
  const auto invert = [&](Index begin, Index end) {
    return interleaves ? invert_interleaved(p, begin, end) : invert_blocked(p, begin, end, 1);
  };
  if (p.count < 2 * step) return invert(0, p.count);
  assert(ceil_div(p.count, step) <= tuning::kMaxTasks);
  InverseStatus statuses[tuning::kMaxTasks];
  parallel_ranges(p.count, step, [&](Index begin, Index end) {
    const InverseStatus status = invert(begin, end);
    if (status.position >= 0) statuses[begin / step] = status;
  });
  for (const InverseStatus& status : statuses) keep_worse(statuses[0], status);
  return statuses[0];
}

template InverseStatus inverse(const Inverse<float>&);
template InverseStatus inverse(const Inverse<double>&);

}  // namespace kernelops::KERNELOPS_ISA

// Chooses how to eliminate, and shares a batch out between threads.
#include "inverse/inverse.h"

#include "core/pool.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
void eliminate(const Systems<T>& p) {
  constexpr Index L = kLanes<T>;
  const Index threads = thread_count();
  const Index size = p.n * p.n * p.parts;
  // The smaller the matrices, the fewer lanes must be full for interleaving to pay.
  const bool fills_lanes = p.count >= L || p.count * 8 >= p.n * L / 4 + 8;
  const bool interleaves =
      p.n <= tuning::kInterleavedMatrixSize && fills_lanes && p.columns <= tuning::kColumnsTogether;
  const Index cycles =
      size * ((p.n + p.columns) * p.parts + 16) / L + (interleaves ? 0 : 100 * p.n);
  const Index speed_up = interleaves ? 1 : p.n / tuning::kRowsPerThread;
  const Index count = count_for_one_thread_each(p.count, threads, speed_up);
  if (count < p.count) eliminate_blocked(p, count, p.count, threads);
  if (!count) return;
  const Index max_tasks = max(tuning::kMaxTasks, 8 * threads);
  const Index step = round_up(
      max(ceil_div(count, max_tasks), ceil_div(tuning::kTaskCycles, cycles)), interleaves ? L : 1);
  const auto run = [&](Index begin, Index end) {
    interleaves ? eliminate_interleaved(p, begin, end) : eliminate_blocked(p, begin, end, 1);
  };
  count < 2 * step ? run(0, count) : parallel_ranges(count, step, run);
}

template void eliminate(const Systems<float>&);
template void eliminate(const Systems<double>&);

}  // namespace kernelops::KERNELOPS_ISA

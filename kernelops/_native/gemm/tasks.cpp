// Cuts a product into blocks for the threads. Rows and columns are cut to suit the thread count.
// Cuts of k (split-k) change the rounding, so they follow from the shape alone.
#include "gemm/tasks.h"

#include "core/blocks.h"
#include "core/pool.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

template <class T, class S>
INLINE void run_kernel(GemmKernel kernel, const Block<T, S>& p) {
  assert(p.c_step == p.parts);
  if (kernel == GemmKernel::kBStationary) return multiply_b_stationary(p);
  if (kernel == GemmKernel::kCStationary) return multiply_c_stationary(p);
  if (kernel == GemmKernel::kAxpy) return multiply_axpy(p);
  if (kernel == GemmKernel::kDot) return multiply_dot(p);
  if (kernel == GemmKernel::kPacked) return multiply_packed(p);
  if constexpr (!kIsHalf<S>) {
    if (kernel == GemmKernel::kRankOne) return multiply_rank_one(p);
  }
  assert(kernel == GemmKernel::kBlocked);
  multiply_blocked(p);
  if (p.write == Write::kSetNonTemporal) fence_non_temporal_stores();
}

// For a c that lies transposed: the kernel writes to a buffer in L2.
template <class T, class S>
void run_through_buffer(GemmKernel kernel, const Block<T, S>& p) {
  constexpr Index kWholeTiles = 48;  // a multiple of the common MRs and NRs
  const Index short_side_bytes = min(p.m, p.n) * p.parts * kSize<T>;
  const Index step =
      even_step(max(p.m, p.n), max(tuning::kTransposedBytes / short_side_bytes, 1), kWholeTiles);
  const Index rows = min(p.m, step);
  const Index columns = min(p.n, step);
  const Index ld = padded<T>(columns * p.parts);
  const Scratch buffer(rows * ld * kSize<T>);
  for (Index row = 0; row < p.m; row += rows) {
    for (Index column = 0; column < p.n; column += columns) {
      Block<T, S> part =
          p.rows(row, min(rows, p.m - row)).columns(column, min(columns, p.n - column));
      T* const c = part.c;
      part.c = buffer.as<T>();
      part.ldc = ld;
      part.c_step = p.parts;
      run_kernel(kernel, part);
      transpose(part.c, ld, c, p.c_step, part.m, part.n, p.parts);
    }
  }
}

template <class T, class S>
void run_block(GemmKernel kernel, const Block<T, S>& p) {
  if (p.c_step != p.parts) return run_through_buffer(kernel, p);
  run_kernel(kernel, p);
}

// Split-k gives threads work where the result is small, and shortens the sums. Each part must be
// deep enough to outweigh the addition of its result.
template <class T, class S>
Index count_k_splits(GemmKernel kernel, const Block<T, S>& p, Index tasks) {
  const Index rows = min(p.m, p.n);
  const Index columns = max(p.m, p.n);
  Index min_depth = max(256, 4 * columns);
  const bool reads_b_in_order = kernel == GemmKernel::kAxpy || kernel == GemmKernel::kCStationary ||
                                kernel == GemmKernel::kBStationary;
  if (reads_b_in_order) min_depth = 64 * (rows + 2);
  if (kernel == GemmKernel::kDot) min_depth = max(2048 / p.parts, 4 * columns);
  const Index results_that_fit = 1 + tuning::kSplitKBytes / (p.m * p.n * p.parts * kSize<T>);
  const Index limit = min(min(tasks, p.k / min_depth), min(results_that_fit, tuning::kMaxKSplits));
  Index splits = 1;
  while (2 * splits <= limit) splits *= 2;  // A power of two divides evenly among threads.
  return splits;
}

struct TaskSize {
  Index rows, columns;
};

template <class T, class S>
TaskSize cut_result(GemmPlan plan, const Block<T, S>& p, Index tasks) {
  if (tasks <= 1) return {p.m, p.n};
  // No two tasks write to one cache line.
  const Index line = max(kLineBytes / (p.parts * kSize<T>), tuning::kDotNr);
  const auto cut = [](Index size, Index ways, Index multiple) {
    return round_up(ceil_div(size, ways), multiple);
  };
  if (plan.kernel == GemmKernel::kPacked) {
    // Each task packs its rows of a, so it needs enough columns to amortise that.
    Index m_ways = 1;
    const auto is_narrow = [&] {
      return p.n * m_ways / tasks < min(p.m / m_ways, tuning::kWideTaskColumns / 2);
    };
    while (m_ways < tasks && p.m / m_ways >= 2 * tuning::kMaxMr && is_narrow()) m_ways *= 2;
    return {cut(p.m, m_ways, 1), cut(p.n, ceil_div(tasks, m_ways), kPanelColumns)};
  }
  if (plan.kernel == GemmKernel::kRankOne && p.m >= 4 * tasks) return {cut(p.m, tasks, 1), p.n};
  if (plan.kernel != GemmKernel::kBlocked) return {p.m, cut(p.n, tasks, line)};
  if (plan.transposed) {
    if (p.n > p.m) return {p.m, cut(p.n, tasks, line)};
    return {cut(p.m, tasks, line), p.n};
  }
  // Every cut of the rows packs b once more, which counts only where k is long.
  constexpr Index kShortDepth = 16;
  if (p.k * p.parts <= kShortDepth && p.m >= 4 * tasks) return {cut(p.m, tasks, 1), p.n};
  const Index nr = tuning::kNrVectors * kLanes<T> / p.parts;
  Index m_ways = 1;
  Index n_ways = 1;
  for (Index left = tasks; left > 1; left = ceil_div(left, 2)) {
    const bool is_wide = p.n * p.parts / n_ways >= min(2 * p.m / m_ways, tuning::kWideTaskColumns);
    if (is_wide && p.n / n_ways >= 2 * nr) {
      n_ways *= 2;
    } else {
      m_ways *= 2;
    }
  }
  return {cut(p.m, m_ways, 1), cut(p.n, n_ways, max(nr, line))};
}

// The share of the result's rows that get plain stores. Those stay in L3, and the others get
// non-temporal stores, so that the cost per byte does not jump at any size.
template <class T, class S>
double cached_share(GemmPlan plan, const Block<T, S>& p) {
  const bool has_them = plan.kernel == GemmKernel::kBlocked || plan.kernel == GemmKernel::kRankOne;
  const bool has_whole_lines =
      p.ldc * kSize<T> % kLineBytes == 0 && reinterpret_cast<std::uintptr_t>(p.c) % kLineBytes == 0;
  if (!has_them || plan.transposed || !has_whole_lines || p.k > tuning::kStoreBoundDepth) return 1;
  const double room = kCpu.gemm_non_temporal_share * double(kCpu.l3_bytes);
  return __builtin_fmin(room / double(p.m * p.ldc * kSize<T>), 1);
}

// More tasks than threads even out a slow core, but each has its own set-up.
template <class T, class S>
Index count_tasks(GemmPlan plan, const Block<T, S>& p, Index worthwhile, Index threads) {
  if (threads == 1) return 1;
  Index per_thread = worthwhile / (tuning::kSpareTaskWeight * threads);
  if (plan.kernel == GemmKernel::kPacked)
    per_thread = min(per_thread, max(p.m, p.n) / (2 * tuning::kWideTaskColumns * threads));
  if (plan.kernel == GemmKernel::kBlocked) {
    // Each task transposes the small factor anew, unless that is a and lies along k.
    const bool transposes = plan.transposed || p.a.inner != p.parts;
    const Index most =
        transposes ? max(p.m, p.n) / tuning::kLargeTaskSide : 2 * tuning::kMaxTasksPerThread;
    const Index large = p.m * p.n * p.parts / (tuning::kLargeTaskSide * tuning::kLargeTaskSide);
    per_thread = min(per_thread, max(large, most) / threads);
  }
  return min(worthwhile, threads * clamp(per_thread, 1, tuning::kMaxTasksPerThread));
}

}  // namespace

template <class T>
void add_partial_results(T* c, const T* partial, Index size, Index ld, Index count) {
  const Index step = round_up(tuning::kTaskBytes / kSize<T> / (count + 1), 64);
  parallel_ranges(size, step, [=](Index begin, Index end) {
    for_each_vector<T>(end - begin, [=](Index j, auto get, auto put) {
      Vec<T> sum = get(partial + begin + j);
      for (Index split = 1; split < count; ++split) sum += get(partial + split * ld + begin + j);
      put(c + begin + j, sum + get(c + begin + j));
    });
  });
}

template <class T, class S>
void multiply(const Block<T, S>& p, GemmPlan plan, Index cycles, Index threads) {
  if (cycles < 2 * tuning::kTaskCycles) return run_block(plan.kernel, p);
  const double cached = cached_share(plan, p);
  const Index worthwhile = cycles / tuning::kTaskCycles;
  const Index wanted_splits = count_k_splits(plan.kernel, p, worthwhile);
  const Index depth = round_up(ceil_div(p.k, wanted_splits), 16);
  const Index splits = ceil_div(p.k, depth);
  const TaskSize task =
      cut_result(plan, p, ceil_div(count_tasks(plan, p, worthwhile, threads), wanted_splits));
  const Index m_tasks = ceil_div(p.m, task.rows);
  const Index n_tasks = ceil_div(p.n, task.columns);
  const Index size = p.m * p.n * p.parts;
  const Index partial_ld = padded<T>(size);
  const Scratch partial((splits - 1) * partial_ld * kSize<T>);
  parallel_for(splits * m_tasks * n_tasks, [&](Index index) {
    const Index split = index / (m_tasks * n_tasks);
    const Index row = index % m_tasks * task.rows;
    const Index column = index / m_tasks % n_tasks * task.columns;
    Block<T, S> part = p.depths(split * depth, min(depth, p.k - split * depth));
    if (split) part.c = partial.as<T>() + (split - 1) * partial_ld;
    part = part.rows(row, min(task.rows, p.m - row));
    part = part.columns(column, min(task.columns, p.n - column));
    const Index plain_rows = Index(cached * double(part.m));
    if (plain_rows > 0) run_block(plan.kernel, part.rows(0, plain_rows));
    part.write = Write::kSetNonTemporal;
    if (plain_rows < part.m) run_block(plan.kernel, part.rows(plain_rows, part.m - plain_rows));
  });
  if (splits > 1) add_partial_results(p.c, partial.as<T>(), size, partial_ld, splits - 1);
}

template void add_partial_results(float*, const float*, Index, Index, Index);
INSTANTIATE_FOR_EACH_STORAGE(multiply, GemmPlan, Index, Index);

}  // namespace kernelops::KERNELOPS_ISA

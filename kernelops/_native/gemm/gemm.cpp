// The entry to the products: their plan, and the walk through a batch.
#include "core/pool.h"
#include "gemm/half.h"
#include "gemm/plan.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

// Matrices that share their b, and lie one below the other, are one tall matrix.
INLINE Gemm folded(Gemm p) {
  if (!p.batch_axes) return p;
  GemmShape& shape = p.shape;
  const BatchAxis& last = p.batch[p.batch_axes - 1];
  if (!last.b_step && shape.a.inner == shape.parts) {
    if (shape.m == 1) shape.a.outer = last.a_step;
    if (last.a_step == shape.m * shape.a.outer) {
      shape.m *= last.size;
      --p.batch_axes;
    }
  }
  shape.batch = p.batch_axes ? p.batch[p.batch_axes - 1].size : 1;
  return p;
}

// Calls body(offsets, run, threads) on runs of the last batch axis that cover the batch. A task
// has a multiple of `group` products.
template <class Body>
INLINE void for_each_run(const Gemm& p, Index cycles, Index group, const Body& body) {
  const Index threads = thread_count();
  if (!p.batch_axes) return body(Offsets{}, BatchAxis{1, 0, 0}, threads);
  Index count = 1;
  for (int axis = 0; axis < p.batch_axes; ++axis) count *= p.batch[axis].size;
  const BatchAxis last = p.batch[p.batch_axes - 1];
  const auto walk = [&](Index begin, Index end, Index threads_of_each) {
    for (BatchAxis run = last; begin < end; begin += run.size) {
      Offsets at;
      at.c = begin * p.shape.m * p.shape.n * p.shape.parts;
      Index rest = begin;
      for (int axis = p.batch_axes - 1; axis >= 0; --axis) {
        const BatchAxis& along = p.batch[axis];
        at.a += rest % along.size * along.a_step;
        at.b += rest % along.size * along.b_step;
        rest /= along.size;
      }
      run.size = min(end - begin, last.size - begin % last.size);
      body(at, run, threads_of_each);
    }
  };
  const Index apart = count_for_one_thread_each(count, threads, cycles / (4 * tuning::kTaskCycles));
  const Index per_task =
      max(apart / max(tuning::kMaxTasks, 8 * threads), ceil_div(tuning::kTaskCycles, cycles));
  parallel_ranges(apart, round_up(per_task, group),
                  [&](Index begin, Index end) { walk(begin, end, 1); });
  walk(apart, count, threads);
}

template <class T>
void run_in_one_type(const Gemm& p, GemmPlan plan) {
  const GemmShape& s = p.shape;
  const auto block_at = [&](Offsets at) INLINED {
    const Factor<T> a = {static_cast<const T*>(p.a) + at.a, s.a.outer, s.a.inner, s.a.conjugate};
    const Factor<T> b = {static_cast<const T*>(p.b) + at.b, s.b.outer, s.b.inner, s.b.conjugate};
    T* const c = static_cast<T*>(p.c) + at.c;
    return oriented(plan, plan.transposed ? b : a, plan.transposed ? a : b, c, s.m, s.k, s.n,
                    s.parts);
  };
  const Index cycles = estimate_cycles<T>(s.m, s.k, s.n, s.parts);
  if (!p.batch_axes) return multiply(block_at({}), plan, cycles, thread_count());
  const bool interleaves = plan.kernel == GemmKernel::kInterleaved;
  const bool is_plain = plan.kernel == GemmKernel::kBlocked && !plan.transposed;
  const bool shares_set_up = is_plain && is_small<T>(s);
  for_each_run(p, cycles, interleaves ? 64 : 1, [&](Offsets at, BatchAxis run, Index threads) {
    if (interleaves) return multiply_interleaved(block_at(at), run);
    if (shares_set_up && threads == 1) return multiply_small(block_at(at), run);
    for (Index i = 0; i < run.size; ++i)
      multiply(block_at(at.after(i, run, s)), plan, cycles, threads);
  });
}

void run_half_precision(const Gemm& p, GemmPlan plan) {
  const GemmShape& s = p.shape;
  const Index cycles = estimate_cycles<float>(s.m, s.k, s.n, 1);
  for_each_run(p, cycles, 1, [&](Offsets at, BatchAxis run, Index threads) {
    for (Index i = 0; i < run.size; ++i)
      multiply_half_precision(p, at.after(i, run, s), plan, threads);
  });
}

void run_tiny_half_precision(const Gemm& p) {
  const GemmShape& s = p.shape;
  const GemmPlan plan = plan_gemm<float>(widened_shape(s), kCpu);
  for_each_run(p, estimate_cycles<float>(s.m, s.k, s.n, 1), 64,
               [&](Offsets at, BatchAxis run, Index) {
                 multiply_tiny_half_precision(p, at, run, plan, run_in_one_type<float>);
               });
}

INLINE bool is_double(const Gemm& p) { return p.c_storage == Number::kDouble; }

GemmPlan plan_of_folded(const Gemm& p) {
  return is_double(p) ? plan_gemm<double>(p.shape, kCpu) : plan_gemm<float>(p.shape, kCpu);
}

void run_folded(const Gemm& p, const GemmPlan* forced) {
  if (!forced && is_tiny_half_precision_batch(p.shape)) return run_tiny_half_precision(p);
  const GemmPlan plan = forced ? *forced : plan_of_folded(p);
  assert(can_run(p, plan));
  if (is_double(p)) return run_in_one_type<double>(p, plan);
  if (has_half_precision(p.shape)) return run_half_precision(p, plan);
  run_in_one_type<float>(p, plan);
}

}  // namespace

GemmPlan plan_of(const Gemm& problem) { return plan_of_folded(folded(problem)); }

bool can_run(const Gemm& problem, GemmPlan plan) {
  const GemmShape shape = folded(problem).shape;
  return is_double(problem) ? is_feasible<double>(shape, plan) : is_feasible<float>(shape, plan);
}

void run_gemm(const Gemm& problem, const GemmPlan* forced) {
  // Without a batch, skip folded(): its copy of the problem would slow a small product.
  if (!problem.batch_axes) return run_folded(problem, forced);
  run_folded(folded(problem), forced);
}

// Whether a product is long on every axis, where packing costs nothing and any good kernel is at
// the processor's peak. kernelops/_cpu/blas.py decides whether NumPy's BLAS takes it.
bool suits_blas(Index m, Index k, Index n, Index item_size) {
  const bool is_long = min(m, n) >= 16 * kLanes<float> && k >= 256;
  return is_long && double(m) * double(k) * double(n) * double(item_size) >= 1e8;
}

}  // namespace kernelops::KERNELOPS_ISA

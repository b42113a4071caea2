// Gives each class of shapes its kernel. core/cpu_profile.h has the thresholds.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

// Whether the batch-interleaved kernel can move each matrix as one run of memory.
INLINE bool has_dense_factors(const GemmShape& p) {
  const auto is_dense = [&](const Layout& factor, Index size) {
    const Index extent = (size - 1) * factor.outer + (p.k - 1) * factor.inner + p.parts;
    return min(factor.outer, factor.inner) > 0 && extent == size * p.k * p.parts;
  };
  return is_dense(p.a, p.m) && is_dense(p.b, p.n);
}

// Whether the plan gives the right result, in bounded memory. It need not be fast.
template <class T>
bool is_feasible(const GemmShape& p, GemmPlan plan) {
  const Layout& b = plan.transposed ? p.a : p.b;
  const Index rows = (plan.transposed ? p.n : p.m) * p.parts;
  constexpr Index kMaxUnblockedRows = 128;  // B-stationary and dot pack all rows of a at once.
  if (p.b.is_packed) return plan.kernel == GemmKernel::kPacked && !plan.transposed;
  switch (plan.kernel) {
    case GemmKernel::kAxpy:
      return b.outer == p.parts && rows <= (is_half(b.storage) ? 2 : tuning::kMaxMr);
    case GemmKernel::kCStationary:
      return b.outer == 1 && p.parts == 1 && rows <= 2 * tuning::max_tall_mr(2);
    case GemmKernel::kBStationary:
      return b.outer == p.parts && rows <= kMaxUnblockedRows;
    case GemmKernel::kDot:
      return b.inner == p.parts && rows <= kMaxUnblockedRows;
    case GemmKernel::kRankOne:
      return p.k == 1 && b.outer == p.parts && !is_half(b.storage) && !plan.transposed;
    case GemmKernel::kInterleaved: {
      const bool is_batch_of_small = p.batch > 1 && is_small<T>(p) && p.m * p.n <= 4 * tuning::kKc;
      return is_batch_of_small && has_dense_factors(p) && !has_half_precision(p) &&
             !plan.transposed;
    }
    default:
      return plan.kernel == GemmKernel::kBlocked;
  }
}

// A pure function. The first rule that holds decides.
template <class T>
GemmPlan plan_gemm(const GemmShape& p, const CpuProfile& cpu) {
  if (p.b.is_packed) return {GemmKernel::kPacked};
  constexpr Index L = kLanes<T>;
  const GemmThresholds& t = cpu.gemm;
  const Index parts = p.parts;
  const bool is_complex = parts == 2;
  const bool is_batch = p.batch > 1;

  // If n is less than m, transpose, so that the kernel sees few rows. If m equals n, transpose when
  // that lets the dot kernel read along k.
  const bool only_a_lies_along_k = p.a.inner == parts && p.b.inner != parts;
  const bool transposed = p.n < p.m || (p.n == p.m && only_a_lies_along_k);
  const Layout& large = transposed ? p.a : p.b;
  const Layout& small = transposed ? p.b : p.a;
  const bool along_k = large.inner == parts;
  const bool across_k = large.outer == parts;
  const Index rows = min(p.m, p.n) * parts;
  const Index columns = max(p.m, p.n) * parts;
  const Index depth = p.k * parts;
  const bool is_vector = rows == parts;
  const bool rows_fill_vectors = 100 * rows >= t.filled_percent * round_up(rows, L);
  const bool fits_l1 = is_small<T>(p);
  const Index fmas = fits_l1 ? rows * columns * p.k : INT64_MAX;

  // Tiny products in a batch, whose rows would leave lanes idle.
  if (fits_l1 && p.batch >= t.interleaved_min_batch_vectors * L) {
    const Index moves = (rows + columns) * p.k + p.m * p.n * parts;
    const bool is_tiny =
        moves + fmas / t.interleaved_fmas_per_move <= t.interleaved_max_vectors * L * parts;
    const bool b_fills_vectors = !is_complex && p.b.outer == 1 && p.n >= L;
    if (is_tiny && !b_fills_vectors && !has_half_precision(p) && has_dense_factors(p))
      return {GemmKernel::kInterleaved};
  }

  // A column times a row of several vectors.
  if (p.k == 1 && p.n * parts >= t.rank_one_min_column_vectors * L) {
    if (is_feasible<T>(p, {GemmKernel::kRankOne})) return {GemmKernel::kRankOne};
  }

  // A matrix-vector product whose matrix is contiguous along k.
  if (is_vector && along_k && depth >= L) return {GemmKernel::kDot, transposed};

  // A few complex rows times a factor that lies across k: packing would double the cost.
  const bool suits_axpy = across_k && rows <= t.axpy_max_rows;
  if (suits_axpy && is_complex) {
    const bool is_long =
        is_batch ? p.k >= t.axpy_min_k : columns >= t.axpy_complex_min_column_vectors * L;
    if (is_long) return {GemmKernel::kAxpy, transposed};
  }

  // Small products, where any other kernel's set-up would cost too much.
  const bool set_up_shows = fmas / L < (is_batch ? t.small_batched_fmas : t.small_fmas);
  if (set_up_shows && (is_batch || !is_vector)) return {GemmKernel::kBlocked};

  // A long k, contiguous in the large factor, and too few rows to fill the micro-kernel's vectors.
  const bool both_along_k = along_k && small.inner == parts;
  if (along_k && depth >= max(t.dot_min_k_vectors * L, t.dot_min_k_per_row * rows)) {
    const bool is_thin_and_deep = rows <= L && depth >= t.dot_long_k_vectors * L;
    const bool wastes_lanes = rows <= t.dot_max_row_vectors * L && !rows_fill_vectors;
    const bool is_small_result = both_along_k && columns <= t.dot_small_columns;
    if (is_thin_and_deep || wastes_lanes || is_small_result) return {GemmKernel::kDot, transposed};
  }

  // Both factors narrow and long: the one that lies across k is packed.
  const bool is_narrow = 2 * columns <= L && depth >= t.dot_narrow_min_k;
  if (is_narrow && small.inner == parts) return {GemmKernel::kDot, !transposed};

  // A few rows against a factor in L2, which the micro-kernel reads in place.
  const bool is_real_across_k = across_k && !is_complex;
  const bool fits_l2 = columns * p.k * kSize<T> <= t.in_place_max_bytes && !is_half(large.storage);
  const bool is_wide = columns >= t.stationary_min_column_vectors * L;
  if (is_real_across_k && fits_l2 && is_wide && !is_vector && rows <= t.in_place_max_rows)
    return {GemmKernel::kBlocked, transposed};

  // Few rows times a factor read once, in order. In half precision each strip would widen it again.
  const Index strips = is_half(large.storage) ? 1 : 2;
  const Index max_tall_rows = min(strips * tuning::max_tall_mr(2), t.c_stationary_max_rows);
  const bool fills_tile = is_wide && p.k >= t.stationary_min_k && !fits_l1;
  if (is_real_across_k && fills_tile && rows >= t.c_stationary_min_rows && rows <= max_tall_rows)
    return {GemmKernel::kCStationary, transposed};
  if (suits_axpy && p.k >= (transposed ? t.axpy_transposed_min_k : t.axpy_min_k)) {
    const GemmPlan axpy = {GemmKernel::kAxpy, transposed};
    return is_feasible<T>(p, axpy) ? axpy : GemmPlan{GemmKernel::kBStationary, transposed};
  }
  if (across_k && fills_tile && rows <= t.b_stationary_max_rows * parts)
    return {GemmKernel::kBStationary, transposed};

  if (transposed) {
    // Few columns and a short k: it is faster to vectorise along m.
    const bool is_tall = rows < L && columns >= t.transposed_min_column_vectors * L;
    return {GemmKernel::kBlocked, is_tall && (is_vector || across_k)};
  }
  // A large b that would have to be transposed: a is packed instead.
  const bool is_flat = rows <= t.transposed_max_rows && columns >= t.transposed_min_aspect * rows;
  const bool is_deep = depth >= max(t.transposed_min_k, rows);
  return {GemmKernel::kBlocked, along_k && is_flat && is_deep && rows_fill_vectors};
}

}  // namespace kernelops::KERNELOPS_ISA

// Products with a factor or a result in half precision.
#pragma once

#include "core/pool.h"
#include "gemm/tasks.h"

namespace kernelops::KERNELOPS_ISA {

// Returns body(S()), where S is float, Float16 or BFloat16.
template <class Body>
INLINE auto with_storage(Number storage, const Body& body) {
  assert(storage != Number::kDouble);
  if (storage == Number::kFloat16) return body(Float16());
  if (storage == Number::kBFloat16) return body(BFloat16());
  return body(float());
}

template <class From, class To>
void convert_rows(const From* from, Index from_ld, To* to, Index to_ld, Index rows, Index length) {
  const auto convert_range = [=](Index begin, Index end) {
    if (from_ld == length && to_ld == length)
      return convert_row(from + begin * length, to + begin * length, (end - begin) * length);
    for (Index row = begin; row < end; ++row)
      convert_row(from + row * from_ld, to + row * to_ld, length);
  };
  constexpr Index kTaskSize = tuning::kTaskBytes / (kSize<From> + kSize<To>);
  if (rows * length < 2 * kTaskSize) return convert_range(0, rows);
  parallel_ranges(rows, ceil_div(kTaskSize, length), convert_range);
}

// Computes one product of the batch `p`, whose matrices start at the offsets `at`.
void multiply_half_precision(const Gemm& p, Offsets at, GemmPlan plan, Index threads);

// Matrices this small are widened many at a time, and take the float32 kernels for batches.
INLINE bool is_tiny_half_precision_batch(const GemmShape& s) {
  if (s.batch == 1 || !has_half_precision(s) || s.b.is_packed) return false;
  return (s.m + s.n) * s.k + s.m * s.n <= tuning::kTinyHalfProduct;
}

// The shape of such a batch once it is widened into dense float32 matrices.
GemmShape widened_shape(const GemmShape& s);

// Widens a run of such matrices, and calls `multiply_floats` on each group.
void multiply_tiny_half_precision(const Gemm& p, Offsets at, BatchAxis run, GemmPlan plan,
                                  void (*multiply_floats)(const Gemm&, GemmPlan));

}  // namespace kernelops::KERNELOPS_ISA

// Products with a factor or a result in half precision.
#pragma once

#include "gemm/tasks.h"

namespace kernelops::KERNELOPS_ISA {

// Calls body(S()), for float32 or a half.
template <class Body>
INLINE void with_storage(Storage storage, const Body& body) {
  assert(storage != Storage::kFloat64);
  if (storage == Storage::kFloat16) return body(Float16());
  if (storage == Storage::kBFloat16) return body(BFloat16());
  body(float());
}

// One product of `p`, whose matrices start at these offsets.
void multiply_halves(const Gemm& p, Offsets at, GemmPlan plan, Index threads);

}  // namespace kernelops::KERNELOPS_ISA

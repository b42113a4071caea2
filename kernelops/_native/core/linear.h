// A linear layer with packed weights, as the binding hands it over: y = x b + bias.
#pragma once

#include "core/gemm.h"

namespace kernelops {

// x and y are contiguous, and have the same storage. Nothing is float64.
struct Linear {
  Index m, k, n;
  const void* x;
  void* y;
  Number storage;
  // With scales, the panels are those of an Int8Gemm. Without, `layout` describes them.
  const void* panels;
  const float* scales;
  Layout layout;
  const void* bias;  // may be null
  Number bias_storage;
};
// Returns false in the same cases as multiply_int8.
FOR_EACH_ISA(bool run_linear(const Linear&))

}  // namespace kernelops

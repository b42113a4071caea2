// The product of float32 activations and int8 weights, as the binding hands it over.
#pragma once

#include "core/gemm.h"

namespace kernelops {

// This many weights along k share a scale. kernelops/_types.py has the same number.
constexpr Index kInt8Block = 128;

// Both arrays of b lie in panels of kPanelColumns, each contiguous, row after row. The last panel
// has only the columns that are left, and a whole row's worth of padding follows it.
struct Int8Gemm {
  Index m, k, n;
  const float* a;  // contiguous
  // An element is the weights of two rows of b. An odd k is padded with zeros.
  const std::int16_t* pairs;
  const float* scales;  // a row for each block
  float* c;
  const float* bias = nullptr;  // added to each row of c
};

// Whether an array of `size` elements is the panels of `rows` x `columns`, and their padding.
static constexpr bool fills_panels(Index size, Index rows, Index columns) {
  const Index numbers = size - kPanelColumns;
  return numbers > 0 && numbers % rows == 0 && numbers / rows == columns;
}

// Returns false if an activation is infinite, or so small that its scale would be subnormal.
FOR_EACH_ISA(bool multiply_int8(const Int8Gemm&))

}  // namespace kernelops

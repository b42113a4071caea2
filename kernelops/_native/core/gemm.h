// A matrix product (GEMM) as the binding hands it over: c, of m rows and n columns, is a (m x k)
// times b (k x n). A number has `parts` reals: 1, or 2 if complex. Strides count reals.
#pragma once

#include "core/index.h"
#include "core/isa.h"
#include "core/number.h"

namespace kernelops {

// One factor. `outer` steps along m or n, and `inner` along k. One of the two equals `parts`, as
// does the stride of an axis of length 1. Half precision is accumulated in float32.
struct Layout {
  Number storage;
  Index outer, inner;
  bool conjugate;
  bool is_packed = false;
};

// A packed b lies in panels of this many columns, each contiguous, row after row. The last is
// padded with zeros. `inner` is kPanelColumns, and `outer` is the panel stride / kPanelColumns.
// Every ISA reads the same panels: a row is one cache line of float32.
constexpr Index kPanelColumns = 16;

// All that a plan depends on. No size is 0.
struct GemmShape {
  Index m, k, n, parts;
  Layout a, b;
  Index batch = 1;  // the length of the last batch axis
};

static constexpr bool has_half_precision(const GemmShape& p) {
  return is_half(p.a.storage) || is_half(p.b.storage);
}

// gemm/kernels.h describes the kernels. kernelops/_cpu/plans.py has their names, in this order.
enum class GemmKernel {
  kBlocked,
  kAxpy,
  kCStationary,
  kBStationary,
  kDot,
  kInterleaved,
  kRankOne,
  kPacked,
  kCount
};

struct GemmPlan {
  GemmKernel kernel;
  bool transposed = false;  // the kernel computes c transposed, from b transposed and a transposed
};

struct BatchAxis {
  Index size, a_step, b_step;
};

// `c` is contiguous, and overlaps no input. It is in half precision only if both factors are.
struct Gemm {
  GemmShape shape;
  const void *a, *b;
  void* c;
  Number c_storage;
  const BatchAxis* batch;
  int batch_axes;
};

// The plan that a product gets, and whether it could take another.
FOR_EACH_ISA(GemmPlan plan_of(const Gemm&))
FOR_EACH_ISA(bool can_run(const Gemm&, GemmPlan))
// `forced` may be null.
FOR_EACH_ISA(void run_gemm(const Gemm&, const GemmPlan* forced))
FOR_EACH_ISA(bool suits_blas(Index m, Index k, Index n, Index item_size))

// Copies a real k x n matrix into panels. It converts only among float32, float16 and bfloat16.
struct Packing {
  Index k, n;
  const void* from;
  Layout from_layout;
  void* to;
  Layout to_layout;
};
// Returns whether a finite number became infinite.
FOR_EACH_ISA(bool pack_panels(const Packing&))

// This many weights along k share a scale. kernelops/_types.py has the same number.
constexpr Index kInt8Block = 128;

// The product of float32 activations and int8 weights. Both arrays of b lie in panels of
// kPanelColumns, each contiguous, row after row. The last panel has only the columns that are left,
// and a whole row's worth of padding follows it.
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

// A linear layer with packed weights: y = x b + bias.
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

// What the binding hands to a kernel. Pointers are aligned to their element, strides count
// elements, and results are contiguous.
#pragma once

#include "core/ids.h"
#include "core/index.h"
#include "core/isa.h"

namespace kernelops {

enum class Map { kRelu, kReluGrad, kAdd };

// `out` is `a`, is `b`, or overlaps neither.
template <class T>
struct Elementwise {
  Map map;
  const T *a, *b;
  T* out;
  Index size;
  Index b_size;  // b repeats to fill `size`
};
KERNEL(void, elementwise, Elementwise)

// ReLU of 16-bit floats, on their bits. `out` is `x`, or does not overlap it.
struct HalfRelu {
  const std::int16_t* x;
  std::int16_t* out;
  Index size;
  std::int16_t minus_infinity;
};
FOR_EACH_ISA(void half_relu(const HalfRelu&))

enum class Reduction { kSum, kMean, kSqrtN, kProd, kMax, kMin };
enum class Grouping { kSorted, kUnsorted, kGradient };

// For each i below `count`, row rows[i] of `data` goes into row keys[i] of `out`.
template <class T>
struct Segments {
  Reduction reduction;
  Grouping grouping;
  const T* data;
  Index data_rows, stride, width;
  Ids rows, keys;
  Index count;
  T* out;
  Index segments;
  T fill;                    // the value of an empty segment
  bool check_first;          // whether bad ids must leave `out` unchanged
  const T* weights;          // null, or for a sum with `rows`: one factor for each i
  bool weighs_rows = false;  // there is one for each row of `data` instead
};
// Returns false if an id is out of range or out of order.
KERNEL(bool, segments, Segments)

enum class Number {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat,
  kDouble
};

// For each i below `count`, row i of `data` goes into row keys[i] of `totals`, unless that is below
// 0.
struct Accumulation {
  Reduction reduction;
  Number number;
  // Whether totals are int64 for integers and double for floats, or else like the data.
  bool widens;
  const void* data;
  Index count, width, row_stride, column_stride;
  Ids keys;
  void* totals;
  Index* counts;  // may be null
  Index segments;
};
// Returns false if a key is too large.
FOR_EACH_ISA(bool accumulate(const Accumulation&))

// `distinct` receives the sorted values of the ids, and `ranks` the place of each id among them.
template <class I>
struct Ranks {
  const I* ids;
  Index count, limit;
  I *distinct, *ranks;
};
// Returns the number of distinct ids, or -1 if one is negative or not below `limit`.
KERNEL(Index, ranks, Ranks)

// `count` contiguous matrices of n by n, which do not overlap `out`. A number has `parts` reals: 1,
// or 2 if complex.
template <class T>
struct Inverse {
  const T* a;
  T* out;
  Index count, n, parts;
  bool adjoint;
};

// The first matrix with a zero pivot, or else the first that is singular to working precision.
struct InverseStatus {
  Index position = -1;
  bool singular = false;
  double condition = 0;
};
KERNEL(InverseStatus, inverse, Inverse)

}  // namespace kernelops

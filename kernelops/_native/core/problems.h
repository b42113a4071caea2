// What the binding hands to a kernel. Pointers are aligned to their element, strides count
// elements, and results are contiguous.
#pragma once

#include "core/ids.h"
#include "core/index.h"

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
  T fill;                      // the value of an empty segment
  bool check_first;            // whether bad ids must leave `out` unchanged
  const T* weights = nullptr;  // for a sum: one factor for each row of `data`
};

template <class T>
struct Kernels {
  void (*elementwise)(const Elementwise<T>&);
  // Returns false if an id is out of range or out of order.
  bool (*segments)(const Segments<T>&);
};

struct Isa {
  Kernels<float> float32;
  Kernels<double> float64;
};

}  // namespace kernelops

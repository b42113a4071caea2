// What the binding hands to a kernel. Pointers are aligned to their element, strides count
// elements, and results are contiguous.
#pragma once

#include <atomic>

#include "core/ids.h"
#include "core/index.h"
#include "core/isa.h"
#include "core/number.h"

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

// In the order of kernelops/_types.py.
enum class Reduction {
  kSum,
  kMean,
  kSqrtN,
  kProd,
  kMax,
  kMin,
  kCount,
  kVariance,
  kDeviation,
  kFirst,
  kLast,
  kArgMax,
  kArgMin
};
// In the order of `Order` in _types.py. A gradient's keys are unsorted, and never drop a row.
enum class Grouping { kGradient, kUnsorted, kSorted };

// For each i below `count`, row rows[i] of the data goes into row keys[i] of the result.
struct SegmentLayout {
  Reduction reduction;
  Grouping grouping;
  Index data_rows, stride, width;
  Ids rows, keys;
  Index count, segments;
  bool check_first;  // whether bad ids must leave the result unchanged
  // If the keys have been sorted: each key's original position, below `position_count`. The row
  // indices and the weights have not moved, so they are read at that position.
  Ids positions;
  Index position_count;
  bool has_sorted_rows;  // The row indices were sorted with the keys, but the weights were not.
  // Null, or in place of the keys: where each segment starts, and then `count`.
  const Index* offsets;
  Index heads;       // A row is this many equal parts, each with a weight of its own.
  bool weighs_rows;  // There is a weight for each row of the data, and not for each position.
};

struct SegmentProblem : SegmentLayout {
  const void* data;
  Number number;
  // A row is pieces of `parts` adjacent numbers, `column_stride` apart. A piece of two is a complex
  // number. Contiguous rows have 1 in both.
  Index column_stride, parts;
  const void*
      weights;  // null, or those of a sum or a count: floats, or int64 for a result of integers
  Number weight_number;
  void* out;
  Number out_number;
  // The result of an empty segment, for a result of floats and for one of integers. A sum, a
  // product and a count always give their identity.
  double fill;
  Index integer_fill;
  bool skips_nan;
  double ddof;
  // If not 0, a mean or a variance writes this many moments instead of its result: the count, the
  // sum, the squared deviations and the shift. `out` holds one full result for each moment.
  Index moments;
};
// Returns false if an id is out of range or out of order.
FOR_EACH_ISA(bool reduce_segments(const SegmentProblem&))
FOR_EACH_ISA(bool can_read_offsets(const SegmentProblem&))
// Whether an unsorted reduction would be faster if its keys had been sorted beforehand.
FOR_EACH_ISA(bool gains_from_sorted_keys(const SegmentProblem&))

// Copies ids of any format into `keys`, with -1 for every negative one.
struct KeyCopy {
  Ids ids;
  Index count;
  std::int32_t* keys;
};
struct KeySurvey {
  Index largest;
  bool is_sorted;  // and none is negative
  bool has_negative;
};
FOR_EACH_ISA(KeySurvey copy_keys(const KeyCopy&))

// Row i of `out` comes from row keys[i] of `table`, or is `blank` where that key is negative.
struct Expansion {
  const void *table, *blank;
  Index segments, row_bytes;
  Ids keys;
  Index count;
  void* out;
};
// expand_rows, normalise_rows and dot_rows return false if an id is out of range.
FOR_EACH_ISA(bool expand_rows(const Expansion&))

// `out` receives the transpose of a matrix.
template <class T>
struct Transposition {
  const T* matrix;
  Index rows, columns;
  T* out;
};
KERNEL(void, copy_transposed, Transposition)

// The two steps of a softmax: exp(x - table[keys]), and x / table[keys]. `out` is `x`, or overlaps
// nothing. A negative key gives zeros.
template <class T>
struct Normalisation {
  bool divides;
  const T *x, *table;
  Index segments, width;
  Ids keys;
  Index count;
  T* out;
};
KERNEL(bool, normalise_rows, Normalisation)

// out[i, h] is the dot product of part h of row rows[i] of `data` and of row keys[i] of `table`, or
// 0 where that key is negative.
template <class T>
struct RowDots {
  const T *data, *table;
  Index data_rows, segments, heads, head_width;
  Ids rows, keys;
  Index count;
  T* out;
};
KERNEL(bool, dot_rows, RowDots)

// table[used[i]] += scale * rows[i]. No two of `used` are equal. The table holds T, or else half
// precision.
template <class T>
struct RowUpdate {
  void* table;
  Number number;
  Index table_rows, width;
  Ids used;
  const T* rows;
  Index count;
  T scale;
};
KERNEL(bool, add_rows, RowUpdate)

// `distinct` receives the sorted values of the ids, and `ranks` the position of each id among them.
template <class I>
struct Ranks {
  const I* ids;
  Index count, limit;
  I *distinct, *ranks;
};
// Returns the number of distinct ids, or -1 if one is negative or not below `limit`.
KERNEL(Index, ranks, Ranks)

enum class Job { kInvert, kSolve, kDeterminant };

// A batch of n by n matrices in C order. The result of one that is not finite or has a pivot of
// zero is NaN, except that a pivot of zero gives a determinant the sign 0 and the logarithm -inf.
template <class T>
struct Systems {
  Job job;
  const T* a;
  Index count, n, parts;
  bool adjoint;
  T* out;  // the inverses, the solutions, or the determinants' signs
  // The 1-norm condition number of each equilibrated matrix. A pivot of zero gives infinity, and a
  // matrix that is not finite NaN. *passes_limit is set if any exceeds `limit`.
  T* conditions;
  T limit;
  std::atomic<bool>* passes_limit;
  // The right-hand sides, of n by `columns`. A step of 0 gives all systems the same.
  const T* b;
  Index b_step, columns;
  T* logarithms;
};
KERNEL(void, eliminate, Systems)

}  // namespace kernelops

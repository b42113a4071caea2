// The reductions with TensorFlow's names, which take their ids anew at each call.
#include "binding/segment.h"

#include <cfloat>
#include <cmath>

namespace kernelops {
namespace {

struct Call {
  Grouping grouping;
  PyObject *reduction, *data, *rows, *keys, *segments, *fill, *out;  // `rows` may be null
  PyObject* weights = Py_None;
};

// The one stride, in bytes, that walks the axes from `first` up to `end`.
std::optional<Index> common_stride(Array* array, int first, int end) {
  std::optional<Index> stride;
  Index inner = 1;
  for (int axis = end - 1; axis >= first; inner *= PyArray_DIM(array, axis--)) {
    if (PyArray_DIM(array, axis) == 1) continue;
    if (!stride) stride = PyArray_STRIDE(array, axis);
    if (PyArray_STRIDE(array, axis) != *stride * inner) return std::nullopt;
  }
  return stride.value_or(PyArray_ITEMSIZE(array));
}

template <class I>
Index largest(const I* ids, Index begin, Index end) {
  I found = -1;
  for (Index i = begin; i < end; ++i) found = ids[i] > found ? ids[i] : found;
  return found;
}

// Returns 0 or less to decline.
Index count_segments(const Call& call, Array* keys) {
  if (call.segments != Py_None) return count_of(call.segments);
  if (call.grouping == Grouping::kGradient) return 0;
  const Index end = size_of(keys);
  const Index begin = call.grouping == Grouping::kSorted ? max(end - 1, 0) : 0;
  const Index id = PyArray_ITEMSIZE(keys) == 4 ? largest(data_of<std::int32_t>(keys), begin, end)
                                               : largest(data_of<std::int64_t>(keys), begin, end);
  return id < INT64_MAX ? id + 1 : 0;
}

double highest_float(Number number) {
  if (number == Number::kFloat16) return 65504;
  if (number == Number::kBFloat16) return 0x1.fep127;
  return number == Number::kFloat ? FLT_MAX : DBL_MAX;
}

// The bits of the highest value. Their complement is the lowest, in as many bits as the type has.
Index highest_integer(Number number) {
  const bool is_signed = number <= Number::kInt64;
  return Index(~std::uint64_t(0) >> (64 - 8 * bytes_of(number) + is_signed));
}

bool read_fill(const Call& call, SegmentProblem& p) {
  const double highest = highest_float(p.out_number);
  if (call.fill == Py_None) {
    p.integer_fill = p.reduction == Reduction::kProd;
    p.fill = double(p.integer_fill);
    if (call.grouping != Grouping::kUnsorted || p.reduction < Reduction::kMax) return true;
    const bool takes_highest = p.reduction == Reduction::kMin;
    p.fill = takes_highest ? highest : -highest;
    p.integer_fill = takes_highest ? highest_integer(p.number) : ~highest_integer(p.number);
    if (p.number == Number::kBool) p.integer_fill = takes_highest;
    return true;
  }
  if (!is_float(p.out_number)) return false;
  if (!PyFloat_CheckExact(call.fill) && !PyLong_CheckExact(call.fill)) return false;
  p.fill = PyFloat_AsDouble(call.fill);
  if (!PyErr_Occurred()) return !std::isfinite(p.fill) || std::fabs(p.fill) <= highest;
  PyErr_Clear();
  return false;
}

// As result_types.py has it, or NPY_NOTYPE where that is left to Python.
int result_type(const SegmentProblem& p, Array* data) {
  if (p.weights && p.weight_number != p.number) {
    const bool widens = is_half(p.number) && p.weight_number == Number::kFloat;
    return widens ? NPY_FLOAT : NPY_NOTYPE;
  }
  if (is_float(p.number)) return PyArray_TYPE(data) == NPY_VOID ? NPY_NOTYPE : PyArray_TYPE(data);
  if (p.reduction == Reduction::kMean || p.reduction == Reduction::kSqrtN) return NPY_DOUBLE;
  const bool counts = p.number == Number::kBool && p.reduction < Reduction::kMax;
  return counts ? NPY_INT64 : PyArray_TYPE(data);
}

PyObject* reduce(const Call& call) {
  const long code = PyLong_AsLong(call.reduction);
  if (outside(code, long(Reduction::kMin) + 1))
    return PyErr_Occurred() ? nullptr : PyErr_Format(PyExc_ValueError, "no reduction %ld", code);
  SegmentProblem p = {};
  p.reduction = Reduction(code);
  p.grouping = call.grouping;
  Array* data = plain_array(call.data);
  Array* keys = id_array(call.keys);
  Array* rows = call.rows ? id_array(call.rows) : nullptr;
  if (!data || !keys || (call.rows && !rows)) Py_RETURN_NONE;
  const int axes = PyArray_NDIM(keys);
  const int row_axes = PyArray_NDIM(data) - axes;
  if (row_axes < 0 || (axes > 1 && call.grouping != Grouping::kUnsorted)) Py_RETURN_NONE;
  const bool matches = rows ? PyArray_SAMESHAPE(rows, keys)
                            : PyArray_CompareLists(PyArray_DIMS(data), PyArray_DIMS(keys), axes);
  p.count = size_of(keys);
  if (p.count == 0) Py_RETURN_NONE;
  if (!matches || !describe_data(data, axes, p) || !describe_weights(call.weights, p.count, p))
    Py_RETURN_NONE;
  Array* weights = plain_array(call.weights);
  // Python has better ways for columns that lie apart.
  if (p.column_stride != 1 || (weights && PyArray_NDIM(weights) != 1)) Py_RETURN_NONE;
  const int type = result_type(p, data);
  npy_intp shape[NPY_MAXDIMS] = {count_segments(call, keys)};
  if (type == NPY_NOTYPE || shape[0] <= 0) Py_RETURN_NONE;
  for (int axis = 0; axis < row_axes; ++axis) shape[1 + axis] = PyArray_DIM(data, axes + axis);
  const Result result(call.out, type, 1 + row_axes, shape);
  if (!result || result.overlaps(data) || result.overlaps(keys) || result.overlaps(rows) ||
      result.overlaps(weights))
    Py_RETURN_NONE;
  p.out = PyArray_DATA(result.array());
  p.out_number = *number_of(result.array());
  if (!read_fill(call, p)) Py_RETURN_NONE;
  p.rows = ids_of(rows);
  p.keys = ids_of(keys);
  p.segments = shape[0];
  p.check_first = !result.is_new();
  const std::optional<bool> valid = run_segments(p);
  if (!valid) return nullptr;
  return *valid ? result.answer() : Py_NewRef(Py_None);
}

}  // namespace

bool describe_data(Array* data, int axes, SegmentProblem& p) {
  const std::optional<Number> number = number_of(data);
  if (!number || size_of(data) == 0) return false;
  const std::optional<Index> stride = common_stride(data, 0, axes);
  const std::optional<Index> column_stride = common_stride(data, axes, PyArray_NDIM(data));
  const Index item = bytes_of(*number);
  if (!stride || !column_stride || *stride % item || *column_stride % item) return false;
  const Index width = size_of(data, axes);
  p.data = PyArray_DATA(data);
  p.number = *number;
  p.data_rows = size_of(data) / width;
  p.stride = *stride / item;
  p.width = width << is_complex(data);
  p.column_stride = is_complex(data) ? 1 : *column_stride / item;
  return !is_complex(data) || (p.reduction <= Reduction::kSqrtN && *column_stride == 2 * item);
}

bool describe_weights(PyObject* object, Index count, SegmentProblem& p) {
  p.heads = 1;
  if (object == Py_None) return true;
  Array* weights = plain_array(object);
  if (!weights || !PyArray_IS_C_CONTIGUOUS(weights) || is_complex(weights)) return false;
  const std::optional<Number> number = number_of(weights);
  if (!number || !(is_float(*number) || *number == Number::kInt64)) return false;
  if (p.reduction != Reduction::kSum && p.reduction != Reduction::kCount) return false;
  if (PyArray_NDIM(weights) == 0 || PyArray_DIM(weights, 0) != count) return false;
  p.weights = PyArray_DATA(weights);
  p.weight_number = *number;
  p.heads = size_of(weights, 1);
  return p.heads > 0 && p.width % p.heads == 0;
}

std::optional<bool> run_segments(const SegmentProblem& p) {
  const double bytes = double(p.count + p.segments) * double(p.width * bytes_of(p.number));
  bool valid = false;
  if (!without_gil(bytes, [&] { valid = ON_ACTIVE_ISA(reduce_segments(p)); })) return std::nullopt;
  return valid;
}

ENTRY_POINT(reduce_sorted, 6) {
  return reduce({Grouping::kSorted, args[0], args[1], nullptr, args[2], args[3], args[4], args[5]});
}
ENTRY_POINT(reduce_unsorted, 6) {
  return reduce(
      {Grouping::kUnsorted, args[0], args[1], nullptr, args[2], args[3], args[4], args[5]});
}
ENTRY_POINT(reduce_sparse, 7) {
  return reduce(
      {Grouping::kSorted, args[0], args[1], args[2], args[3], args[4], Py_None, args[6], args[5]});
}
// The segment ids pick the rows of the gradient, and the indices say where they go.
ENTRY_POINT(sparse_gradient, 7) {
  return reduce({Grouping::kGradient, args[0], args[1], args[3], args[2], args[4], Py_None, args[6],
                 args[5]});
}

}  // namespace kernelops

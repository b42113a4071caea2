// The reductions with TensorFlow's names, which take their ids anew at each call.
#include "binding/segment.h"

#include <cfloat>
#include <cmath>

#include "core/overflow.h"

namespace kernelops {
namespace {

struct Call {
  Grouping grouping;
  PyObject *function, *data, *rows, *keys, *segments, *fill, *out;  // `rows` may be null
  PyObject* weights = Py_None;
};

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

// Sets the caller's own value of an empty segment, if that is an ordinary number that fits.
bool read_fill(PyObject* fill, SegmentProblem& p) {
  if (!is_float(p.out_number) || !(PyFloat_CheckExact(fill) || PyLong_CheckExact(fill)))
    return false;
  p.fill = PyFloat_AsDouble(fill);
  if (!PyErr_Occurred())
    return !std::isfinite(p.fill) || std::fabs(p.fill) <= highest_float(p.out_number);
  PyErr_Clear();
  return false;
}

PyObject* reduce(const Call& call) {
  Array* data = plain_array(call.data);
  Array* keys = id_array(call.keys);
  Array* rows = call.rows ? id_array(call.rows) : nullptr;
  if (!data || !number_of(data) || !keys || (call.rows && !rows)) Py_RETURN_NONE;
  Array* weights = plain_array(call.weights);
  const std::optional<Outcome> outcome = look_up(call.function, data, weights);
  if (!outcome) return nullptr;
  SegmentProblem p = {};
  p.reduction = Reduction(outcome->code);
  p.grouping = call.grouping;
  const int axes = PyArray_NDIM(keys);
  const int row_axes = PyArray_NDIM(data) - axes;
  if (row_axes < 0 || (axes > 1 && call.grouping != Grouping::kUnsorted)) Py_RETURN_NONE;
  const bool matches = rows ? PyArray_SAMESHAPE(rows, keys)
                            : PyArray_CompareLists(PyArray_DIMS(data), PyArray_DIMS(keys), axes);
  p.count = size_of(keys);
  if (p.count == 0) Py_RETURN_NONE;
  if (!matches || !describe_data(data, axes, p) || !describe_weights(call.weights, p.count, p))
    Py_RETURN_NONE;
  if (weights && (PyArray_NDIM(weights) != 1 || !outcome->suits_weights)) Py_RETURN_NONE;
  // Leave a gather of strided rows to the Python path, which may first copy the table.
  if (rows && p.column_stride != 1) Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS] = {count_segments(call, keys)};
  if (shape[0] <= 0) Py_RETURN_NONE;
  for (int axis = 0; axis < row_axes; ++axis) shape[1 + axis] = PyArray_DIM(data, axes + axis);
  const Result result(call.out, outcome->type, 1 + row_axes, shape);
  if (!result || result.overlaps(data) || result.overlaps(keys) || result.overlaps(rows) ||
      result.overlaps(weights))
    Py_RETURN_NONE;
  p.out = PyArray_DATA(result.array());
  p.out_number = *number_of(result.array());
  if (call.fill == Py_None ? !describe_fill(outcome->fill, p) : !read_fill(call.fill, p))
    Py_RETURN_NONE;
  p.rows = ids_of(rows);
  p.keys = ids_of(keys);
  p.segments = shape[0];
  p.check_first = !result.is_new();
  return answer_if(run_segments(p), result.array());
}

}  // namespace

std::optional<Outcome> look_up(PyObject* outcomes, Array* data, Array* weights) {
  const bool widens = weights && PyArray_TYPE(weights) == NPY_FLOAT && is_half(*number_of(data));
  PyObject* const dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(widens ? weights : data));
  PyObject* row = PyDict_Check(outcomes) ? PyDict_GetItemWithError(outcomes, dtype) : nullptr;
  if (!row) {  // The table works out each row at its first use, and keeps it.
    Py_XDECREF(PyObject_GetItem(outcomes, dtype));
    if (PyErr_Occurred() || !(row = PyDict_GetItemWithError(outcomes, dtype))) return std::nullopt;
  }
  assert(PyTuple_Check(row) && PyTuple_GET_SIZE(row) == 3);
  return Outcome{PyLong_AsLong(PyTuple_GET_ITEM(row, 0)),
                 reinterpret_cast<PyArray_Descr*>(PyTuple_GET_ITEM(row, 1))->type_num,
                 PyTuple_GET_ITEM(row, 2),
                 !weights || widens || number_of(weights) == number_of(data)};
}

bool describe_data(Array* data, int axes, SegmentProblem& p) {
  const std::optional<Number> number = number_of(data);
  if (!number || size_of(data) == 0) return false;
  const std::optional<Index> stride = common_stride(data, 0, axes);
  const std::optional<Index> column_stride = common_stride(data, axes, PyArray_NDIM(data));
  const Index item = bytes_of(*number);
  if (!stride || !column_stride || (*stride | *column_stride) & (item - 1)) return false;
  const int shift = __builtin_ctzll(item);  // Divisions would slow a small call.
  const Index width = size_of(data, axes);
  p.data = PyArray_DATA(data);
  p.number = *number;
  p.data_rows = axes == 1 ? PyArray_DIM(data, 0) : size_of(data) / width;
  p.stride = *stride >> shift;
  p.width = width << is_complex(data);
  p.parts = is_complex(data) && *column_stride != 2 * item ? 2 : 1;
  p.column_stride = is_complex(data) && p.parts == 1 ? 1 : *column_stride >> shift;
  return !is_complex(data) || (p.reduction <= Reduction::kSqrtN && *column_stride != item);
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

bool describe_fill(PyObject* fill, SegmentProblem& p) {
  if (is_float(p.out_number) ? !PyFloat_CheckExact(fill) : !PyLong_CheckExact(fill)) return false;
  if (is_float(p.out_number)) {
    p.fill = PyFloat_AS_DOUBLE(fill);
  } else {
    p.integer_fill = Index(PyLong_AsUnsignedLongLongMask(fill));
  }
  return true;
}

bool run_segments(const SegmentProblem& p) {
  const double bytes = double(p.count + p.segments) * double(p.width * bytes_of(p.number));
  bool valid = false;
  const auto run = [&] { valid = ON_ACTIVE_ISA(reduce_segments(p)); };
  const bool averages = p.grouping != Grouping::kGradient &&
                        (p.reduction == Reduction::kMean || p.reduction == Reduction::kSqrtN);
  return without_gil(bytes, [&] {
    if (averages) return !overflows(run) && valid;
    run();
    return valid;
  });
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

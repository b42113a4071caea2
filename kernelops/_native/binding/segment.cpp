#include "binding/binding.h"

#include <cfloat>
#include <cmath>

#include "core/problems.h"

namespace kernelops {
namespace {

struct Call {
  Grouping grouping;
  PyObject *reduction, *data, *rows, *keys, *segments, *fill, *out;  // `rows` may be null
  PyObject* weights = Py_None;
};

// Whether the first `axes` axes of `data` can be walked with one stride, and each row is
// contiguous.
bool has_contiguous_rows(Array* data, int axes) {
  if (PyArray_IS_C_CONTIGUOUS(data)) return true;
  Index expected = item_size(data);
  for (int axis = PyArray_NDIM(data) - 1; axis >= 1; expected *= PyArray_DIM(data, axis--)) {
    if (PyArray_DIM(data, axis) > 1 && PyArray_STRIDE(data, axis) != expected) return false;
  }
  return axes == 1 && PyArray_STRIDE(data, 0) % real_size(data) == 0;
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

bool read_fill(const Call& call, Reduction reduction, Array* data, double& fill) {
  const double highest = real_size(data) == 4 ? FLT_MAX : DBL_MAX;
  if (call.fill == Py_None) {
    fill = reduction == Reduction::kProd;
    if (call.grouping == Grouping::kUnsorted && reduction >= Reduction::kMax)
      fill = reduction == Reduction::kMax ? -highest : highest;
    return true;
  }
  if (!PyFloat_CheckExact(call.fill) && !PyLong_CheckExact(call.fill)) return false;
  fill = PyFloat_AsDouble(call.fill);
  if (!PyErr_Occurred()) return !std::isfinite(fill) || std::fabs(fill) <= highest;
  PyErr_Clear();
  return false;
}

PyObject* reduce(const Call& call) {
  const long code = PyLong_AsLong(call.reduction);
  if (outside(code, long(Reduction::kMin) + 1))
    return PyErr_Occurred() ? nullptr : PyErr_Format(PyExc_ValueError, "no reduction %ld", code);
  const auto reduction = Reduction(code);
  // A complex sum is a real one with rows twice as wide.
  Array* data = float_array(call.data, reduction <= Reduction::kSqrtN);
  Array* keys = id_array(call.keys);
  Array* rows = call.rows ? id_array(call.rows) : nullptr;
  if (!data || !keys || (call.rows && !rows)) Py_RETURN_NONE;
  const int axes = PyArray_NDIM(keys);
  const int row_axes = PyArray_NDIM(data) - axes;
  if (row_axes < 0 || (axes > 1 && call.grouping != Grouping::kUnsorted)) Py_RETURN_NONE;
  const bool matches = rows ? PyArray_SAMESHAPE(rows, keys)
                            : PyArray_CompareLists(PyArray_DIMS(data), PyArray_DIMS(keys), axes);
  double fill;
  if (!matches || !has_contiguous_rows(data, axes) || !read_fill(call, reduction, data, fill))
    Py_RETURN_NONE;
  Array* weights = float_array(call.weights, false);
  if (call.weights != Py_None &&
      !(weights && reduction == Reduction::kSum && real_size(weights) == real_size(data) &&
        PyArray_SAMESHAPE(weights, keys) && PyArray_IS_C_CONTIGUOUS(weights)))
    Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS] = {count_segments(call, keys)};
  if (shape[0] <= 0) Py_RETURN_NONE;
  for (int axis = 0; axis < row_axes; ++axis) shape[1 + axis] = PyArray_DIM(data, axes + axis);
  const Result result(call.out, PyArray_TYPE(data), 1 + row_axes, shape);
  if (!result || result.overlaps(data) || result.overlaps(keys) || result.overlaps(rows) ||
      result.overlaps(weights))
    Py_RETURN_NONE;

  const Index count = size_of(keys);
  const Index width = size_of(data, axes) << is_complex(data);
  const Index stride =
      PyArray_IS_C_CONTIGUOUS(data) ? width : PyArray_STRIDE(data, 0) / real_size(data);
  const Index data_rows = rows ? PyArray_DIM(data, 0) : count;
  const Ids row_ids = ids_of(rows);
  const Ids key_ids = ids_of(keys);
  const double bytes = double(count + shape[0]) * double(width * real_size(data));
  bool valid = false;
  const bool done = run_kernel(data, bytes, [&](auto real) {
    using T = decltype(real);
    valid = solve(Segments<T>{reduction, call.grouping, data_of<T>(data), data_rows, stride, width,
                              row_ids, key_ids, count, data_of<T>(result.array()), shape[0],
                              T(fill), !result.is_new(), weights ? data_of<T>(weights) : nullptr});
  });
  if (!done) return nullptr;
  return valid ? result.answer() : Py_NewRef(Py_None);
}

}  // namespace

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

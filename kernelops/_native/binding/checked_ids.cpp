// The entry points behind `CheckedIds`: they copy ids, sort and rank them, and select quantiles.
#include "binding/segment.h"

#include <cstring>

#include "core/key_sort.h"
#include "core/selection.h"

namespace kernelops {

bool describe_pairs(PyObject* object, SegmentProblem& p) {
  Array* pairs = id_array(object);
  if (!pairs || PyArray_NDIM(pairs) != 2 || PyArray_DIM(pairs, 1) != 2) return false;
  const Index item = PyArray_ITEMSIZE(pairs);
  const Ids::Format format = item == 4 ? Ids::kInt32Pairs : Ids::kInt64Pairs;
  p.grouping = Grouping::kSorted;
  p.keys = {format, PyArray_BYTES(pairs)};
  p.positions = {format, PyArray_BYTES(pairs) + item};
  p.position_count = p.count;
  p.count = PyArray_DIM(pairs, 0);
  return true;
}

ENTRY_POINT(copy_keys, 1) {
  Array* ids = id_array(args[0]);
  if (!ids || PyArray_NDIM(ids) != 1) Py_RETURN_NONE;
  const Result keys(Py_None, NPY_INT32, 1, PyArray_DIMS(ids));
  if (!keys) Py_RETURN_NONE;
  const KeyCopy problem = {ids_of(ids), size_of(ids), data_of<std::int32_t>(keys.array())};
  KeySurvey survey = {};
  const auto copy = [&] { survey = ON_ACTIVE_ISA(copy_keys(problem)); };
  if (!without_gil(8.0 * double(problem.count), copy)) return nullptr;
  if (survey.largest == INT32_MAX) Py_RETURN_NONE;
  return Py_BuildValue("OLOO", keys.array(), static_cast<long long>(survey.largest),
                       survey.is_sorted ? Py_True : Py_False,
                       survey.has_negative ? Py_True : Py_False);
}

ENTRY_POINT(keys_of_offsets, 1) {
  Array* array = id_array(args[0]);
  if (!array || PyArray_NDIM(array) != 1 || PyArray_ITEMSIZE(array) != 8) Py_RETURN_NONE;
  const Index* const offsets = data_of<Index>(array);
  const Index segments = size_of(array) - 1;
  if (outside(segments, INT32_MAX) || offsets[0] != 0) Py_RETURN_NONE;
  const npy_intp count = offsets[segments];
  const Result result(Py_None, NPY_INT32, 1, &count);
  if (!result) Py_RETURN_NONE;
  std::int32_t* const keys = data_of<std::int32_t>(result.array());
  Index at = 0;
  for (Index segment = 0; segment < segments; ++segment) {
    const Index end = offsets[segment + 1];
    if (end < at || end > count) Py_RETURN_NONE;
    for (; at < end; ++at) keys[at] = std::int32_t(segment);
  }
  return answer_if(at == count, result.array());
}

ENTRY_POINT(sort_keys, 2) {
  Array* keys = id_array(args[0]);
  const Index segments = count_of(args[1]);
  if (!keys || segments <= 0) Py_RETURN_NONE;
  const KeyedRows unsorted = {ids_of(keys), {}, size_of(keys)};
  Scratch storage;
  KeyedRows sorted = {};
  const auto sort = [&] { sorted = sort_by_key(unsorted, segments, unsorted.count, storage); };
  if (!without_gil(16.0 * double(unsorted.count), sort)) return nullptr;
  const npy_intp shape[] = {sorted.count, 2};
  const Result pairs(Py_None, sorted.keys.format == Ids::kInt32Pairs ? NPY_INT32 : NPY_INT64, 2,
                     shape);
  if (!pairs) return PyErr_NoMemory();
  std::memcpy(PyArray_DATA(pairs.array()), sorted.keys.data, PyArray_NBYTES(pairs.array()));
  return pairs.answer();
}

ENTRY_POINT(sort_values, 3) {
  Array* keys = id_array(args[0]);
  const Index segments = count_of(args[1]);
  Array* values = plain_array(args[2]);
  if (!keys || segments <= 0 || !values || !number_of(values) || is_complex(values)) Py_RETURN_NONE;
  const bool is_vector = PyArray_NDIM(values) == 1 && PyArray_IS_C_CONTIGUOUS(values);
  if (!is_vector || PyArray_ITEMSIZE(values) < 4 || size_of(values) != size_of(keys))
    Py_RETURN_NONE;
  const Result sorted(Py_None, PyArray_TYPE(values), 1, PyArray_DIMS(values));
  if (!sorted) Py_RETURN_NONE;
  const KeyedRows pairs = {ids_of(keys), ids_of(values), size_of(keys)};
  const auto sort = [&] { return sort_words(pairs, segments, PyArray_DATA(sorted.array())); };
  return answer_if(without_gil(16.0 * double(pairs.count), sort), sorted.array());
}

ENTRY_POINT(rank_ids, 2) {
  Array* ids = id_array(args[0]);
  const Index limit = count_of(args[1]);
  if (!ids || PyArray_NDIM(ids) != 1 || !size_of(ids) || limit <= 0) Py_RETURN_NONE;
  const npy_intp count = size_of(ids);
  const npy_intp capacity = min(count, limit);
  const Result distinct(Py_None, PyArray_TYPE(ids), 1, &capacity);
  const Result ranks(Py_None, PyArray_TYPE(ids), 1, &count);
  if (!distinct || !ranks) Py_RETURN_NONE;
  npy_intp found = -1;
  const auto rank = [&](auto id) {
    using I = decltype(id);
    found = solve(Ranks<I>{data_of<I>(ids), count, limit, data_of<I>(distinct.array()),
                           data_of<I>(ranks.array())});
  };
  const bool narrow = PyArray_ITEMSIZE(ids) == 4;
  if (!without_gil(16.0 * double(count), [&] { narrow ? rank(std::int32_t()) : rank(Index()); }))
    return nullptr;
  if (found < 0) Py_RETURN_NONE;
  PyArray_Dims shape = {&found, 1};
  PyObject* resized = PyArray_Resize(distinct.array(), &shape, 0, NPY_CORDER);
  if (!resized) return nullptr;
  Py_DECREF(resized);
  return PyTuple_Pack(2, distinct.array(), ranks.array());
}

ENTRY_POINT(select_quantiles, 8) {
  Array* data = plain_array(args[0]);
  Array* rows = id_array(args[1]);
  Array* bounds = id_array(args[3]);
  Array* quantiles = float_array(args[4], false);
  Array* counts = id_array(args[6]);
  Array* ends = plain_array(args[7]);
  if (!data || !bounds || !quantiles || !counts || !ends || (args[1] != Py_None && !rows))
    Py_RETURN_NONE;
  SegmentProblem p = {};
  if (PyArray_NDIM(data) == 0 || is_complex(data) || !describe_data(data, 1, p)) Py_RETURN_NONE;
  p.count = p.position_count = rows ? size_of(rows) : p.data_rows;
  if (args[2] != Py_None && !describe_pairs(args[2], p)) Py_RETURN_NONE;
  for (Array* array : {bounds, quantiles, counts}) {
    if (PyArray_ITEMSIZE(array) != 8 || !PyArray_IS_C_CONTIGUOUS(array)) Py_RETURN_NONE;
  }
  const Index segments = size_of(bounds) - 1;
  const Index results = size_of(quantiles) * size_of(counts);
  const bool fits = PyArray_ISCARRAY(ends) && PyArray_ISCARRAY(counts) && segments > 0 &&
                    number_of(ends) == p.number && !is_complex(ends) &&
                    size_of(counts) == segments * p.width && size_of(ends) == 2 * results;
  if (!fits || !all_sorted(data_of<Index>(bounds), segments + 1, p.count + 1)) Py_RETURN_NONE;
  const auto select = [&](auto item) {
    using T = decltype(item);
    return select_quantiles(
        Selection<T>{data_of<T>(data), p.data_rows, p.stride, p.width, p.column_stride,
                     data_of<Index>(bounds), segments, p.positions, ids_of(rows), p.position_count,
                     args[5] == Py_True, data_of<double>(quantiles), size_of(quantiles),
                     data_of<Index>(counts), data_of<T>(ends), data_of<T>(ends) + results});
  };
  const bool done = without_gil(32.0 * double(p.count) * double(p.width), [&] {
    if (p.number == Number::kFloat) return select(float());
    if (p.number == Number::kDouble) return select(double());
    if (p.number == Number::kInt64) return select(std::int64_t());
    return p.number == Number::kUint64 && select(std::uint64_t());
  });
  return answer_if(done);
}

}  // namespace kernelops

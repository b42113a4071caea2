// The slow path's entry points: copies of ids, and reductions over ids that Python has checked.
#include "binding/segment.h"

#include <cstring>

#include "core/key_sort.h"
#include "core/selection.h"

namespace kernelops {
namespace {

// The `Order` of kernelops/_types.py that is no Grouping.
constexpr Index kOffsets = Index(Grouping::kSorted) + 1;

// The `Reduction` there for the moments of a mean. The next is for those of a variance.
constexpr Index kMeanMoments = 16;

bool describe_reduction(Index code, SegmentProblem& p) {
  p.moments = code == kMeanMoments ? 2 : code == kMeanMoments + 1 ? 4 : 0;
  if (p.moments) code = Index(p.moments == 2 ? Reduction::kMean : Reduction::kVariance);
  p.reduction = Reduction(code);
  return !outside(code, Index(Reduction::kArgMin) + 1);
}

// Pairs of a key and its position, in the order of the keys.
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

bool describe_offsets(Array* offsets, Array* out, SegmentProblem& p) {
  if (PyArray_ITEMSIZE(offsets) != 8 || PyArray_NDIM(out) == 0) return false;
  if (size_of(offsets) != PyArray_DIM(out, 0) + 1) return false;
  p.offsets = data_of<Index>(offsets);
  p.count = p.offsets[PyArray_DIM(out, 0)];
  return true;
}

// Whether the generic kernels turn the data's numbers into those of the result.
bool can_give(const SegmentProblem& p) {
  if (p.weights && is_float(p.weight_number) != is_float(p.out_number)) return false;
  switch (p.reduction) {
    case Reduction::kSum:
    case Reduction::kProd:
      if (is_float(p.out_number)) return true;
      return !is_float(p.number) && p.out_number != Number::kBool;
    case Reduction::kMax:
    case Reduction::kMin:
    case Reduction::kFirst:
    case Reduction::kLast:
      return p.out_number == p.number || (is_float(p.number) && is_float(p.out_number));
    case Reduction::kCount:
      if (p.weights) return is_float(p.number) && is_float(p.out_number);
      return is_float(p.number) && p.out_number == Number::kInt64;
    case Reduction::kArgMax:
    case Reduction::kArgMin:
      return p.out_number == Number::kInt64;
    default:
      return is_float(p.out_number);
  }
}

}  // namespace

ENTRY_POINT(copy_keys, 1) {
  Array* ids = id_array(args[0]);
  if (!ids || PyArray_NDIM(ids) != 1) Py_RETURN_NONE;
  const Result keys(Py_None, NPY_INT32, 1, PyArray_DIMS(ids));
  if (!keys) Py_RETURN_NONE;
  const KeyCopy problem = {ids_of(ids), size_of(ids), data_of<std::int32_t>(keys.array())};
  KeySurvey survey = {};
  if (!without_gil(8.0 * double(problem.count),
                   [&] { survey = ON_ACTIVE_ISA(copy_keys(problem)); }))
    return nullptr;
  if (survey.largest == INT32_MAX) Py_RETURN_NONE;
  return Py_BuildValue("OLO", keys.array(), static_cast<long long>(survey.largest),
                       survey.is_sorted ? Py_True : Py_False);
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
  return at == count ? result.answer() : Py_NewRef(Py_None);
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
  bool done = false;
  const auto sort = [&] { done = sort_words(pairs, segments, PyArray_DATA(sorted.array())); };
  if (!without_gil(16.0 * double(pairs.count), sort)) return nullptr;
  return done ? sorted.answer() : Py_NewRef(Py_None);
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
  bool valid = false;
  const auto select = [&](auto item) {
    using T = decltype(item);
    valid = select_quantiles(
        Selection<T>{data_of<T>(data), p.data_rows, p.stride, p.width, p.column_stride,
                     data_of<Index>(bounds), segments, p.positions, ids_of(rows), p.position_count,
                     args[5] == Py_True, data_of<double>(quantiles), size_of(quantiles),
                     data_of<Index>(counts), data_of<T>(ends), data_of<T>(ends) + results});
  };
  const bool done = without_gil(32.0 * double(p.count) * double(p.width), [&] {
    if (p.number == Number::kFloat) select(float());
    if (p.number == Number::kDouble) select(double());
    if (p.number == Number::kInt64) select(std::int64_t());
    if (p.number == Number::kUint64) select(std::uint64_t());
  });
  return done ? Py_NewRef(valid ? Py_True : Py_None) : nullptr;
}

ENTRY_POINT(reduce_checked, 11) {
  Array* data = plain_array(args[1]);
  Array* rows = id_array(args[2]);
  Array* keys = id_array(args[4]);
  const Index order = count_of(args[5]);
  PyObject* const pairs = args[6];
  const bool skips_nan = args[7] == Py_True;
  Array* out = plain_array(args[10]);
  SegmentProblem p = {};
  if (!describe_reduction(count_of(args[0]), p) || !data || !keys || !out) Py_RETURN_NONE;
  if (outside(order, kOffsets + 1) || !PyFloat_CheckExact(args[8])) Py_RETURN_NONE;
  if (p.moments && (is_complex(data) || order == kOffsets)) Py_RETURN_NONE;
  p.grouping = order == kOffsets ? Grouping::kSorted : Grouping(order);
  p.ddof = PyFloat_AS_DOUBLE(args[8]);
  if (p.grouping == Grouping::kGradient && p.reduction > Reduction::kSqrtN) Py_RETURN_NONE;
  p.count = size_of(keys);
  if (order == kOffsets && !describe_offsets(keys, out, p)) Py_RETURN_NONE;
  if (p.count <= 0 || PyArray_NDIM(data) == 0 || PyArray_NDIM(out) == 0) Py_RETURN_NONE;
  if (!describe_data(data, 1, p) || !describe_weights(args[3], p.count, p)) Py_RETURN_NONE;
  const bool has_rows =
      args[2] == Py_None ? p.data_rows == p.count : rows && size_of(rows) == p.count;
  const bool fits = PyArray_ISCARRAY(out) && number_of(out) &&
                    is_complex(out) == is_complex(data) && size_of(out, 1) == size_of(data, 1) &&
                    PyArray_DIM(out, 0) >= max(p.moments, 1);
  if (!has_rows || !fits) Py_RETURN_NONE;
  for (Array* input : {data, rows, keys, plain_array(args[3])}) {
    if (input && may_overlap(out, input)) Py_RETURN_NONE;
  }
  p.rows = ids_of(rows);
  p.keys = ids_of(keys);
  p.segments = p.moments ? PyArray_DIM(out, 0) / p.moments : PyArray_DIM(out, 0);
  p.out = PyArray_DATA(out);
  p.out_number = *number_of(out);
  p.skips_nan = skips_nan && is_float(p.number);
  // A complex number is missing if either part is. Integers are missing if their weight is.
  const bool misses_otherwise = is_complex(data) || (p.weights && !is_float(p.number));
  if (skips_nan && misses_otherwise) Py_RETURN_NONE;
  if (!can_give(p) || !describe_fill(args[9], p)) Py_RETURN_NONE;
  if (p.offsets && !ON_ACTIVE_ISA(can_read_offsets(p))) Py_RETURN_NONE;
  if (p.grouping == Grouping::kUnsorted && pairs != Py_None &&
      ON_ACTIVE_ISA(gains_from_sorted_keys(p))) {
    if (pairs == Py_False) Py_RETURN_FALSE;
    if (!describe_pairs(pairs, p)) Py_RETURN_NONE;
  }
  const std::optional<bool> valid = run_segments(p);
  if (!valid) return nullptr;
  return Py_NewRef(*valid ? Py_True : Py_None);
}

}  // namespace kernelops

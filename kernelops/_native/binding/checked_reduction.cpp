// Reductions over a Python `CheckedIds`, which supplies its keys, plain or sorted, on demand.
#include "binding/segment.h"

#include <cmath>
#include <memory>

namespace kernelops {
namespace {

// The one value of `Order` in kernelops/_types.py that has no counterpart in Grouping.
constexpr Index kOffsets = Index(Grouping::kSorted) + 1;

// Python's reduction code for the moments of a mean. The next code is for those of a variance.
constexpr Index kMeanMoments = Index(Reduction::kArgMin) + 1;

bool describe_reduction(Index code, SegmentProblem& p) {
  p.moments = code == kMeanMoments ? 2 : code == kMeanMoments + 1 ? 4 : 0;
  if (p.moments) code = Index(p.moments == 2 ? Reduction::kMean : Reduction::kVariance);
  p.reduction = Reduction(code);
  return !outside(code, Index(Reduction::kArgMin) + 1);
}

// Whether the generic kernels can compute the result's type from the data's type.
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

using Reference = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;

class CheckedIds {
 public:
  explicit CheckedIds(PyObject* object) : object_(object) {}

  // Each accessor returns null if a Python exception is set.
#define ATTRIBUTE(name)                                                               \
  Reference name() const {                                                            \
    static PyObject* const text = PyUnicode_InternFromString(#name);                  \
    return {PyErr_Occurred() ? nullptr : PyObject_GetAttr(object_, text), Py_DecRef}; \
  }
  ATTRIBUTE(source)
  ATTRIBUTE(order)
  ATTRIBUTE(segments)
  ATTRIBUTE(is_own)
  ATTRIBUTE(keys)
  ATTRIBUTE(positions)
#undef ATTRIBUTE
  Reference sort() const { return {PyObject_CallMethod(object_, "sort", nullptr), Py_DecRef}; }

 private:
  PyObject* const object_;
};

struct Call {
  CheckedIds ids;
  Array* data;
  PyObject *rows, *weights, *skipna, *ddof, *fill;
  bool is_gradient;
};

// Fills in all of `p` but the keys. The caller has set p.count.
bool describe_terms(const Call& call, Array* out, SegmentProblem& p) {
  Array *const data = call.data, *const rows = id_array(call.rows);
  Array* const weights = plain_array(call.weights);
  if (p.count <= 0 || !describe_data(data, 1, p)) return false;
  if (p.moments && is_complex(data)) return false;
  const bool has_rows = call.rows == Py_None
                            ? p.data_rows == p.count
                            : rows && PyArray_NDIM(rows) == 1 && size_of(rows) == p.count;
  const bool fits = PyArray_ISCARRAY(out) && number_of(out) &&
                    is_complex(out) == is_complex(data) && size_of(out, 1) == size_of(data, 1);
  if (!has_rows || !fits || !describe_weights(call.weights, p.position_count, p)) return false;
  if (const int axes = weights ? PyArray_NDIM(weights) : 1; axes > 1) {
    if (axes > PyArray_NDIM(data)) return false;
    if (!PyArray_CompareLists(PyArray_DIMS(weights) + 1, PyArray_DIMS(data) + 1, axes - 1))
      return false;
  }
  if (may_overlap(out, {data, rows, weights})) return false;
  p.rows = ids_of(rows);
  p.out = PyArray_DATA(out);
  p.out_number = *number_of(out);
  const bool skipna = call.skipna == Py_True;
  p.skips_nan = skipna && is_float(p.number);
  // The kernels cannot skip a complex number with one NaN part, or an integer with a NaN weight.
  if (skipna && (is_complex(data) || (p.weights && !is_float(p.number)))) return false;
  p.ddof = PyFloat_CheckExact(call.ddof) ? PyFloat_AS_DOUBLE(call.ddof) : NAN;
  if (int is_huge = 0; PyLong_CheckExact(call.ddof)) {
    const long ddof = PyLong_AsLongAndOverflow(call.ddof, &is_huge);
    if (!is_huge) p.ddof = double(ddof);
  }
  return std::isfinite(p.ddof) && PyBool_Check(call.skipna) && can_give(p) &&
         describe_fill(call.fill, p);
}

// Returns false to decline, or with an exception set.
bool fill_result(const Call& call, Array* out, SegmentProblem& p) {
  const Reference source = call.ids.source(), of_order = call.ids.order();
  const Reference of_positions = call.ids.positions();
  if (!of_positions) return false;
  Array* keys = id_array(source.get());
  const Index order = count_of(of_order.get());
  if (!keys || order < Index(Grouping::kUnsorted) || order > kOffsets || may_overlap(out, keys))
    return false;
  p.grouping = call.is_gradient ? Grouping::kGradient : Grouping(min(order, kOffsets - 1));
  if (call.is_gradient && (p.reduction > Reduction::kSqrtN || order == kOffsets)) return false;
  if (call.is_gradient && call.rows == Py_None) return false;
  p.segments = PyArray_DIM(out, 0) / max(p.moments, 1);
  if (p.segments < 1) return false;
  p.count = size_of(keys);
  if (order == kOffsets) {
    if (PyArray_ITEMSIZE(keys) != 8 || size_of(keys) != p.segments + 1) return false;
    p.offsets = data_of<Index>(keys);
    p.count = p.offsets[p.segments];
  }
  p.position_count = p.count;
  if (of_positions.get() != Py_None && call.weights != Py_None) {
    Array* const positions = id_array(of_positions.get());
    Array* const weights = plain_array(call.weights);
    if (!positions || size_of(positions) != p.count || p.grouping != Grouping::kSorted)
      return false;
    p.positions = ids_of(positions);
    p.position_count = weights && PyArray_NDIM(weights) ? PyArray_DIM(weights, 0) : 0;
    p.has_sorted_rows = true;
  }
  if (!describe_terms(call, out, p)) return false;

  Reference other_form(nullptr, Py_DecRef);
  if (p.offsets && !ON_ACTIVE_ISA(can_read_offsets(p))) {
    if (!(other_form = call.ids.keys())) return false;
    keys = id_array(other_form.get());
    if (!keys || size_of(keys) != p.count) return false;
    p.offsets = nullptr;
  }
  p.keys = ids_of(keys);
  // Only ids that the object owns are sorted here. Ids borrowed for one call go in unsorted.
  if (p.grouping == Grouping::kUnsorted && call.ids.is_own().get() == Py_True &&
      ON_ACTIVE_ISA(gains_from_sorted_keys(p))) {
    if (!(other_form = call.ids.sort()) || !describe_pairs(other_form.get(), p)) return false;
  }
  return !PyErr_Occurred() && run_segments(p);
}

}  // namespace

ENTRY_POINT(reduce_prepared, 7) {
  Array* const data = plain_array(args[2]);
  if (!data || !number_of(data) || is_complex(data) || PyArray_NDIM(data) == 0) Py_RETURN_NONE;
  const std::optional<Outcome> outcome = look_up(args[0], data, plain_array(args[4]));
  if (!outcome) return nullptr;
  SegmentProblem p = {};
  if (!outcome->suits_weights || !describe_reduction(outcome->code, p) || p.moments) Py_RETURN_NONE;
  // The kernel of a count always skips NaN.
  if (p.reduction == Reduction::kCount && args[5] != Py_True) Py_RETURN_NONE;
  // Leave a gather of strided rows to the Python path, which may first copy the table.
  const int last = PyArray_NDIM(data) - 1;
  if (args[3] != Py_None && last && PyArray_STRIDE(data, last) != PyArray_ITEMSIZE(data))
    Py_RETURN_NONE;
  const Call call = {CheckedIds(args[1]), data, args[3], args[4], args[5], args[6],
                     outcome->fill,       false};
  const Reference segments = call.ids.segments();
  if (!segments) return nullptr;
  npy_intp shape[NPY_MAXDIMS] = {count_of(segments.get())};
  for (int axis = 1; axis <= last; ++axis) shape[axis] = PyArray_DIM(data, axis);
  const Result result(Py_None, outcome->type, last + 1, shape);
  return answer_if(result && fill_result(call, result.array(), p), result.array());
}

ENTRY_POINT(reduce_checked, 10) {
  Array *const data = plain_array(args[2]), *const out = plain_array(args[9]);
  SegmentProblem p = {};
  if (!data || !out || PyArray_NDIM(data) == 0 || PyArray_NDIM(out) == 0) Py_RETURN_NONE;
  if (!describe_reduction(count_of(args[0]), p)) Py_RETURN_NONE;
  const Call call = {CheckedIds(args[1]), data, args[3], args[4], args[5], args[6], args[8],
                     args[7] == Py_True};
  return answer_if(fill_result(call, out, p));
}

}  // namespace kernelops

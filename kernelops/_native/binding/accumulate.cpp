#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {
namespace {

bool can_hold(Number total, Number number, Reduction reduction) {
  if (number > Number::kDouble) return false;
  if (reduction >= Reduction::kMax) return total == number;
  if (number >= Number::kFloat) return total == Number::kDouble;
  return total == number || (reduction != Reduction::kProd && total == Number::kInt64);
}

Array* writable_array(PyObject* object, int ndim) {
  Array* array = plain_array(object);
  return array && PyArray_NDIM(array) == ndim && PyArray_ISCARRAY(array) ? array : nullptr;
}

}  // namespace

ENTRY_POINT(accumulate, 5) {
  const Index code = count_of(args[0]);
  Array* data = plain_array(args[1]);
  Array* keys = id_array(args[2]);
  Array* totals = writable_array(args[3], 2);
  Array* counts = writable_array(args[4], 1);
  if (outside(code, Index(Reduction::kMin) + 1) || !data || !keys || !totals) Py_RETURN_NONE;
  const Index count = size_of(keys);
  const Index segments = PyArray_DIM(totals, 0);
  const Index width = PyArray_DIM(totals, 1);
  if (PyArray_NDIM(data) != 2 || PyArray_DIM(data, 0) != count || PyArray_DIM(data, 1) != width)
    Py_RETURN_NONE;
  const bool can_count =
      counts && number_of(counts) == Number::kInt64 && size_of(counts) == segments;
  if (args[4] != Py_None && !can_count) Py_RETURN_NONE;
  const auto number = number_of(data);
  const auto total = number_of(totals);
  if (is_complex(data) || is_complex(totals)) Py_RETURN_NONE;
  if (!number || !total || !can_hold(*total, *number, Reduction(code))) Py_RETURN_NONE;
  const Index size = PyArray_ITEMSIZE(data);
  const Index down = PyArray_STRIDE(data, 0);
  const Index right = PyArray_STRIDE(data, 1);
  if (down % size || right % size) Py_RETURN_NONE;

  const Accumulation problem{Reduction(code),
                             *number,
                             *total != *number,
                             PyArray_DATA(data),
                             count,
                             width,
                             down / size,
                             right / size,
                             ids_of(keys),
                             PyArray_DATA(totals),
                             counts ? data_of<Index>(counts) : nullptr,
                             segments};
  bool valid = false;
  const double bytes = double(count) * double(width * size + 8);
  if (!without_gil(bytes, [&] { valid = ON_ACTIVE_ISA(accumulate(problem)); })) return nullptr;
  if (!valid) return PyErr_Format(PyExc_IndexError, "an id went out of range during the call");
  Py_RETURN_TRUE;
}

}  // namespace kernelops

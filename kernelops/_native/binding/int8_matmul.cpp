#include "binding/binding.h"

#include "core/int8_gemm.h"

namespace kernelops {
namespace {

// Returns the array if it has dtype `type` and the size of padded panels of `rows` x `columns`.
Array* panels_of(PyObject* object, int type, Index rows, Index columns) {
  Array* array = plain_array(object);
  if (!array || PyArray_TYPE(array) != type || !PyArray_IS_C_CONTIGUOUS(array)) return nullptr;
  return fills_panels(size_of(array), rows, columns) ? array : nullptr;
}

}  // namespace

ENTRY_POINT(matmul_int8, 6) {
  Array* a = float_array(args[0], false);
  const Index k = count_of(args[3]);
  const Index n = count_of(args[4]);
  if (!a || PyArray_TYPE(a) != NPY_FLOAT || !PyArray_IS_C_CONTIGUOUS(a)) Py_RETURN_NONE;
  const int ndim = PyArray_NDIM(a);
  if (ndim == 0 || PyArray_DIM(a, ndim - 1) != k) Py_RETURN_NONE;
  Array* pairs = panels_of(args[1], NPY_INT16, ceil_div(k, 2), n);
  Array* scales = panels_of(args[2], NPY_FLOAT, ceil_div(k, kInt8Block), n);
  if (!pairs || !scales) Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS];
  for (int axis = 0; axis < ndim; ++axis) shape[axis] = axis + 1 < ndim ? PyArray_DIM(a, axis) : n;
  const Result result(args[5], NPY_FLOAT, ndim, shape);
  if (!result || result.overlaps(a) || result.overlaps(pairs) || result.overlaps(scales))
    Py_RETURN_NONE;
  const Int8Gemm problem = {size_of(a) / k,
                            k,
                            n,
                            data_of<float>(a),
                            data_of<std::int16_t>(pairs),
                            data_of<float>(scales),
                            data_of<float>(result.array())};
  bool valid = false;
  const auto multiply = [&] { valid = ON_ACTIVE_ISA(multiply_int8(problem)); };
  if (!without_gil(double(size_of(a)) * double(n), multiply)) return nullptr;
  return valid ? result.answer() : Py_NewRef(Py_None);
}

}  // namespace kernelops

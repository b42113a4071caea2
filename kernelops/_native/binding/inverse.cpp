#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {

ENTRY_POINT(matrix_inverse, 3) {
  Array* a = float_array(args[0], true);
  if (!a || PyArray_NDIM(a) < 2 || !PyArray_IS_C_CONTIGUOUS(a) || !PyBool_Check(args[1]))
    Py_RETURN_NONE;
  const Index n = PyArray_DIM(a, PyArray_NDIM(a) - 1);
  const Index size = size_of(a);
  if (PyArray_DIM(a, PyArray_NDIM(a) - 2) != n) Py_RETURN_NONE;
  const Result result(args[2], PyArray_TYPE(a), PyArray_NDIM(a), PyArray_DIMS(a));
  if (!result || result.overlaps(a)) Py_RETURN_NONE;
  InverseStatus status;
  const double work = double(size) * double(n * item_size(a));
  const bool done = run_kernel(a, work, [&](auto real) {
    using T = decltype(real);
    status = solve(Inverse<T>{data_of<T>(a), data_of<T>(result.array()), size / (n * n), n,
                              1 + is_complex(a), args[1] == Py_True});
  });
  if (!done) return nullptr;
  if (status.position < 0) return PyTuple_Pack(2, result.array(), Py_None);
  return Py_BuildValue("O(LOd)", result.array(), static_cast<long long>(status.position),
                       status.singular ? Py_True : Py_False, status.condition);
}

}  // namespace kernelops

#include "binding/binding.h"

#include "core/problems.h"

namespace kernelops {
namespace {

// Whether `part`, without its leading axes of length 1, has the shape of the last axes of `whole`.
bool repeats_to_fill(Array* part, Array* whole) {
  const int missing = PyArray_NDIM(whole) - PyArray_NDIM(part);
  if (missing < 0) return false;
  int axis = 0;
  while (axis < PyArray_NDIM(part) && PyArray_DIM(part, axis) == 1) ++axis;
  for (; axis < PyArray_NDIM(part); ++axis) {
    if (PyArray_DIM(part, axis) != PyArray_DIM(whole, missing + axis)) return false;
  }
  return true;
}

PyObject* apply(Map map, PyObject* first, PyObject* second, PyObject* out) {
  const bool adds = map == Map::kAdd;
  Array* a = float_array(first, adds);
  Array* b = float_array(second, adds);
  if (!a || !b || PyArray_TYPE(a) != PyArray_TYPE(b)) Py_RETURN_NONE;
  const bool same_shape = PyArray_SAMESHAPE(a, b);
  if (!same_shape) {
    if (adds && repeats_to_fill(a, b)) std::swap(a, b);
    if (!adds || !repeats_to_fill(b, a)) Py_RETURN_NONE;
  }
  const bool fortran = !PyArray_IS_C_CONTIGUOUS(a) || !PyArray_IS_C_CONTIGUOUS(b);
  if (fortran && !(same_shape && PyArray_IS_F_CONTIGUOUS(a) && PyArray_IS_F_CONTIGUOUS(b)))
    Py_RETURN_NONE;
  const Result result(out, PyArray_TYPE(a), PyArray_NDIM(a), PyArray_DIMS(a), fortran);
  if (!result) Py_RETURN_NONE;
  for (Array* input : {a, b}) {
    const bool in_place =
        PyArray_DATA(input) == PyArray_DATA(result.array()) && size_of(input) == size_of(a);
    if (!in_place && result.overlaps(input)) Py_RETURN_NONE;
  }
  const Index size = size_of(a) << is_complex(a);
  const Index b_size = size_of(b) << is_complex(b);
  const bool done = run_kernel(a, double(size * real_size(a)), [&](auto real) {
    using T = decltype(real);
    solve(Elementwise<T>{map, data_of<T>(a), data_of<T>(b), data_of<T>(result.array()), size,
                         b_size});
  });
  return done ? result.answer() : nullptr;
}

PyObject* half_precision_relu(Array* x, PyObject* out) {
  const bool fortran = !PyArray_IS_C_CONTIGUOUS(x);
  if (fortran && !PyArray_IS_F_CONTIGUOUS(x)) Py_RETURN_NONE;
  if (!size_of(x)) Py_RETURN_NONE;
  const Result result(out, PyArray_TYPE(x), PyArray_NDIM(x), PyArray_DIMS(x), fortran);
  if (!result) Py_RETURN_NONE;
  if (PyArray_DATA(x) != PyArray_DATA(result.array()) && result.overlaps(x)) Py_RETURN_NONE;
  const auto minus_infinity = std::int16_t(PyArray_TYPE(x) == NPY_HALF ? 0xfc00 : 0xff80);
  const HalfRelu problem = {data_of<std::int16_t>(x), data_of<std::int16_t>(result.array()),
                            size_of(x), minus_infinity};
  const bool done =
      without_gil(2.0 * double(problem.size), [&] { ON_ACTIVE_ISA(half_relu(problem)); });
  return done ? result.answer() : nullptr;
}

}  // namespace

ENTRY_POINT(relu, 2) {
  Array* x = plain_array(args[0]);
  if (x && (PyArray_TYPE(x) == NPY_HALF || is_bfloat16(x))) return half_precision_relu(x, args[1]);
  return apply(Map::kRelu, args[0], args[0], args[1]);
}
ENTRY_POINT(relu_grad, 3) { return apply(Map::kReluGrad, args[0], args[1], args[2]); }
ENTRY_POINT(add, 3) { return apply(Map::kAdd, args[0], args[1], args[2]); }

}  // namespace kernelops

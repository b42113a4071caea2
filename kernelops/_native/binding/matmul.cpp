#include "binding/binding.h"

#include "core/pool.h"
#include "core/problems.h"

namespace kernelops {
namespace {

// One operand, as a matrix of `size` by `depth`. Strides count reals.
struct Operand {
  Array* array;
  int batch_axes;
  Index size, depth, outer, inner;
  bool conjugate;

  // `depth_is_last` says where k lies if the operand is not transposed.
  bool read(PyObject* object, PyObject* transpose, PyObject* adjoint, bool depth_is_last) {
    array = float_array(object, true);
    if (!array || !PyArray_NDIM(array) || !PyBool_Check(transpose) || !PyBool_Check(adjoint))
      return false;
    if (transpose == Py_True && adjoint == Py_True) return false;
    const int ndim = PyArray_NDIM(array);
    const bool last = ndim == 1 || depth_is_last == (transpose == adjoint);
    const int depth_axis = last ? ndim - 1 : ndim - 2;
    const int size_axis = last ? ndim - 2 : ndim - 1;
    const Index parts = 1 + is_complex(array);
    npy_intp strides = 0;
    for (int axis = 0; axis < ndim; ++axis) {
      if (PyArray_DIM(array, axis) > 1) strides |= PyArray_STRIDE(array, axis);
    }
    if (strides & (real_size(array) - 1)) return false;
    batch_axes = int(max(ndim - 2, 0));
    conjugate = adjoint == Py_True && parts == 2;
    size = ndim == 1 ? 1 : PyArray_DIM(array, size_axis);
    depth = PyArray_DIM(array, depth_axis);
    outer = size == 1 ? parts : stride(size_axis);
    inner = depth == 1 ? parts : stride(depth_axis);
    return outer == parts || inner == parts;
  }

  Index stride(int axis) const {
    return PyArray_STRIDE(array, axis) >> (real_size(array) == 4 ? 2 : 3);
  }
  // These count axes of a batch of `axes`, which may have more than the operand.
  Index batch_size(int axis, int axes) const {
    return axis + batch_axes < axes ? 1 : PyArray_DIM(array, axis + batch_axes - axes);
  }
  Index batch_step(int axis, int axes) const {
    return batch_size(axis, axes) == 1 ? 0 : stride(axis + batch_axes - axes);
  }
  // BLAS has no batch, and no rows that overlap or run backwards. NumPy would conjugate a copy.
  bool blas_can_read() const {
    return !batch_axes && !conjugate && min(outer, inner) > 0 &&
           max(outer, inner) >= min(outer, inner) * (outer < inner ? size : depth) &&
           max(outer, inner) % min(outer, inner) == 0;
  }
  template <class T>
  Factor<T> factor() const {
    return {data_of<T>(array), outer, inner, conjugate};
  }
};

PyObject* blas_callback = nullptr;

// Returns 1 if BLAS has written the result, 0 if it is left to us, and -1 after an exception.
int offer_to_blas(const Operand& a, const Operand& b, Arguments args, Array* result) {
  const int threads = thread_count();
  if (!blas_callback || threads == 1 || !a.blas_can_read() || !b.blas_can_read() ||
      !ON_ACTIVE_ISA(suits_blas(a.size, a.depth, b.size, item_size(result))))
    return 0;
  PyObject* answer = PyObject_CallFunction(blas_callback, "OOiiOi", a.array, b.array,
                                           args[2] != args[4], args[3] != args[5], result, threads);
  const int taken = answer ? answer == Py_True : -1;
  Py_XDECREF(answer);
  return taken;
}

}  // namespace

ENTRY_POINT(set_blas_callback, 1) {
  Py_XSETREF(blas_callback, Py_NewRef(args[0]));
  Py_RETURN_NONE;
}

ENTRY_POINT(matmul, 7) {
  Operand a, b;
  if (!a.read(args[0], args[2], args[4], true) || !b.read(args[1], args[3], args[5], false) ||
      PyArray_TYPE(a.array) != PyArray_TYPE(b.array) || a.depth != b.depth)
    Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS];
  BatchAxis batch[NPY_MAXDIMS];
  int ndim = int(max(a.batch_axes, b.batch_axes));
  int axes = 0;
  double work = double(a.size) * double(a.depth) * double(b.size);
  for (int axis = 0; axis < ndim; ++axis) {
    const Index a_size = a.batch_size(axis, ndim);
    const Index b_size = b.batch_size(axis, ndim);
    if (a_size != b_size && min(a_size, b_size) > 1) Py_RETURN_NONE;
    BatchAxis next = {shape[axis] = max(a_size, b_size), a.batch_step(axis, ndim),
                      b.batch_step(axis, ndim)};
    if (next.size == 1) continue;
    work *= double(next.size);
    if (work > 1e18) Py_RETURN_NONE;
    if (axes && batch[axes - 1].a_step == next.size * next.a_step &&
        batch[axes - 1].b_step == next.size * next.b_step)
      next.size *= batch[--axes].size;
    batch[axes++] = next;
  }
  if (PyArray_NDIM(a.array) > 1) shape[ndim++] = a.size;
  if (PyArray_NDIM(b.array) > 1) shape[ndim++] = b.size;
  const Result result(args[6], PyArray_TYPE(a.array), ndim, shape);
  if (!result || result.overlaps(a.array) || result.overlaps(b.array)) Py_RETURN_NONE;
  if (const int taken = work > 1e6 ? offer_to_blas(a, b, args, result.array()) : 0)
    return taken > 0 ? result.answer() : nullptr;
  const bool done = run_kernel(a.array, work * double(item_size(a.array)), [&](auto real) {
    using T = decltype(real);
    solve(Matmul<T>{a.factor<T>(), b.factor<T>(), data_of<T>(result.array()), a.size, a.depth,
                    b.size, 1 + is_complex(a.array), batch, axes});
  });
  return done ? result.answer() : nullptr;
}

}  // namespace kernelops

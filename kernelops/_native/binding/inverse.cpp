// The inverse, solutions and determinants. Each entry point returns a tuple: its results, then the
// condition numbers, or None in their place if none of them times epsilon exceeds `bound`.
#include "binding/binding.h"

#include <cstring>
#include <limits>

#include "core/blocks.h"
#include "core/problems.h"

namespace kernelops {
namespace {

constexpr Index kFewMatrices = 1024;

Array* square_matrices(PyObject* object) {
  Array* a = float_array(object, true);
  if (!a || PyArray_NDIM(a) < 2 || !PyArray_IS_C_CONTIGUOUS(a)) return nullptr;
  const npy_intp* const last = PyArray_DIMS(a) + PyArray_NDIM(a) - 1;
  return last[0] == last[-1] ? a : nullptr;
}

struct Call {
  Job job;
  Array *a, *out;
  PyObject* bound;
  bool adjoint = false;
  Array *b = nullptr, *logarithms = nullptr;
};

int real_type(Array* a) { return real_size(a) == 4 ? NPY_FLOAT : NPY_DOUBLE; }

PyObject* run(const Call& call) {
  Array* const a = call.a;
  const Index n = PyArray_DIM(a, PyArray_NDIM(a) - 1);
  const Index count = size_of(a) / (n * n);
  const Index parts = 1 + is_complex(a);
  const Index columns = call.b ? size_of(call.out) / (count * n) : 0;
  const Index b_step = call.b && size_of(call.b) > n * columns ? n * columns * parts : 0;
  const double bound = PyFloat_AsDouble(call.bound);
  if (PyErr_Occurred()) return nullptr;
  double few[kFewMatrices];  // A heap allocation would add a tenth to a small call's time.
  Scratch many;
  void* conditions = few;
  std::atomic<bool> passes_limit{false};
  const double work = double(size_of(a)) * double((n + columns) * item_size(a));
  const bool done = run_kernel(a, work, [&](auto real) {
    using T = decltype(real);
    if (count > kFewMatrices) {
      many.resize(count * kSize<T>);
      conditions = many.as<T>();
    }
    solve(Systems<T>{call.job, data_of<T>(a), count, n, parts, call.adjoint, data_of<T>(call.out),
                     static_cast<T*>(conditions), T(bound / std::numeric_limits<T>::epsilon()),
                     &passes_limit, call.b ? data_of<T>(call.b) : nullptr, b_step, columns,
                     call.logarithms ? data_of<T>(call.logarithms) : nullptr});
  });
  if (!done) return nullptr;
  const auto answer = [&](void* last) {
    return call.logarithms ? PyTuple_Pack(3, call.out, call.logarithms, last)
                           : PyTuple_Pack(2, call.out, last);
  };
  if (!passes_limit) return answer(Py_None);
  const Result array(Py_None, real_type(a), PyArray_NDIM(a) - 2, PyArray_DIMS(a));
  if (!array) return PyErr_NoMemory();
  std::memcpy(PyArray_DATA(array.array()), conditions, count * real_size(a));
  return answer(array.array());
}

}  // namespace

ENTRY_POINT(matrix_inverse, 4) {
  Array* a = square_matrices(args[0]);
  if (!a || !PyBool_Check(args[1])) Py_RETURN_NONE;
  const Result result(args[2], PyArray_TYPE(a), PyArray_NDIM(a), PyArray_DIMS(a));
  if (!result || result.overlaps(a)) Py_RETURN_NONE;
  return run({Job::kInvert, a, result.array(), args[3], args[1] == Py_True});
}

// `b` is one vector, or has the batch of `a`.
ENTRY_POINT(matrix_solve, 5) {
  Array* a = square_matrices(args[0]);
  Array* b = float_array(args[1], true);
  if (!a || !b || PyArray_TYPE(a) != PyArray_TYPE(b) || !PyBool_Check(args[2])) Py_RETURN_NONE;
  const int axes = PyArray_NDIM(a);
  const bool is_vector = PyArray_NDIM(b) == 1;
  const bool matches = is_vector
                           ? PyArray_DIM(b, 0) == PyArray_DIM(a, axes - 1)
                           : PyArray_NDIM(b) == axes &&
                                 PyArray_CompareLists(PyArray_DIMS(a), PyArray_DIMS(b), axes - 1);
  if (!matches || !PyArray_IS_C_CONTIGUOUS(b)) Py_RETURN_NONE;
  const Result result(args[3], PyArray_TYPE(a), axes - is_vector, PyArray_DIMS(is_vector ? a : b));
  if (!result || result.overlaps(a) || result.overlaps(b)) Py_RETURN_NONE;
  return run({Job::kSolve, a, result.array(), args[4], args[2] == Py_True, b});
}

ENTRY_POINT(slogdet, 2) {
  Array* a = square_matrices(args[0]);
  if (!a) Py_RETURN_NONE;
  const Result signs(Py_None, PyArray_TYPE(a), PyArray_NDIM(a) - 2, PyArray_DIMS(a));
  const Result logarithms(Py_None, real_type(a), PyArray_NDIM(a) - 2, PyArray_DIMS(a));
  if (!signs || !logarithms) Py_RETURN_NONE;
  return run({Job::kDeterminant, a, signs.array(), args[1], false, nullptr, logarithms.array()});
}

}  // namespace kernelops

// The inverse, solutions and determinants. Each answers with its results, and then with a byte of
// `Verdict` for each matrix, or with None if all are fine.
#include "binding/binding.h"

#include <algorithm>
#include <memory>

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
  bool adjoint = false;
  Array *b = nullptr, *logarithms = nullptr;
};

PyObject* run(const Call& call) {
  Array* const a = call.a;
  const Index n = PyArray_DIM(a, PyArray_NDIM(a) - 1);
  const Index count = size_of(a) / (n * n);
  const Index parts = 1 + is_complex(a);
  const Index columns = call.b ? size_of(call.out) / (count * n) : 0;
  const Index b_step = call.b && size_of(call.b) > n * columns ? n * columns * parts : 0;
  Verdict few[kFewMatrices];  // To allocate would add a tenth to a small call.
  const std::unique_ptr<Verdict[]> many(count > kFewMatrices ? new (std::nothrow) Verdict[count]
                                                             : nullptr);
  Verdict* const verdicts = count > kFewMatrices ? many.get() : few;
  if (!verdicts) return PyErr_NoMemory();
  std::fill_n(verdicts, count, Verdict::kFine);
  const double work = double(size_of(a)) * double((n + columns) * item_size(a));
  const bool done = run_kernel(a, work, [&](auto real) {
    using T = decltype(real);
    solve(Systems<T>{call.job, data_of<T>(a), count, n, parts, call.adjoint, data_of<T>(call.out),
                     verdicts, call.b ? data_of<T>(call.b) : nullptr, b_step, columns,
                     call.logarithms ? data_of<T>(call.logarithms) : nullptr});
  });
  if (!done) return nullptr;
  std::uint8_t worst = 0;
  for (Index i = 0; i < count; ++i) worst |= std::uint8_t(verdicts[i]);
  const char* const bytes = worst ? reinterpret_cast<const char*>(verdicts) : nullptr;  // or None
  if (call.logarithms)
    return Py_BuildValue("(OO)y#", call.out, call.logarithms, bytes, Py_ssize_t(count));
  return bytes ? Py_BuildValue("Oy#", call.out, bytes, Py_ssize_t(count))
               : PyTuple_Pack(2, call.out, Py_None);
}

}  // namespace

ENTRY_POINT(matrix_inverse, 3) {
  Array* a = square_matrices(args[0]);
  if (!a || !PyBool_Check(args[1])) Py_RETURN_NONE;
  const Result result(args[2], PyArray_TYPE(a), PyArray_NDIM(a), PyArray_DIMS(a));
  if (!result || result.overlaps(a)) Py_RETURN_NONE;
  return run({Job::kInvert, a, result.array(), args[1] == Py_True});
}

// `b` is one vector, or has the batch of `a`.
ENTRY_POINT(matrix_solve, 4) {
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
  return run({Job::kSolve, a, result.array(), args[2] == Py_True, b});
}

ENTRY_POINT(slogdet, 1) {
  Array* a = square_matrices(args[0]);
  if (!a) Py_RETURN_NONE;
  const int real = real_size(a) == 4 ? NPY_FLOAT : NPY_DOUBLE;
  const Result signs(Py_None, PyArray_TYPE(a), PyArray_NDIM(a) - 2, PyArray_DIMS(a));
  const Result logarithms(Py_None, real, PyArray_NDIM(a) - 2, PyArray_DIMS(a));
  if (!signs || !logarithms) Py_RETURN_NONE;
  return run({Job::kDeterminant, a, signs.array(), false, nullptr, logarithms.array()});
}

}  // namespace kernelops

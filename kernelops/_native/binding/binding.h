// What the entry points share. Each takes a public function's arguments unchecked, and answers or
// declines with None: see kernelops/_cpu/entry_points.py. Errors are worded in Python alone.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL kernelops_array_api
#if !defined(KERNELOPS_IMPORTS_NUMPY)
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <initializer_list>
#include <new>
#include <type_traits>

#include "core/problems.h"

namespace kernelops {

using Array = PyArrayObject;
using Arguments = PyObject* const*;

extern const Isa* active_isa;

PyObject* relu(Arguments);
PyObject* relu_grad(Arguments);
PyObject* add(Arguments);
PyObject* reduce_sorted(Arguments);
PyObject* reduce_unsorted(Arguments);
PyObject* reduce_sparse(Arguments);
PyObject* sparse_gradient(Arguments);
PyObject* matmul(Arguments);
PyObject* offer_large_products(Arguments);
PyObject* matrix_inverse(Arguments);
PyObject* empty(Arguments);

// Returns null unless `object` is an ndarray, no subclass, aligned and in native byte order.
inline Array* plain_array(PyObject* object) {
  Array* array = reinterpret_cast<Array*>(object);
  return PyArray_CheckExact(object) && PyArray_ISBEHAVED_RO(array) ? array : nullptr;
}

inline bool is_complex(Array* array) {
  return PyArray_TYPE(array) == NPY_CFLOAT || PyArray_TYPE(array) == NPY_CDOUBLE;
}

// The same, for an array that is not empty and has a dtype with kernels.
inline Array* float_array(PyObject* object, bool allow_complex) {
  Array* array = plain_array(object);
  if (!array) return nullptr;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis)
    if (PyArray_DIM(array, axis) == 0) return nullptr;
  const bool real = PyArray_TYPE(array) == NPY_FLOAT || PyArray_TYPE(array) == NPY_DOUBLE;
  return real || (allow_complex && is_complex(array)) ? array : nullptr;
}

// The size of one real number of a float_array.
inline Index real_size(Array* array) {
  return PyArray_TYPE(array) == NPY_FLOAT || PyArray_TYPE(array) == NPY_CFLOAT ? 4 : 8;
}

inline Index item_size(Array* array) { return real_size(array) << is_complex(array); }

inline Index size_of(Array* array, int first_axis = 0) {
  Index size = 1;
  for (int axis = first_axis; axis < PyArray_NDIM(array); ++axis) size *= PyArray_DIM(array, axis);
  return size;
}

template <class T>
T* data_of(Array* array) {
  return static_cast<T*>(PyArray_DATA(array));
}

// Whether the two arrays' extents in memory meet.
bool may_overlap(Array* a, Array* b);

// The array that an entry point writes: the caller's `out`, or a new one. It is false where `out`
// does not suit or memory is short; the entry point then declines.
class Result {
 public:
  Result(PyObject* out, int type, int ndim, const npy_intp* shape, bool fortran = false);
  Result(const Result&) = delete;
  ~Result() { Py_XDECREF(array_); }

  explicit operator bool() const { return array_; }
  Array* array() const { return array_; }
  bool is_new() const { return is_new_; }
  bool overlaps(Array* input) const { return !is_new_ && input && may_overlap(array_, input); }
  PyObject* answer() const { return Py_NewRef(array_); }

 private:
  Array* array_ = nullptr;
  bool is_new_;
};

// Releasing the GIL costs about as much as touching this many bytes.
constexpr Index kBytesUnderGil = 64 << 10;

// Calls body(kernels, T()) for the precision of `like`, without the GIL unless the work is tiny.
// Returns false, with MemoryError set, if scratch memory ran out.
template <class Body>
bool run_kernel(Array* like, double bytes, const Body& body) {
  const Isa& isa = *active_isa;
  const bool single = real_size(like) == 4;
  PyThreadState* const thread = bytes > kBytesUnderGil ? PyEval_SaveThread() : nullptr;
  bool done = true;
  try {
    single ? body(isa.float32, float()) : body(isa.float64, double());
  } catch (const std::bad_alloc&) {
    done = false;
  }
  if (thread) PyEval_RestoreThread(thread);
  if (!done) PyErr_SetString(PyExc_MemoryError, "cannot allocate the kernel's scratch memory");
  return done;
}

}  // namespace kernelops

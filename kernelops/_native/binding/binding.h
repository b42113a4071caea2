// What the entry points share. Each takes a public function's arguments unchecked, and returns the
// result, or None to decline the call: see kernelops/_kernels.pyi. Errors are worded in Python
// alone.
#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL kernelops_array_api
#if !defined(KERNELOPS_IMPORTS_NUMPY)
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#if NPY_ABI_VERSION < 0x02000000
#define PyDataType_ELSIZE(dtype) ((dtype)->elsize)
#endif

#include <initializer_list>
#include <new>
#include <optional>
#include <type_traits>

#include "core/ids.h"
#include "core/index.h"
#include "core/number.h"
#include "core/pool.h"

namespace kernelops {

using Array = PyArrayObject;
using Arguments = PyObject* const*;

using FastCall = PyObject* (*)(PyObject*, Arguments, Py_ssize_t);
bool add_to_module(const char* name, FastCall function);

template <PyObject* (*Function)(Arguments), int Count>
PyObject* with_count(PyObject*, Arguments args, Py_ssize_t count) {
  if (count == Count) return Function(args);
  return PyErr_Format(PyExc_TypeError, "expected %d arguments, not %zd", Count, count);
}

// Starts the definition of a function of the module, which takes `count` positional `args`.
#define ENTRY_POINT(name, count)                             \
  static PyObject* name##_entry(Arguments);                  \
  [[maybe_unused]] static const bool name##_is_added =       \
      add_to_module(#name, with_count<name##_entry, count>); \
  static PyObject* name##_entry([[maybe_unused]] Arguments args)

// Returns null unless `object` is an ndarray, no subclass, aligned and in native byte order.
inline Array* plain_array(PyObject* object) {
  Array* array = reinterpret_cast<Array*>(object);
  return PyArray_CheckExact(object) && PyArray_ISBEHAVED_RO(array) ? array : nullptr;
}

inline bool is_complex(Array* array) {
  return PyArray_TYPE(array) == NPY_CFLOAT || PyArray_TYPE(array) == NPY_CDOUBLE;
}

// Like plain_array, but the array must also be non-empty, in single or double precision.
inline Array* float_array(PyObject* object, bool allow_complex) {
  Array* array = plain_array(object);
  if (!array) return nullptr;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) == 0) return nullptr;
  }
  const bool real = PyArray_TYPE(array) == NPY_FLOAT || PyArray_TYPE(array) == NPY_DOUBLE;
  return real || (allow_complex && is_complex(array)) ? array : nullptr;
}

// NumPy has no bfloat16 of its own, so this is null until Python registers one with set_bfloat16.
extern PyArray_Descr* bfloat16;

inline bool is_bfloat16(Array* array) {
  if (!bfloat16 || PyArray_TYPE(array) != bfloat16->type_num) return false;
  return PyArray_EquivTypes(PyArray_DESCR(array), bfloat16);
}

// The element type of a plain_array, if a kernel reads it. For complex, that of one part.
inline std::optional<Number> number_of(Array* array) {
  const int type = PyArray_TYPE(array);
  if (type == NPY_FLOAT || type == NPY_CFLOAT) return Number::kFloat;
  if (type == NPY_DOUBLE || type == NPY_CDOUBLE) return Number::kDouble;
  if (type == NPY_HALF) return Number::kFloat16;
  if (type == NPY_BOOL) return Number::kBool;
  if (is_bfloat16(array)) return Number::kBFloat16;
  if (!PyArray_ISINTEGER(array)) return std::nullopt;
  const Number narrowest = PyArray_ISSIGNED(array) ? Number::kInt8 : Number::kUint8;
  return Number(int(narrowest) + __builtin_ctz(unsigned(PyArray_ITEMSIZE(array))));
}

// A plain_array of contiguous ids of 32 or 64 bits.
inline Array* id_array(PyObject* object) {
  Array* ids = plain_array(object);
  const bool suits = ids && PyArray_ISSIGNED(ids) && PyArray_ITEMSIZE(ids) >= 4 &&
                     PyArray_NDIM(ids) >= 1 && PyArray_IS_C_CONTIGUOUS(ids);
  return suits ? ids : nullptr;
}

inline Ids ids_of(Array* ids) {
  if (!ids) return {};
  return {PyArray_ITEMSIZE(ids) == 4 ? Ids::kInt32 : Ids::kInt64, PyArray_DATA(ids)};
}

// The value of an integer argument. Any other object gives 0 or less.
inline Index count_of(PyObject* object) {
  if (!PyLong_CheckExact(object) && !PyArray_IsScalar(object, Integer)) return 0;
  const Index count = PyNumber_AsSsize_t(object, PyExc_OverflowError);
  if (count == -1) PyErr_Clear();
  return count;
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

// The one stride, in bytes, that walks the axes from `first` up to `end`.
inline std::optional<Index> common_stride(Array* array, int first, int end) {
  std::optional<Index> stride;
  Index inner = 1;
  for (int axis = end - 1; axis >= first; inner *= PyArray_DIM(array, axis--)) {
    if (PyArray_DIM(array, axis) == 1) continue;
    if (!stride) stride = PyArray_STRIDE(array, axis);
    if (PyArray_STRIDE(array, axis) != *stride * inner) return std::nullopt;
  }
  return stride.value_or(PyArray_ITEMSIZE(array));
}

// Whether the two arrays' extents in memory meet.
bool may_overlap(Array* a, Array* b);

inline bool may_overlap(Array* array, std::initializer_list<Array*> others_or_null) {
  for (Array* other : others_or_null) {
    if (other && may_overlap(array, other)) return true;
  }
  return false;
}

// An entry point's answer: `object` if the call is done, else None, or null after an exception.
inline PyObject* answer_if(bool done, void* object = Py_True) {
  if (done) return Py_NewRef(static_cast<PyObject*>(object));
  return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

// The array that an entry point writes: the caller's `out`, or a new one. It converts to false if
// `out` is unsuitable or memory is short; the entry point then declines.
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

// Runs, once, the Python callback that settles which threads calls may use. It needs the GIL.
void before_threaded_work();

// A Team of `threads` threads of the OpenMP runtime whose GOMP_parallel is `parallel`. If that is
// null, the team is the caller alone when `threads` is 1, and otherwise the pool.
Team team_of(void* parallel, PyObject* threads);

// Calls body(), without the GIL unless the work is tiny. Returns false if body() returns false, or
// if scratch memory ran out. The latter sets MemoryError.
template <class Body>
bool without_gil(double bytes, const Body& body) {
  if (bytes > kBytesUnderGil) before_threaded_work();
  PyThreadState* const thread = bytes > kBytesUnderGil ? PyEval_SaveThread() : nullptr;
  bool done = true, has_memory = true;
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
    } else {
      done = body();
    }
  } catch (const std::bad_alloc&) {
    done = has_memory = false;
  }
  if (thread) PyEval_RestoreThread(thread);
  if (!has_memory)
    PyErr_SetString(PyExc_MemoryError, "cannot allocate the kernel's scratch memory");
  return done;
}

// Like without_gil, but calls body(T()), where T is the real type of `like`.
template <class Body>
bool run_kernel(Array* like, double bytes, const Body& body) {
  const bool single = real_size(like) == 4;
  return without_gil(bytes, [&] { return single ? body(float()) : body(double()); });
}

}  // namespace kernelops

// Results: ordinary arrays that own their data, which a NumPy memory handler takes from the cache
// of blocks and gives back to it.
#include "binding/binding.h"

#include <cstring>

#include "core/blocks.h"

namespace kernelops {
namespace {

void* allocate_zeros(void*, size_t count, size_t size) {
  size_t bytes;
  void* data = __builtin_mul_overflow(count, size, &bytes) ? nullptr : acquire_block(bytes);
  return data ? std::memset(data, 0, bytes) : nullptr;
}

void* reallocate(void*, void* old, size_t bytes) {
  void* data = acquire_block(bytes);
  if (data && old) {
    std::memcpy(data, old, min(bytes, block_size(old)));
    release_block(old);
  }
  return data;
}

PyDataMem_Handler handler = {
    "kernelops",
    1,
    {nullptr, [](void*, size_t bytes) { return acquire_block(bytes); }, allocate_zeros, reallocate,
     [](void*, void* data, size_t) { release_block(data); }}};

// Takes over the reference to `dtype`.
PyObject* new_array(PyArray_Descr* dtype, int ndim, const npy_intp* shape, bool fortran) {
  double bytes = double(PyDataType_ELSIZE(dtype));
  for (int axis = 0; axis < ndim; ++axis) bytes *= double(shape[axis]);
  const auto create = [&] {
    return PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, nullptr, nullptr, fortran,
                                nullptr);
  };
  if (bytes < kSmallestCachedBlock) return create();
  static PyObject* const capsule = PyCapsule_New(&handler, "mem_handler", nullptr);
  PyObject* previous = PyDataMem_SetHandler(capsule);
  if (!previous) {
    Py_DECREF(dtype);
    return nullptr;
  }
  PyObject* array = create();
  if (!array) PyErr_Clear();
  Py_XDECREF(PyDataMem_SetHandler(previous));
  Py_DECREF(previous);
  return array ? array : PyErr_NoMemory();
}

struct Extent {
  const char *begin, *end;
  explicit Extent(Array* array)
      : begin(PyArray_BYTES(array)), end(begin + PyArray_ITEMSIZE(array)) {
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
      const npy_intp reach = max(PyArray_DIM(array, axis) - 1, 0) * PyArray_STRIDE(array, axis);
      (reach < 0 ? begin : end) += reach;
    }
  }
};

}  // namespace

bool may_overlap(Array* a, Array* b) {
  const Extent first(a), second(b);
  return first.begin < second.end && second.begin < first.end;
}

Result::Result(PyObject* out, int type, int ndim, const npy_intp* shape, bool fortran)
    : is_new_(out == Py_None) {
  if (is_new_) {
    array_ = reinterpret_cast<Array*>(new_array(PyArray_DescrFromType(type), ndim, shape, fortran));
    if (!array_) PyErr_Clear();
    return;
  }
  Array* array = plain_array(out);
  const int flags =
      NPY_ARRAY_WRITEABLE | (fortran ? NPY_ARRAY_F_CONTIGUOUS : NPY_ARRAY_C_CONTIGUOUS);
  if (array && PyArray_TYPE(array) == type && PyArray_CHKFLAGS(array, flags) &&
      PyArray_NDIM(array) == ndim && PyArray_CompareLists(PyArray_DIMS(array), shape, ndim))
    array_ = reinterpret_cast<Array*>(Py_NewRef(out));
}

ENTRY_POINT(empty, 2) {
  PyArray_Dims shape;
  PyArray_Descr* dtype;
  if (!PyArray_IntpConverter(args[0], &shape)) return nullptr;
  PyObject* array = PyArray_DescrConverter(args[1], &dtype)
                        ? new_array(dtype, shape.len, shape.ptr, false)
                        : nullptr;
  PyDimMem_FREE(shape.ptr);
  return array;
}

}  // namespace kernelops

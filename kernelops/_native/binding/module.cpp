// The extension module: its table of functions, the choice of ISA, and the settings.
#define KERNELOPS_IMPORTS_NUMPY
#include "binding/binding.h"

#include "core/blocks.h"
#include "core/pool.h"

namespace kernelops {

// clang-format off
namespace baseline { extern const Isa kIsa; }
namespace avx2 { extern const Isa kIsa; }
namespace avx512 { extern const Isa kIsa; }
// clang-format on

const Isa* active_isa = &baseline::kIsa;

namespace {

// Visits the ISAs that this processor and its operating system support, best first.
template <class Visit>
void for_each_isa(const Visit& visit) {
#if defined(KERNELOPS_X86_ISAS)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    visit("avx512", avx512::kIsa);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) visit("avx2", avx2::kIsa);
#endif
  visit("baseline", baseline::kIsa);
}

PyObject* supported_isas(Arguments) {
  PyObject* names = PyList_New(0);
  for_each_isa([&](const char* name, const Isa&) {
    PyObject* text = names ? PyUnicode_FromString(name) : nullptr;
    if (!text || PyList_Append(names, text) < 0) Py_CLEAR(names);
    Py_XDECREF(text);
  });
  return names;
}

PyObject* select_isa(Arguments args) {
  const Isa* found = nullptr;
  for_each_isa([&](const char* name, const Isa& isa) {
    if (PyUnicode_Check(args[0]) && !PyUnicode_CompareWithASCIIString(args[0], name)) found = &isa;
  });
  if (!found) return PyErr_Format(PyExc_ValueError, "ISA %R is not supported here", args[0]);
  active_isa = found;
  Py_RETURN_NONE;
}

PyObject* set_threads(Arguments args) {
  const long count = PyLong_AsLong(args[0]);
  if (PyErr_Occurred()) return nullptr;
  set_thread_count(int(within(count, 1, INT32_MAX)));
  Py_RETURN_NONE;
}

PyObject* limit_cache(Arguments args) {
  const size_t bytes = PyLong_AsSize_t(args[0]);
  if (PyErr_Occurred()) return nullptr;
  set_cache_limit(bytes);
  Py_RETURN_NONE;
}

PyObject* cache_size(Arguments) { return PyLong_FromSize_t(cached_bytes()); }
PyObject* release_cache(Arguments) { return PyLong_FromSize_t(empty_cache()); }

template <PyObject* (*Function)(Arguments), int Count>
PyMethodDef method(const char* name) {
  const auto call = +[](PyObject*, Arguments args, Py_ssize_t count) {
    if (count == Count) return Function(args);
    return PyErr_Format(PyExc_TypeError, "expected %d arguments, not %zd", Count, count);
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL,
          nullptr};
}

#define METHOD(name, count) method<name, count>(#name)
PyMethodDef methods[] = {
    METHOD(relu, 2),
    METHOD(relu_grad, 3),
    METHOD(add, 3),
    METHOD(reduce_sorted, 6),
    METHOD(reduce_unsorted, 6),
    METHOD(reduce_sparse, 6),
    METHOD(sparse_gradient, 6),
    METHOD(matmul, 7),
    METHOD(offer_large_products, 1),
    METHOD(matrix_inverse, 3),
    METHOD(empty, 2),
    METHOD(supported_isas, 0),
    METHOD(select_isa, 1),
    METHOD(set_threads, 1),
    METHOD(limit_cache, 1),
    METHOD(cache_size, 0),
    METHOD(release_cache, 0),
    {},
};

PyModuleDef module = {PyModuleDef_HEAD_INIT,
                      "kernelops._kernels",
                      nullptr,
                      -1,
                      methods,
                      nullptr,
                      nullptr,
                      nullptr,
                      nullptr};

}  // namespace
}  // namespace kernelops

PyMODINIT_FUNC PyInit__kernels() {
  import_array();
  return PyModule_Create(&kernelops::module);
}

// The extension module: the choice of ISA, and the settings.
#define KERNELOPS_IMPORTS_NUMPY
#include "binding/binding.h"

#include <vector>

#include "core/blocks.h"
#include "core/isa.h"

namespace kernelops {

std::atomic<Isa> active_isa{Isa::kBaseline};
PyArray_Descr* bfloat16 = nullptr;

namespace {

// Visits the ISAs of this build that this processor and its operating system support, best first.
template <class Visit>
void for_each_isa(const Visit& visit) {
#if defined(KERNELOPS_HAS_AVX512)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    visit("avx512", Isa::kAvx512);
#endif
#if defined(KERNELOPS_HAS_AVX2)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) visit("avx2", Isa::kAvx2);
#endif
#if defined(KERNELOPS_HAS_BASELINE)
  visit("baseline", Isa::kBaseline);
#endif
}

ENTRY_POINT(supported_isas, 0) {
  PyObject* names = PyList_New(0);
  for_each_isa([&](const char* name, Isa) {
    PyObject* text = names ? PyUnicode_FromString(name) : nullptr;
    if (!text || PyList_Append(names, text) < 0) Py_CLEAR(names);
    Py_XDECREF(text);
  });
  return names;
}

ENTRY_POINT(select_isa, 1) {
  bool found = false;
  for_each_isa([&](const char* name, Isa isa) {
    if (PyUnicode_Check(args[0]) && !PyUnicode_CompareWithASCIIString(args[0], name)) {
      active_isa = isa;
      found = true;
    }
  });
  if (!found) return PyErr_Format(PyExc_ValueError, "ISA %R is not supported here", args[0]);
  Py_RETURN_NONE;
}

ENTRY_POINT(set_bfloat16, 1) {
  if (!PyArray_DescrCheck(args[0])) return PyErr_Format(PyExc_TypeError, "%R is no dtype", args[0]);
  Py_XSETREF(bfloat16, reinterpret_cast<PyArray_Descr*>(Py_NewRef(args[0])));
  Py_RETURN_NONE;
}

ENTRY_POINT(limit_cache, 2) {
  const size_t bytes = PyLong_AsSize_t(args[0]);
  if (PyErr_Occurred()) return nullptr;
  set_cache_limit(bytes, size_t(max(count_of(args[1]), 0)));
  Py_RETURN_NONE;
}

ENTRY_POINT(cache_capacity, 0) { return PyLong_FromSize_t(cache_limit()); }
ENTRY_POINT(cache_size, 0) { return PyLong_FromSize_t(cached_bytes()); }
ENTRY_POINT(release_cache, 0) { return PyLong_FromSize_t(empty_cache()); }

// The module's method table, which ends with the empty entry that CPython requires.
std::vector<PyMethodDef>& methods() {
  static auto& table = *new std::vector<PyMethodDef>(1);
  return table;
}

}  // namespace

bool add_to_module(const char* name, FastCall function) {
  const auto erased = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
  methods().insert(methods().begin(), {name, erased, METH_FASTCALL, nullptr});
  return true;
}

}  // namespace kernelops

// threadpoolctl tells this library from others of the same name by this symbol.
extern "C" [[gnu::visibility("default")]] int kernelops_thread_count() {
  return kernelops::requested_thread_count();
}

PyMODINIT_FUNC PyInit__kernels() {
  import_array();
  static PyModuleDef module = {PyModuleDef_HEAD_INIT,
                               "kernelops._kernels",
                               nullptr,
                               -1,
                               kernelops::methods().data(),
                               nullptr,
                               nullptr,
                               nullptr,
                               nullptr};
  return PyModule_Create(&module);
}

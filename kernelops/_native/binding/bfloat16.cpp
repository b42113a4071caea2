// NumPy has no bfloat16 of its own, so Python registers the dtype in use with set_bfloat16.
#include "binding/binding.h"

namespace kernelops {
namespace {

PyArray_Descr* bfloat16 = nullptr;

}  // namespace

bool is_bfloat16(Array* array) {
  if (!bfloat16 || PyArray_TYPE(array) != bfloat16->type_num) return false;
  return PyArray_EquivTypes(PyArray_DESCR(array), bfloat16);
}

PyArray_Descr* bfloat16_dtype() { return bfloat16; }

ENTRY_POINT(set_bfloat16, 1) {
  if (!PyArray_DescrCheck(args[0])) return PyErr_Format(PyExc_TypeError, "%R is no dtype", args[0]);
  Py_XSETREF(bfloat16, reinterpret_cast<PyArray_Descr*>(Py_NewRef(args[0])));
  Py_RETURN_NONE;
}

}  // namespace kernelops

// Tells the floating-point dtypes apart. NumPy has no bfloat16, so Python names the one in use.
#include "binding/binding.h"

namespace kernelops {
namespace {

PyArray_Descr* bfloat16 = nullptr;

}  // namespace

std::optional<Storage> storage_of(Array* array) {
  const int type = PyArray_TYPE(array);
  if (type == NPY_FLOAT || type == NPY_CFLOAT) return Storage::kFloat32;
  if (type == NPY_DOUBLE || type == NPY_CDOUBLE) return Storage::kFloat64;
  if (type == NPY_HALF) return Storage::kFloat16;
  if (!bfloat16 || type != bfloat16->type_num) return std::nullopt;
  if (!PyArray_EquivTypes(PyArray_DESCR(array), bfloat16)) return std::nullopt;
  return Storage::kBFloat16;
}

ENTRY_POINT(set_bfloat16, 1) {
  if (!PyArray_DescrCheck(args[0])) return PyErr_Format(PyExc_TypeError, "%R is no dtype", args[0]);
  Py_XSETREF(bfloat16, reinterpret_cast<PyArray_Descr*>(Py_NewRef(args[0])));
  Py_RETURN_NONE;
}

}  // namespace kernelops

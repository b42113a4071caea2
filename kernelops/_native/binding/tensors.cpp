// NumPy views of PyTorch tensors. Making one in Python takes longer than a small reduction.
#include "binding/binding.h"

#include "binding/dlpack.h"

namespace kernelops {
namespace {

// Returns a new reference, or null for a type that is left to Python.
PyArray_Descr* dtype_of(const dlpack::Tensor& tensor) {
  if (tensor.holds(dlpack::kFloat, 16)) return PyArray_DescrFromType(NPY_HALF);
  if (tensor.holds(dlpack::kFloat, 32)) return PyArray_DescrFromType(NPY_FLOAT);
  if (tensor.holds(dlpack::kFloat, 64)) return PyArray_DescrFromType(NPY_DOUBLE);
  if (tensor.holds(dlpack::kInt, 32)) return PyArray_DescrFromType(NPY_INT32);
  if (tensor.holds(dlpack::kInt, 64)) return PyArray_DescrFromType(NPY_INT64);
  PyArray_Descr* const dtype = tensor.holds(dlpack::kBFloat, 16) ? bfloat16 : nullptr;
  Py_XINCREF(dtype);
  return dtype;
}

}  // namespace

ENTRY_POINT(view_tensor, 3) {
  const dlpack::ExchangeApi* const api = dlpack::api_of(args[2]);
  dlpack::Tensor tensor;
  if (!api || !dlpack::view(*api, args[0], tensor) || tensor.ndim > 32) Py_RETURN_NONE;
  PyArray_Descr* const dtype = dtype_of(tensor);
  if (!dtype) Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape[axis] = tensor.shape[axis];
    strides[axis] = tensor.strides[axis] * (tensor.bits / 8);
  }
  PyObject* view = PyArray_NewFromDescr(&PyArray_Type, dtype, tensor.ndim, shape, strides,
                                        tensor.data, NPY_ARRAY_WRITEABLE, nullptr);
  if (view && PyArray_SetBaseObject(reinterpret_cast<Array*>(view), Py_NewRef(args[1])) < 0)
    Py_CLEAR(view);
  return view;
}

}  // namespace kernelops

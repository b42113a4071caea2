// NumPy views of PyTorch tensors. Making one in Python takes longer than a small reduction.
#include "binding/binding.h"

#include "binding/dlpack.h"

namespace kernelops {
namespace {

// Returns a new reference, or null for a type that is left to Python.
PyArray_Descr* dtype_of(const dlpack::Tensor& tensor) {
  const auto is = [&](dlpack::Code code, int bits) {
    return tensor.code == code && tensor.bits == bits;
  };
  if (is(dlpack::kFloat, 16)) return PyArray_DescrFromType(NPY_HALF);
  if (is(dlpack::kFloat, 32)) return PyArray_DescrFromType(NPY_FLOAT);
  if (is(dlpack::kFloat, 64)) return PyArray_DescrFromType(NPY_DOUBLE);
  if (is(dlpack::kInt, 32)) return PyArray_DescrFromType(NPY_INT32);
  if (is(dlpack::kInt, 64)) return PyArray_DescrFromType(NPY_INT64);
  PyArray_Descr* const dtype = is(dlpack::kBFloat, 16) ? bfloat16_dtype() : nullptr;
  Py_XINCREF(dtype);
  return dtype;
}

}  // namespace

ENTRY_POINT(view_tensor, 3) {
  const dlpack::ExchangeApi* const api = dlpack::api_of(args[2]);
  dlpack::Tensor tensor;
  if (!api || api->view_of_object(args[0], &tensor)) {
    PyErr_Clear();
    Py_RETURN_NONE;
  }
  const bool is_plain =
      tensor.data && tensor.device_type == dlpack::kCpuDevice && tensor.lanes == 1;
  PyArray_Descr* const dtype = is_plain && tensor.ndim <= 32 ? dtype_of(tensor) : nullptr;
  if (!dtype) Py_RETURN_NONE;
  npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape[axis] = tensor.shape[axis];
    strides[axis] = tensor.strides[axis] * (tensor.bits / 8);
  }
  char* const data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  PyObject* view = PyArray_NewFromDescr(&PyArray_Type, dtype, tensor.ndim, shape, strides, data,
                                        NPY_ARRAY_WRITEABLE, nullptr);
  if (view && PyArray_SetBaseObject(reinterpret_cast<Array*>(view), Py_NewRef(args[1])) < 0)
    Py_CLEAR(view);
  return view;
}

}  // namespace kernelops

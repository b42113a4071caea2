// The binary interface of DLPack 1, by which array libraries lend each other their tensors.
#pragma once

#include <Python.h>

#include <cstdint>
#include <utility>

namespace kernelops::dlpack {

constexpr std::uint32_t kMajor = 1, kMinor = 3;
constexpr std::int32_t kCpuDevice = 1;
enum Code : std::uint8_t { kInt = 0, kFloat = 2, kBFloat = 4 };

struct Tensor {
  void* data;
  std::int32_t device_type, device_id, ndim;
  std::uint8_t code, bits;
  std::uint16_t lanes;
  std::int64_t *shape, *strides;  // Strides count elements.
  std::uint64_t byte_offset;

  bool holds(Code kind, int width) const { return code == kind && bits == width; }
};

struct ManagedTensor {
  std::uint32_t major, minor;
  void* owner;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

// What the capsule `__dlpack_c_exchange_api__` of a tensor's class points to. Its functions return
// 0, or else set a Python error.
struct ExchangeApi {
  std::uint32_t major, minor;
  void *older_api, *allocate, *managed_of_object;
  int (*object_of_managed)(ManagedTensor*, void** object);  // takes the tensor over
  int (*view_of_object)(void* object, Tensor*);             // may be null
};

// Returns null unless the capsule holds an API of our major version with view_of_object.
inline const ExchangeApi* api_of(PyObject* capsule) {
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
  if (!api) PyErr_Clear();
  return api && api->major == kMajor && api->view_of_object ? api : nullptr;
}

// Returns false unless `object` is a tensor of scalars on the CPU. It folds the offset into `data`.
inline bool view(const ExchangeApi& api, PyObject* object, Tensor& tensor) {
  if (api.view_of_object(object, &tensor)) {
    PyErr_Clear();
    return false;
  }
  if (!tensor.data || tensor.device_type != kCpuDevice || tensor.lanes != 1) return false;
  tensor.data = static_cast<char*>(tensor.data) + std::exchange(tensor.byte_offset, 0);
  return true;
}

}  // namespace kernelops::dlpack

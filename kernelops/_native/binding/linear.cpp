// A packed linear layer on PyTorch's tensors. A model calls hundreds of layers for each token, so
// the tensors are read through DLPack: NumPy views of them would take longer than a small product.
#include "binding/binding.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "binding/dlpack.h"
#include "core/blocks.h"
#include "core/gemm.h"

namespace kernelops {
namespace {

// A tensor on the CPU that is contiguous and not empty.
struct Dense : dlpack::Tensor {
  Index size = 1;

  bool read(const dlpack::ExchangeApi& api, PyObject* object) {
    if (!dlpack::view(api, object, *this) || bits < 16) return false;
    for (int axis = ndim - 1; axis >= 0; size *= shape[axis--]) {
      if (shape[axis] > 1 && strides[axis] != size) return false;
    }
    return ndim > 0 && size > 0;
  }

  bool is_aligned() const { return reinterpret_cast<std::uintptr_t>(data) % (bits / 8) == 0; }

  // Sets `storage`. Returns false unless the tensor holds float32, float16 or bfloat16.
  bool find(Number& storage) const {
    if (holds(dlpack::kFloat, 32)) {
      storage = Number::kFloat;
      return true;
    }
    storage = code == dlpack::kFloat ? Number::kFloat16 : Number::kBFloat16;
    return holds(dlpack::kFloat, 16) || holds(dlpack::kBFloat, 16);
  }
};

bool read_weights(const dlpack::ExchangeApi& api, PyObject* of_panels, PyObject* of_scales,
                  Linear& p) {
  Dense panels, scales;
  if (!panels.read(api, of_panels) || !panels.is_aligned()) return false;
  p.panels = panels.data;
  if (of_scales == Py_None) {
    if (panels.ndim != 3 || panels.shape[2] != kPanelColumns) return false;
    p.layout = {Number::kFloat, panels.shape[1], kPanelColumns, false, true};
    const bool fits = panels.shape[0] == (p.n - 1) / kPanelColumns + 1 && panels.shape[1] >= p.k;
    return fits && panels.find(p.layout.storage);
  }
  if (!scales.read(api, of_scales) || !scales.is_aligned()) return false;
  p.scales = static_cast<const float*>(scales.data);
  return panels.holds(dlpack::kInt, 16) && fills_panels(panels.size, ceil_div(p.k, 2), p.n) &&
         scales.holds(dlpack::kFloat, 32) &&
         fills_panels(scales.size, ceil_div(p.k, kInt8Block), p.n);
}

// The result tensor. Its memory comes from the block cache, which saves a large one page faults.
struct Output : dlpack::ManagedTensor {
  static constexpr int kMaxAxes = 16;
  std::int64_t shape[kMaxAxes], strides[kMaxAxes];

  Output(const Dense& x, Index n) : dlpack::ManagedTensor() {
    major = dlpack::kMajor;
    minor = dlpack::kMinor;
    deleter = [](dlpack::ManagedTensor* self) { delete static_cast<Output*>(self); };
    std::copy_n(x.shape, x.ndim, shape);
    shape[x.ndim - 1] = n;
    Index size = 1;
    for (int axis = x.ndim - 1; axis >= 0; size *= shape[axis--]) strides[axis] = size;
    tensor = x;
    tensor.shape = shape;
    tensor.strides = strides;
    tensor.data = acquire_block(size * (x.bits / 8));
  }
  ~Output() { release_block(tensor.data); }
};

}  // namespace

ENTRY_POINT(linear, 9) {
  const dlpack::ExchangeApi* const api = dlpack::api_of(args[6]);
  if (!api) Py_RETURN_NONE;
  void* const parallel = PyLong_AsVoidPtr(args[7]);
  if (!parallel) PyErr_Clear();
  Linear p = {};
  p.k = count_of(args[3]);
  p.n = count_of(args[4]);
  Dense x, bias;
  if (!x.read(*api, args[0]) || !x.find(p.storage) || x.ndim > Output::kMaxAxes) Py_RETURN_NONE;
  if (x.shape[x.ndim - 1] != p.k || p.n < 1 || !x.is_aligned()) Py_RETURN_NONE;
  if (!read_weights(*api, args[1], args[2], p)) Py_RETURN_NONE;
  if (args[5] != Py_None) {
    if (!bias.read(*api, args[5]) || !bias.find(p.bias_storage)) Py_RETURN_NONE;
    if (bias.ndim != 1 || bias.size != p.n) Py_RETURN_NONE;
    p.bias = bias.data;
  }
  const double work = double(x.size) * double(p.n);
  std::unique_ptr<Output> y(work < 1e18 ? new (std::nothrow) Output(x, p.n) : nullptr);
  if (!y || !y->tensor.data) Py_RETURN_NONE;
  p.m = x.size / p.k;
  p.x = x.data;
  p.y = y->tensor.data;
  const Team before = use_team(team_of(parallel, args[8]));
  const bool done = without_gil(work, [&] {
    // A bias that is mapped from a checkpoint may lie at any address, as those of distilgpt2 do.
    const Index bytes = p.bias && !bias.is_aligned() ? p.n * bytes_of(p.bias_storage) : 0;
    const Scratch aligned(bytes);
    if (bytes) p.bias = std::memcpy(aligned.as<void>(), p.bias, bytes);
    return ON_ACTIVE_ISA(run_linear(p));
  });
  use_team(before);
  if (!done) return answer_if(false);
  void* object = nullptr;
  return api->object_of_managed(y.release(), &object) ? nullptr : static_cast<PyObject*>(object);
}

}  // namespace kernelops

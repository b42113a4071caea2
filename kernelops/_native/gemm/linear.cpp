// A linear layer. The kernels add the bias while the result is in L1. Half-precision activations
// pass through float32 buffers, some rows at a time.
#include "core/blocks.h"
#include "gemm/half.h"

namespace kernelops::KERNELOPS_ISA {
namespace {

bool multiply_floats(const Linear& p, Index m, const float* x, const float* bias, float* y) {
  if (p.scales) {
    const auto* pairs = static_cast<const std::int16_t*>(p.panels);
    return multiply_int8({m, p.k, p.n, x, pairs, p.scales, y, bias});
  }
  with_storage(p.layout.storage, [&](auto number) {
    using S = decltype(number);
    const Factor<S> b = {static_cast<const S*>(p.panels), p.layout.outer, p.layout.inner};
    Block<float, S> block = {{x, p.k, 1}, b, y, p.n, m, p.k, p.n, 1};
    block.bias = bias;
    multiply(block, {GemmKernel::kPacked}, estimate_cycles<float>(m, p.k, p.n, 1), thread_count());
  });
  return true;
}

template <class S>
bool multiply_converted(const Linear& p, const float* bias) {
  // Each step reads all the weights, so it needs enough rows to amortise that.
  const Index fitting = tuning::kLinearBufferBytes / ((p.k + p.n) * kSize<float>);
  const Index step = even_step(p.m, max(fitting, tuning::kPackedMc));
  const Scratch inputs(step * p.k * kSize<float>), outputs(step * p.n * kSize<float>);
  float *const x = inputs.as<float>(), *const y = outputs.as<float>();
  for (Index row = 0; row < p.m; row += step) {
    const Index rows = min(step, p.m - row);
    convert_rows(static_cast<const S*>(p.x) + row * p.k, p.k, x, p.k, rows, p.k);
    if (!multiply_floats(p, rows, x, bias, y)) return false;
    convert_rows(y, p.n, static_cast<S*>(p.y) + row * p.n, p.n, rows, p.n);
  }
  return true;
}

}  // namespace

bool run_linear(const Linear& p) {
  const float* bias = static_cast<const float*>(p.bias);
  Scratch widened;
  if (p.bias && is_half(p.bias_storage)) {
    widened.resize(p.n * kSize<float>);
    with_storage(p.bias_storage, [&](auto number) {
      convert_row(static_cast<const decltype(number)*>(p.bias), widened.as<float>(), p.n);
    });
    bias = widened.as<float>();
  }
  if (p.storage == Number::kFloat16) return multiply_converted<Float16>(p, bias);
  if (p.storage == Number::kBFloat16) return multiply_converted<BFloat16>(p, bias);
  return multiply_floats(p, p.m, static_cast<const float*>(p.x), bias, static_cast<float*>(p.y));
}

}  // namespace kernelops::KERNELOPS_ISA

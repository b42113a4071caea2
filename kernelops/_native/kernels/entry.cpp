#include "kernels/entry.h"

#include "kernels/matmul_paths.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
constexpr Kernels<T> kKernels = {elementwise<T>, segments<T>, matmul<T>, inverse<T>};

extern const Isa kIsa = {kKernels<float>, kKernels<double>, suits_blas};

}  // namespace kernelops::KERNELOPS_ISA

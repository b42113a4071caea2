// The kernels of one ISA, for float and double.
#pragma once

#include "core/problems.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
void elementwise(const Elementwise<T>& problem);
template <class T>
bool segments(const Segments<T>& problem);
template <class T>
void matmul(const Matmul<T>& problem);
template <class T>
Trouble inverse(const Inverse<T>& problem);

}  // namespace kernelops::KERNELOPS_ISA

// Runs one product by its plan, on some threads.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

// Where one product's matrices start, in reals.
struct Offsets {
  Index a = 0, b = 0, c = 0;

  // The offsets of the product that is `count` steps further along a batch axis.
  INLINE Offsets after(Index count, const BatchAxis& axis, const GemmShape& s) const {
    return {a + count * axis.a_step, b + count * axis.b_step, c + count * s.m * s.n * s.parts};
  }
};

// One core's time: the FMAs on two ports, the factors and the result from L2, and the call.
template <class T>
INLINE Index estimate_cycles(Index m, Index k, Index n, Index parts) {
  constexpr double kCallCycles = 16;
  constexpr Index kL2BytesPerCycle = 32;  // however wide the vectors are
  constexpr double kMovedPerCycle = min(kLanes<T>, kL2BytesPerCycle / kSize<T>);
  const double rows = double(m * parts);
  const double columns = double(n * parts);
  const double fmas = rows * columns * double(k);
  const double moved = (rows + columns) * double(k) + rows * double(n);
  const double cycles = fmas / (2 * kLanes<T>)+moved / kMovedPerCycle + kCallCycles;
  return cycles < 1e18 ? Index(cycles) : Index(1e18);
}

// The block that the plan's kernel sees, for a contiguous c of m rows and n columns. `small` is the
// factor a, or b if the plan is transposed; `large` is the other.
template <class T, class S>
INLINE Block<T, S> oriented(GemmPlan plan, Factor<T> small, Factor<S> large, T* c, Index m, Index k,
                            Index n, Index parts) {
  if (!plan.transposed) return {small, large, c, n * parts, m, k, n, parts};
  return {small, large, c, parts, n, k, m, parts, Write::kSet, n * parts};
}

// `block` must already be transposed as the plan says: see oriented().
template <class T, class S>
void multiply(const Block<T, S>& block, GemmPlan plan, Index cycles, Index threads);

// Adds `count` partial results, `ld` apart, to c.
template <class T>
void add_partial_results(T* c, const T* partial, Index size, Index ld, Index count);

}  // namespace kernelops::KERNELOPS_ISA

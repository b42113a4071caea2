// The outer-product micro-kernel. It knows one strip of a few rows, and nothing of blocks.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

template <class T>
struct Strip {
  const T* a;
  Index a_row, a_step;
  const T* b;
  Index b_step, b_tile;  // from one row of b to the next, and from one tile to the next
  T* c;
  Index c_row;
  Index depth;
  Write write;
  // In the first `ahead_tiles` tiles, each step of the depth prefetches one address. These count
  // bytes.
  Index ahead_tiles, ahead, ahead_step, ahead_tile;
};

// Covers a strip of a given size with tiles that are `vectors` wide, and a narrower last one.
template <class T>
class Tiling {
 public:
  using Kernel = void (*)(const Strip<T>&, Index first_tile, Index column, Index width);

  Tiling(Index rows, Index width, Index vectors);

  INLINE void operator()(const Strip<T>& strip) const {
    if (tiles_) whole_(strip, 0, 0, covered_);
    if (rest_) last_(strip, tiles_, covered_, rest_);
  }

 private:
  Index tiles_, covered_, rest_;
  Kernel whole_, last_;
};

}  // namespace kernelops::KERNELOPS_ISA

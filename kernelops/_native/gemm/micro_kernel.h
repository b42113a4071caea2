// The GEMM micro-kernel. It knows one strip of MR rows, and nothing of blocks.
#pragma once

#include "gemm/kernels.h"

namespace kernelops::KERNELOPS_ISA {

// At each step along k, the first `tiles` tiles of a strip prefetch from + tile * per_tile +
// step * per_step. The addresses need not be valid.
template <class T>
struct Prefetch {
  const T* from;
  Index tiles, per_tile, per_step;
};

template <class T>
struct Strip {
  const T* a;
  Index lda, a_step;  // from one row of a to the next, and along k
  const T* b;
  Index ldb, b_tile;  // from one row of b to the next, and from one tile to the next
  T* c;
  Index ldc;
  Index depth;
  Write write;
  Prefetch<T> prefetch;
};

// Covers a strip of a given size with tiles that are `nr_vectors` wide, and a narrower last one.
template <class T>
class Tiling {
 public:
  using Kernel = void (*)(const Strip<T>&, Index first_tile, Index column, Index width);

  Tiling(Index rows, Index width, Index nr_vectors);

  INLINE void operator()(const Strip<T>& strip) const {
    if (tiles_) whole_(strip, 0, 0, covered_);
    if (rest_) last_(strip, tiles_, covered_, rest_);
  }

 private:
  Index tiles_, covered_, rest_;
  Kernel whole_, last_;
};

// The strips of m rows, and the Tiling of each.
template <class T>
class TiledStrips : public Strips {
 public:
  INLINE TiledStrips(Index m, Index width, Index nr_vectors)
      : Strips(m, tuning::max_mr(nr_vectors)),
        short_(rows, width, nr_vectors),
        tall_(tall ? Tiling<T>(rows + 1, width, nr_vectors) : short_) {}

  INLINE const Tiling<T>& tiling_of(Index strip) const { return strip < tall ? tall_ : short_; }

 private:
  Tiling<T> short_, tall_;
};

}  // namespace kernelops::KERNELOPS_ISA

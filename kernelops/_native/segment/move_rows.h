// Copies of many rows of a few bytes, where a call of memcpy would cost more than the row.
#pragma once

#include "simd/vector.h"

namespace kernelops::KERNELOPS_ISA {

// Copies `bytes` from from(i) to to(i), for each i below `count`, in order. The last move of a row
// overlaps the one before.
template <class From, class To>
INLINE void move_rows(Index count, Index bytes, const From& from, const To& to) {
  with_lanes<kVectorBytes>(bytes, [&](auto size) INLINED {
    constexpr Index B = size();
    if (B == 1 || bytes == B) {
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) std::memcpy(to(i), from(i), B);
      return;
    }
    for (Index i = 0; i < count; ++i) {
      const char* const source = from(i);
      char* const target = to(i);
      for (Index at = 0; at < (B < kVectorBytes ? 1 : bytes - B); at += B)
        std::memcpy(target + at, source + at, B);
      std::memcpy(target + bytes - B, source + bytes - B, B);
    }
  });
}

}  // namespace kernelops::KERNELOPS_ISA

// The integer type of every size and offset, and its arithmetic. Throughout, `ld` is a leading
// dimension: the distance in elements from one row to the next.
#pragma once

#include <cassert>
#include <cstdint>

namespace kernelops {

using Index = std::int64_t;

// Static, so that the linker cannot hand one ISA's copy to another.
static constexpr Index min(Index a, Index b) { return a < b ? a : b; }
static constexpr Index max(Index a, Index b) { return a > b ? a : b; }
static constexpr Index clamp(Index x, Index low, Index high) { return max(min(x, high), low); }
static constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
static constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }
static constexpr bool outside(Index x, Index size) {
  return static_cast<std::uint64_t>(x) >= static_cast<std::uint64_t>(size);
}

template <class T>
constexpr Index kSize = sizeof(T);

}  // namespace kernelops

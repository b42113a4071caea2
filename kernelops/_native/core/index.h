// The integer type of every size and offset, and its arithmetic.
#pragma once

#include <cstdint>

namespace kernelops {

using Index = std::int64_t;

// Static, so that the linker cannot hand one ISA's copy to another.
static constexpr Index least(Index a, Index b) { return a < b ? a : b; }
static constexpr Index most(Index a, Index b) { return a > b ? a : b; }
static constexpr Index within(Index x, Index low, Index high) { return most(least(x, high), low); }
static constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
static constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }
static constexpr bool outside(Index x, Index size) {
  return static_cast<std::uint64_t>(x) >= static_cast<std::uint64_t>(size);
}

template <class T>
constexpr Index kSize = sizeof(T);

}  // namespace kernelops

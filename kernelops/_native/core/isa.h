// All code outside binding/ and core/ is compiled once for each ISA, in a namespace of that name.
// These macros declare those copies, and call the one for the active ISA.
#pragma once

#include <atomic>

namespace kernelops {

enum class Isa { kBaseline, kAvx2, kAvx512 };

extern std::atomic<Isa> active_isa;

}  // namespace kernelops

// clang-format off
#define FOR_EACH_ISA(...)               \
  namespace baseline { __VA_ARGS__; }   \
  namespace avx2 { __VA_ARGS__; }       \
  namespace avx512 { __VA_ARGS__; }

// A build has all three ISAs, or one.
#if defined(KERNELOPS_HAS_BASELINE) && defined(KERNELOPS_HAS_AVX2)
#define ON_ACTIVE_ISA(call)                           \
  (active_isa == Isa::kAvx512 ? avx512::call          \
   : active_isa == Isa::kAvx2 ? avx2::call : baseline::call)
#elif defined(KERNELOPS_HAS_AVX512)
#define ON_ACTIVE_ISA(call) avx512::call
#elif defined(KERNELOPS_HAS_AVX2)
#define ON_ACTIVE_ISA(call) avx2::call
#else
#define ON_ACTIVE_ISA(call) baseline::call
#endif

// Declares `Answer name(const Problem<T>&)` for a family to define, and solve(problem) to call it.
#define KERNEL(Answer, name, Problem)                               \
  FOR_EACH_ISA(template <class T> Answer name(const Problem<T>&))   \
  template <class T>                                                \
  Answer solve(const Problem<T>& problem) { return ON_ACTIVE_ISA(name(problem)); }
// clang-format on

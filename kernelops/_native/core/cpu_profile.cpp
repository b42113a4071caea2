#include "core/cpu_profile.h"

#include <unistd.h>

namespace kernelops {
namespace {

constexpr Index KiB = 1 << 10, MiB = 1 << 20, kNever = INT64_MAX;

// The generic row comes from AMD's Zen.
// Two Skylake cores write 11 GB/s with non-temporal stores, and 17 GB/s with prefetched plain ones.
// clang-format off
//                               L2         non-temporal  for GEMM   panel prefetch
constexpr CpuProfile kGeneric = {512 * KiB, 24 * MiB,     24 * MiB,  1024};
constexpr CpuProfile kSkylake = {1 * MiB,   24 * MiB,     kNever,    640};
// clang-format on

CpuProfile family_of_this_cpu() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Skylake's server core, which Cascade Lake and Cooper Lake share, is the last without VBMI.
  if (__builtin_cpu_supports("avx512bw") && !__builtin_cpu_supports("avx512vbmi")) return kSkylake;
#endif
  return kGeneric;
}

}  // namespace

const CpuProfile kCpu = [] {
  CpuProfile profile = family_of_this_cpu();
#if defined(_SC_LEVEL2_CACHE_SIZE)
  const Index reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) profile.l2_bytes = clamp(reported, 256 * KiB, 2 * MiB);
#endif
  return profile;
}();

}  // namespace kernelops

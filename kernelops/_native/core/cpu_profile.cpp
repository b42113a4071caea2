#include "core/cpu_profile.h"

#include <unistd.h>

#include <cmath>
#include <cstdio>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace kernelops {
namespace {

constexpr Index KiB = 1 << 10, MiB = 1 << 20;
constexpr double kNever = INFINITY;

// The generic row comes from AMD's Zen. Two Zen 3 cores write 45 GB/s with non-temporal stores, and
// up to 120 GB/s with plain ones. Plain stores slow down above the shares of L3 in the table, to 22
// GB/s. Two Skylake cores write 11 GB/s with non-temporal stores, and 17 GB/s with prefetched plain
// ones.
// clang-format off
//                               L2         L3        non-temporal  for GEMM  panel prefetch
constexpr CpuProfile kGeneric = {512 * KiB, 32 * MiB, 1.25,         0.65,     1024};
constexpr CpuProfile kSkylake = {1 * MiB,   32 * MiB, 0.75,         kNever,   640};
// clang-format on

CpuProfile family_of_this_cpu() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Skylake's server core, which Cascade Lake and Cooper Lake share, is the last without VBMI.
  if (__builtin_cpu_supports("avx512bw") && !__builtin_cpu_supports("avx512vbmi")) return kSkylake;
#endif
  return kGeneric;
}

// `sysconf` gives the sum of all of an EPYC's L3 caches, of which a core can use only one.
Index reported_l3_bytes() {
  long kibibytes = 0;
  if (std::FILE* file = std::fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r")) {
    if (std::fscanf(file, "%ld", &kibibytes) != 1) kibibytes = 0;
    std::fclose(file);
  }
  return kibibytes * KiB;
}

void find_vnni([[maybe_unused]] CpuProfile& profile) {
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  profile.has_avx512_vnni = __get_cpuid_count(7, 0, &a, &b, &c, &d) && c >> 11 & 1;
  const bool has_second_leaf = a >= 1;
  profile.has_avx_vnni = has_second_leaf && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
#endif
}

}  // namespace

const CpuProfile kCpu = [] {
  CpuProfile profile = family_of_this_cpu();
#if defined(_SC_LEVEL2_CACHE_SIZE)
  const Index reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) profile.l2_bytes = clamp(reported, 256 * KiB, 2 * MiB);
#endif
  // A larger L3 belongs to a server of many cores, and other programs hold most of it.
  if (const Index l3 = reported_l3_bytes()) profile.l3_bytes = clamp(l3, 4 * MiB, 64 * MiB);
  find_vnni(profile);
  return profile;
}();

}  // namespace kernelops

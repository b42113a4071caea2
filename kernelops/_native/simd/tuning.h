// The sizes of tasks and of prefetches that all families share.
#pragma once

#include "core/cpu_profile.h"
#include "simd/vector.h"

namespace kernelops::KERNELOPS_ISA::tuning {

// The least that a task reads and writes: about two microseconds, far more than dispatching it.
constexpr Index kTaskBytes = 96 << 10;
constexpr Index kMaxTasks = 128;
// How far ahead a lone long input is prefetched. Two inputs keep memory busy by themselves.
constexpr Index kMapPrefetchBytes = 4 << 10;
// The fewest cycles of work that are worth a task.
constexpr Index kTaskCycles = 5000;

}  // namespace kernelops::KERNELOPS_ISA::tuning

// The thread pool: a range of tasks and a callback.
#pragma once

#include "core/index.h"

namespace kernelops {

constexpr int kMaxThreads = 256;

void set_thread_count(int count);
int requested_thread_count();
// What work is split for: that number, or 1 after a stall. Fewer run if there are fewer cores.
int thread_count();
// Whether the calling thread runs all its tasks itself. Returns the setting before.
bool run_alone(bool is_alone);

// An OpenMP runtime's GOMP_parallel, and the number of threads that it keeps.
struct OpenMpTeam {
  void (*parallel)(void (*function)(void*), void* data, unsigned threads, unsigned flags);
  int threads;
};
// The calling thread's tasks go to this team, unless it has 0 threads. They spin after each of
// their library's operations, on the cores that our workers want. Returns the team before.
OpenMpTeam use_team(OpenMpTeam team);

void run_tasks(Index count, void (*callback)(const void*, Index), const void* context);

// Calls body(task) once for each task in [0, count). A thread starts on the same share in every
// call, so that its data stays in its cache. A call made while the pool is busy, from a task or
// from another thread, runs on its caller alone. Rethrows a task's std::bad_alloc.
template <class Body>
void parallel_for(Index count, const Body& body) {
  run_tasks(
      count, [](const void* context, Index task) { (*static_cast<const Body*>(context))(task); },
      &body);
}

// Calls body(begin, end) on pieces of [0, size) that are `step` long.
template <class Body>
void parallel_ranges(Index size, Index step, const Body& body) {
  parallel_for(ceil_div(size, step),
               [&](Index task) { body(task * step, min(size, (task + 1) * step)); });
}

}  // namespace kernelops

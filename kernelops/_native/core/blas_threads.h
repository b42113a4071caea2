// Borrows the threads of NumPy's OpenBLAS. They spin for about 100 ms after each of NumPy's
// products, on the cores that our workers want. Meanwhile they run our tasks instead.
#pragma once

#include <chrono>
#include <vector>

namespace kernelops {

// The symbols gotoblas_pthread, blas_server_avail and blas_cpu_number.
struct BlasServer {
  int (*run)(int threads, void (*function)(void*), void* argument, int stride);
  const int *is_started, *threads;
};
void set_blas_server(const BlasServer& server);

// Threads of this process, by their numbers in the system.
using Threads = std::vector<long>;

// Decides whether this thread's next tasks go to BLAS's threads. Calls must not overlap.
// `list_others` gives the other threads that may call BLAS themselves.
void consider_blas_threads(Threads (*list_others)());

// How many threads, the caller included, the pool should borrow in place of `wanted` of its own. It
// is 0 for none.
int borrowable_threads(int wanted);

// Calls work(context, id) for each id below `threads`, at once. Returns false if it ran nothing.
bool run_on_blas_threads(int threads, void (*work)(void*, int), void* context);

// The pool defines this: the sum of its own workers' time on their cores.
std::chrono::nanoseconds time_of_workers();

}  // namespace kernelops

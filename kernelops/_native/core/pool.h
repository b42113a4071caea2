// The thread pool: a range of tasks and a callback.
#pragma once

#include <vector>

#include "core/index.h"

namespace kernelops {

constexpr int kMaxThreads = 256;

void set_thread_count(int count);
int requested_thread_count();
// The number of threads to split work for: the requested count, or the team's size if that is
// smaller. Fewer threads run if there are fewer cores.
int thread_count();

// The threads that run the calling thread's tasks. `threads` = 0 selects the pool.
struct Team {
  // GOMP_parallel of another library's OpenMP runtime, such as PyTorch's. We borrow its threads
  // because they spin after each of that library's operations, on the cores our workers would need.
  void (*parallel)(void (*function)(void*), void* data, unsigned threads, unsigned flags);
  int threads;
};
constexpr Team kAlone = {nullptr, 1};
// Sets the calling thread's team, and returns the previous one.
Team use_team(Team team);

// The seconds that each task of each job took.
using TaskTimes = std::vector<std::vector<double>>;
// Until this is called with null, the calling thread runs its tasks itself, and times them.
void time_tasks(TaskTimes* times);

// How many of `count` equal items get a thread each. The rest would leave threads idle, and are
// done sooner one at a time by all threads, if those make one item `speed_up` times as fast.
[[maybe_unused]] static Index count_for_one_thread_each(Index count, Index threads,
                                                        Index speed_up) {
  const Index rest = count % threads;
  return count < 4 * threads && rest < min(speed_up, threads) ? count - rest : count;
}

// A reference to a lambda, like C++26's std::function_ref. A function that takes one is compiled
// once, and not for each caller.
template <class... Arguments>
class FunctionRef {
 public:
  template <class Body>
  FunctionRef(const Body& body)
      : body_(&body), call_([](const void* self, Arguments... arguments) {
          (*static_cast<const Body*>(self))(arguments...);
        }) {}

  [[gnu::always_inline]] void operator()(Arguments... arguments) const {
    call_(body_, arguments...);
  }

 private:
  const void* body_;
  void (*call_)(const void*, Arguments...);
};

// Calls body(task) once for each task in [0, count). A thread starts on the same share in every
// call, so that its data stays in its cache. A call from within a task runs on that task's
// thread. Rethrows a task's std::bad_alloc.
void parallel_for(Index count, FunctionRef<Index> body);

// Calls body(begin, end) on pieces of [0, size) that are `step` long.
template <class Body>
void parallel_ranges(Index size, Index step, const Body& body) {
  parallel_for(ceil_div(size, step),
               [&](Index task) { body(task * step, min(size, (task + 1) * step)); });
}

// Like parallel_for, but returns whether all calls returned true. One that fails stops no other.
template <class Body>
bool parallel_all(Index count, const Body& body) {
  bool all = true;
  parallel_for(count, [&all, body](Index task) {
    if (!body(task)) __atomic_store_n(&all, false, __ATOMIC_RELAXED);
  });
  return all;
}

template <class Body>
bool parallel_all_ranges(Index size, Index step, const Body& body) {
  return parallel_all(ceil_div(size, step),
                      [=](Index task) { return body(task * step, min(size, (task + 1) * step)); });
}

}  // namespace kernelops

// Prints how many of 4 threads work on a job at once: beside another caller whose worker has
// stalled, after that, and if the job began while another held all workers. Then it prints how many
// of 80 callers at once, who outnumber the pool's slots, had each task run exactly once.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "core/pool.h"

using namespace std::chrono_literals;
using kernelops::Index;
using kernelops::parallel_for;

template <class Condition>
void wait_until(const Condition& done) {
  const auto end = std::chrono::steady_clock::now() + 20s;
  while (!done() && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(1ms);
}

// Each task keeps its thread until all have one. Returns the most that ran at once.
int meet(int tasks, std::atomic<int>& arrived) {
  std::atomic<int> left{0}, most{0};
  parallel_for(tasks, [&](Index) {
    ++arrived;
    wait_until([&] { return arrived == tasks; });
    if (left++ == 0) most = arrived.load();
  });
  return most;
}

int meet(int tasks) {
  std::atomic<int> arrived{0};
  return meet(tasks, arrived);
}

// Another caller, whose job holds `threads` threads until `release` holds.
template <class Condition>
std::thread hold(int threads, std::atomic<int>& held, Condition release) {
  std::thread caller([threads, &held, release] {
    parallel_for(threads, [&](Index) {
      ++held;
      wait_until(release);
    });
  });
  wait_until([&] { return held == threads; });
  return caller;
}

int main() {
  kernelops::set_thread_count(4);
  std::atomic<int> held{0}, arrived{0}, right{0};
  std::atomic<bool> is_done{false};
  std::thread other = hold(2, held, [&] { return is_done.load(); });
  std::printf("beside %d\n", meet(2));
  is_done = true;
  other.join();
  std::printf("after %d\n", meet(4));

  held = 0;
  other = hold(4, held, [&] { return arrived > 0; });
  std::printf("late %d\n", meet(4, arrived));
  other.join();

  arrived = 0;
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 80; ++caller) {
    callers.emplace_back([&] {
      std::atomic<int> runs[9] = {};
      parallel_for(9, [&](Index task) {
        if (task == 0) ++arrived;
        wait_until([&] { return task || arrived == 80; });
        ++runs[task];
      });
      bool is_right = true;
      for (const auto& count : runs) is_right &= count == 1;
      right += is_right;
    });
  }
  for (std::thread& caller : callers) caller.join();
  std::printf("callers %d\n", right.load());
}

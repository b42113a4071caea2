#include "core/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "core/overflow.h"

namespace kernelops {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// A worker waits this long for the next job before it sleeps.
constexpr microseconds kSpin{100};

std::atomic<int> requested_threads{1};
std::atomic<int> usable_threads{1};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for up to kSpin, and yields now and then: whoever we wait for may need this very core.
template <class Condition>
bool spin_until(const Condition& done) {
  for (Clock::time_point deadline{};; sched_yield()) {
    for (int spin = 0; spin < 256; ++spin) {
      if (done()) return true;
      relax();
    }
    const auto now = Clock::now();
    if (deadline == Clock::time_point{}) deadline = now + kSpin;
    if (now > deadline) return false;
  }
}

int core_count() {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(max(std::thread::hardware_concurrency(), 1));
}

// Returns -1 if the system does not report the core.
int current_core() {
#if defined(__linux__)
  return sched_getcpu();
#else
  return -1;
#endif
}

// Linux often wakes a worker on its caller's core, and can take over 10 ms to separate them while
// another core is idle. This moves the calling thread off that core, and restores its affinity.
void leave_core([[maybe_unused]] int core) {
#if defined(__linux__)
  cpu_set_t allowed;
  if (core < 0 || core != current_core() || sched_getaffinity(0, sizeof allowed, &allowed)) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

thread_local Team team = {};
thread_local TaskTimes* task_times = nullptr;
// GCC's OpenMP hangs in the child of a fork.
bool is_forked = false;

// One call's tasks. A thread starts on its own share of them, and then helps with the others.
class Job {
 public:
  Job(Index count, FunctionRef<Index> body, int threads) : body_(body), threads_(threads) {
    for (int id = 0; id < threads; ++id) {
      shares_[id].next.store(count * id / threads, std::memory_order_relaxed);
      shares_[id].end = count * (id + 1) / threads;
    }
  }

  // Returns once every task has been claimed.
  void work(int id) {
    const Team before = use_team(kAlone);
    try {
      for (int offset = 0; offset < threads_; ++offset) {
        Share& share = shares_[(id + offset) % threads_];
        for (Index task; share.next.load(std::memory_order_relaxed) < share.end &&
                         (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;)
          body_(task);
      }
    } catch (const std::bad_alloc&) {
      is_out_of_memory_ = true;
    }
    use_team(before);
  }

  // Runs work() on a thread other than the caller's, and records any floating-point overflow.
  void help(int id) {
    if (overflows([&] { work(id); })) has_overflowed_ = true;
  }

  // Passes an overflow or a failed allocation in any task on to the calling thread.
  void report() const {
    if (has_overflowed_) note_overflow();
    if (is_out_of_memory_) throw std::bad_alloc();
  }

 private:
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;
  };
  const FunctionRef<Index> body_;
  const int threads_;
  std::atomic<bool> is_out_of_memory_{false}, has_overflowed_{false};
  Share shares_[kMaxThreads];
};

void run_on_team(Job& job, int threads) {
  const pthread_t caller = pthread_self();
  std::atomic<int> next_id{1};
  auto enter = [&] {
    if (pthread_equal(pthread_self(), caller)) return job.work(0);
    if (const int id = next_id++; id < threads) job.help(id);
  };
  // Ask for the whole team: OpenMP ends the threads that a smaller team leaves idle.
  team.parallel([](void* self) { (*static_cast<decltype(enter)*>(self))(); }, &enter, team.threads,
                0);
}

void run_timed(Index count, FunctionRef<Index> body) {
  std::vector<double>& seconds = task_times->emplace_back(count);
  const auto run = [&](Index task) {
    const auto start = Clock::now();
    body(task);
    seconds[task] = std::chrono::duration<double>(Clock::now() - start).count();
  };
  Job job(count, run, 1);
  job.work(0);
  job.report();
}

// Each caller posts its job in a slot and starts on it. Workers join any job that has tasks left,
// so nobody waits for a worker that has no core, and callers share the workers.
class Pool {
 public:
  void run(Job& job, int threads) {
    const std::uint64_t others = take_slot();
    if (others == kAllSlots) return job.work(0);
    const int index = __builtin_ctzll(~others);
    Slot& slot = slots_[index];
    // If no other job is running, wake only the workers that have a share of the tasks.
    const int invited = others ? usable_threads.load() : threads;
    spawn_workers(invited);
    slot.job = &job;
    slot.callers_core.store(current_core(), std::memory_order_relaxed);
    slot.state = std::uint32_t(invited) << kInvitedShift | (others ? kHasRivals : 0) | kOpen;
    wake(invited - __builtin_popcountll(others));
    job.work(0);
    close(slot);
    const std::uint64_t own = std::uint64_t(1) << index;
    if (const std::uint64_t left = taken_.fetch_and(~own) & ~own)
      wake(usable_threads + 1 - __builtin_popcountll(left));
  }

 private:
  static constexpr std::uint64_t kAllSlots = ~std::uint64_t(0);
  // A slot's state holds, from its lowest bit: the workers inside the job, whether it has tasks
  // left, whether it was posted while another job ran, and the number of threads that it invites.
  static constexpr std::uint32_t kInside = 0x3ff, kOpen = 1 << 10, kHasRivals = 1 << 11;
  static constexpr int kInvitedShift = 12;
  static_assert(kMaxThreads <= kInside, "the workers must fit their field");
  struct alignas(64) Slot {
    std::atomic<std::uint32_t> state{0};
    std::atomic<int> callers_core{-1};
    Job* job = nullptr;
  };

  // Takes the first free slot, if there is one. Returns those that were taken before.
  std::uint64_t take_slot() {
    std::uint64_t taken = taken_;
    while (taken != kAllSlots && !taken_.compare_exchange_weak(taken, taken | (taken + 1))) {
    }
    if (!(used_ & (taken + 1) & ~taken)) used_ |= taken + 1;
    return taken;
  }

  void spawn_workers(int threads) {
    if (workers_ + 1 >= threads) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    // Workers block all signals, which leaves Ctrl-C to the interpreter's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ + 1 < threads; ++workers_)
        std::thread([this, id = workers_ + 1] { serve(id); }).detach();
    } catch (const std::exception&) {  // The system has no more threads to give.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  // Makes sure that the workers whose id is below `threads` are awake.
  void wake(int threads) {
    if (first_sleeper_ >= threads) return;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      first_sleeper_ = kMaxThreads;
    }
    job_posted_.notify_all();
  }

  // Waits only for workers that have entered. One that comes later finds the job closed.
  void close(Slot& slot) {
    const auto all_left = [&] { return !(slot.state & kInside); };
    if (!(slot.state.fetch_and(~kOpen) & kInside) || spin_until(all_left)) return;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleeping_callers_;
    workers_left_.wait(lock, all_left);
    --sleeping_callers_;
  }

  bool invites(std::uint32_t state, int id) const {
    if (!(state & kOpen) || int(state >> kInvitedShift) <= id) return false;
    // Each concurrent caller needs a core, so the workers with the highest ids stay out.
    return !(state & kHasRivals) || id + __builtin_popcountll(taken_) <= usable_threads;
  }

  // Workers start at different slots, which spreads them over the jobs.
  Slot* find_job(int id) {
    const int slots = __builtin_popcountll(used_);
    for (int offset = 0; offset < slots; ++offset) {
      Slot& slot = slots_[(id + offset) % slots];
      if (invites(slot.state, id)) return &slot;
    }
    return nullptr;
  }

  bool enter(Slot& slot, int id) {
    for (std::uint32_t state = slot.state; invites(state, id);) {
      if (slot.state.compare_exchange_weak(state, state + 1)) return true;
    }
    return false;
  }

  void serve(int id) {
    for (;;) {
      Slot* slot = nullptr;
      if (!spin_until([&] { return slot = find_job(id); })) {
        std::unique_lock<std::mutex> lock(mutex_);
        job_posted_.wait(lock, [&] {
          if (id < first_sleeper_) first_sleeper_ = id;
          return slot = find_job(id);
        });
      }
      leave_core(slot->callers_core.load(std::memory_order_relaxed));
      if (!enter(*slot, id)) continue;
      slot->job->help(id);
      if (slot->state & kOpen) slot->state &= ~kOpen;
      if (!(--slot->state & kInside) && sleeping_callers_) {
        const std::lock_guard<std::mutex> lock(mutex_);
        workers_left_.notify_all();
      }
    }
  }

  Slot slots_[64];
  alignas(64) std::atomic<std::uint64_t> taken_{0};  // a bit for each slot
  alignas(64) std::atomic<std::uint64_t> used_{0};   // a bit for each slot ever taken
  std::atomic<int> workers_{0}, first_sleeper_{kMaxThreads}, sleeping_callers_{0};
  alignas(64) std::mutex mutex_;
  std::condition_variable job_posted_, workers_left_;
};

// Never destroyed, since workers may outlive exit(). A forked child has none of the workers and
// perhaps a held lock, so it starts afresh in the same storage.
alignas(Pool) char storage[sizeof(Pool)];
Pool* const pool = [] {
  pthread_atfork(nullptr, nullptr, [] {
    new (storage) Pool;
    is_forked = true;
  });
  return new (storage) Pool;
}();

}  // namespace

void set_thread_count(int count) {
  requested_threads = static_cast<int>(min(count, kMaxThreads));
#if defined(KERNELOPS_OVERSUBSCRIBE)  // Lets a small machine test many workers.
  usable_threads = static_cast<int>(min(requested_threads, 16 * core_count()));
#else
  usable_threads = static_cast<int>(min(requested_threads, core_count()));
#endif
}

Team use_team(Team next) { return std::exchange(team, next); }

void time_tasks(TaskTimes* times) { task_times = times; }

int requested_thread_count() { return requested_threads.load(std::memory_order_relaxed); }

int thread_count() {
  return int(min(team.threads ? team.threads : kMaxThreads, requested_thread_count()));
}

void parallel_for(Index count, FunctionRef<Index> body) {
  const int threads = count > 1 ? int(min(min(thread_count(), usable_threads), count)) : 1;
  if (count > 1 && task_times && team.threads != 1) return run_timed(count, body);
  if (threads == 1) {
    for (Index task = 0; task < count; ++task) body(task);
    return;
  }
  Job job(count, body, threads);
  team.threads && !is_forked ? run_on_team(job, threads) : pool->run(job, threads);
  job.report();
}

}  // namespace kernelops

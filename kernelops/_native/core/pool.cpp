#include "core/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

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
// A worker that is off its core for this much longer than the caller's own work has stalled.
constexpr microseconds kStall{250};
// After a stall, calls run on their caller alone for this many times the time that was lost. If the
// next stall soon follows, that time doubles.
constexpr int kStallPenalty = 6;
constexpr microseconds kLongestPenalty{100'000};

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

// It is -1 where the system does not tell.
int current_core() {
#if defined(__linux__)
  return sched_getcpu();
#else
  return -1;
#endif
}

// How long a thread has run. Where the system does not tell, any long wait counts as a stall.
Clock::duration time_of_handle([[maybe_unused]] pthread_t thread) {
  timespec time{};
#if defined(__linux__)
  clockid_t clock;
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &time);
#endif
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

thread_local OpenMpTeam team = {};
thread_local bool runs_alone = false;
// GCC's OpenMP hangs in the child of a fork.
bool is_forked = false;

class Pool {
 public:
  // Returns false, with nothing run, if the caller is to do all the work itself.
  bool run(Index count, void (*callback)(const void*, Index), const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const Job job = {callback, context, int(min(usable_threads, count))};
    const bool has_run = run_on_team(job, count) || run_on_workers(job, count);
    if (has_overflowed_.load() && has_overflowed_.exchange(false)) note_overflow();
    const bool failed = out_of_memory_.load() && out_of_memory_.exchange(false);
    busy_.store(false, std::memory_order_release);
    if (failed) throw std::bad_alloc();
    return has_run;
  }

  bool is_stalled() {
    const Clock::time_point until = alone_until_.load(std::memory_order_relaxed);
    if (until == Clock::time_point{}) return false;  // This spares a small call the clock.
    if (Clock::now() < until) return true;
    alone_until_.store({}, std::memory_order_relaxed);
    return false;
  }

 private:
  struct Job {
    void (*callback)(const void*, Index);
    const void* context;
    int threads;
  };
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;
  };
  // state_ holds, from its lowest bit: the workers inside the job, whether more may enter, the
  // job's number of threads, and its serial number.
  static constexpr std::uint64_t kInside = 0xffff, kOpen = 1 << 16;
  static constexpr int kThreadsShift = 17, kSerialShift = 28;
  static_assert(kMaxThreads < 1 << (kSerialShift - kThreadsShift), "the count must fit its field");

  bool run_on_workers(Job job, Index count) {
    if (is_stalled()) return false;
    job.threads = int(min(job.threads, spawn_workers(job.threads)));
    if (job.threads == 1) return false;
    share_out(job, count);
    const auto start = Clock::now();
    caller_core_ = current_core();
    has_helper_.store(false, std::memory_order_relaxed);
    open();
    work(0);
    close(start);
    // Where other threads hold the cores, as OpenBLAS's do after a product, no worker gets one.
    // Work that is split for several threads then takes up to a fifth longer. One such job may be
    // chance.
    if (has_helper_) {
      unhelped_jobs_ = 0;
    } else if (const auto time = Clock::now() - start; time > kStall && ++unhelped_jobs_ > 1) {
      penalize(time);
    }
    return true;
  }

  void penalize(Clock::duration lost) {
    const auto now = Clock::now();
    const bool is_repeated = now < penalty_start_ + 2 * penalty_;
    penalty_ = std::max(kStallPenalty * lost, is_repeated ? 2 * penalty_ : Clock::duration{});
    penalty_ = std::min<Clock::duration>(penalty_, kLongestPenalty);
    penalty_start_ = now;
    alone_until_ = now + penalty_;
  }

  bool run_on_team(const Job& job, Index count) {
    if (!team.threads || is_forked) return false;
    share_out(job, count);
    caller_ = pthread_self();
    next_team_id_ = 1;
    const auto enter = [](void* self) {
      Pool& pool = *static_cast<Pool*>(self);
      if (pthread_equal(pthread_self(), pool.caller_)) return pool.work(0);
      const int id = pool.next_team_id_++;
      if (id < pool.job_.threads && overflows([&] { pool.work(id); })) pool.has_overflowed_ = true;
    };
    // Ask for the whole team: OpenMP ends the threads that a smaller team leaves idle.
    team.parallel(enter, this, team.threads, 0);
    return true;
  }

  int spawn_workers(Index threads) {
    if (workers_ + 1 >= threads) return static_cast<int>(threads);
    // Workers block all signals, which leaves Ctrl-C to the interpreter's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ + 1 < threads; ++workers_) {
        std::thread worker([this, id = workers_ + 1] { serve(id); });
        handles_[workers_ + 1] = worker.native_handle();
        worker.detach();
      }
    } catch (const std::exception&) {  // The system has no more threads to give.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return workers_ + 1;
  }

  void share_out(const Job& job, Index count) {
    for (int id = 0; id < job.threads; ++id) {
      shares_[id].next.store(count * id / job.threads, std::memory_order_relaxed);
      shares_[id].end = count * (id + 1) / job.threads;
    }
    job_ = job;
  }

  void open() {
    state_ = ++serial_ << kSerialShift | std::uint64_t(job_.threads) << kThreadsShift | kOpen;
    if (first_sleeper_ < job_.threads) {
      {
        std::lock_guard<std::mutex> lock(mutex_);
        first_sleeper_ = kMaxThreads;
      }
      job_opened_.notify_all();
    }
  }

  void work(int id) {
    try {
      for (int offset = 0; offset < job_.threads; ++offset) {
        Share& share = shares_[(id + offset) % job_.threads];
        for (Index task; share.next.load(std::memory_order_relaxed) < share.end &&
                         (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;)
          job_.callback(job_.context, task);
      }
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
  }

  // Waits only for workers that have entered; one that comes later finds the job closed.
  void close(Clock::time_point start) {
    if (!(state_.fetch_and(~kOpen) & kInside)) return;
    const auto finished = Clock::now();
    const auto all_left = [this] { return !(state_ & kInside); };
    if (spin_until(all_left)) return;
    // Each clock costs a system call, so they are read only once the wait is long.
    Clock::duration before[kMaxThreads];
    Clock::duration longest_run{};
    for (int id = 1; id < job_.threads; ++id) before[id] = time_of_handle(handles_[id]);
    {
      std::unique_lock<std::mutex> lock(mutex_);
      caller_sleeps_ = true;
      workers_left_.wait(lock, all_left);
      caller_sleeps_ = false;
    }
    const auto now = Clock::now();
    for (int id = 1; id < job_.threads; ++id)
      longest_run = std::max(longest_run, time_of_handle(handles_[id]) - before[id]);
    // A worker that lost its core in mid-task will lose it again while the machine stays busy. One
    // that kept running only had the longer task.
    const auto lost = (now - finished) - longest_run - (finished - start);
    if (lost > kStall) penalize(lost);
  }

  void serve(int id) {
    take_overflow();  // A new thread inherits the flag.
    std::uint64_t served = 0;
    std::uint64_t state = 0;
    const auto wanted = [&] {
      state = state_;
      return state >> kSerialShift != served && int(state >> kThreadsShift & 0x7ff) > id;
    };
    for (;;) {
      if (!spin_until(wanted)) {
        std::unique_lock<std::mutex> lock(mutex_);
        job_opened_.wait(lock, [&] {
          if (id < first_sleeper_) first_sleeper_ = id;
          return wanted();
        });
      }
      if (state & kOpen) {
        if (!state_.compare_exchange_strong(state, state + 1)) continue;
        if (caller_core_ < 0 || current_core() != caller_core_)
          has_helper_.store(true, std::memory_order_relaxed);
        work(id);
        if (take_overflow()) has_overflowed_ = true;
        if ((--state_ & kInside) == 0 && caller_sleeps_) {
          std::lock_guard<std::mutex> lock(mutex_);
          workers_left_.notify_one();
        }
      }
      served = state >> kSerialShift;
    }
  }

  alignas(64) std::atomic<std::uint64_t> state_{0};
  Job job_{};
  int caller_core_ = -1;
  std::atomic<bool> has_helper_{false};  // whether a worker has entered on another core
  pthread_t caller_{};
  std::atomic<int> next_team_id_{1};
  alignas(64) std::atomic<bool> busy_{false};
  std::uint64_t serial_ = 0;
  int workers_ = 0;
  pthread_t handles_[kMaxThreads];
  std::atomic<Clock::time_point> alone_until_{};
  Clock::time_point penalty_start_{};
  Clock::duration penalty_{};
  int unhelped_jobs_ = 0;
  alignas(64) std::atomic<int> first_sleeper_{kMaxThreads};
  std::atomic<bool> caller_sleeps_{false}, out_of_memory_{false}, has_overflowed_{false};
  std::mutex mutex_;
  std::condition_variable job_opened_, workers_left_;
  Share shares_[kMaxThreads];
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

OpenMpTeam use_team(OpenMpTeam next) { return std::exchange(team, next); }

bool run_alone(bool is_alone) { return std::exchange(runs_alone, is_alone); }

int requested_thread_count() { return requested_threads.load(std::memory_order_relaxed); }

int thread_count() {
  if (runs_alone) return 1;
  if (team.threads) return int(min(team.threads, requested_thread_count()));
  return pool->is_stalled() ? 1 : requested_thread_count();
}

void run_tasks(Index count, void (*callback)(const void*, Index), const void* context) {
  const bool has_others = usable_threads > 1 && team.threads != 1 && !runs_alone;
  if (count > 1 && has_others && pool->run(count, callback, context)) return;
  for (Index task = 0; task < count; ++task) callback(context, task);
}

}  // namespace kernelops

#include "core/blas_threads.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#if defined(__linux__)
#include <sys/syscall.h>
#endif

#include "core/pool.h"

namespace kernelops {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// Each loan starts their spinning anew, so the loans must end soon after NumPy's own last use. They
// last longer while our calls follow each other so closely that the cores are in use anyway.
constexpr milliseconds kLease{120}, kBusyLease{2000}, kBusyGap{2};
// After a lease, they get this long to fall asleep. If they still spin then, that is for NumPy.
constexpr milliseconds kRest{150};
// A look costs two system calls, so the next one waits this long: if they sleep, and if another
// thread may be using them or they are not yet known.
constexpr microseconds kAsleep{300}, kLongPause{10'000};
// This soon after a loan they still spin, even with OPENBLAS_THREAD_TIMEOUT=16.
constexpr microseconds kSurelyAwake{20};
// A loan waits for every thread. One that starts this late has lost its core to another process.
constexpr microseconds kLate{500};
constexpr int kLatePenalty = 10;

BlasServer server = {};
// Held through a loan. OpenBLAS ends its threads at a fork and at exit, and hangs if one is at
// work.
std::mutex loan;
std::atomic<long> first_thread{0};
std::atomic<Clock::time_point> last_use_by_numpy{}, last_loan{}, next_look{};
thread_local bool may_borrow = false;

nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// How long a thread has run, or 0 if that is not known.
nanoseconds time_on_core([[maybe_unused]] long thread) {
#if defined(__linux__)
  // This is how Linux numbers a thread's clock. pthread_getcpuclockid would crash on an ended one.
  if (thread) return read_clock(clockid_t(~unsigned(thread) << 3 | 6));
#endif
  return {};
}

long this_thread() {
#if defined(__linux__)
  return syscall(SYS_gettid);
#else
  return 0;
#endif
}

// Tells whether a time on the cores has grown by a share of the time since it was last seen.
class Meter {
 public:
  bool has_grown(nanoseconds time, Clock::time_point now, double share) {
    const bool grown = std::chrono::abs(time - time_) > share * (now - seen_);
    time_ = time;
    seen_ = now;
    return grown;
  }

 private:
  nanoseconds time_{};
  Clock::time_point seen_{};
};

bool is_on_a_core(long thread) { return time_on_core(thread) != time_on_core(thread); }

// A thread that waits for a core is not asleep, although its clock stands still.
bool is_asleep(long thread) {
  char text[64];
  std::snprintf(text, sizeof text, "/proc/self/task/%ld/stat", thread);
  std::FILE* const file = std::fopen(text, "re");
  if (!file) return false;
  text[std::fread(text, 1, sizeof text - 1, file)] = '\0';
  std::fclose(file);
  const char* const end_of_name = std::strrchr(text, ')');
  return end_of_name && std::strncmp(end_of_name, ") S", 3) == 0;
}

// Only a loan shows which threads are BLAS's, but it would wake them. So the first one waits until
// threads that are neither Python's nor ours are using a core.
bool are_strangers_busy(const Threads& others, Clock::time_point now) {
  static Meter meter;
  nanoseconds known = time_of_workers() + read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (const long thread : others) known += time_on_core(thread);
  return meter.has_grown(read_clock(CLOCK_PROCESS_CPUTIME_ID) - known, now, 0.25);
}

// A loan would wait for the whole of another thread's product. A thread that is asleep has none,
// but if it has run much of late, it may be about to start one.
bool are_others_busy(const Threads& others, Clock::time_point now) {
  static Meter meter;
  // Asking for a thread's state is slow, so it is asked again only after the thread has run.
  static std::vector<nanoseconds> asleep_at;
  asleep_at.resize(others.size());
  nanoseconds sum{};
  bool is_any_awake = false;
  for (size_t i = 0; i < others.size(); ++i) {
    const nanoseconds time = time_on_core(others[i]);
    sum += time;
    if (is_any_awake || time == asleep_at[i]) continue;
    is_any_awake = !is_asleep(others[i]);
    if (!is_any_awake) asleep_at[i] = time;
  }
  return meter.has_grown(sum, now, 0.1) || is_any_awake;
}

bool should_borrow(Threads (*list_others)()) {
  static bool is_leased = false;
  const Clock::time_point now = Clock::now();
  if (now < next_look.load()) return false;
  const auto pause = [&](auto duration) {
    next_look = now + duration;
    return false;
  };
  const Clock::duration gap = now - last_loan.load();
  if (gap > kSurelyAwake && !is_on_a_core(first_thread)) {
    const bool is_known = time_on_core(first_thread).count() > 0;  // A fork replaces them.
    if (is_known) return pause(kAsleep);
    if (!are_strangers_busy(list_others(), now)) return pause(kLongPause);
  }
  if (are_others_busy(list_others(), now)) return pause(kLongPause);
  if (!is_leased || gap > kRest) last_use_by_numpy = now;
  is_leased = now - last_use_by_numpy.load() < (gap < kBusyGap ? kBusyLease : kLease);
  return is_leased || pause(kRest);
}

struct Guest {
  void (*work)(void*, int);
  void* context;
  int id;
  Clock::time_point start;
};

void serve(void* argument) {
  Guest& guest = *static_cast<Guest*>(argument);
  guest.start = Clock::now();
  // OpenBLAS gives each job to its first thread first. Its rounding leaves a flag there.
  if (guest.id == 1) {
    static thread_local const long self = this_thread();
    first_thread.store(self, std::memory_order_relaxed);
    if (std::fetestexcept(FE_INEXACT)) last_use_by_numpy = guest.start;
  }
  guest.work(guest.context, guest.id);
  if (guest.id == 1) std::feclearexcept(FE_INEXACT);
}

}  // namespace

void set_blas_server(const BlasServer& given) {
  // These are registered after OpenBLAS's own handlers, and so run before them.
  [[maybe_unused]] static const bool is_registered = [] {
    pthread_atfork([] { loan.lock(); }, [] { loan.unlock(); }, [] { loan.unlock(); });
    std::atexit([] { set_blas_server({}); });
    return true;
  }();
  const std::lock_guard<std::mutex> lock(loan);
  server.run = given.run;
  if (given.run) server = given;
}

void consider_blas_threads(Threads (*list_others)()) {
  const bool has_threads = server.threads && *server.is_started && *server.threads > 1;
  try {
    may_borrow = has_threads && thread_count() > 1 && should_borrow(list_others);
  } catch (const std::bad_alloc&) {
    may_borrow = false;
  }
}

int borrowable_threads(int wanted) {
  if (!may_borrow) return 0;
  const int threads = int(min(wanted, *server.threads));
  return 2 * threads > wanted ? threads : 0;
}

bool run_on_blas_threads(int threads, void (*work)(void*, int), void* context) {
  const std::unique_lock<std::mutex> lock(loan, std::try_to_lock);
  if (!lock || !server.run || !*server.is_started) return false;
  Guest guests[kMaxThreads];
  for (int id = 0; id < threads; ++id) guests[id] = {work, context, id, {}};
  server.run(threads, serve, guests, sizeof(Guest));
  Clock::duration latest{};
  for (int id = 1; id < threads; ++id)
    latest = std::max(latest, guests[id].start - guests[0].start);
  last_loan = Clock::now();
  if (latest > kLate) {
    may_borrow = false;
    next_look = last_loan.load() + std::min<Clock::duration>(kLatePenalty * latest, kRest);
  }
  return true;
}

}  // namespace kernelops

// Runs a grid one warp at a time, with a fiber for each lane. It is built without sanitizers,
// which do not follow a change of stack.
#include "cuda.h"

Dimension threadIdx, blockIdx, blockDim, gridDim;
unsigned long long atomics_run;

// Suspends this fiber into `from`, and resumes `to`. Both are at the same place in the kernel, so
// the processor predicts the return. swapcontext would make two system calls.
extern "C" [[gnu::visibility("hidden")]] void switch_fiber(void** from, void* to);
asm(R"(
  .text
switch_fiber:
  .irp name, rbp, rbx, r12, r13, r14, r15
    push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
    pop %\name
  .endr
  ret
)");

namespace {

constexpr int kExited = -1, kSavedRegisters = 6;

struct Fiber {
  void* top;
  alignas(64) void* stack[32 << 10];
};
Fiber fibers[32];
void* launcher;

void (*body)(const long long*);
const long long* words;
const char* fault;
// Warps and lanes run in the order of these counts, or in the opposite one.
unsigned long warps_run, warps_in_grid;
int lanes_run;
bool is_backwards;
// In one round, each lane runs up to its next meeting or to its end.
int site_of_round;
unsigned long long offers[32], shared[32];
unsigned voters;

int lane() { return is_backwards ? 31 - lanes_run : lanes_run; }

void enter_warp() {
  const unsigned long warp = is_backwards ? warps_in_grid - 1 - warps_run : warps_run;
  blockIdx.x = warp / (blockDim.x / 32), threadIdx.x = warp % (blockDim.x / 32) * 32;
}

void resume_lane(void** from) {
  threadIdx.x = threadIdx.x / 32 * 32 + lane();
  switch_fiber(from, fibers[lane()].top);
}

unsigned lanes_offering(unsigned long long value) {
  unsigned bits = 0;
  for (int i = 0; i < 32; ++i) bits |= unsigned(shared[i] == value) << i;
  return bits;
}

void share_offers() {
  memcpy(shared, offers, sizeof offers);
  voters = ~lanes_offering(0);
}

// Lets the other lanes come to `site` too.
void pass_on(int site) {
  void** const own = &fibers[lane()].top;
  if (lanes_run == 0) site_of_round = site;
  if (site != site_of_round) fault = "the lanes of a warp do not all reach a shuffle";
  if (++lanes_run == 32) {
    lanes_run = 0;
    if (fault || (site == kExited && ++warps_run == warps_in_grid))
      return switch_fiber(own, launcher);
    site == kExited ? enter_warp() : share_offers();
  }
  resume_lane(own);
}

void meet_warp(unsigned mask, unsigned long long offer, int site) {
  if (~mask) fault = "only whole warps are emulated";
  offers[lane()] = offer;
  pass_on(site);
}

void run_threads() {
  for (;;) {
    body(words);
    pass_on(kExited);
  }
}

// Leaves the stack as switch_fiber expects it, so that its `ret` acts as a call of run_threads.
void start(Fiber& fiber) {
  void** const address = fiber.stack + std::extent_v<decltype(fiber.stack)> - 2;
  address[0] = reinterpret_cast<void*>(run_threads), address[1] = nullptr;
  fiber.top = address - kSavedRegisters;
}

}  // namespace

unsigned __shfl_sync(unsigned mask, unsigned value, int lane, int site) {
  meet_warp(mask, value, site);
  return shared[lane & 31];
}

unsigned __ballot_sync(unsigned mask, int vote, int site) {
  meet_warp(mask, vote, site);
  return voters;
}

unsigned __match_any_sync(unsigned mask, unsigned long long value, int site) {
  meet_warp(mask, value, site);
  return lanes_offering(value);
}

const char* run_grid(void (*thread)(const long long*), const long long* arguments, unsigned blocks,
                     unsigned threads, bool backwards, bool flushes) {
  const unsigned mode = __builtin_ia32_stmxcsr(), kSubnormalsAreZero = 0x8040;
  if (flushes) __builtin_ia32_ldmxcsr(mode | kSubnormalsAreZero);
  body = thread, words = arguments, gridDim.x = blocks, blockDim.x = threads, fault = nullptr;
  warps_run = 0, warps_in_grid = 1ul * blocks * (threads / 32), is_backwards = backwards;
  for (Fiber& fiber : fibers) start(fiber);
  enter_warp();
  resume_lane(&launcher);
  __builtin_ia32_ldmxcsr(mode);
  return fault;
}

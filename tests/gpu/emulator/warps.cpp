// Runs a grid one warp at a time, with a fiber for each lane. It is built without sanitizers,
// which do not follow a change of stack.
#include <ucontext.h>

#include "cuda.h"

Dimension threadIdx, blockIdx, blockDim, gridDim;
unsigned long long atomics_run;

namespace {

constexpr int kExited = -1;

struct Fiber {
  void* registers[5];
  int site;
  alignas(64) char stack[256 << 10];
};
Fiber fibers[32];
void* scheduler[5];
int current;
unsigned long long offers[32], shared[32];
const char* fault;
void (*body)(const long long*);
const long long* words;

[[gnu::noinline]] void jump(void** to) { __builtin_longjmp(to, 1); }

// swapcontext would make two system calls.
[[gnu::noinline]] void change(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

void run_threads() {
  for (;;) {
    fibers[current].site = kExited;
    change(fibers[current].registers, scheduler);
    body(words);
  }
}

[[gnu::noinline]] void start_fiber() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fibers[current].stack;
  context.uc_stack.ss_size = sizeof fibers[current].stack;
  makecontext(&context, run_threads, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

void run_warp(unsigned first_thread, bool backwards) {
  do {
    for (int turn = 0; turn < 32; ++turn) {
      current = backwards ? 31 - turn : turn, threadIdx.x = first_thread + current;
      change(scheduler, fibers[current].registers);
    }
    for (const Fiber& fiber : fibers)
      if (fiber.site != fibers[0].site) fault = "the lanes of a warp do not all reach a shuffle";
    memcpy(shared, offers, sizeof offers);
  } while (!fault && fibers[0].site != kExited);
}

}  // namespace

const unsigned long long* meet_warp(unsigned mask, unsigned long long offer, int site) {
  if (~mask) fault = "only whole warps are emulated";
  offers[current] = offer, fibers[current].site = site;
  change(fibers[current].registers, scheduler);
  return shared;
}

static unsigned lanes_offering(const unsigned long long* values, unsigned long long value) {
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(values[lane] == value) << lane;
  return bits;
}

unsigned __ballot_sync(unsigned mask, int vote, int site) {
  return lanes_offering(meet_warp(mask, vote != 0, site), 1);
}

unsigned __match_any_sync(unsigned mask, unsigned long long value, int site) {
  return lanes_offering(meet_warp(mask, value, site), value);
}

const char* run_grid(void (*thread)(const long long*), const long long* arguments, unsigned blocks,
                     unsigned threads, bool backwards, bool flushes) {
  const unsigned mode = __builtin_ia32_stmxcsr(), kSubnormalsAreZero = 0x8040;
  if (flushes) __builtin_ia32_ldmxcsr(mode | kSubnormalsAreZero);
  if (!body || fault)
    for (current = 0; current < 32; ++current) start_fiber();
  body = thread, words = arguments, gridDim.x = blocks, blockDim.x = threads, fault = nullptr;
  const unsigned long per_block = threads / 32, warps = blocks * per_block;
  for (unsigned long turn = 0; turn < warps && !fault; ++turn) {
    const unsigned long warp = backwards ? warps - 1 - turn : turn;
    blockIdx.x = warp / per_block;
    run_warp(warp % per_block * 32, backwards);
  }
  __builtin_ia32_ldmxcsr(mode);
  return fault;
}

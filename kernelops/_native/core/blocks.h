// Memory for results and scratch. Freed blocks are kept for reuse, up to a limit, because the page
// faults of a fresh block cost more than a streaming kernel that fills it.
#pragma once

#include <cstddef>

#include "core/index.h"

namespace kernelops {

// Smaller blocks are left to malloc, which serves them without page faults.
constexpr std::size_t kSmallestCachedBlock = 32 << 10;

// Aligned to a cache line; null if there is no memory.
void* acquire_block(std::size_t bytes);
void release_block(void* data);
std::size_t block_size(const void* data);

// Unless `share_divisor` is 0, the limit is also at most RLIMIT_AS and RLIMIT_DATA divided by it.
void set_cache_limit(std::size_t bytes, std::size_t share_divisor);
std::size_t cache_limit();
std::size_t cached_bytes();
// Returns the number of bytes given back to the system.
std::size_t empty_cache();

// Uninitialised memory for the length of a scope. Throws std::bad_alloc.
class Scratch {
 public:
  explicit Scratch(Index bytes = 0);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Discards the contents.
  void resize(Index bytes);
  template <class T>
  [[gnu::always_inline]] T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_ = nullptr;
};

// The calling thread's own scratch, which stays in its cache from one task to the next. It is
// valid until that thread asks again. Throws std::bad_alloc.
void* thread_workspace(Index bytes);

}  // namespace kernelops

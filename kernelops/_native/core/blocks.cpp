#include "core/blocks.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>

#if defined(__GLIBC__)
#include <malloc.h>
#endif
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace kernelops {
namespace {

constexpr std::size_t kLine = 64;
constexpr std::size_t kHugePage = 2 << 20;
constexpr int kSlots = 64;
// Freeing this much is worth two system calls, to see whether the process's limits have changed.
constexpr std::size_t kRechecksLimit = 1 << 20;

struct Header {
  void* allocation;
  std::size_t capacity, size;
};

Header& header(const void* data) { return static_cast<Header*>(const_cast<void*>(data))[-1]; }

void* allocate(std::size_t bytes) {
  if (bytes > std::size_t(1) << 62) return nullptr;
  const bool huge = bytes >= 2 * kHugePage;
  // NumPy's large arrays start near a page boundary. Half a page away, stores to the result do
  // not alias the loads from them.
  const std::size_t offset = huge ? 2048 : kLine;
  void* allocation;
  if (posix_memalign(&allocation, huge ? kHugePage : kLine, offset + bytes)) return nullptr;
#if defined(MADV_HUGEPAGE)
  if (huge) madvise(allocation, offset + bytes, MADV_HUGEPAGE);
#endif
  void* data = static_cast<char*>(allocation) + offset;
  header(data) = {allocation, bytes, bytes};
  return data;
}

// Freed blocks, oldest first.
struct Cache {
  std::mutex mutex;
  void* blocks[kSlots];
  int count = 0;
  std::size_t bytes = 0, limit = 0;
  std::size_t ceiling = 0, share_divisor = 0;

  void update_limit() {
    limit = ceiling;
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
      rlimit allowed;
      if (share_divisor && getrlimit(resource, &allowed) == 0)
        limit = std::min<std::size_t>(limit, allowed.rlim_cur / share_divisor);
    }
    shrink(limit, kSlots);
  }

  void* take(int slot) {
    void* data = blocks[slot];
    std::copy(blocks + slot + 1, blocks + count, blocks + slot);
    --count;
    bytes -= header(data).capacity;
    return data;
  }
  void shrink(std::size_t max_bytes, int max_blocks) {
    while (bytes > max_bytes || count > max_blocks) std::free(header(take(0)).allocation);
  }
};

// Never destroyed: arrays may be freed after static destructors have run.
Cache& cache = *[] {
  const auto unlock = [] { cache.mutex.unlock(); };
  pthread_atfork([] { cache.mutex.lock(); }, unlock, unlock);
  return new Cache;
}();

}  // namespace

void* acquire_block(std::size_t bytes) {
  if (bytes >= kSmallestCachedBlock) {
    std::lock_guard<std::mutex> lock(cache.mutex);
    for (int slot = cache.count - 1; slot >= 0; --slot) {
      const std::size_t capacity = header(cache.blocks[slot]).capacity;
      if (capacity < bytes || capacity - bytes > bytes / 4) continue;
      void* data = cache.take(slot);
      header(data).size = bytes;
      ASAN_UNPOISON_MEMORY_REGION(data, bytes);
      return data;
    }
  }
  void* data = allocate(bytes);
  return data || !empty_cache() ? data : allocate(bytes);
}

void release_block(void* data) {
  if (!data) return;
  const std::size_t capacity = header(data).capacity;
  if (capacity >= kSmallestCachedBlock) {
    std::lock_guard<std::mutex> lock(cache.mutex);
    if (capacity >= kRechecksLimit) cache.update_limit();
    if (capacity <= cache.limit) {
      cache.shrink(cache.limit - capacity, kSlots - 1);
      cache.blocks[cache.count++] = data;
      cache.bytes += capacity;
      ASAN_POISON_MEMORY_REGION(data, capacity);
      return;
    }
  }
  std::free(header(data).allocation);
}

std::size_t block_size(const void* data) { return header(data).size; }

void set_cache_limit(std::size_t bytes, std::size_t share_divisor) {
  std::lock_guard<std::mutex> lock(cache.mutex);
  cache.ceiling = bytes;
  cache.share_divisor = share_divisor;
  cache.update_limit();
}

std::size_t cache_limit() {
  std::lock_guard<std::mutex> lock(cache.mutex);
  cache.update_limit();
  return cache.limit;
}

std::size_t cached_bytes() {
  std::lock_guard<std::mutex> lock(cache.mutex);
  return cache.bytes;
}

std::size_t empty_cache() {
  std::lock_guard<std::mutex> lock(cache.mutex);
  const std::size_t bytes = cache.bytes;
  cache.shrink(0, 0);
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
  return bytes;
}

Scratch::Scratch(Index bytes) { resize(bytes); }

Scratch::~Scratch() { release_block(data_); }

void Scratch::resize(Index bytes) {
  release_block(data_);
  data_ = bytes ? acquire_block(bytes) : nullptr;
  if (bytes && !data_) throw std::bad_alloc();
}

void* thread_workspace(Index bytes) {
  thread_local Scratch workspace;
  const void* data = workspace.as<void>();
  if (!data || Index(block_size(data)) < bytes) workspace.resize(max(bytes, 1));
  return workspace.as<void>();
}

}  // namespace kernelops

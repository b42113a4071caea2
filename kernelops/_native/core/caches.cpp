#include "core/caches.h"

#include <unistd.h>

namespace kernelops {

const Index kLevel2Bytes = [] {
  Index bytes = 0;
#if defined(_SC_LEVEL2_CACHE_SIZE)
  bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  return bytes > 0 ? within(bytes, 256 << 10, 2 << 20) : 512 << 10;
}();

}  // namespace kernelops

#include "core/caches.h"

#include <unistd.h>

namespace kernelops {

const Index kL2Bytes = [] {
  Index bytes = 0;
#if defined(_SC_LEVEL2_CACHE_SIZE)
  bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  return bytes > 0 ? clamp(bytes, 256 << 10, 2 << 20) : 512 << 10;
}();

}  // namespace kernelops
